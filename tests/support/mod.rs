//! Runs the whole program against the simulator, from an empty environment and with its default
//! settings. It runs inside the test, on a virtual clock, unless the test calls `use_real_binary`.

// The scenarios and the end-to-end checks each use a part of this.
#![allow(dead_code)]

pub mod access;
pub mod admission;
pub mod changes;
pub mod conditions;
pub mod endpoints;
pub mod gcloud_login;
mod in_memory;
pub mod jobs;
pub mod roles;
mod running;
pub mod sites;
pub mod stuck;
pub mod teardown;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::MutexGuard;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::Value;
use simulator::{Backend, Cluster, STATIC_TOKEN, Simulator, World};
use tempfile::TempDir;

use self::in_memory::Timeline;
pub use self::running::Running;

/// A release names the very file that it will publish.
pub const BINARY: &str = match option_env!("BINARY_UNDER_TEST") {
    Some(path) => path,
    None => env!("CARGO_BIN_EXE_gke-latch"),
};
/// The wall clock at the start of a scene in virtual time.
pub const VIRTUAL_START: &str = "2027-01-04T09:00:00Z";
pub const DEV: &str = "group:dev@example.com";
pub const OFFICE: &str = "198.51.100.0/24";
pub const RUNNER: &str = "203.0.113.7/32";
pub const GRANT: &str =
    "backends: {web: {service: shop/web, port: 80, iap: {members: [group:dev@example.com]}}}";
pub const EXPORT: &str = "peerings: {own: {export_custom_routes: true}}";
pub const MAIN_JOB: [(&str, &str); 6] = [
    ("LATCH_PROJECT", "shop"),
    ("LATCH_CLUSTER", "prod"),
    ("LATCH_EXPORT_CUSTOM_ROUTES", "true"),
    ("LATCH_SERVICE", "ci/jenkins"),
    ("LATCH_PORT", "8080"),
    ("LATCH_IAP_MEMBERS", DEV),
];

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// One of the repository's files.
pub fn read(path: &str) -> String {
    fs::read_to_string(in_repository(path)).unwrap()
}

/// `GRANT` with more keys on the target.
pub fn grant_with(keys: &str) -> String {
    GRANT.replace("port: 80", &format!("port: 80, {keys}"))
}

