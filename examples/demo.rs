//! An app's life against the simulator: a grant while a cluster comes up, a deploy through to a
//! signed-in call at the URL, an offboarding, a drift check, and the teardown. It needs no account
//! or network.

use std::error::Error;
use std::fs::{self, File};
use std::process::{Command, ExitCode};
use std::time::Duration;

use simulator::{Cluster, Server, Simulator, Site};
use tempfile::TempDir;

/// Set in the child process, which is then gke-latch itself.
const AS_PRODUCT: &str = "DEMO_AS_GKE_LATCH";

/// The time between two stages of a load balancer. Google takes minutes.
const STAGE: Duration = Duration::from_millis(900);

const IN_PROD: &str = "--project shop --cluster prod";
const DEVELOPERS: &str = "group:dev@example.com";
const SMOKE: &str = "smoke-test@shop.iam.gserviceaccount.com";

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome<ExitCode> {
    if std::env::var_os(AS_PRODUCT).is_some() {
        return Ok(gke_latch::main());
    }
    let demo = Demo {
        simulator: Simulator::start(),
        workspace: tempfile::tempdir()?,
        cluster: Cluster::new("shop", "prod"),
    };
    let site = Site::on_shared_gateway(&demo.cluster, "shop/web", "shop.example.com");
    println!("This runs gke-latch against a simulated Google Cloud project on your own machine.");
    demo.grant_and_export_routes()?;
    demo.deploy(&site)?;
    demo.offboard(&site)?;
    demo.watch_for_drift(&site)?;
    demo.tear_down(&site)?;
    println!("\nThat was the demo. The guides in docs/guides/ do each job on a real project.");
    Ok(ExitCode::SUCCESS)
}

struct Demo {
    simulator: Simulator,
    workspace: TempDir,
    cluster: Cluster,
}

impl Demo {
    fn grant_and_export_routes(&self) -> Outcome {
        let grant = format!("--service ci/jenkins --port 8080 --iap-members {DEVELOPERS}");
        let command = [IN_PROD, "--export-custom-routes", &grant];
        heading("Export routes and grant access. The cluster does not exist yet.");
        self.simulator.world().bring_up_slowly(&self.cluster, "ci/jenkins", 8080);
        let first = self.run(&command, 0)?;
        heading("Later steps of a pipeline can use what it found.");
        self.show_file("latch-outputs.env")?;

        heading("Run the same command again.");
        let second = self.run(&command, 0)?;
        println!("\nWrites to the cloud: {first} in the first run, {second} in the second.");
        check(first > 0 && second == 0, "only the first run writes")
    }

    fn deploy(&self, site: &Site) -> Outcome {
        let app = self.simulator.serve_app(&site.backend_path());
        let members = [DEVELOPERS, &format!("serviceAccount:{SMOKE}")];
        let command = [
            &format!("{IN_PROD} --service shop/web"),
            &format!("--iap-members {}", members.join(",")),
            &format!("--wait-for healthy,certificate --url {}", app.url),
            &format!("--sign-in-as {SMOKE}"),
        ];
        heading("A second app is deployed. Grant access, and wait until it serves behind IAP.");
        self.simulator.world().bring_up(site, STAGE);
        self.simulator.world().app(&site.backend_path()).grant_delay = Some(STAGE * 7);
        self.run(&command.map(String::as_str), 0)?;
        let world = self.simulator.world();
        let answers = world.log.iter().filter(|exchange| exchange.server == Server::App);
        let (signed, anonymous): (Vec<_>, Vec<_>) =
            answers.partition(|exchange| exchange.request.iap_token().is_some());
        let last = [anonymous, signed].map(|calls| calls.last().and_then(|call| call.status));
        check(last == [Some(302), Some(200)], "a stranger is stopped, and the account gets in")?;
        check(world.accessors(&world.site_backend(site)) == members, "the grant is made")?;
        drop(world);

        heading("See who can reach each app.");
        self.run(&["list --project shop"], 0).map(drop)
    }

