//! The main job against the simulator, while a cluster comes up. It needs no account or network.

use std::error::Error;
use std::path::Path;
use std::process::{Command, ExitCode};

use simulator::{Cluster, Simulator};

/// Set in the child process, which is then gke-latch itself.
const AS_PRODUCT: &str = "DEMO_AS_GKE_LATCH";

const STEP: [(&str, &str); 6] = [
    ("LATCH_PROJECT", "shop"),
    ("LATCH_CLUSTER", "prod"),
    ("LATCH_EXPORT_CUSTOM_ROUTES", "true"),
    ("LATCH_SERVICE", "ci/jenkins"),
    ("LATCH_PORT", "8080"),
    ("LATCH_IAP_MEMBERS", "group:dev@example.com"),
];

fn main() -> Result<ExitCode, Box<dyn Error>> {
    if std::env::var_os(AS_PRODUCT).is_some() {
        return Ok(gke_latch::main());
    }
    let simulator = Simulator::start();
    let workspace = tempfile::tempdir()?;

    println!("== A simulated project on loopback. Its cluster does not exist yet.\n");
    for (name, value) in STEP {
        println!("{name}={value} \\");
    }
    println!("gke-latch\n");
    simulator.world().bring_up_slowly(&Cluster::new("shop", "prod"), "ci/jenkins", 8080);
    let first = run(&simulator, workspace.path())?;
    for name in ["latch-outputs.env", "latch-outputs.json"] {
        print!("\n== {name}\n\n{}", std::fs::read_to_string(workspace.path().join(name))?);
    }

    println!("\n== The same step again\n");
    let second = run(&simulator, workspace.path())?;
    println!("\n== Writes to the cloud: {first} in the first run, {second} in the second.");
    Ok(if first > 0 && second == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Runs the step, and counts its writes. An empty environment keeps your credentials out of it.
fn run(simulator: &Simulator, workspace: &Path) -> Result<usize, Box<dyn Error>> {
    let before = simulator.world().writes().len();
    let status = Command::new(std::env::current_exe()?)
        .env_clear()
        .envs(simulator.environment())
        .envs(STEP)
        .envs([(AS_PRODUCT, "1"), ("LATCH_POLL_INTERVAL", "500ms")])
        .env("LATCH_OUTPUT_DIR", workspace)
        .current_dir(workspace)
        .status()?;
    if !status.success() {
        return Err(format!("gke-latch ended with {status}").into());
    }
    Ok(simulator.world().writes().len() - before)
}