/// A property test tries the same cases in every run, and writes no file.
pub fn seeded_cases(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        max_shrink_time: 60_000,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

/// For a snapshot, which must outlast a release.
pub fn without_version(text: &str) -> String {
    text.replace(concat!("gke-latch ", env!("CARGO_PKG_VERSION")), "gke-latch VERSION")
}

/// Each entry of a text log: a line, with the indented lines below it.
pub fn entries(log: &str) -> Vec<String> {
    let mut entries: Vec<String> = Vec::new();
    for line in log.lines() {
        match entries.last_mut().filter(|_| line.starts_with("  ")) {
            Some(entry) => *entry += &format!("\n{line}"),
            None => entries.push(line.to_owned()),
        }
    }
    entries
}

thread_local! {
    static USES_REAL_BINARY: Cell<bool> = const { Cell::new(crate::ALWAYS_USES_REAL_BINARY) };
}

/// The scenes that this thread makes from now on run the compiled binary, over loopback and in real
/// time. It is for tests about the process or the socket: signals, TLS, proxies and the terminal.
pub fn use_real_binary() {
    USES_REAL_BINARY.set(true);
}

pub struct Scene {
    pub simulator: Simulator,
    pub prod: Cluster,
    dir: TempDir,
    /// `None`: it runs the real binary, in real time.
    timeline: Option<Timeline>,
}

impl Scene {
    /// Project `shop`, before cluster `prod` exists.
    pub fn empty() -> Self {
        Self::seeded(1)
    }

    /// As `empty`. The seed decides the program's own random choices, such as its pauses.
    pub fn seeded(seed: u64) -> Self {
        let dir = TempDir::new().unwrap();
        let start: Timestamp = VIRTUAL_START.parse().unwrap();
        let timeline = (!USES_REAL_BINARY.get()).then(|| Timeline::starting_at(start));
        let simulator = match &timeline {
            Some(timeline) => {
                fastrand::seed(seed);
                Simulator::in_memory(timeline.clock.clone())
            }
            None => Simulator::start(),
        };
        Self { simulator, prod: Cluster::new("shop", "prod"), dir, timeline }
    }

    /// The time on the scene's clock.
    pub fn instant(&self) -> Instant {
        self.timeline.as_ref().map_or_else(Instant::now, |timeline| timeline.clock.instant())
    }

    /// Lets the runs that have been started go on for this long.
    pub fn pass(&self, time: Duration) {
        match &self.timeline {
            Some(timeline) => timeline.run_until(async { tokio::time::sleep(time).await }),
            None => std::thread::sleep(time),
        }
    }

    /// Lets time pass until `holds`.
    #[track_caller]
    pub fn eventually(&self, what: &str, mut holds: impl FnMut() -> bool) {
        let patience = if self.timeline.is_some() { 600 } else { 120 };
        let give_up = self.instant() + Duration::from_secs(patience);
        while !holds() {
            assert!(self.instant() < give_up, "never happened: {what}");
            self.pass_a_moment();
        }
    }

    /// Virtual time stops at each exchange, so that a test can act between two requests.
    fn pass_a_moment(&self) {
        match self.timeline.as_ref().zip(self.simulator.network()) {
            Some((timeline, network)) => timeline.run_until(async {
                let moment = Duration::from_millis(250);
                let _ = tokio::time::timeout(moment, network.next_exchange()).await;
            }),
            None => std::thread::sleep(Duration::from_millis(5)),
        }
    }

    pub fn new() -> Self {
        let scene = Self::empty();
        scene.world().add_cluster(&scene.prod);
        scene
    }

    /// With an Ingress for `shop/web:80`.
    pub fn with_web() -> (Self, Backend) {
        let scene = Self::new();
        let backend = scene.world().add_ingress(&scene.prod, "shop/web", 80);
        (scene, backend)
    }

    /// Ready for `MAIN_JOB`.
    pub fn with_jenkins() -> (Self, Backend) {
        let scene = Self::new();
        let backend = scene.world().add_ingress(&scene.prod, "ci/jenkins", 8080);
        (scene, backend)
    }

    pub fn add_staging(&self) -> Cluster {
        let staging = Cluster::new("shop", "staging");
        self.world().add_cluster(&staging);
        staging
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.simulator.world()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self.path(name).display().to_string()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// A file, with `PORT` for the simulator's port.
    pub fn read_without_port(&self, name: &str) -> String {
        self.without_port(&self.read(name))
    }

    pub fn without_port(&self, text: &str) -> String {
        let (_, port) = self.simulator.address.split_once(':').unwrap();
        text.replace(&format!(":{port}"), ":PORT")
    }

    /// A file for `SSL_CERT_FILE`, by which DNS endpoints and apps verify.
    pub fn public_roots(&self) -> String {
        self.write("public-roots.pem", &self.simulator.public_authority().pem)
    }

    pub fn deny(&self, permission: &str) {
        self.world().denied.insert(("shop".into(), permission.into()));
    }

    /// The binary, with no config.
    pub fn bare(&self) -> Latch<'_> {
        let latch = Latch {
            scene: self,
            program: vec![BINARY.to_owned()],
            env: self.simulator.environment().into_iter().collect(),
            stdin: String::new(),
            terminal_width: None,
        };
        latch.envs([("CLOUDSDK_AUTH_ACCESS_TOKEN", STATIC_TOKEN), ("LATCH_OUTPUT_DIR", ".")])
    }

    /// The binary, with this config if any, for cluster `prod` of project `shop`.
    pub fn latch(&self, config: &str) -> Latch<'_> {
        let latch = self.bare().envs([("LATCH_PROJECT", "shop"), ("LATCH_CLUSTER", "prod")]);
        if config.is_empty() { latch } else { latch.env("LATCH_CONFIG_YAML", config) }
    }

    /// These backend services have `DEV` alone, and no other policy was ever written.
    #[track_caller]
    pub fn assert_granted_only(&self, backends: &[&Backend]) {
        let world = self.world();
        for backend in backends {
            assert_eq!(world.accessors(backend), [DEV], "on {}", backend.name);
        }
        for write in world.requests(":setIamPolicy") {
            assert!(
                backends.iter().any(|backend| write.path.contains(&backend.id)),
                "wrote {}",
                write.path
            );
        }
    }

    #[track_caller]
    pub fn assert_main_job_done(&self, backend: &Backend) {
        self.assert_granted_only(&[backend]);
        assert_eq!(self.world().own_peering(&self.prod)["exportCustomRoutes"], true);
    }

    #[track_caller]
    pub fn assert_writes(&self, count: usize) {
        let world = self.world();
        assert_eq!(world.writes().len(), count, "{:#?}", world.writes());
    }
}

