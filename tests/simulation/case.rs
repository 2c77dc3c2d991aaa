//! A case as plain data: a project, a config, and what happens while the config is applied.

use simulator::{Lag, Level, NegSize};

use crate::support::admission::ACCESSOR;

pub type Name = &'static str;

/// The cluster whose leftovers a project may hold. It was called `prod` too.
pub const FORMER_PROD: Name = "former prod";
/// The only cluster in another region.
pub const FAR: Name = "far";
/// A custom role that would admit, if it were not disabled.
pub const DISABLED: Name = "projects/shop/roles/disabled";
/// The organization's domain restriction refuses any policy that has this member.
pub const OUTSIDER: Name = "user:typo@elsewhere.example";
/// The member that `sign_in_as` signs in as.
pub const SMOKE_TESTER: Name = "serviceAccount:smoke@shop.iam.gserviceaccount.com";
/// An expiry that is yet to come, and is earlier than `UNEXPIRED`.
pub const UNTIL_2098: &str = r#"request.time < timestamp("2098-01-31T00:00:00Z")"#;
/// A range that contains `OFFICE`.
pub const CAMPUS: Name = "198.51.0.0/16";
/// Stands for the pools that GKE manages, which are tagged through the cluster.
pub const AUTO_CONFIG: Name = "auto-config";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Case {
    /// It also decides the program's pauses, Google's delays and which requests fail.
    pub seed: u64,
    pub project: Project,
    /// An earlier edition of the config, which is applied before the history begins.
    pub earlier_targets: Vec<Target>,
    pub targets: Vec<Target>,
    pub allow_inherited: Vec<Inherited>,
    pub history: History,
    /// Each is one change that somebody makes to the project after it was adopted.
    pub drifts: Vec<Vec<Event>>,
}

