//! The examples that wait inside Terraform, with the real `external` provider.

use super::apis::Apis;
use super::cli::*;
use super::kubeconfig;
use crate::support::*;
use crate::tools::stand_in;

#[test]
fn it_waits_for_a_late_backend() {
    let scene = Scene::new();
    let terraform = Terraform::init(&scene, "external");
    let mut applying = terraform.0.clone().args("apply -auto-approve").spawn();
    scene.eventually("a second look", || {
        scene.world().requests("aggregated/").len() >= 4 || applying.has_ended()
    });
    let backend = scene.world().add_ingress(&scene.prod, "shop/web", 80);
    applying.exits(0);
    assert_eq!(terraform.output("backend_id"), backend.id);
    scene.assert_writes(0);
}

#[test]
fn standalone_negs_are_attached_in_one_apply_and_their_service_goes_with_a_destroy() {
    let scene = Scene::new();
    let apis = Apis::start(&scene);
    let kubectl = r#"[ "$1" != apply ] || test -f "$3"; echo "$@" >> "$HOME/calls""#;
    stand_in(&scene, "kubectl", &format!("{}\n{kubectl}", kubeconfig::NEEDS_PROD));
    let terraform = kubeconfig::set_up(&scene, Terraform::init(&scene, "negs").calling(&apis));
    terraform.run("plan -out first", 0);
    assert!(scene.world().requests("networkEndpointGroups").is_empty());

    let mut applying = terraform.0.clone().args("apply first").spawn();
    scene.eventually("a look for the NEGs", || {
        !scene.world().requests("networkEndpointGroups").is_empty() || applying.has_ended()
    });
    assert!(scene.read("calls").starts_with("apply -f"));
    let negs = scene.world().add_negs(&scene.prod, "shop/api", 80);
    applying.exits(0);

    let service = apis.state().paths("backendServices").remove(0);
    let backends = apis.state().resources[&service]["backends"].as_array().unwrap().clone();
    let mut groups: Vec<_> = backends.iter().map(|one| one["group"].as_str().unwrap()).collect();
    groups.sort_unstable();
    let link = |path| format!("https://www.googleapis.com/compute/v1/{path}");
    assert_eq!(groups, negs.paths.iter().map(link).collect::<Vec<_>>());
    assert_eq!(terraform.plan(), [""; 0]);

    // An edit is applied to the Service that is there.
    let manifest = "terraform/negs/service.yaml";
    scene.write(manifest, scene.read(manifest).replace("8080", "8081"));
    terraform.apply(0);
    assert_eq!(scene.read("calls").matches("apply -f").count(), 2);
    assert!(!scene.read("calls").contains("delete"));

    // GKE cannot delete NEGs that a backend service still has, so that must go first.
    let log = terraform.run("destroy -auto-approve", 0).stdout;
    let detached = log.find("google_compute_backend_service.api: Destruction complete").unwrap();
    assert!(log[detached..].contains("service_removal: Destroying"), "{log}");
    assert!(scene.read("calls").contains("delete service api --namespace shop"));
    kubeconfig::assert_untouched_and_no_other_left(&scene);
    scene.assert_writes(0);
}
