//! Plays a case's history around the program's runs, and records every state that it leads to.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use fastrand::Rng;
use simulator::{Delays, Exchange, Fault, Lag, RateLimit, Reply, Request, Shape, Site, World};

use crate::case::*;
use crate::cloud::Cloud;
use crate::describe;
use crate::state::State;
use crate::support::{Latch, Run, Scene};

/// By this time after its start, any history has ended and its last operation has finished.
const HISTORY_LENGTH: Duration = Duration::from_secs(300);

/// A state, and how it came about.
#[derive(Clone)]
pub struct Moment {
    /// Milliseconds since the history began.
    pub time: u64,
    /// `None`: it is the first state, or the program made it.
    pub event: Option<Event>,
    pub state: State,
}

/// One run of the program, and all that happened until it ended.
pub struct Record {
    pub run: Run,
    pub moments: Vec<Moment>,
    /// Each request, with the time of its arrival.
    pub requests: Vec<(u64, Exchange)>,
    pub ended_at: u64,
}

impl Record {
    pub fn final_state(&self) -> &State {
        &self.moments.last().expect("a first state").state
    }

    pub fn writes(&self) -> impl Iterator<Item = &(u64, Exchange)> {
        self.requests.iter().filter(|(_, exchange)| exchange.request.is_write())
    }
}

/// What the simulator's events and hooks share with the stage.
struct Journal {
    cloud: Cloud,
    moments: Vec<Moment>,
}

type SharedJournal = Arc<Mutex<Journal>>;

impl Journal {
    fn note(&mut self, world: &World, time: u64, event: Option<&Event>) {
        let state = self.cloud.observe(world);
        if self.moments.last().is_none_or(|last| last.state != state) {
            self.moments.push(Moment { time, event: event.cloned(), state });
        }
    }
}

pub struct Stage<'a> {
    case: &'a Case,
    scene: Scene,
    journal: SharedJournal,
    urls: BTreeMap<(Name, Name), String>,
    began: Instant,
    shows_log: bool,
}

impl<'a> Stage<'a> {
    /// The project, once the earlier config has been applied.
    pub fn new(case: &'a Case, shows_log: bool) -> Self {
        let scene = Scene::seeded(case.seed);
        let cloud = Cloud::build(&scene, &case.project);
        let mut urls = BTreeMap::new();
        for target in case.earlier_targets.iter().chain(&case.targets) {
            if let Some((cluster, service)) =
                target.cluster.zip(target.backend().and_then(|it| it.service))
            {
                let path = Site::new(&in_simulator(cluster), service, 80).backend_path();
                urls.insert((cluster, service), scene.simulator.serve_app(&path).plain_url);
            }
        }
        let journal = Arc::new(Mutex::new(Journal { cloud, moments: Vec::new() }));
        let stage = Self { case, began: scene.instant(), scene, journal, urls, shows_log };
        if !case.earlier_targets.is_empty() {
            // It only prepares the project, so it need not wait for anything.
            let run = stage.latch(&case.earlier_targets).args("--timeout 0").spawn().finish();
            stage.show("The earlier config", &run);
        }
        stage
    }

    /// The states that the project goes through if the config is never applied.
    pub fn rehearse(case: &Case) -> Vec<State> {
        let mut stage = Stage::new(case, false);
        stage.begin_history();
        stage.end_history();
        let journal = stage.journal.lock().unwrap();
        journal.moments.iter().map(|moment| moment.state.clone()).collect()
    }

    pub fn begin_history(&mut self) {
        self.began = self.scene.instant();
        let (history, seed) = (&self.case.history, self.case.seed);
        let world = &mut *self.scene.world();
        world.quirks.operation_time = Duration::from_millis(history.operation_time);
        world.delays = history.has_delays.then(|| Delays::googles(seed));
        world.set_lag(history.lag.unwrap_or_default());
        let mut journal = self.journal.lock().unwrap();
        journal.moments.clear();
        journal.note(world, 0, None);

        // Looking before each write also finds a change that a later write takes back.
        let (journal, began) = (self.journal.clone(), self.began);
        world.on_request(move |world, request| {
            if request.is_write() {
                journal.lock().unwrap().note(world, milliseconds(world.clock.since(began)), None);
            }
            None
        });
        for (time, event) in history.events.clone() {
            let journal = self.journal.clone();
            world.after(Duration::from_millis(time), move |world| {
                play(world, &journal, began, time, event)
            });
        }
        if let Some(error) = history.lasting_error.clone() {
            add_lasting_error(world, self.journal.clone(), error);
        }
        for error in &history.passing_errors {
            add_passing_error(world, *error, seed);
        }
    }

