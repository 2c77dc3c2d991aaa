//! The Dockerfile's build stage for arm64, cross-compiled, and its binary under qemu.

use crate::support::*;
use crate::tools::*;

#[test]
fn the_static_binary_does_the_main_job_over_tls() {
    debian("gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user");
    // conda-forge has this standard library for no later Rust.
    let rust = conda("rust-arm64", "rust=1.94 rust-std-aarch64-unknown-linux-gnu=1.94");
    let (scene, backend) = Scene::with_jenkins();
    stand_in(&scene, "uname", "[ \"$*\" = -m ] && echo aarch64 || exec /bin/uname \"$@\"");
    let binary = build_stage("build-arm64", |script| {
        let script =
            script.replace("--release", "--ignore-rust-version").replace("/release/", "/debug/");
        format!(
            "export PATH={}:{}:$PATH CARGO_PROFILE_DEV_DEBUG=false CARGO_PROFILE_DEV_PANIC=abort \
             CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc; {script}",
            scene.path("bin").display(),
            rust.join("bin").display()
        )
    });

    // The TLS library has assembly for each processor, so that is what most needs to run.
    let authority = simulator::Authority::generate();
    let base = format!("https://127.0.0.1:{}", scene.simulator.serve_tls(&authority));
    scene
        .bare()
        .program(&["/usr/bin/qemu-aarch64", binary.to_str().unwrap()])
        .envs(simulator::endpoint_overrides(&base))
        .env("SSL_CERT_FILE", &scene.write("roots.pem", &authority.pem))
        .envs(MAIN_JOB)
        .converges();
    scene.assert_main_job_done(&backend);
}
