//! The manual's commands work, its samples are what they really print, and its links resolve.
//!
//! Each test reads one page from top to bottom. `INSTA_UPDATE=always` rewrites the samples.

use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use simulator::{Level, Site, Stage};

use crate::support::access::{ranges, with_office};
use crate::support::admission::*;
use crate::support::endpoints::{closed_psc_cluster, trusting};
use crate::support::sites::{HOST, site_at};
use crate::support::stuck::with_ingress;
use crate::support::*;

/// The starts of the lines that the samples leave out, since nearly every run here prints them.
const LEFT_OUT: [&str; 5] =
    ["gke-latch ", "project: ", "targets: ", "outputs: ", "the Kubernetes API is out of reach"];

/// A page of the manual, and how far a test has read it.
struct Page {
    path: &'static str,
    text: String,
    position: usize,
}

impl Page {
    fn open(path: &'static str) -> Self {
        Self { path, text: read(path), position: 0 }
    }

    /// Moves past the next block in this language, and gives the place of its contents.
    fn pass_block(&mut self, language: &str) -> Range<usize> {
        let fence = format!("```{language}\n");
        let found = self.text[self.position..].find(&fence);
        let found = found.unwrap_or_else(|| panic!("{} needs another {fence}", self.path));
        let skipped = &self.text[self.position..][..found];
        assert!(!skipped.contains("```text"), "no test checks this, in {}:{skipped}", self.path);
        let start = self.position + found + fence.len();
        self.position = start + self.text[start..].find("```").unwrap();
        start..self.position
    }

    fn block(&mut self, language: &str) -> String {
        let place = self.pass_block(language);
        self.text[place].to_owned()
    }

    /// The arguments of the page's next `gke-latch` command, up to any redirection.
    fn arguments(&mut self) -> String {
        loop {
            let script = self.block("sh").replace("\\\n", " ").replace('\'', "");
            if let Some(words) = script.lines().find_map(|line| line.strip_prefix("gke-latch")) {
                return words.split('>').next().unwrap().to_owned();
            }
        }
    }

    fn command<'a>(&mut self, scene: &'a Scene) -> Latch<'a> {
        scene.bare().env("SSL_CERT_FILE", &scene.public_roots()).args(&self.arguments())
    }

    /// The next block in this language is exactly `actual`.
    #[track_caller]
    fn has(&mut self, language: &str, actual: &str) {
        let place = self.pass_block(language);
        if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
            self.position = place.start + actual.len();
            self.text.replace_range(place, actual);
            return fs::write(in_repository(self.path), &self.text).unwrap();
        }
        let (path, sample) = (self.path, &self.text[place]);
        assert!(sample == actual, "{path} shows:\n{sample}\nbut the run printed:\n{actual}");
    }

    #[track_caller]
    fn shows(&mut self, run: &Run) {
        self.has("text", &excerpt(run));
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        let is_all_checked = !self.text[self.position..].contains("```text");
        assert!(is_all_checked || std::thread::panicking(), "{} has more samples", self.path);
    }
}

fn excerpt(run: &Run) -> String {
    let is_shown = |line: &&str| !LEFT_OUT.iter().any(|start| line.starts_with(start));
    run.stdout.clone() + &String::from_iter(run.stderr.split_inclusive('\n').filter(is_shown))
}

/// A run that has to wait for `event`.
fn run_after(latch: &Latch, code: i32, event: impl FnOnce()) -> Run {
    let mut running = latch.spawn();
    running.wait_for("waiting: ");
    event();
    running.exits(code)
}

#[test]
fn the_readme() {
    let (mut page, scene) = (Page::open("README.md"), Scene::new());
    let run = run_after(&page.command(&scene), 0, || {
        scene.world().add_ingress(&scene.prod, "ci/jenkins", 8080);
    });
    page.shows(&run);
}

#[test]
fn the_guide_to_deploying() {
    const URL: &str = "https://shop.example.com/";
    let (mut page, scene) = (Page::open("docs/guides/deploy.md"), Scene::new());
    let site = Site::new(&scene.prod, "shop/web", 80);
    let grant = run_after(&page.command(&scene), 0, || {
        scene.world().add_site(&site, Stage::Address);
    });
    page.shows(&grant);

    let app = scene.simulator.serve_app(&site.backend_path());
    let trusting = || scene.bare().env("SSL_CERT_FILE", &scene.public_roots());
    let latch = trusting().args(&page.arguments().replace(URL, &app.url));
    let run = run_after(&latch, 0, || {
        for stage in [Stage::Healthy, Stage::Certificate, Stage::Serving] {
            scene.world().advance(&site, stage);
        }
    });
    let as_typed = |run| excerpt(run).replace(&app.url, URL).replace("localhost", HOST);
    page.has("text", &as_typed(&run));

    let latch = trusting().args(&page.arguments().replace(URL, &app.url));
    scene.world().app(&site.backend_path()).grant_delay = Some(Duration::from_secs(120));
    let run = latch.exits(0);
    page.has("text", &as_typed(&run));
    assert!(page.block("sh").contains("$BACKEND_AUDIENCE"));
    page.has("text", &format!("{}\n", run.output("backend_audience")));

    scene.write("latch.yaml", page.block("yaml").replace(URL, &app.url));
    trusting().is_settled();
}