    /// Lets the remaining events happen, and ends all errors, lag and delays.
    pub fn end_history(&self) {
        self.scene.pass(HISTORY_LENGTH.saturating_sub(self.scene.instant() - self.began));
        let mut world = self.scene.world();
        world.settle();
        world.clear_hooks();
        world.set_lag(Lag::default());
        world.quirks.rate_limits.clear();
        world.delays = None;
        self.journal.lock().unwrap().cloud.silence_control_planes(&mut world);
    }

    /// Makes these events happen now, and returns the state that they lead to.
    pub fn change(&self, events: &[Event]) -> State {
        let world = &mut *self.scene.world();
        let cloud = &mut self.journal.lock().unwrap().cloud;
        events.iter().for_each(|event| cloud.apply(world, event));
        cloud.observe(world)
    }

    /// Applies the config. If the history has a kill, the result is that of the run after it.
    pub fn apply_through_history(&mut self, targets: &[Target]) -> Record {
        self.begin_history();
        self.record("apply", || {
            if let Some(time) = self.case.history.kill_at {
                let running = self.latch(targets).spawn();
                self.scene.pass(Duration::from_millis(time));
                running.signal("KILL");
                self.show("The run that was killed", &running.finish());
            }
            self.latch(targets).spawn().finish()
        })
    }

    /// Runs a command on the case's config.
    pub fn run(&self, command: &str) -> Record {
        self.journal.lock().unwrap().moments.clear();
        self.record(command, || self.latch(&self.case.targets).args(command).spawn().finish())
    }

    /// Runs a command on this config, or on none if it is empty.
    pub fn run_with_config(&self, command: &str, config: &str) -> Record {
        let mut latch = self.bare().args(command);
        if !config.is_empty() {
            latch = latch.env("LATCH_CONFIG_YAML", config);
        }
        self.record(command, || latch.spawn().finish())
    }

    fn record(&self, title: &str, run: impl FnOnce() -> Run) -> Record {
        let since_start = |instant: Instant| milliseconds(instant - self.began);
        // The journal is locked after the world, since opening the world plays the events due.
        let note = || {
            let world = self.scene.world();
            self.journal.lock().unwrap().note(&world, since_start(self.scene.instant()), None);
            world.log.len()
        };
        let earlier_requests = note();
        let run = run();
        note();
        self.show(title, &run);
        let requests = (self.scene.world().log[earlier_requests..].iter())
            .map(|exchange| (since_start(exchange.arrived), exchange.clone()))
            .collect();
        let moments = self.journal.lock().unwrap().moments.clone();
        Record { run, moments, requests, ended_at: since_start(self.scene.instant()) }
    }

    fn bare(&self) -> Latch<'_> {
        let latch = self.scene.bare();
        if self.shows_log { latch.env("LATCH_LOG", "debug") } else { latch }
    }

    fn latch(&self, targets: &[Target]) -> Latch<'_> {
        let url_of = |cluster, service| self.urls[&(cluster, service)].clone();
        let config = describe::config(self.case, targets, url_of);
        self.bare().env("LATCH_CONFIG_YAML", &config)
    }

    fn show(&self, title: &str, run: &Run) {
        if self.shows_log {
            println!("---- {title}: exit {} ----\n{}{}", run.code, run.stderr, run.stdout);
        }
    }
}

fn milliseconds(time: Duration) -> u64 {
    time.as_millis() as u64
}

fn play(world: &mut World, shared: &SharedJournal, began: Instant, time: u64, event: Event) {
    let mut journal = shared.lock().unwrap();
    journal.note(world, time, None);
    journal.cloud.apply(world, &event);
    journal.note(world, time, Some(&event));
    if let Event::DeleteApp { app, step } = event {
        delete_parts(world, shared.clone(), began, time + step, app, step);
    }
}

