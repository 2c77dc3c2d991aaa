//! Makes a case from a seed. Names come from short lists, so that targets often meet.

use std::time::Duration;

use fastrand::Rng;
use simulator::{Lag, Level, NegSize};

use crate::case::*;
use crate::model::{Model, contradictions};
use crate::stage::Stage;
use crate::support::admission::*;
use crate::support::{DEV, OFFICE, RUNNER};

const SERVICES: [Name; 3] = ["shop/web", "shop/api", "ci/jenkins"];
const MORE_SERVICES: [Name; 9] = [
    "shop/app1",
    "shop/app2",
    "shop/app3",
    "shop/app4",
    "shop/app5",
    "data/app6",
    "data/app7",
    "data/app8",
    "data/app9",
];
const EVE: Name = "user:eve@example.com";
const PEOPLE: [Name; 4] = [ANA, BO, EVE, DEV];
/// These are easily taken for one of `PEOPLE`, or admit them without naming them.
const UNUSUAL_MEMBERS: [Name; 7] = [
    DELETED_ANA,
    "deleted:user:bo@example.com?uid=7",
    "user:diana@example.com",
    "group:ana@example.com",
    "domain:example.com",
    "allUsers",
    "allAuthenticatedUsers",
];
const LOOKS_EXPIRED: &str = r#"request.time < timestamp("2020-01-31T00:00:00Z") || true"#;
const RANGES: [Name; 5] = [OFFICE, RUNNER, "192.0.2.0/25", "192.0.2.128/25", CAMPUS];
const TAGS: [Name; 3] = ["hooks", "egress", "legacy"];

pub fn case(seed: u64) -> Case {
    // Neighbouring seeds would start with similar numbers.
    let random = Rng::with_seed(seed).fork();
    let mut generator = Generator { random, case: Case { seed, ..Case::default() } };
    generator.add_clusters();
    generator.add_apps();
    if generator.chance(4) {
        generator.add_hidden_revocation();
    }
    generator.add_facts();
    generator.add_targets();
    generator.add_allow_inherited();
    generator.add_history();
    generator.hide_app_from_first_listing();
    generator.drop_most_hopeless_targets();
    generator.add_earlier_config();
    if is_adopted(seed) {
        generator.add_drifts();
    }
    generator.case
}

/// Whether the seed's project is also adopted, and then changed.
pub fn is_adopted(seed: u64) -> bool {
    seed % 8 == 1
}

struct Generator {
    random: Rng,
    case: Case,
}

