//! The Dockerfile's final stage, built and run by buildah.

use std::fs;

use crate::support::*;
use crate::tools::*;

#[test]
fn the_dockerfile_names_no_processor_and_needs_no_buildkit() {
    let dockerfile = read("Dockerfile");
    for line in dockerfile.lines().filter(|line| !line.starts_with('#')) {
        for word in ["x86_64", "amd64", "--platform", "--mount", "--link", "TARGETARCH", "<<"] {
            assert!(!line.contains(word), "{line}");
        }
    }
}

#[test]
fn the_image_is_small_and_does_the_main_job() {
    debian("buildah netavark");
    let (scene, backend) = Scene::with_jenkins();
    let storage = scene.path("storage").display().to_string();
    let buildah = |words: &str| {
        stdout(&mut as_root(&format!(
            "buildah --root {storage} --runroot {storage}-run --storage-driver vfs {words}"
        )))
    };

    // No registry is used, so a stage with this machine's files stands in for the Rust image.
    let final_stage = &read("Dockerfile")[read("Dockerfile").find("FROM scratch").unwrap()..];
    let stand_in = "FROM scratch AS build\n\
        COPY ca.crt /etc/ssl/certs/ca-certificates.crt\n\
        COPY image /build/image\n";
    scene.write("context/Dockerfile", format!("{stand_in}{final_stage}"));
    let built = release_binary();
    let headers = stdout(command("readelf", "--program-headers").arg(&built));
    assert!(headers.contains("GNU_RELRO"), "{headers}");
    stdout(command("cp", "--archive").arg(built.parent().unwrap()).arg(scene.path("context")));
    fs::copy("/etc/ssl/certs/ca-certificates.crt", scene.path("context/ca.crt")).unwrap();
    buildah(&format!(
        "build --isolation chroot --pull-never --tag gke-latch {}",
        scene.path("context").display()
    ));

    let archive = scene.path("image.tar");
    buildah(&format!("push gke-latch oci-archive:{}", archive.display()));
    let size = fs::metadata(archive).unwrap().len();
    println!("image: {:.2} MB compressed", size as f64 / 1e6);
    assert!(size <= 3_460_000);
    let config: serde_json::Value =
        serde_json::from_str(&buildah("inspect --type image gke-latch")).unwrap();
    let config = &config["OCIv1"]["config"];
    assert_eq!((&config["Entrypoint"][0], config.get("User")), (&"/gke-latch".into(), None));

    let container = buildah("from --pull-never gke-latch");
    fs::create_dir(scene.path("workspace")).unwrap();
    let variables = scene
        .simulator
        .environment()
        .into_iter()
        .chain(MAIN_JOB.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let variables: String = variables
        .map(|(name, value)| format!("--env {name}={} ", value.replace("127.0.0.1", "localhost")))
        .collect();
    let run = format!(
        "run --isolation chroot --network host --volume {}:/workspace {variables} {} \
         -- /gke-latch",
        scene.path("workspace").display(),
        container.trim()
    );
    assert!(buildah(&format!("{run} --version")).starts_with("gke-latch "));
    // With no saved state, the post step does nothing of the job that its variables describe.
    buildah(&format!("{run}-post --github-action"));
    assert!(scene.world().log.is_empty());
    buildah(&run);
    scene.assert_main_job_done(&backend);
    assert!(scene.read("workspace/latch-outputs.env").contains(&backend.id));
    buildah(&run);
    scene.assert_writes(2);
    stdout(&mut as_root(&format!("rm -rf {storage} {storage}-run")));
}
