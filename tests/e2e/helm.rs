//! The example chart, rendered by the real Helm, and GKE's answer to a release.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use simulator::{Site, Stage, Style, Teardown, World};

use crate::support::*;
use crate::tools::*;

/// The manifests of the installed release.
const RELEASE: &str = "release.yaml";

/// Puts the chart in the scene, and a helm that checks its flags and renders, but calls no cluster.
pub fn set_up(scene: &Scene) {
    stdout(command("cp", "-r examples/helm").arg(scene.path("")));
    let helm = conda("helm", "kubernetes-helm=4.2").join("bin/helm");
    let (helm, folder) = (helm.display(), scene.path("").display().to_string());
    let script = format!(
        r#"PATH=/usr/bin:/bin
        echo helm "$@" >> {folder}/calls
        {helm} "$@" --help > /dev/null
        case $1 in
          upgrade)
            shift
            for word; do shift; [ "$word" = --install ] || set -- "$@" "$word"; done
            {helm} template "$@" > {folder}/rendered
            mv {folder}/rendered {folder}/{RELEASE} ;;
          uninstall) rm -f {folder}/{RELEASE} ;;
          *) exit 1 ;;
        esac"#
    );
    stand_in(scene, "helm", &script);
}

/// The name of the reserved address that the release's Ingress asks for.
pub fn reserved_address(scene: &Scene) -> String {
    let manifests = scene.read(RELEASE);
    let (_, rest) = manifests.split_once("ingress.global-static-ip-name: \"").unwrap();
    rest.split('"').next().unwrap().to_owned()
}

pub fn is_installed(scene: &Scene) -> bool {
    scene.path(RELEASE).exists()
}

pub fn bring_up_once_installed(scene: &Scene, site: &Site) {
    let (release, site) = (scene.path(RELEASE), site.clone());
    let advance = move |world: &mut World, stage| world.advance(&site, stage);
    play(scene, move || release.exists(), Stage::ALL.into(), advance);
}

pub fn take_down_once_uninstalled(scene: &Scene, site: &Site) {
    let (release, site) = (scene.path(RELEASE), site.clone());
    let advance = move |world: &mut World, stage| world.tear_down(&site, stage);
    play(scene, move || !release.exists(), Teardown::ALL.into(), advance);
}

/// Only a request brings the next stage, so a run that ends too soon leaves the rest undone.
fn play<T: Send + 'static>(
    scene: &Scene,
    has_begun: impl Fn() -> bool + Send + 'static,
    stages: Vec<T>,
    advance: impl Fn(&mut World, T) + Send + 'static,
) {
    let (mut stages, mut due) = (stages.into_iter(), Instant::now());
    scene.world().on_request(move |world, _| {
        if has_begun() && Instant::now() >= due {
            advance(world, stages.next()?);
            due = Instant::now() + Duration::from_millis(300);
        }
        None
    });
}

/// The release's objects name each other as GKE needs, to serve `site` with IAP on.
#[track_caller]
pub fn assert_release_makes(scene: &Scene, site: &Site) {
    let manifests = scene.read(RELEASE);
    let parse = |document| serde_saphyr::from_str::<Value>(document).unwrap();
    let objects: Vec<_> = manifests.split("---\n").skip(1).map(parse).collect();
    let object = |kind: &str, name: &Value| {
        let is_it = |one: &&Value| one["kind"] == kind && one["metadata"]["name"] == *name;
        objects.iter().find(is_it).unwrap_or_else(|| panic!("no {kind} {name} in\n{manifests}"))
    };
    let (namespace, name) = site.service.split_once('/').unwrap();
    assert!(scene.read("calls").contains(&format!("--namespace {namespace} ")));
    let name = json!(name);
    let service = object("Service", &name);
    let pods = &object("Deployment", &name)["spec"]["template"]["metadata"]["labels"];
    assert_eq!(service["spec"]["selector"], *pods);
    assert_eq!(service["spec"]["ports"][0]["port"], site.port);

    match site.style {
        Style::Ingress => {
            let link = &service["metadata"]["annotations"]["cloud.google.com/backend-config"];
            let link: Value = serde_json::from_str(link.as_str().unwrap()).unwrap();
            assert_eq!(object("BackendConfig", &link["default"])["spec"]["iap"]["enabled"], true);
            let ingress = object("Ingress", &name);
            let rule = &ingress["spec"]["rules"][0];
            assert_eq!(rule["host"], site.host);
            let backend = json!({"name": name, "port": {"number": site.port}});
            assert_eq!(rule["http"]["paths"][0]["backend"]["service"], backend);
            let annotations = &ingress["metadata"]["annotations"];
            let certificate = &annotations["networking.gke.io/managed-certificates"];
            let domains = &object("ManagedCertificate", certificate)["spec"]["domains"];
            assert_eq!(*domains, json!([site.host]));
        }
        Style::Gateway => {
            let policy = &object("GCPBackendPolicy", &name)["spec"];
            assert_eq!(policy["targetRef"]["name"], name);
            let iap = &policy["default"]["iap"];
            assert_eq!(iap["enabled"], true);
            if scene.read("calls").contains("gateway.clientID= ") {
                assert_eq!(*iap, json!({"enabled": true}));
                assert!(!objects.iter().any(|one| one["kind"] == "Secret"));
            } else {
                assert_eq!(iap["clientID"], "vars.IAP_CLIENT_ID");
                let secret = object("Secret", &iap["oauth2ClientSecret"]["name"]);
                assert_eq!(secret["stringData"], json!({"key": "secrets.IAP_CLIENT_SECRET"}));
            }
            let route = &object("HTTPRoute", &name)["spec"];
            assert_eq!(route["hostnames"], json!([site.host]));
            let backends = json!([{"name": name, "port": site.port}]);
            assert_eq!(route["rules"][0]["backendRefs"], backends);
            assert!(!objects.iter().any(|one| one["kind"] == "Ingress"));
        }
    }
}

#[track_caller]
pub fn assert_taken_down(scene: &Scene, site: &Site) {
    let world = scene.world();
    assert!(!world.backends.contains_key(&site.backend_path()));
    for neg in site.cluster.negs(&site.service, site.port).paths {
        assert!(!world.negs.contains_key(&neg), "{neg} is left");
    }
}
