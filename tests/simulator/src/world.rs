//! The simulated cloud's state, its clock, and the record of what was asked of it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::clock::Clock;
use crate::lag::History;
use crate::tokens::Tokens;
use crate::{AppState, Delays, Quirks, Reply, Request, Runner};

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

/// Who was asked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Server {
    /// The APIs, the token endpoints and the address lookup.
    Google,
    /// A Kubernetes API from `serve_kubernetes`, which no setting closes.
    Kubernetes,
    DnsEndpoint,
    PublicEndpoint,
    PrivateEndpoint,
    App,
}

#[derive(Clone, Debug)]
pub struct Exchange {
    pub server: Server,
    pub arrived: Instant,
    pub request: Request,
    pub status: Option<u16>,
    /// The length of the longest chain of answered requests that ends with this one.
    pub round_trip: usize,
}

pub fn compute_time(time: Timestamp) -> String {
    let pacific = time.to_zoned_datetime(TimeZone::fixed(Offset::constant(-8)));
    pacific.strftime("%Y-%m-%dT%H:%M:%S%.3f%:z").to_string()
}

type Event = Box<dyn FnOnce(&mut World) + Send>;
type Hook = Box<dyn FnMut(&mut World, &Request) -> Option<Fault> + Send>;

/// Resources are kept by path (`projects/P/...`), as the JSON that Google would return.
#[derive(Default)]
pub struct World {
    pub quirks: Quirks,
    pub clock: Clock,
    pub clusters: BTreeMap<String, Value>,
    pub networks: BTreeMap<String, Value>,
    pub negs: BTreeMap<String, Value>,
    pub backends: BTreeMap<String, Value>,
    /// URL maps, proxies, forwarding rules, certificates, and whatever else has no map here.
    pub front_ends: BTreeMap<String, Value>,
    /// By backend service path: an object of each group's path and its endpoints' health.
    pub health: BTreeMap<String, Value>,
    /// The VMs behind each NEG and instance group.
    pub machines: BTreeMap<String, Vec<String>>,
    /// By backend service id, or by `Level::resource`.
    pub policies: BTreeMap<String, Value>,
    pub iam: crate::iam::Iam,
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
    /// Each connection that was cut or met with silence.
    pub turned_away: Vec<Server>,
    pub tokens: Tokens,
    pub runner: Runner,
    /// Added to `Quirks::latency`.
    pub delays: Option<Delays>,
    pub(crate) apps: BTreeMap<String, AppState>,
    pub(crate) history: History,
    /// When each API admitted its recent requests.
    pub(crate) admitted: BTreeMap<String, Vec<Instant>>,
    /// By cluster path: how many rivals' operations are still to come, and how long each takes.
    pub(crate) rivals: BTreeMap<String, (usize, Duration)>,
    ids: u64,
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
        self.clock.wall() + SignedDuration::from_secs(self.quirks.clock_offset_seconds)
    }

    /// Compute gives Pacific time.
    pub(crate) fn compute_time(&self) -> String {
        compute_time(self.now())
    }

    pub fn after(&mut self, delay: Duration, event: impl FnOnce(&mut World) + Send + 'static) {
        self.events.push((self.clock.instant() + delay, Box::new(event)));
        self.events.sort_by_key(|(due, _)| *due);
    }

    /// Runs before each request is served. It may change the world, or return a fault.
    pub fn on_request(
        &mut self,
        hook: impl FnMut(&mut World, &Request) -> Option<Fault> + Send + 'static,
    ) {
        self.hooks.push(Box::new(hook));
    }

    /// Runs `event` just before the `nth` request whose path has `part`. The next one is 1.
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

    pub fn requests_to(&self, server: Server) -> Vec<&Request> {
        let exchanges = self.log.iter().filter(|exchange| exchange.server == server);
        exchanges.map(|exchange| &exchange.request).collect()
    }

    /// Every attempt to write, accepted or not.
    pub fn writes(&self) -> Vec<&Request> {
        self.requests("").into_iter().filter(|request| request.is_write()).collect()
    }

    pub fn round_trips(&self) -> usize {
        self.deepest_answered
    }

    /// When the next timed event is due.
    pub(crate) fn next_event(&self) -> Option<Instant> {
        self.events.first().map(|(due, _)| *due)
    }

    pub(crate) fn catch_up(&mut self) {
        if let Some(opened) = self.history.last_opened.take() {
            self.remember(opened);
        }
        while self.events.first().is_some_and(|(due, _)| *due <= self.clock.instant()) {
            let (due, event) = self.events.remove(0);
            event(self);
            self.remember(due);
        }
    }

    /// A Compute id: past 2^53, where a JSON number would lose digits.
    pub(crate) fn next_id(&mut self) -> String {
        self.ids += 1;
        (7_123_456_789_012_340_000 + self.ids).to_string()
    }

    pub(crate) fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub(crate) fn arrive(
        &mut self,
        server: Server,
        request: &Request,
    ) -> (usize, Option<Fault>, Duration) {
        self.log.push(Exchange {
            server,
            arrived: self.clock.instant(),
            request: request.clone(),
            status: None,
            round_trip: self.deepest_answered + 1,
        });
        let mut hooks = std::mem::take(&mut self.hooks);
        if !hooks.is_empty() {
            self.may_change();
        }
        let fault = hooks.iter_mut().find_map(|hook| hook(self, request));
        self.hooks.splice(..0, hooks);
        let delay = self.delays.as_mut().map_or(Duration::ZERO, |delays| delays.draw(request));
        (self.log.len() - 1, fault, self.quirks.latency + delay)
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