#[test]
fn the_guide_to_exporting_routes() {
    let (mut page, scene) = (Page::open("docs/guides/export-routes.md"), Scene::new());
    let plan = page.command(&scene).exits(4);
    page.shows(&plan);
    let latch = page.command(&scene);
    page.shows(&latch.exits(0));
    page.shows(&latch.exits(0));
    scene.assert_writes(1);

    let (scene, _) = closed_psc_cluster();
    let latch = scene.latch("").args("--export-custom-routes");
    page.shows(&latch.exits(0));
    scene.world().add_peering(&scene.prod.network, "servicenetworking-googleapis-com");
    let named = page.command(&scene).exits(0);
    page.shows(&named);
}

#[test]
fn the_guide_to_adopting() {
    let mut page = Page::open("docs/guides/adopt.md");
    let contract = r#"request.time < timestamp("2027-03-31T00:00:00Z")"#;
    let (scene, web) =
        web_with(&[binding(ACCESSOR, &[DEV]), conditional(ACCESSOR, &[BO], "contract", contract)]);
    bind_above(&scene, Level::Project, binding(ACCESSOR, &["group:admins@example.com"]));
    let add_open_app = |service| {
        let app = scene.world().add_ingress(&scene.prod, service, 80);
        scene.world().backend(&app)["iap"]["enabled"] = false.into();
    };
    add_open_app("shop/blog");
    let list = page.command(&scene).exits(0);
    page.shows(&list);

    let config = page.command(&scene).exits(0).stdout;
    page.has("yaml", &config);
    scene.write("latch.yaml", config);
    let plan = page.command(&scene);
    page.shows(&plan.exits(0));

    scene.world().grant(&web, ANA);
    page.shows(&plan.exits(4));
    let apply = page.command(&scene).exits(0);
    page.shows(&apply);
    plan.exits(0);

    add_open_app("shop/admin");
    page.shows(&plan.exits(4));
}

#[test]
fn the_guide_to_offboarding() {
    let mut page = Page::open("docs/guides/offboard.md");
    let (scene, web) = web_with(&[binding(ACCESSOR, &[DEV, ANA])]);
    let jenkins = scene.world().add_ingress(&scene.prod, "ci/jenkins", 8080);
    scene.world().grant(&jenkins, ANA);
    let plan = page.command(&scene).exits(4);
    page.shows(&plan);
    let latch = page.command(&scene);
    page.shows(&latch.exits(0));
    assert_eq!(scene.world().accessors(&web), [DEV]);

    bind_above(&scene, Level::Project, binding(ACCESSOR, &[ANA]));
    page.shows(&latch.exits(1));
}

#[test]
fn the_guide_to_reaching_the_cluster() {
    let mut page = Page::open("docs/guides/reach-the-cluster.md");
    let (scene, endpoints) = closed_psc_cluster();
    let open = page.command(&scene).exits(0);
    page.has("text", &excerpt(&open).replace(&endpoints.public, "PUBLIC_ENDPOINT"));
    let own_address = open.output("access_self");
    let close =
        scene.bare().args(&page.arguments().replace("\"${ACCESS_SELF:-self}\"", own_address));
    page.shows(&close.exits(0));
    assert_eq!(ranges(&scene), [OFFICE]);

    let by_dns = page.command(&scene).exits(0);
    page.has("text", &excerpt(&by_dns).replace(&endpoints.dns, "DNS_ENDPOINT"));
}

#[test]
fn the_guide_to_tearing_down() {
    let mut page = Page::open("docs/guides/tear-down.md");
    let (scene, site) = site_at(Stage::Serving);
    let arguments = page.arguments();
    page.shows(&run_after(&scene.bare().args(&arguments), 0, || {
        scene.world().take_down(&site, Duration::from_millis(10));
    }));
    page.command(&scene).exits(0);

    let (scene, site) = site_at(Stage::Serving);
    let fallback = scene.world().add_ingress(&scene.prod, "kube-system/default-http-backend", 80);
    scene.world().set_default_service(&site.front_end(), &fallback);
    let run = run_after(&scene.bare().args(&arguments), 1, || {
        scene.world().remove_cluster(&scene.prod);
    });
    let log = excerpt(&run);
    page.has("text", &log[log.find("error: ").unwrap()..]);
}