/// Deletes the app's next part at `time`, and the others in steps after that.
fn delete_parts(
    world: &mut World,
    shared: SharedJournal,
    began: Instant,
    time: u64,
    app: usize,
    step: u64,
) {
    let delay = Duration::from_millis(time).saturating_sub(world.clock.since(began));
    world.after(delay, move |world| {
        let mut journal = shared.lock().unwrap();
        let time = time.max(milliseconds(world.clock.since(began)));
        journal.note(world, time, None);
        if journal.cloud.delete_next_part(world, app) {
            journal.note(world, time, Some(&Event::DeleteApp { app, step }));
            delete_parts(world, shared.clone(), began, time + step, app, step);
        }
    });
}

/// Whether the request is for this resource. Of the others than policies, only writes count.
pub fn is_for(request: &Request, resource: &Resource, backend_id: Option<&str>) -> bool {
    let ends_with = |end: String| request.is_write() && request.path.ends_with(&end);
    let is_for_auto_config = request.body.contains("desiredNodePoolAutoConfigNetworkTags");
    match resource {
        Resource::Policy(_) => backend_id.is_some_and(|id| request.path.contains(id)),
        Resource::Above(_) => false,
        Resource::Cluster(name) => ends_with(format!("/clusters/{name}")) && !is_for_auto_config,
        Resource::Pool(name, AUTO_CONFIG) => {
            ends_with(format!("/clusters/{name}")) && is_for_auto_config
        }
        Resource::Pool(name, pool) => ends_with(format!("/clusters/{name}/nodePools/{pool}")),
        Resource::Peering(name) => {
            let peering = in_simulator(name).peering.unwrap_or_default();
            request.is_write() && request.body.contains(&peering)
        }
    }
}

fn add_lasting_error(world: &mut World, journal: SharedJournal, error: LastingError) {
    world.on_request(move |world, request| {
        let backend = match error.resource {
            Resource::Policy(app) => journal.lock().unwrap().cloud.backend(world, app),
            _ => None,
        };
        let backend_id = backend.as_ref().map(|backend| backend.id.as_str());
        let is_hit = (error.hits_reads || request.is_write())
            && is_for(request, &error.resource, backend_id);
        is_hit.then(|| match error.status {
            400 => Fault::Reply(Reply::invalid("Refused.")),
            status => Fault::Reply(Reply::rpc(status, "INTERNAL", "Internal error.")),
        })
    });
}

fn add_passing_error(world: &mut World, error: PassingError, seed: u64) {
    let began = world.clock.instant();
    let now = move |world: &World| milliseconds(world.clock.since(began));
    match error {
        PassingError::Storm { percent, until } => {
            use Error::*;
            let mut random = Rng::with_seed(seed);
            world.on_request(move |world, request| {
                // A control plane that fails is out of reach, which the project decides.
                let is_kubernetes = request.path.starts_with("/api");
                if is_kubernetes || now(world) >= until || random.u8(..100) >= percent {
                    return None;
                }
                let error = random.choice([Unavailable, RateLimited, LostReply, CutBody])?;
                Some(fault(error, request))
            });
        }
        PassingError::Once { after, nth, path, error } => {
            let mut seen = 0;
            world.on_request(move |world, request| {
                if now(world) < after || !request.path.contains(path) {
                    return None;
                }
                seen += 1;
                (seen == nth).then(|| fault(error, request))
            });
        }
        PassingError::Quota { api, requests } => {
            world.limit_rate(api, RateLimit::new(requests, Duration::from_secs(5)))
        }
    }
}

fn fault(error: Error, request: &Request) -> Fault {
    match error {
        Error::Unavailable => Fault::Reply(Reply::unavailable()),
        Error::RateLimited if request.path.starts_with("/compute/") => {
            Fault::Reply(Reply::rate_limited(Shape::Compute, 403))
        }
        Error::RateLimited => Fault::Reply(Reply::rate_limited(Shape::Rpc, 429)),
        Error::LostReply => Fault::LoseReply,
        Error::CutBody => Fault::CutBody,
        Error::Stall => Fault::Stall,
        Error::NotFound => {
            Fault::Reply(Reply::rpc(404, "NOT_FOUND", "Requested entity was not found."))
        }
    }
}
