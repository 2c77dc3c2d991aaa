//! The examples that wait inside Terraform, with the real `external` provider.

use super::apis::Apis;
use super::cli::*;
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
fn standalone_negs_plan_before_they_exist_and_are_attached_in_one_apply() {
    let scene = Scene::new();
    let apis = Apis::start(&scene);
    stand_in(&scene, "kubectl", "test -f \"$3\" && echo \"$@\" > \"$HOME/calls\"");
    let terraform = Terraform::init(&scene, "negs").calling(&apis);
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
    scene.assert_writes(0);
}