#[test]
fn each_guide_has_a_test() {
    let tests = read("tests/scenarios/manual.rs");
    for guide in fs::read_dir(in_repository("docs/guides")).unwrap() {
        let path = format!("docs/guides/{}", guide.unwrap().file_name().display());
        assert!(tests.contains(&format!("Page::open({path:?})")), "no test reads {path}");
    }
}

#[test]
fn the_example_of_each_section_of_the_config() {
    let mut page = Page::open("docs/reference/config.md");
    let (scene, site) = site_at(Stage::Address);
    let run = run_after(&scene.latch(&page.block("yaml")), 0, || {
        let mut world = scene.world();
        world.advance(&site, Stage::Healthy);
        world.advance(&site, Stage::Certificate);
    });
    page.shows(&run);

    let scene = Scene::new();
    let negs = run_after(&scene.latch(&page.block("yaml")), 0, || {
        scene.world().add_negs(&scene.prod, "shop/api", 80);
    });
    page.shows(&negs);

    let scene = Scene::empty();
    let peerings = run_after(&scene.latch(&page.block("yaml")), 0, || {
        scene.world().add_cluster(&scene.prod);
    });
    page.shows(&peerings);

    let authorized_networks = with_office().latch(&page.block("yaml")).exits(0);
    page.shows(&authorized_networks);

    let (scene, endpoints) = closed_psc_cluster();
    let control_planes = trusting(&scene, &page.block("yaml")).exits(0);
    page.has("text", &excerpt(&control_planes).replace(&endpoints.dns, "DNS_ENDPOINT"));

    let node_tags = Scene::new().latch(&page.block("yaml")).exits(0);
    page.shows(&node_tags);
}

#[test]
fn the_table_of_list() {
    let (mut page, (scene, web)) = (Page::open("docs/reference/list.md"), Scene::with_web());
    let mut world = scene.world();
    world.grant(&web, DEV);
    let jenkins = world.add_ingress(&scene.prod, "ci/jenkins", 8080);
    world.backend(&jenkins)["iap"]["enabled"] = false.into();
    world.add_negs(&scene.prod, "shop/api", 80);
    drop(world);
    let list = page.command(&scene).exits(0);
    page.shows(&list);
}

#[test]
fn a_stuck_wait() {
    let scene = with_ingress();
    scene.world().object(&scene.prod, "ingresses", "shop/front")["spec"]["ingressClassName"] =
        "gce".into();
    let error = scene.latch(GRANT).is_pending().errors().concat();
    let waiting = error.replace("error: web: still pending", "web: waiting");
    Page::open("docs/concepts/serving.md").has("text", &format!("{waiting}\n"));
}

#[test]
fn a_whole_log_and_an_error() {
    let (mut page, (scene, _)) = (Page::open("docs/reference/behaviour.md"), Scene::with_jenkins());
    let key = scene.world().service_account_key("builder@shop.iam.gserviceaccount.com");
    scene.write("key.json", key.to_string());
    let latch = scene.bare().without("CLOUDSDK_AUTH_ACCESS_TOKEN");
    let latch = latch.envs(MAIN_JOB).without("LATCH_EXPORT_CUSTOM_ROUTES");
    let run = latch.env("GOOGLE_APPLICATION_CREDENTIALS", "key.json").exits(0);
    page.has("text", &without_version(&run.stderr));

    scene.world().add_negs(&scene.prod, "shop/web", 8080);
    let error = scene.latch(GRANT).args("--timeout 1m").exits(3).errors().concat();
    page.has("text", &format!("{error}\n"));
}

/// The Markdown files in a folder and below it, but not those of builds and tools.
fn markdown_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().display().to_string();
        if name.ends_with(".md") {
            files.push(entry.path());
        } else if entry.file_type().unwrap().is_dir() && !name.starts_with('.') && name != "target"
        {
            files.extend(markdown_files(&entry.path()));
        }
    }
    files
}

/// A page without its code blocks.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &Path) -> BTreeSet<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let (mut links, mut broken) = (0, Vec::new());
    for page in markdown_files(&in_repository("")) {
        let text = prose(&page);
        let targets = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in targets.filter(|link| !link.contains("://")) {
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            let file = if path.is_empty() { page.clone() } else { page.with_file_name(path) };
            let resolves = file.exists() && (anchor.is_empty() || anchors(&file).contains(anchor));
            if !resolves {
                broken.push(format!("{}: {link}", page.display()));
            }
            links += 1;
        }
    }
    assert!(links > 0 && broken.is_empty(), "broken links:\n{}", broken.join("\n"));
}
