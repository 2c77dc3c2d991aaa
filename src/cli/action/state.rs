//! What the Action's main step saves for its post step: the job's tag, the credentials, and a
//! config that releases the authorized networks which this job has added.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::error::Error;
use std::time::Duration;

use serde_json::json;

use super::identity;
use crate::cli::invocation::Invocation;
use crate::cli::report::hosts;
use crate::engine::run::BeforeWrite;
use crate::google::api::Api;
use crate::google::api::write::{ClusterUpdate, Write};
use crate::google::error::{ApiError, Class};
use crate::kinds::cluster::networks::tag_of;
use crate::values::env::Env;
use crate::values::job::Step;
use crate::values::text::duration;

/// GitHub kills a post step five minutes after its job is cancelled.
const POST_STEP_TIMEOUT: Duration = Duration::from_secs(4 * 60);

/// Returns the hook that the engine calls before each write. The state is saved before an entry is
/// added, not after, because the step may be killed at any moment.
pub fn saver(given: &Invocation, api: &Api) -> BeforeWrite {
    let Some(Step::Main(tag)) = given.controls.step.clone() else { return Box::new(|_| Ok(())) };
    let saver = Saver { env: given.env.clone(), tag, api: api.clone(), tagged: RefCell::default() };
    Box::new(move |write| {
        saver.save(write).map_err(|cause| {
            ApiError::new(Class::Fatal, "save what the post step needs", cause.to_string())
                .advise("Fix that, or set `post_release: false` and let the entry expire")
        })
    })
}

struct Saver {
    env: Env,
    tag: String,
    api: Api,
    /// The ranges that carry this job's tag, by the full path of their cluster.
    tagged: RefCell<BTreeMap<String, Vec<String>>>,
}

impl Saver {
    fn save(&self, write: &Write) -> Result<(), Box<dyn Error>> {
        let Self { env, tag, .. } = self;
        let Some(file) = &env.path("GITHUB_STATE") else { return Ok(()) };
        let Write::Cluster { cluster, update: ClusterUpdate::AuthorizedNetworks(list) } = write
        else {
            return Ok(());
        };
        let own = list.cidr_blocks.iter().filter(|block| tag_of(block) == Some(tag));
        let ranges: Vec<String> = own.map(|block| block.cidr_block.clone()).collect();
        if ranges.is_empty() {
            return Ok(());
        }
        if self.tagged.borrow().is_empty() {
            let folder = identity::keep(env, &self.api.credentials, file)?;
            hosts::append(file, &format!("tag={tag}\nidentity={}\n", folder.display()))?;
        }
        self.tagged.borrow_mut().insert(cluster.path().to_string(), ranges);
        // `release` is appended after every change. The runner keeps the last line of each name.
        Ok(hosts::append(file, &format!("release={}\n", self.release()))?)
    }

    /// The post step's whole config.
    fn release(&self) -> serde_json::Value {
        let (timing, text) = (self.api.http.timing, |period| duration(period).to_string());
        let mut config = json!({
            "timeout": text(POST_STEP_TIMEOUT),
            "poll_interval": timing.poll_interval.map(text),
        });
        for (index, (cluster, ranges)) in self.tagged.borrow().iter().enumerate() {
            config["authorized_networks"][format!("release{}", index + 1)] =
                json!({"cluster": cluster, "release": ranges, "if_missing": "skip"});
        }
        config
    }
}