#[derive(Clone)]
pub struct Latch<'a> {
    scene: &'a Scene,
    program: Vec<String>,
    pub env: BTreeMap<String, String>,
    stdin: String,
    terminal_width: Option<usize>,
}

impl<'a> Latch<'a> {
    pub fn env(self, name: &str, value: &str) -> Self {
        self.envs([(name, value)])
    }

    pub fn envs(
        mut self,
        pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        self.env.extend(pairs.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.env.remove(name);
        self
    }

    pub fn args(mut self, words: &str) -> Self {
        self.program.extend(words.split_whitespace().map(str::to_owned));
        self
    }

    /// Runs this in the binary's place.
    pub fn program(self, words: &[&str]) -> Self {
        Self { program: words.iter().map(|word| word.to_string()).collect(), ..self }
    }

    /// For other programs: a request for any other host ends at the simulator, which refuses it.
    pub fn fenced(self) -> Self {
        let proxy = format!("http://{}", self.scene.simulator.address);
        self.envs([("https_proxy", &*proxy), ("http_proxy", &proxy), ("no_proxy", "127.0.0.1")])
    }

    pub fn stdin(self, text: &str) -> Self {
        Self { stdin: text.to_owned(), ..self }
    }

    /// Both streams go to a terminal with this many columns. Only a run in memory has one.
    pub fn on_a_terminal(self, columns: usize) -> Self {
        Self { terminal_width: Some(columns), ..self }
    }

    /// Starts the binary by a link that has the name of this entry point.
    pub fn entry_point(mut self, path: &str) -> Self {
        let link = Path::new(BINARY).with_file_name(path.trim_start_matches('/'));
        // Another test may have made it.
        let _ = std::os::unix::fs::symlink("gke-latch", &link);
        self.program[0] = link.display().to_string();
        self
    }

    /// The Action's post step: the same arguments and inputs, and the state that this one saved.
    pub fn post_step(&self) -> Self {
        let state = self.scene.read(&self.env["GITHUB_STATE"]);
        self.clone().entry_point("/gke-latch-post").envs(
            state
                .lines()
                .filter_map(|line| line.split_once('='))
                .map(|(name, value)| (format!("STATE_{name}"), value)),
        )
    }

    pub fn spawn(&self) -> Running<'a> {
        Running::start(self)
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> Run {
        self.spawn().exits(code)
    }

    /// One pass, which ends with the target still pending.
    #[track_caller]
    pub fn is_pending(&self) -> Run {
        self.clone().args("--timeout 0").exits(3)
    }

    /// Succeeds, and then succeeds again without a write.
    #[track_caller]
    pub fn converges(&self) -> Run {
        let run = self.exits(0);
        self.is_settled();
        run
    }

    /// Waits until it logs `text`, lets `event` happen, and then converges.
    #[track_caller]
    pub fn converges_after<T>(&self, text: &str, event: impl FnOnce(&mut World) -> T) -> T {
        let mut running = self.spawn();
        running.wait_for(text);
        let result = event(&mut self.scene.world());
        running.exits(0);
        self.is_settled();
        result
    }

    #[track_caller]
    pub fn is_settled(&self) {
        let writes = self.scene.world().writes().len();
        assert_eq!(self.exits(0).output("changed"), "false");
        self.scene.assert_writes(writes);
    }
}

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    /// `latch-outputs.json`.
    pub json: Value,
}

impl Run {
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "it did not say {text:?}:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.stderr.contains(text), "it said {text:?}:\n{}", self.stderr);
        self
    }

    pub fn errors(&self) -> Vec<String> {
        entries(&self.stderr).into_iter().filter(|entry| entry.starts_with("error: ")).collect()
    }

    /// One warning has all of these.
    #[track_caller]
    pub fn warns_of(self, texts: &[&str]) -> Self {
        let mut warnings = entries(&self.stderr).into_iter().filter(|it| it.contains("warning: "));
        let is_warned = warnings.any(|line| texts.iter().all(|text| line.contains(text)));
        assert!(is_warned, "no warning has {texts:?}:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn output(&self, key: &str) -> &str {
        self.json["outputs"][key]
            .as_str()
            .unwrap_or_else(|| panic!("no output {key} in {}", self.json))
    }

    pub fn outcome(&self, id: &str) -> &str {
        self.json["targets"][id]["outcome"].as_str().unwrap_or_default()
    }

    pub fn message(&self, id: &str) -> &str {
        self.json["targets"][id]["message"].as_str().unwrap_or_default()
    }
}
