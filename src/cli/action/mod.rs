//! The GitHub Action's post step, which removes the authorized networks that the main step added.
//!
//! GitHub passes the main step's arguments and inputs to the post step too. They are ignored: what
//! to remove comes only from the state that the main step saved (see `state`).

mod identity;
pub mod state;

use tracing::{error, info};

use super::arguments::Arguments;
use super::invocation::{Failure, Invocation};
use super::report::console;
use super::run::run;
use crate::config::Config;
use crate::config::controls::{Command, Controls};
use crate::engine::outcome::Status;
use crate::values::job::Step;
use crate::values::variables::PREFIX;

/// Runs the config that the main step saved. It writes no outputs, so the main step's are kept.
pub async fn post_step(given: &Invocation) -> Result<Status, Failure> {
    let Some((release, tag)) = given.env.get("STATE_release").zip(given.env.get("STATE_tag"))
    else {
        info!("nothing to release");
        return Ok(Status::Succeeded);
    };
    if let Some(folder) = given.env.get("STATE_identity") {
        let error = identity::resume(folder, &given.env);
        error!(
            "cannot use the main step's credentials, so its entries are still admitted: {error}. \
             Take them out with `release`, or let them expire"
        );
        return Ok(Status::Failed);
    }
    let others = given.env.iter().filter(|(name, _)| !name.starts_with(PREFIX));
    let mut controls = Controls::inline(release, given.controls.request_timeout);
    controls.step = Some(Step::Post(tag.to_owned()));
    let (command, arguments) = (Command::Apply, Arguments::default());
    let host = given.host.clone();
    let post = Invocation { host, command, arguments, controls, env: others.collect() };
    let origin = "the main step's expiring entries, to be released".to_owned();
    let report = async { run(&post, &mut Config { origin, ..post.config(command)? }).await }.await;
    identity::forget(&given.env);
    let report = report?;
    console::summary(&report, given.log_screen());
    Ok(report.status)
}