/// An entry of `allow_inherited`.
#[derive(Clone, Debug, PartialEq)]
pub struct Inherited {
    pub member: String,
    pub expression: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Project {
    pub clusters: Vec<Cluster>,
    pub apps: Vec<App>,
    /// Grants, ranges, tags and switches that are there from the start.
    pub facts: Vec<Fact>,
    pub quirks: Vec<Quirk>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cluster {
    pub name: Name,
    pub presence: Presence,
    pub pools: Pools,
    pub control_plane: ControlPlane,
    pub has_peering: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Presence {
    Running,
    Stopping,
    /// It exists only once the history creates it.
    NotYet,
    /// Its apps are leftovers, which were made before any live cluster was.
    DeletedLongAgo,
    /// Its apps are leftovers, which are younger than the live clusters.
    JustDeleted,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pools {
    /// The cluster lists `nodes`, where its Pods are.
    One,
    /// The cluster lists `nodes` and `system`.
    Two,
    /// The cluster lists `system`, but not the pool that its Pods are on.
    Unlisted,
    /// An Autopilot cluster that lists no pool.
    Hidden,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ControlPlane {
    Answers,
    HangsUp,
    Silent,
}

/// One load balancer of one Service port.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct App {
    /// Events and facts name the app by this, so that shrinking can remove other apps.
    pub number: usize,
    pub cluster: Name,
    pub service: Name,
    pub port: u16,
    pub sort: Sort,
    pub flaw: Option<Flaw>,
    /// It exists only once the history creates it.
    pub is_late: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sort {
    Ingress,
    Gateway,
    RegionalGateway,
    /// An Ingress without NEGs.
    InstanceGroups,
    /// An Ingress's backend service that has no groups yet.
    NoGroups,
    /// Its NEGs have a generated name, but no description.
    Undescribed,
    /// Its NEGs have a custom name and no description, so only `neg-status` identifies them.
    CustomNeg,
    /// Somebody made its backend service on a node pool's instance groups.
    HandMade,
    Mesh,
    TargetPool,
    PassthroughOnNegs,
    PassthroughOnGroups,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    IapIsOff,
    /// Its groups have no members.
    NoPods,
    /// It has no front end, no certificate and no healthy endpoint.
    NotServing,
    /// Its backend service's description gives the port by name.
    NamesItsPort,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quirk {
    SmallPages,
    NegSizes(NegSize),
    EffectBeforeDone,
    WaitReturnsEarly,
    BusyInOperation,
}

/// Everything that gke-latch could change is a fact, which either holds or does not.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fact {
    pub resource: Resource,
    pub setting: Setting,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    /// The IAP policy of the app with this number.
    Policy(usize),
    /// A policy that backend services inherit, by its resource name.
    Above(String),
    Cluster(Name),
    Pool(Name, Name),
    Peering(Name),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Setting {
    Grant(Grant),
    Range(String),
    /// A range and its display name.
    RangeName(String, String),
    Tag(String),
    /// A switch that is on, by its key in the config.
    Switch(Name),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Grant {
    pub member: String,
    pub role: String,
    pub condition: Option<Condition>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Condition {
    pub title: String,
    pub expression: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub id: String,
    /// Only a wildcard, or a target with a `name` and no Service, goes without one.
    pub cluster: Option<Name>,
    pub skips_if_missing: bool,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Backend(Backend),
    /// Without a Service, it waits for the whole cluster's load balancers.
    Gone {
        service: Option<Name>,
    },
    Neg {
        service: Name,
    },
    Peering(Settings),
    AuthorizedNetworks(Settings),
    ControlPlane {
        settings: Settings,
        reachable: bool,
    },
    NodeTags {
        settings: Settings,
        pool: Option<Name>,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub add: Vec<Name>,
    pub remove: Vec<Name>,
    pub switches: Vec<(Name, bool)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Backend {
    pub service: Option<Name>,
    /// It has the name of this app's backend service.
    pub name: Option<usize>,
    pub except: Vec<Exception>,
    pub port: Option<u16>,
    pub matches_all: bool,
    pub members: Vec<Name>,
    pub remove_members: Vec<Name>,
    pub exclusive: bool,
    pub allow_others: Vec<Name>,
    pub allows_all_others: bool,
    /// `None` stands for the default role.
    pub role: Option<Name>,
    pub condition: Option<Condition>,
    /// It sets `require_enabled: false`.
    pub accepts_iap_off: bool,
    pub waits: Vec<Wait>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exception {
    /// A Service, or `NAMESPACE/*`.
    Service(Name),
    /// The name of this app's backend service.
    NameOf(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wait {
    Iap,
    Protected,
    Healthy,
    Address,
    Certificate,
    /// For the URL of the Service's Ingress.
    Url,
    /// For that URL to admit `SMOKE_TESTER`.
    SignIn,
}

/// Times are in milliseconds since the run began.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    pub events: Vec<(u64, Event)>,
    pub passing_errors: Vec<PassingError>,
    pub lasting_error: Option<LastingError>,
    pub lag: Option<Lag>,
    pub has_delays: bool,
    pub operation_time: u64,
    /// The run is killed at this time, and started again at once.
    pub kill_at: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    CreateCluster(Name),
    CreateApp(usize),
    /// The app loses its flaw.
    RepairApp(usize),
    TurnIapOff(usize),
    /// The app gets a new backend service of the same name, with an empty policy.
    ReplaceApp(usize),
    /// The app loses its Pods, and then one part after each `step`.
    DeleteApp {
        app: usize,
        step: u64,
    },
    RivalAdds(Fact),
    RivalRemoves(Fact),
    /// Other jobs keep the cluster busy for ten seconds.
    RivalOperations(Name),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PassingError {
    /// Until then, this share of the requests meets an error of any sort.
    Storm { percent: u8, until: u64 },
    /// After that time, the `nth` request whose path has this part meets the error.
    Once { after: u64, nth: usize, path: Name, error: Error },
    /// The API admits this many requests in any five seconds.
    Quota { api: Name, requests: usize },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Error {
    Unavailable,
    RateLimited,
    LostReply,
    CutBody,
    Stall,
    /// IAP has not heard of the backend service.
    NotFound,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LastingError {
    pub resource: Resource,
    /// Otherwise only writes meet it.
    pub hits_reads: bool,
    pub status: u16,
}

pub fn in_simulator(name: Name) -> simulator::Cluster {
    let cluster = simulator::Cluster::new("shop", name);
    match name {
        FORMER_PROD => simulator::Cluster::new("shop", "prod").another("former"),
        FAR => simulator::Cluster { location: "us-east1".into(), ..cluster },
        _ => cluster,
    }
}

impl Resource {
    pub fn above(level: Level) -> Self {
        Self::Above(level.resource("shop"))
    }

    pub fn with(&self, setting: Setting) -> Fact {
        Fact { resource: self.clone(), setting }
    }
}

impl Sort {
    /// Whether its backend service can be behind IAP.
    pub fn has_policy(self) -> bool {
        use Sort::*;
        !matches!(self, Mesh | TargetPool | PassthroughOnNegs | PassthroughOnGroups)
    }
}

impl Target {
    pub fn backend(&self) -> Option<&Backend> {
        match &self.kind {
            Kind::Backend(backend) => Some(backend),
            _ => None,
        }
    }
}

impl Backend {
    pub fn is_wildcard(&self) -> bool {
        self.service.is_some_and(|service| service.ends_with('*'))
    }

    pub fn role(&self) -> Name {
        self.role.unwrap_or(ACCESSOR)
    }

    pub fn takes_access_away(&self) -> bool {
        self.exclusive || !self.remove_members.is_empty()
    }

    pub fn has_only_remove_members(&self) -> bool {
        let has_more = !self.members.is_empty() || self.exclusive || !self.waits.is_empty();
        !self.remove_members.is_empty() && !has_more
    }

    pub fn has_url(&self) -> bool {
        self.waits.iter().any(|wait| matches!(wait, Wait::Url | Wait::SignIn))
    }

    pub fn has_iap_block(&self) -> bool {
        self.takes_access_away() || !self.members.is_empty()
    }
}

impl History {
    /// Nothing changes but what the run changes, so timing cannot decide the result.
    pub fn is_uneventful(&self) -> bool {
        self.events.is_empty() && self.kill_at.is_none()
    }

    pub fn has_errors(&self) -> bool {
        !self.passing_errors.is_empty() || self.lasting_error.is_some()
    }
}
