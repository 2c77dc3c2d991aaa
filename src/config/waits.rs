//! Reads the top-level keys that say how long a run waits, into the `Timing` that every layer uses.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::controls::Controls;
use crate::google::timing::Timing;
use crate::values::names::Period;
use crate::yaml::node::{ConfigError, Node};
use crate::yaml::typed;

#[derive(Deserialize, JsonSchema)]
pub struct Waits {
    /// The deadline for the whole run. 0 checks once and retries nothing, but follows its own write
    /// to the end. Default: 9m, which fits Cloud Run's 10 minutes.
    timeout: Option<Period>,
    /// The longest pause between checks. Default: 3s, or more to stay within 300 requests a minute.
    poll_interval: Option<Period>,
    /// How long to retry a denial, for roles granted a moment ago. Default: 0s.
    permission_grace: Option<Period>,
}

pub fn read_timing(
    root: &Node,
    siblings: &[&'static str],
    controls: &Controls,
) -> Result<Timing, ConfigError> {
    let waits: Waits = typed::read(root, siblings)?;
    let or = |given: Option<Period>, default| given.map_or(default, |period| period.0);
    let default = Timing::default();
    let timing = Timing {
        timeout: or(waits.timeout, default.timeout),
        poll_interval: waits.poll_interval.map(|period| period.0),
        permission_grace: or(waits.permission_grace, default.permission_grace),
        propagation_grace: or(controls.propagation_grace, default.propagation_grace),
        request_timeout: or(controls.request_timeout, default.request_timeout),
    };
    if timing.usual_pause() < Duration::from_millis(1) {
        return Err(root.closest("poll_interval").error("`poll_interval` must be at least 1ms"));
    }
    if timing.request_timeout.is_zero() {
        return Err(ConfigError::new("LATCH_REQUEST_TIMEOUT must be more than 0"));
    }
    Ok(timing)
}