    fn offboard(&self, site: &Site) -> Outcome {
        const LEAVER: &str = "user:ana@example.com";
        heading("Ana is leaving. She has two grants, one with a condition. Revoke both.");
        let mut world = self.simulator.world();
        let backend = world.site_backend(site);
        let before = world.bindings(&backend);
        world.grant(&backend, LEAVER);
        let on_call = serde_json::json!({
            "role": "roles/iap.httpsResourceAccessor", "members": [LEAVER],
            "condition": {"title": "on call", "expression": "request.path.startsWith('/ops')"},
        });
        world.bind(&backend.id, on_call);
        drop(world);
        self.run(&[&format!("--project shop --service '*/*' --iap-remove-members {LEAVER}")], 0)?;
        let after = self.simulator.world().bindings(&backend);
        check(after == before, "the leaver is in no binding, and everybody else stays")
    }

    fn watch_for_drift(&self, site: &Site) -> Outcome {
        heading("Adopt the project: write today's access into a config.");
        self.run(&["list --project shop --format config > latch.yaml"], 0)?;
        println!();
        self.show_file("latch.yaml")?;
        heading("The project matches the config, so plan finds nothing.");
        self.run(&["plan"], 0)?;

        heading("Somebody opens shop/web to the public. A nightly plan now fails.");
        let backend = self.simulator.world().site_backend(site);
        self.simulator.world().grant(&backend, "allUsers");
        check(self.run(&["plan"], 4)? == 0, "plan changes nothing")?;

        heading("Apply the config, to close the app again.");
        self.run(&["apply"], 0)?;
        fs::remove_file(self.workspace.path().join("latch.yaml"))?;
        let members = self.simulator.world().accessors(&backend);
        check(members.iter().all(|member| member != "allUsers"), "the public grant is gone")
    }

    fn tear_down(&self, site: &Site) -> Outcome {
        heading("The app is uninstalled. Wait until GKE has removed it from the load balancer.");
        self.simulator.world().take_down(site, STAGE);
        let writes = self.run(&[&format!("{IN_PROD} --service shop/web --wait-for gone")], 0)?;
        let negs = self.cluster.negs(&site.service, site.port).paths;
        let world = self.simulator.world();
        let is_gone = negs.iter().all(|path| !world.negs.contains_key(path));
        check(is_gone && writes == 0, "the NEGs are gone, and gke-latch deleted nothing")
    }

    fn show_file(&self, name: &str) -> Outcome {
        print!("$ cat {name}\n{}", fs::read_to_string(self.workspace.path().join(name))?);
        Ok(())
    }

    /// Shows a command, runs it, requires this exit code, and counts its writes to the cloud. An
    /// empty environment keeps your credentials out of it.
    fn run(&self, lines: &[&str], exit_code: i32) -> Outcome<usize> {
        println!("$ gke-latch {}\n", lines.join(" \\\n    "));
        let (folder, typed) = (self.workspace.path(), lines.join(" ").replace('\'', ""));
        let mut command = Command::new(std::env::current_exe()?);
        match typed.split_once(" > ") {
            Some((words, file)) => {
                command.args(words.split(' ')).stdout(File::create(folder.join(file))?)
            }
            None => command.args(typed.split(' ')),
        };
        let roots = folder.join("roots.pem");
        fs::write(&roots, &self.simulator.public_authority().pem)?;
        let before = self.simulator.world().writes().len();
        let status = command
            .env_clear()
            .envs(self.simulator.environment())
            .envs([(AS_PRODUCT, "1"), ("LATCH_POLL_INTERVAL", "300ms"), ("LATCH_TIMEOUT", "1m")])
            .env("SSL_CERT_FILE", roots)
            .env("LATCH_OUTPUT_DIR", ".")
            .current_dir(folder)
            .status()?;
        if status.code() != Some(exit_code) {
            return Err(format!("gke-latch ended with {status}").into());
        }
        if exit_code != 0 {
            println!("\nThe exit code is {exit_code}.");
        }
        Ok(self.simulator.world().writes().len() - before)
    }
}

fn heading(text: &str) {
    println!("\n== {text}\n");
}

fn check(holds: bool, expected: &str) -> Outcome {
    if holds { Ok(()) } else { Err(format!("expected that {expected}").into()) }
}
