//! The simulated cloud's state, its clock, and the record of what was asked of it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::tokens::Tokens;
use crate::{Reply, Request};

/// Behaviour that Google does not document, or that varies.
#[derive(Clone, Default)]
pub struct Quirks {
    pub latency: Duration,
    pub operation_time: Duration,
    /// Items a page. Default: 500.
    pub page_size: Option<usize>,
    pub clock_offset_seconds: i64,
    /// A change shows while its operation still runs.
    pub effect_before_done: bool,
    /// Compute's `wait` returns at once, finished or not.
    pub wait_returns_early: bool,
    /// A busy network fails the operation instead of the request.
    pub busy_in_operation: bool,
    /// A flag or boolean that an update leaves out goes back to its default.
    pub omitted_fields_reset: bool,
    /// The next operation fails with this message.
    pub operation_failure: Option<String>,
    /// GKE reports a failure in `statusMessage` alone.
    pub status_message_only: bool,
    pub refuse_wildcard_masks: bool,
    pub instances_as_urls: bool,
    /// Auto-provisioned pools do not show the auto-config's tags.
    pub auto_config_is_hidden: bool,
    /// Scopes that Compute cannot reach, such as `zones/europe-west1-c`.
    pub unreachable: Vec<String>,
    /// They show as a warning in their scope, not in `unreachables`.
    pub unreachable_as_warning: bool,
    pub missing_zones: Vec<String>,
    /// Members that IAM stores under another spelling.
    pub aliases: BTreeMap<String, String>,
    pub unknown_members: BTreeSet<String>,
    /// Ids of backend services that IAP has not heard of yet.
    pub unknown_to_iap: BTreeSet<String>,
    /// Seconds. Default: 3600.
    pub token_lifetime: Option<u64>,
}

#[derive(Clone, Debug)]
pub enum Fault {
    /// Answers this, and does nothing.
    Reply(Reply),
    /// Does nothing, and never answers.
    Stall,
    /// Does the work, and never answers.
    StallReply,
    /// Does the work, and hangs up.
    LoseReply,
    /// Does the work, and sends most of the answer.
    CutBody,
}

#[derive(Clone, Debug)]
pub struct Exchange {
    pub request: Request,
    pub status: Option<u16>,
    /// The length of the longest chain of answered requests that ends with this one.
    pub round_trip: usize,
}

type Event = Box<dyn FnOnce(&mut World) + Send>;
type Hook = Box<dyn FnMut(&mut World, &Request) -> Option<Fault> + Send>;

/// Resources are kept by path (`projects/P/...`), as the JSON that Google would return.
#[derive(Default)]
pub struct World {
    pub quirks: Quirks,
    pub clusters: BTreeMap<String, Value>,
    pub networks: BTreeMap<String, Value>,
    pub negs: BTreeMap<String, Value>,
    pub backends: BTreeMap<String, Value>,
    /// The VMs behind each NEG and instance group.
    pub machines: BTreeMap<String, Vec<String>>,
    /// By backend service id.
    pub policies: BTreeMap<String, Value>,
    pub operations: BTreeMap<String, Value>,
    /// Kubernetes objects, by cluster path and then API path.
    pub objects: BTreeMap<(String, String), Value>,
    /// Each project and permission that the caller lacks.
    pub denied: BTreeSet<(String, String)>,
    /// If set, the only ones that it has.
    pub granted: Option<BTreeSet<(String, String)>>,
    /// Those that some request needed.
    pub checked: BTreeSet<(String, String)>,
    pub log: Vec<Exchange>,
    pub tokens: Tokens,
    pub(crate) address: String,
    pub(crate) backend_paths: BTreeMap<String, String>,
    pub(crate) project_numbers: BTreeMap<String, String>,
    serial: u64,
    deepest_answered: usize,
    events: Vec<(Instant, Event)>,
    hooks: Vec<Hook>,
}

impl World {
    pub fn now(&self) -> Timestamp {
        Timestamp::now() + SignedDuration::from_secs(self.quirks.clock_offset_seconds)
    }

    pub fn after(&mut self, delay: Duration, event: impl FnOnce(&mut World) + Send + 'static) {
        self.events.push((Instant::now() + delay, Box::new(event)));
        self.events.sort_by_key(|(due, _)| *due);
    }

    /// Runs before each request is served. It may change the world, or return a fault.
    pub fn on_request(
        &mut self,
        hook: impl FnMut(&mut World, &Request) -> Option<Fault> + Send + 'static,
    ) {
        self.hooks.push(Box::new(hook));
    }

