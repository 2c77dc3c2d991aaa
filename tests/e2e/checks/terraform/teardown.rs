//! The example whose destroy waits for the NEGs, with the real Google provider.

use simulator::{Site, Stage};

use super::apis::Apis;
use super::cli::*;
use super::kubeconfig;
use crate::helm;
use crate::support::*;
use crate::tools::stand_in;

/// Applies the example, with a gcloud that lists the cluster.
fn applied<'a>(scene: &'a Scene, apis: &Apis) -> Terraform<'a> {
    helm::set_up(scene);
    let helm = format!("{}\n{}", kubeconfig::NEEDS_PROD, scene.read("bin/helm"));
    stand_in(scene, "helm", &helm);
    let terraform = Terraform::init(scene, "teardown").calling(apis);
    let terraform = kubeconfig::set_up(scene, terraform.var("host", "shop.example.com"));
    terraform.apply(0);
    assert!(!terraform.plan().iter().any(|change| change.starts_with("replace")));
    kubeconfig::assert_untouched_and_no_other_left(scene);
    terraform
}

#[test]
fn the_cluster_is_destroyed_only_after_its_negs_are_gone() {
    let scene = Scene::new();
    let apis = Apis::start(&scene);
    let terraform = applied(&scene, &apis);
    let site = Site::new(&scene.prod, "shop/web", 80);
    helm::assert_release_makes(&scene, &site);
    scene.world().add_site(&site, Stage::Serving);
    let staging = scene.add_staging();
    let bystander = scene.world().add_ingress(&staging, "shop/web", 80);
    let address = helm::reserved_address(&scene);
    let address = format!("/compute/v1/projects/shop/global/addresses/{address}");
    assert_eq!(apis.state().paths("addresses"), [address]);
    let kinds = ["clusters", "networks", "addresses"];
    let standing = || kinds.map(|kind| apis.state().paths(kind).len());

    // A wait that fails stops the destroy, and the next one waits again.
    scene.deny("compute.networkEndpointGroups.list");
    let failed = terraform.run("destroy -auto-approve", 1);
    assert!(failed.stdout.contains("compute.networkEndpointGroups.list"), "{}", failed.stdout);
    assert!(scene.read("calls").contains("helm uninstall"));
    assert_eq!(standing(), [1, 1, 1]);
    scene.world().denied.clear();

    let listings = || scene.world().requests("aggregated/networkEndpointGroups").len();
    let before = listings();
    let mut destroying = terraform.0.clone().args("destroy -auto-approve").spawn();
    scene.eventually("a wait for the NEGs", || listings() > before + 3 || destroying.has_ended());
    assert_eq!(standing(), [1, 1, 1]);
    helm::take_down_once_uninstalled(&scene, &site);
    scene.eventually("the end of the destroy", || destroying.has_ended());
    destroying.exits(0);
    helm::assert_taken_down(&scene, &site);
    assert_eq!(standing(), [0, 0, 0]);
    kubeconfig::assert_untouched_and_no_other_left(&scene);
    assert!(scene.world().backends.contains_key(&bystander.path));
    scene.assert_writes(0);
}

#[test]
fn a_cluster_is_replaced_only_after_its_negs_are_gone() {
    let scene = Scene::new();
    let apis = Apis::start(&scene);
    let terraform = applied(&scene, &apis);
    let site = Site::new(&scene.prod, "shop/web", 80);
    scene.world().add_site(&site, Stage::Serving);
    let cluster = apis.state().paths("clusters").remove(0);
    apis.state().resources.get_mut(&cluster).unwrap()["isOld"] = true.into();
    let is_old = || apis.state().resources[&cluster]["isOld"] == true;

    let words = "apply -auto-approve -replace=google_container_cluster.prod";
    let mut replacing = terraform.0.clone().args(words).spawn();
    let listings = || scene.world().requests("aggregated/networkEndpointGroups").len();
    scene.eventually("a wait for the NEGs", || listings() > 3 || replacing.has_ended());
    assert!(scene.read("calls").contains("helm uninstall") && is_old());
    helm::take_down_once_uninstalled(&scene, &site);
    replacing.exits(0);
    helm::assert_taken_down(&scene, &site);
    assert!(!is_old());
    assert_eq!(scene.read("calls").matches("helm upgrade").count(), 2);
}

#[test]
fn a_cluster_that_is_deleted_already_holds_nothing_up() {
    let scene = Scene::empty();
    let apis = Apis::start(&scene);
    let terraform = applied(&scene, &apis);
    let cluster = apis.state().paths("clusters").remove(0);
    apis.state().resources.remove(&cluster);

    // A gcloud that fails does not show that the cluster is gone.
    stand_in(&scene, "gcloud", "exit 1");
    terraform.run("destroy -auto-approve", 1);
    stand_in(&scene, "gcloud", "[ \"$3\" = list ]");
    terraform.run("destroy -auto-approve", 0);
    assert!(apis.state().paths("networks").is_empty());
}