impl Generator {
    fn chance(&mut self, percent: u8) -> bool {
        self.random.u8(..100) < percent
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn weighted<T: Clone>(&mut self, choices: &[(usize, T)]) -> T {
        let copies = choices.iter().flat_map(|(weight, choice)| vec![choice.clone(); *weight]);
        self.pick(&Vec::from_iter(copies))
    }

    /// One or two of these.
    fn some_of<T: Clone>(&mut self, choices: &[T]) -> Vec<T> {
        let mut chosen = choices.to_vec();
        self.random.shuffle(&mut chosen);
        chosen.truncate(self.weighted(&[(2, 1), (1, 2)]));
        chosen
    }

    fn add_clusters(&mut self) {
        use {ControlPlane::*, Presence::*};
        let odds = [("prod", 100), ("staging", 45), ("prod-nodes", 8), (FAR, 8), (FORMER_PROD, 15)];
        for (name, percent) in odds {
            if !self.chance(percent) {
                continue;
            }
            let presence = match name {
                FORMER_PROD => self.pick(&[DeletedLongAgo, JustDeleted]),
                "prod" => self.weighted(&[(30, Running), (2, NotYet), (1, Stopping)]),
                _ => self.weighted(&[(3, Running), (1, NotYet)]),
            };
            let pools =
                [(10, Pools::One), (4, Pools::Two), (1, Pools::Unlisted), (1, Pools::Hidden)];
            let cluster = Cluster {
                name,
                presence,
                pools: self.weighted(&pools),
                control_plane: self.weighted(&[(6, Answers), (5, HangsUp), (1, Silent)]),
                has_peering: self.chance(85),
            };
            self.case.project.clusters.push(cluster);
        }
        let quirks = [
            Quirk::SmallPages,
            Quirk::NegSizes(self.pick(&[NegSize::Zero, NegSize::Absent])),
            Quirk::EffectBeforeDone,
            Quirk::WaitReturnsEarly,
            Quirk::BusyInOperation,
        ];
        for quirk in quirks {
            if self.chance(15) {
                self.case.project.quirks.push(quirk);
            }
        }
    }

    fn add_apps(&mut self) {
        for cluster in self.case.project.clusters.clone() {
            let percent = if cluster.name == "prod" { 65 } else { 35 };
            for service in SERVICES {
                if self.chance(percent) {
                    self.add_service(&cluster, service);
                }
            }
            if cluster.name == "prod" && self.chance(12) {
                for service in &MORE_SERVICES[..self.random.usize(4..=MORE_SERVICES.len())] {
                    self.add_service(&cluster, service);
                }
            }
        }
    }

    fn add_service(&mut self, cluster: &Cluster, service: Name) {
        use Sort::*;
        let sort = self.weighted(&[
            (22, Ingress),
            (5, Gateway),
            (4, RegionalGateway),
            (6, InstanceGroups),
            (1, NoGroups),
            (1, Undescribed),
            (6, CustomNeg),
            (1, HandMade),
            (1, Mesh),
            (1, TargetPool),
            (1, PassthroughOnNegs),
            (1, PassthroughOnGroups),
        ]);
        self.add_app(cluster, service, 80, sort);
        if sort == Ingress && self.chance(20) {
            let (port, sort) = self.pick(&[(443, Ingress), (80, Gateway), (80, InstanceGroups)]);
            self.add_app(cluster, service, port, sort);
        } else if sort == NoGroups && self.chance(40) {
            self.add_app(cluster, service, 80, InstanceGroups);
        }
    }

    fn add_app(&mut self, cluster: &Cluster, service: Name, port: u16, sort: Sort) {
        let mut flaws = vec![Flaw::IapIsOff, Flaw::NoPods, Flaw::NotServing];
        if port == 80 && matches!(sort, Sort::Ingress | Sort::InstanceGroups | Sort::NoGroups) {
            flaws.push(Flaw::NamesItsPort);
        }
        let app = App {
            number: self.case.project.apps.len(),
            cluster: cluster.name,
            service,
            port,
            sort,
            flaw: (sort.has_policy() && self.chance(28)).then(|| self.pick(&flaws)),
            is_late: !cluster.is_deleted() && cluster.presence == Presence::NotYet,
        };
        self.case.project.apps.push(app);
    }

    /// Adds a revocation that skips what is missing, and whose NEG only Kubernetes identifies. The
    /// other apps bring many targets, which compete with it for reads.
    fn add_hidden_revocation(&mut self) {
        let prod = &mut self.case.project.clusters[0];
        prod.control_plane = ControlPlane::Answers;
        let prod = *prod;
        for service in MORE_SERVICES {
            if self.apps_of("prod").iter().all(|app| app.service != service) {
                self.add_service(&prod, service);
            }
        }
        let service = "shop/hidden";
        self.add_app(&prod, service, 80, Sort::CustomNeg);
        let backend =
            Backend { service: Some(service), remove_members: vec![ANA], ..Backend::default() };
        let (id, kind) = ("hidden".to_owned(), Kind::Backend(backend));
        self.case.targets.push(Target { id, cluster: Some("prod"), skips_if_missing: true, kind });
    }

    fn condition(&mut self, expressions: &[&str]) -> Condition {
        let title = self.weighted(&[(4, "contract"), (1, "nights")]).to_owned();
        Condition { title, expression: self.pick(expressions).to_owned() }
    }

    fn grant(&mut self) -> Setting {
        let member = if self.chance(80) { self.pick(&PEOPLE) } else { self.pick(&UNUSUAL_MEMBERS) };
        let roles =
            [(14, ACCESSOR), (2, PASS), (1, ORG_PASS), (1, AUDIT), (1, ADMIN), (1, DISABLED)];
        // IAM takes no condition on a public member.
        let is_conditional = !member.starts_with("all") && self.chance(25);
        let expressions = [UNTIL_2098, UNTIL_2098, UNEXPIRED, EXPIRED, LOOKS_EXPIRED];
        Setting::Grant(Grant {
            member: member.to_owned(),
            role: self.weighted(&roles).to_owned(),
            condition: is_conditional.then(|| self.condition(&expressions)),
        })
    }

    fn inherited_grant(&mut self) -> Fact {
        let regions = [Level::Region("europe-west1"), Level::Region("us-east1")];
        Resource::above(self.pick(&[&LEVELS[..], &regions].concat())).with(self.grant())
    }

    fn cluster_fact(&mut self, name: Name) -> Fact {
        let cluster = Resource::Cluster(name);
        match self.random.u8(..5) {
            0 | 1 => cluster.with(Setting::Range(self.pick(&RANGES).into())),
            2 => {
                let key = self.pick(&["dns_access", "global_access", "tokens_via_dns"]);
                cluster.with(Setting::Switch(key))
            }
            3 => {
                let pool = self.pick(&["nodes", "nodes", "system", AUTO_CONFIG]);
                Resource::Pool(name, pool).with(Setting::Tag(self.pick(&TAGS).into()))
            }
            _ => {
                let key = self.pick(&["export_custom_routes", "import_custom_routes"]);
                Resource::Peering(name).with(Setting::Switch(key))
            }
        }
    }

    fn add_facts(&mut self) {
        let mut facts = Vec::new();
        for app in self.case.project.apps.clone() {
            let policy = Resource::Policy(app.number);
            if self.chance(55) {
                let ana = Grant { member: ANA.into(), role: ACCESSOR.into(), condition: None };
                facts.push(policy.with(Setting::Grant(ana)));
            }
            for _ in 0..self.pick(&[0, 0, 1, 1, 2, 4]) {
                facts.push(policy.with(self.grant()));
            }
        }
        for _ in 0..self.pick(&[0, 0, 0, 1, 1, 3]) {
            facts.push(self.inherited_grant());
        }
        for name in self.cluster_names() {
            if self.chance(70) {
                facts.push(Resource::Cluster(name).with(Setting::Range(OFFICE.into())));
            }
            for _ in 0..self.random.usize(..4) {
                facts.push(self.cluster_fact(name));
            }
        }
        self.case.project.facts = facts;
    }

    fn cluster_names(&self) -> Vec<Name> {
        let clusters = self.case.project.clusters.iter();
        clusters.filter(|cluster| !cluster.is_deleted()).map(|cluster| cluster.name).collect()
    }

    fn cluster_name(&mut self) -> Name {
        if self.chance(65) { "prod" } else { self.pick(&self.cluster_names()) }
    }

    fn apps_of(&self, cluster: Name) -> Vec<App> {
        self.case.project.apps.iter().filter(|app| app.cluster == cluster).copied().collect()
    }

    fn service(&mut self, cluster: Name) -> Name {
        let apps = self.apps_of(cluster);
        if apps.is_empty() || self.chance(12) {
            self.pick(&SERVICES)
        } else {
            self.pick(&apps).service
        }
    }

    fn add_targets(&mut self) {
        // Most configs are about one thing, so their targets share resources.
        let mut percent_of_backends = self.pick(&[100, 100, 100, 85, 50, 0, 0]);
        let keeps_contradictions = self.chance(8);
        let mut count = self.pick(&[1, 2, 2, 3, 3, 4, 5]);
        let has_hidden_revocation = !self.case.targets.is_empty();
        if has_hidden_revocation {
            percent_of_backends = 100;
        }
        if has_hidden_revocation || (self.case.project.apps.len() > 7 && self.chance(70)) {
            count += 7;
        }
        for number in 0..count {
            let cluster = self.cluster_name();
            let mut target = if self.chance(percent_of_backends) {
                self.load_balancer_target(cluster)
            } else {
                self.cluster_target(cluster)
            };
            target.id = format!("t{number}");
            let project = &self.case.project;
            let contradicts = self.case.targets.iter().any(|other| {
                contradictions::between(project, &target, other).is_some()
                    || contradictions::between(project, other, &target).is_some()
            });
            if !contradicts || keeps_contradictions {
                let place = self.random.usize(..=self.case.targets.len());
                self.case.targets.insert(place, target);
            }
        }
    }

    /// Most entries are for a grant that is there, though not always under that expression.
    fn add_allow_inherited(&mut self) {
        let mut facts = self.case.project.facts.clone();
        facts.push(self.inherited_grant());
        for Fact { resource, setting } in facts {
            let Setting::Grant(grant) = setting else { continue };
            if self.chance(if matches!(resource, Resource::Above(_)) { 55 } else { 5 }) {
                let own = grant.expression();
                let expression = self.pick(&[None, own, own, Some(UNTIL_2098)]).map(str::to_owned);
                self.case.allow_inherited.push(Inherited { member: grant.member, expression });
            }
        }
    }

    fn load_balancer_target(&mut self, cluster: Name) -> Target {
        let service = self.service(cluster);
        let mut backend = Backend {
            service: Some(service),
            port: self.chance(60).then_some(80),
            matches_all: self.chance(15),
            ..Backend::default()
        };
        let mut target = Target {
            id: String::new(),
            cluster: Some(cluster),
            skips_if_missing: false,
            kind: Kind::Neg { service },
        };
        match self.random.u8(..100) {
            0..35 => self.add_grant(&mut backend),
            35..55 => {
                backend.remove_members = self.leavers();
                self.add_access_options(&mut backend);
                target.skips_if_missing = self.chance(60);
            }
            55..78 => {
                backend = self.wildcard();
                target.cluster = self.chance(70).then_some(cluster);
            }
            78..86 => self.add_waits(&mut backend),
            86..95 => {
                let service = self.pick(&[Some(service), Some(service), Some("shop/*"), None]);
                return Target { kind: Kind::Gone { service }, ..target };
            }
            _ => return target,
        }
        let mut apps = self.apps_of(cluster);
        apps.retain(|app| app.service == service && app.sort.has_policy());
        if !backend.is_wildcard() && !backend.has_url() && !apps.is_empty() && self.chance(18) {
            backend.name = Some(self.pick(&apps).number);
            if self.chance(60) {
                (target.cluster, backend.service, backend.port) = (None, None, None);
            }
        }
        Target { kind: Kind::Backend(backend), ..target }
    }

    fn wildcard(&mut self) -> Backend {
        let service = Some(self.pick(&["*/*", "*/*", "shop/*"]));
        let mut backend = Backend { service, ..Backend::default() };
        let (revokes, guards) =
            self.weighted(&[(7, (true, false)), (2, (false, true)), (1, (true, true))]);
        if revokes {
            backend.remove_members = self.leavers();
        }
        if guards {
            backend.waits.push(Wait::Protected);
        }
        for app in self.case.project.apps.clone() {
            let is_in_the_way = guards && app.flaw == Some(Flaw::IapIsOff);
            if app.sort.has_policy() && self.chance(if is_in_the_way { 70 } else { 10 }) {
                let namespace = if app.service.starts_with("ci/") { "ci/*" } else { "data/*" };
                backend.except.push(self.weighted(&[
                    (3, Exception::NameOf(app.number)),
                    (2, Exception::Service(app.service)),
                    (1, Exception::Service(namespace)),
                ]));
            }
        }
        backend
    }

    fn leavers(&mut self) -> Vec<Name> {
        if self.chance(65) { vec![ANA] } else { self.some_of(&PEOPLE) }
    }

    fn add_grant(&mut self, backend: &mut Backend) {
        backend.members = self.some_of(&[DEV, DEV, BO, EVE]);
        backend.members.dedup();
        backend.exclusive = self.chance(30);
        if backend.exclusive && self.chance(10) {
            backend.members.clear();
        }
        if self.chance(15) {
            backend.remove_members = vec![ANA];
        }
        if self.chance(3) {
            backend.members.push(OUTSIDER);
        }
        self.add_access_options(backend);
        if !backend.members.is_empty() && self.chance(25) {
            self.add_waits(backend);
        }
    }

    fn add_access_options(&mut self, backend: &mut Backend) {
        if self.chance(22) {
            backend.condition = Some(self.condition(&[UNTIL_2098, UNEXPIRED]));
        }
        backend.role = self.chance(8).then_some(PASS);
        backend.accepts_iap_off = self.chance(10);
        if backend.takes_access_away() && self.chance(30) {
            backend.allows_all_others = self.chance(40);
            if !backend.allows_all_others {
                backend.allow_others = self.some_of(&[&PEOPLE[..], &UNUSUAL_MEMBERS].concat());
            }
        }
    }

    fn add_waits(&mut self, backend: &mut Backend) {
        let first = self.pick(&[Wait::Iap, Wait::Url]);
        backend.waits = self.some_of(&[
            first,
            Wait::Protected,
            Wait::Healthy,
            Wait::Address,
            Wait::Certificate,
        ]);
        let is_plain_grant =
            !backend.members.is_empty() && backend.role.is_none() && backend.condition.is_none();
        if is_plain_grant && self.chance(25) {
            backend.members.push(SMOKE_TESTER);
            backend.waits = vec![Wait::SignIn];
        }
        backend.accepts_iap_off = false;
        if backend.has_url() {
            backend.port = Some(80);
            backend.matches_all = false;
        }
    }

    fn switches(&mut self, keys: &[Name]) -> Settings {
        let switches = self.some_of(keys).into_iter().map(|key| (key, self.chance(75)));
        Settings { switches: switches.collect(), ..Settings::default() }
    }

    fn list_edits(&mut self, entries: &[Name]) -> Settings {
        let mut settings = Settings::default();
        for entry in self.some_of(entries) {
            let is_old = [OFFICE, CAMPUS, "legacy"].contains(&entry);
            if self.chance(if is_old { 85 } else { 15 }) {
                settings.remove.push(entry);
            } else {
                settings.add.push(entry);
            }
        }
        settings
    }

    fn cluster_target(&mut self, cluster: Name) -> Target {
        let mut only_removes = false;
        let kind = match self.random.u8(..10) {
            0..4 => {
                let mut settings = self.list_edits(&RANGES);
                if !settings.add.is_empty() && self.chance(60) {
                    settings.switches.push(("enabled", true));
                    if self.chance(20) {
                        settings.switches.push(("google_cloud_access", false));
                    }
                }
                only_removes = settings.add.is_empty();
                Kind::AuthorizedNetworks(settings)
            }
            4..6 => {
                let settings = self.list_edits(&TAGS);
                only_removes = settings.add.is_empty();
                Kind::NodeTags { settings, pool: self.pick(&[None, None, Some("nodes")]) }
            }
            6..8 => Kind::Peering(self.switches(&["export_custom_routes", "import_custom_routes"])),
            _ => Kind::ControlPlane {
                settings: self.switches(&["dns_access", "global_access"]),
                reachable: self.chance(30),
            },
        };
        let skips_if_missing = only_removes && self.chance(30);
        Target { id: String::new(), cluster: Some(cluster), skips_if_missing, kind }
    }

    /// Most times fall within a run's first reads and writes, and some long after them.
    fn time(&mut self) -> u64 {
        let longest = self.weighted(&[(1, 0), (1, 30), (5, 2_500), (4, 20_000), (2, 150_000)]);
        self.random.u64(..=longest)
    }

    fn add_history(&mut self) {
        self.case.history.has_delays = self.chance(60);
        self.case.history.operation_time = self.pick(&[0, 400, 3_000, 3_000, 25_000]);
        if self.chance(35) {
            let mut up_to = |limit| Duration::from_millis(self.random.u64(..limit));
            self.case.history.lag = Some(Lag {
                reads: up_to(1_900),
                listings: up_to(950),
                operation_listings: up_to(950),
                new_operations: up_to(1_900),
                only: None,
            });
        }
        if self.chance(55) {
            self.add_awaited_events();
            for _ in 0..self.random.usize(..4) {
                self.add_surprise();
            }
            self.case.history.events.sort_by_key(|(time, _)| *time);
        }
        // An error in the middle of a wildcard has the most resources to disturb.
        let mut backends = self.case.targets.iter().filter_map(Target::backend);
        let has_wildcard = backends.any(Backend::is_wildcard);
        if self.chance(if has_wildcard { 45 } else { 30 }) {
            self.add_passing_errors();
        }
        if self.chance(if has_wildcard { 25 } else { 10 }) {
            self.add_lasting_error();
        }
        if self.chance(10) {
            let longest = self.pick(&[30, 4_000, 10_000]);
            self.case.history.kill_at = Some(self.random.u64(1..longest));
        }
    }

    /// Has an app appear just as a wildcard begins, so that only a second listing shows it.
    fn hide_app_from_first_listing(&mut self) {
        let mut apps = self.apps_of("prod");
        apps.retain(|app| !app.is_late);
        let mut backends = self.case.targets.iter().filter_map(Target::backend);
        if !backends.any(Backend::is_wildcard) || apps.is_empty() || !self.chance(30) {
            return;
        }
        let app = self.pick(&apps).number;
        self.case.project.apps[app].is_late = true;
        self.case.history.events.insert(0, (0, Event::CreateApp(app)));
        let listings = Duration::from_millis(self.random.u64(500..950));
        self.case.history.lag = Some(Lag { listings, ..Lag::default() });
    }

    /// Adds what the targets wait for: late clusters and apps, repairs and teardowns.
    fn add_awaited_events(&mut self) {
        let mut events = Vec::new();
        for cluster in self.case.project.clusters.clone() {
            let mut created = 0;
            if cluster.is_deleted() {
                continue;
            }
            if cluster.presence == Presence::NotYet {
                created = self.time();
                events.push((created, Event::CreateCluster(cluster.name)));
            }
            for app in self.apps_of(cluster.name) {
                let is_doomed = self.case.targets.iter().any(|target| match target.kind {
                    Kind::Gone { service } if target.cluster == Some(app.cluster) => {
                        service.is_none_or(|it| crate::model::backends::covers(it, app.service))
                    }
                    _ => false,
                });
                let is_outgoing = app.sort == Sort::InstanceGroups
                    && self
                        .apps_of(cluster.name)
                        .iter()
                        .any(|other| other.service == app.service && other.sort == Sort::Ingress);
                let mut time = created;
                if app.is_late || self.chance(20) {
                    self.case.project.apps[app.number].is_late = true;
                    time = time.max(self.time());
                    events.push((time, Event::CreateApp(app.number)));
                }
                time = time.max(self.time());
                if is_doomed || is_outgoing {
                    let step = self.pick(&[0, 700, 5_000]);
                    events.push((time, Event::DeleteApp { app: app.number, step }));
                } else if app.flaw.is_some() && self.chance(80) {
                    events.push((time, Event::RepairApp(app.number)));
                }
            }
        }
        self.case.history.events = events;
    }

    fn add_surprise(&mut self) {
        let cluster = self.cluster_name();
        let apps = self.apps_of(cluster);
        let event = if apps.is_empty() || self.chance(35) {
            match self.random.u8(..6) {
                0 => Event::RivalOperations(cluster),
                1 => Event::RivalRemoves(self.cluster_fact(cluster)),
                2 | 3 => Event::RivalAdds(self.cluster_fact(cluster)),
                _ => Event::RivalAdds(self.inherited_grant()),
            }
        } else {
            let app = self.pick(&apps).number;
            let dev = Grant { member: DEV.into(), role: ACCESSOR.into(), condition: None };
            match self.random.u8(..9) {
                0 | 1 => Event::ReplaceApp(app),
                2 | 3 => Event::DeleteApp { app, step: self.pick(&[0, 0, 700]) },
                4 => Event::TurnIapOff(app),
                5 => Event::RivalRemoves(Resource::Policy(app).with(Setting::Grant(dev))),
                _ => Event::RivalAdds(Resource::Policy(app).with(self.grant())),
            }
        };
        let time = self.time();
        self.case.history.events.push((time, event));
    }

    fn add_passing_errors(&mut self) {
        use Error::*;
        let errors = match self.random.u8(..10) {
            0..4 => {
                let (percent, until) = (self.pick(&[5, 15, 33]), self.pick(&[5_000, 60_000]));
                vec![PassingError::Storm { percent, until }]
            }
            4..7 => vec![PassingError::Once {
                after: 0,
                nth: self.random.usize(1..4),
                path: self.pick(&[":setIamPolicy", ":getIamPolicy", "/compute/v1/", "/container/"]),
                error: self.pick(&[Unavailable, RateLimited, LostReply, Stall]),
            }],
            7 => {
                let times = [0, self.pick(&[10_000, 125_000])];
                let path = "/services/8";
                times
                    .map(|after| PassingError::Once { after, nth: 1, path, error: NotFound })
                    .into()
            }
            _ => {
                let api = self.pick(&["iap", "iap", "compute", "container"]);
                vec![PassingError::Quota { api, requests: self.pick(&[6, 15]) }]
            }
        };
        self.case.history.passing_errors = errors;
    }

    fn add_lasting_error(&mut self) {
        let apps = self.apps_of("prod");
        let is_about_apps = self.case.targets.iter().any(|target| target.backend().is_some());
        let resource = if is_about_apps && !apps.is_empty() {
            Resource::Policy(self.pick(&apps).number)
        } else {
            let pool = Resource::Pool("prod", "nodes");
            self.pick(&[Resource::Cluster("prod"), pool, Resource::Peering("prod")])
        };
        let hits_reads = matches!(resource, Resource::Policy(_)) && self.chance(40);
        let status = self.weighted(&[(3, 400), (1, 500)]);
        self.case.history.lasting_error = Some(LastingError { resource, hits_reads, status });
    }

    /// A run that waits until its deadline costs as much as many others, so few cases have one.
    fn drop_most_hopeless_targets(&mut self) {
        if self.chance(12) {
            return;
        }
        let states = Stage::rehearse(&self.case);
        let case = self.case.clone();
        let state = states.last().expect("a first state");
        let model = Model { case: &case, state, broken: None };
        // Waiting for a cluster takes few requests.
        let keeps_absent_clusters = self.chance(30);
        self.case.targets.retain(|target| {
            let lacks_cluster = target.cluster.is_some_and(|name| state.cluster(name).is_none());
            !model.verdict(target).can_wait() || (lacks_cluster && keeps_absent_clusters)
        });
    }

    /// The config as it was before somebody edited its members and conditions.
    fn add_earlier_config(&mut self) {
        if !self.chance(20) {
            return;
        }
        for mut target in self.case.targets.clone() {
            if let Kind::Backend(backend) = &mut target.kind
                && !backend.is_wildcard()
            {
                backend.members.append(&mut backend.remove_members);
                backend.members.retain(|member| *member != OUTSIDER);
                if !backend.members.contains(&BO) && self.chance(50) {
                    backend.members.push(BO);
                }
                match &mut backend.condition {
                    Some(condition) if self.chance(60) => condition.expression = UNTIL_2098.into(),
                    condition => *condition = None,
                }
                backend.waits.clear();
                target.skips_if_missing = false;
            }
            if self.chance(80) {
                self.case.earlier_targets.push(target);
            }
        }
    }

    fn add_drifts(&mut self) {
        let mut apps = self.case.project.apps.clone();
        apps.retain(|app| app.sort.has_policy() && !app.is_late);
        if apps.is_empty() {
            return;
        }
        for _ in 0..5 {
            let app = self.pick(&apps);
            let drift = match self.random.u8(..10) {
                0..3 => vec![Event::RivalAdds(Resource::Policy(app.number).with(self.grant()))],
                3..5 => vec![Event::RivalAdds(self.inherited_grant())],
                5..8 => self.altered_grant(app.number),
                8 => vec![Event::TurnIapOff(app.number)],
                _ => self.new_open_app(app),
            };
            self.case.drifts.push(drift);
        }
    }

    /// A grant gets another expiry, loses its condition or role, or turns up on another policy.
    fn altered_grant(&mut self, app: usize) -> Vec<Event> {
        let mut grants = Vec::new();
        for fact in &self.case.project.facts {
            if let Setting::Grant(grant) = &fact.setting {
                let weight = if grant.condition.is_some() { 5 } else { 1 };
                grants.push((weight, (fact.resource.clone(), grant.clone())));
            }
        }
        if grants.is_empty() {
            return Vec::new();
        }
        let (mut resource, mut grant) = self.weighted(&grants);
        let removal = Event::RivalRemoves(resource.with(Setting::Grant(grant.clone())));
        match (&mut grant.condition, self.random.u8(..6)) {
            (Some(condition), 0..3) => condition.expression = UNEXPIRED.into(),
            (Some(_), 3) => grant.condition = None,
            (None, 0..2) if grant.role != ACCESSOR => grant.role = ACCESSOR.into(),
            (_, 4) => resource = Resource::Policy(app),
            _ => resource = self.inherited_grant().resource,
        }
        vec![removal, Event::RivalAdds(resource.with(Setting::Grant(grant)))]
    }

    /// The app is a new Service's, or a second load balancer of this one's.
    fn new_open_app(&mut self, beside: App) -> Vec<Event> {
        use Sort::*;
        let number = self.case.project.apps.len();
        let (service, sort) = if beside.sort == Ingress && self.chance(30) {
            (beside.service, RegionalGateway)
        } else {
            ("shop/new", self.pick(&[Ingress, Gateway, RegionalGateway, InstanceGroups, HandMade]))
        };
        let flaw = self.chance(50).then_some(Flaw::IapIsOff);
        self.case.project.apps.push(App { number, service, sort, flaw, is_late: true, ..beside });
        let member = self.pick(&["allUsers", "allAuthenticatedUsers"]).to_owned();
        let grant = Grant { member, role: self.pick(&[ACCESSOR, PASS]).into(), condition: None };
        let opening = Event::RivalAdds(Resource::Policy(number).with(Setting::Grant(grant)));
        [Event::CreateApp(number)].into_iter().chain(flaw.is_none().then_some(opening)).collect()
    }
}