    /// Runs `event` just before the `nth` request, counted from now and from 1, whose path has `part`.
    pub fn before(
        &mut self,
        nth: usize,
        part: &str,
        event: impl FnOnce(&mut World) + Send + 'static,
    ) {
        let (part, mut seen, mut event) = (part.to_owned(), 0, Some(event));
        self.on_request(move |world, request| {
            seen += usize::from(request.path.contains(&part));
            event.take_if(|_| seen == nth)?(world);
            None
        });
    }

    /// Meets the next `times` requests whose path has `part` with `fault`.
    pub fn fault(&mut self, part: &str, mut times: usize, fault: Fault) {
        let part = part.to_owned();
        self.on_request(move |_, request| {
            times = times.checked_sub(usize::from(request.path.contains(&part)))?;
            request.path.contains(&part).then(|| fault.clone())
        });
    }

    pub fn clear_hooks(&mut self) {
        self.hooks.clear();
    }

    /// Lets every operation and timed event finish now.
    pub fn settle(&mut self) {
        while !self.events.is_empty() {
            self.events.remove(0).1(self);
        }
    }

    pub fn requests(&self, part: &str) -> Vec<&Request> {
        self.log
            .iter()
            .map(|exchange| &exchange.request)
            .filter(|request| request.path.contains(part))
            .collect()
    }

    /// Every attempt to write, accepted or not.
    pub fn writes(&self) -> Vec<&Request> {
        self.requests("").into_iter().filter(|request| request.is_write()).collect()
    }

    pub fn round_trips(&self) -> usize {
        self.deepest_answered
    }

    pub(crate) fn catch_up(&mut self) {
        while self.events.first().is_some_and(|(due, _)| *due <= Instant::now()) {
            self.events.remove(0).1(self);
        }
    }

    pub(crate) fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub(crate) fn arrive(&mut self, request: &Request) -> (usize, Option<Fault>, Duration) {
        self.log.push(Exchange {
            request: request.clone(),
            status: None,
            round_trip: self.deepest_answered + 1,
        });
        let mut hooks = std::mem::take(&mut self.hooks);
        let fault = hooks.iter_mut().find_map(|hook| hook(self, request));
        self.hooks.splice(..0, hooks);
        (self.log.len() - 1, fault, self.quirks.latency)
    }

    /// Records the answer, and returns its `Date` header.
    pub(crate) fn depart(&mut self, entry: usize, reply: Option<&Reply>) -> String {
        self.log[entry].status = reply.map(|reply| reply.status);
        self.deepest_answered = self.deepest_answered.max(self.log[entry].round_trip);
        self.now().strftime("%a, %d %b %Y %H:%M:%S GMT").to_string()
    }

    /// Runs an operation: `effect` unless it fails, then `finish` with its failure, if any.
    pub(crate) fn operate(
        &mut self,
        effect: impl FnOnce(&mut World) + Send + 'static,
        finish: impl FnOnce(&mut World, Option<String>) + Send + 'static,
    ) {
        let failure = self.quirks.operation_failure.take();
        let time = self.quirks.operation_time;
        if failure.is_none() {
            self.after(if self.quirks.effect_before_done { Duration::ZERO } else { time }, effect);
        }
        self.after(time, |world| finish(world, failure));
    }

    /// The name of an unfinished operation on the resource at `path`, or below it.
    pub(crate) fn running_on(&self, path: &str) -> Option<&str> {
        let targets = |operation: &Value| {
            format!("{}/", crate::http::text(&operation["targetLink"]))
                .contains(&format!("/{path}/"))
        };
        self.operations
            .values()
            .find(|operation| operation["status"] != "DONE" && targets(operation))?["name"]
            .as_str()
    }

    pub(crate) fn require(&mut self, project: &str, permission: &str) -> Result<(), String> {
        let key = (project.to_owned(), permission.to_owned());
        let allowed = !self.denied.contains(&key)
            && self.granted.as_ref().is_none_or(|granted| granted.contains(&key));
        self.checked.insert(key);
        if allowed { Ok(()) } else { Err(permission.to_owned()) }
    }

    /// The id of a project given by id or by number.
    pub(crate) fn project_id(&self, project: &str) -> String {
        self.project_numbers
            .iter()
            .find(|(_, number)| *number == project)
            .map_or(project, |(id, _)| id)
            .to_owned()
    }

    pub fn project_number(&mut self, project: &str) -> String {
        let next = (100_200_300_400 + self.project_numbers.len() as u64).to_string();
        self.project_numbers.entry(project.to_owned()).or_insert(next).clone()
    }
}
