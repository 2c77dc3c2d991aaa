//! A kubeconfig context, or `self`, as the cluster.

use serde_json::Value;
use simulator::{Backend, Cluster, Fault, Reply};

use crate::support::admission::{ANA, BO};
use crate::support::*;

/// Both `prod` and `staging` have `shop/web`. The backend service is `prod`'s.
fn with_twins() -> (Scene, Backend, Backend) {
    let (scene, backend) = Scene::with_web();
    let staging = scene.add_staging();
    let twin = scene.world().add_ingress(&staging, "shop/web", 80);
    (scene, backend, twin)
}

/// In a Pod of `prod`, with Workload Identity.
fn in_a_pod<'a>(scene: &'a Scene, config: &str) -> Latch<'a> {
    scene.world().runner.pod_of = Some(scene.prod.clone());
    let latch = scene.latch(config).without("LATCH_PROJECT").without("CLOUDSDK_AUTH_ACCESS_TOKEN");
    latch.envs([("KUBERNETES_SERVICE_HOST", "127.0.0.1"), ("LATCH_CLUSTER", "self")])
}

#[test]
fn a_context_means_the_same_as_a_path() {
    let (scene, backend, _) = with_twins();
    scene.world().add_cluster(&Cluster::new("elsewhere", "prod"));
    let latch = scene.bare().envs([("LATCH_CONFIG_YAML", GRANT), ("GOOGLE_PROJECT", "elsewhere")]);
    let latch = latch.args("--cluster gke_shop_europe-west1_prod");
    latch.converges().says("project: shop; cluster: prod (europe-west1)");
    scene.assert_granted_only(&[&backend]);
    latch.args("--location us-east1").exits(2).says("says europe-west1");
}

#[test]
fn only_a_context_that_gcloud_writes_is_taken() {
    let scene = Scene::empty();
    let validate =
        |context: &str| scene.latch(GRANT).env("LATCH_CLUSTER", context).args("validate");
    validate("gke_example.com:shop_europe-west1-b_prod").exits(0);
    for context in ["connectgateway_shop_global_prod", "gke_shop_prod", "gke_a_b_c_d", "gke___"] {
        validate(context).exits(2).says("LATCH_CLUSTER: ");
    }
    validate("gke_shop_europe_prod").exits(2).says("`europe` is not a cluster's location");
}

#[test]
fn the_example_job_needs_neither_its_project_nor_its_cluster() {
    let (scene, backend, _) = with_twins();
    let text = read("examples/kubernetes/job.yaml");
    let job: Value = serde_saphyr::from_str(text.split_once("\n---\n").unwrap().1).unwrap();
    let variables = job["spec"]["template"]["spec"]["containers"][0]["env"].as_array().unwrap();
    let variables =
        variables.iter().map(|it| ["name", "value"].map(|key| it[key].as_str().unwrap()));
    let latch = in_a_pod(&scene, "").without("LATCH_CLUSTER").envs(variables.map(|[a, b]| (a, b)));
    assert!(latch.env["LATCH_CLUSTER"] == "self" && !latch.env.contains_key("LATCH_PROJECT"));
    let run = latch.env("LATCH_OUTPUT_DIR", ".").converges();
    run.says("project: shop; cluster: prod (europe-west1)");
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn self_gives_the_project_whatever_the_credentials_and_other_tools_variables_say() {
    let (scene, backend, _) = with_twins();
    let latch = in_a_pod(&scene, GRANT).envs([
        ("CLOUDSDK_AUTH_ACCESS_TOKEN", simulator::STATIC_TOKEN),
        ("GOOGLE_PROJECT", "elsewhere"),
        ("PROJECT_ID", "another"),
    ]);
    latch.exits(0);
    scene.assert_granted_only(&[&backend]);
    let listed = latch.args("list --format json").exits(0).stdout;
    assert!(listed.contains(&backend.name) && !listed.contains("staging"), "{listed}");
}

#[test]
fn self_is_checked_against_the_other_targets_as_the_cluster_that_it_is() {
    let (scene, backend, twin) = with_twins();
    scene.world().grant(&twin, BO);
    let target = |cluster: &str, iap: &str| {
        format!("{{cluster: {cluster}, service: shop/web, iap: {{{iap}}}}}")
    };
    let config = |here: &str, there: &str| format!("backends: {{here: {here}, there: {there}}}");
    let grant = target("self", &format!("members: {BO}"));

    // A grant here excuses nobody in another cluster.
    let exclusive = target("staging", &format!("members: {ANA}, exclusive: true"));
    in_a_pod(&scene, &config(&grant, &exclusive)).without("LATCH_CLUSTER").converges();
    assert_eq!([&backend, &twin].map(|it| scene.world().accessors(it)), [[BO], [ANA]]);

    let writes = scene.world().writes().len();
    let revoke = target(&scene.prod.path(), &format!("remove_members: {BO}"));
    in_a_pod(&scene, &config(&grant, &revoke)).without("LATCH_CLUSTER").exits(2).says(BO);
    in_a_pod(&scene, &grant_with("cluster: staging"))
        .exits(2)
        .says("gives cluster prod in project");
    scene.assert_writes(writes);
    in_a_pod(&scene, &grant_with("cluster: prod")).exits(0);
}

#[test]
fn a_warning_about_the_config_is_logged_once() {
    let (scene, _) = Scene::with_web();
    let config = GRANT.replace("members:", "remove_members: '${LEAVERS:-}', members:");
    let run = in_a_pod(&scene, &config).exits(0);
    assert_eq!(run.stderr.matches("expands to nothing").count(), 1, "{}", run.stderr);
}

#[test]
fn outside_a_pod_self_fails_and_says_why() {
    let (scene, _) = Scene::with_web();
    let latch = in_a_pod(&scene, GRANT).without("KUBERNETES_SERVICE_HOST");
    latch.exits(2).says("this is not a Pod");
    // These work offline.
    latch.clone().args("validate").exits(0);
    latch.args("permissions").exits(0);
    assert!(scene.world().log.is_empty());
}

#[test]
fn a_target_that_does_not_run_may_have_self() {
    let (scene, backend) = Scene::with_web();
    let config = format!("{GRANT}\npeerings: {{own: {{cluster: self}}}}");
    scene.latch(&config).args("--only web").exits(0);
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn a_metadata_server_that_is_late_is_waited_for_and_one_that_is_not_gkes_fails() {
    let (scene, backend) = Scene::with_web();
    let latch = in_a_pod(&scene, GRANT);
    let could_not_tell = "could not tell which cluster `self` is";
    let closed = gcloud_login::closed_port(&scene);
    latch.clone().env("GCE_METADATA_HOST", &closed).exits(1).says(could_not_tell);
    scene.world().fault("cluster-name", 1, Fault::Reply(Reply::text(200, "../other")));
    latch.exits(1).says(could_not_tell);
    let cluster = scene.world().runner.pod_of.take();
    latch.exits(1).says(could_not_tell).says("name the cluster");
    scene.assert_writes(0);

    scene.world().runner.pod_of = cluster;
    scene.world().fault("computeMetadata", 8, Fault::Reply(Reply::unavailable()));
    latch.exits(0);
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn a_cluster_that_is_named_self_is_reached_and_adopted_by_its_path() {
    let scene = Scene::new();
    let named_self = Cluster::new("shop", "self");
    scene.world().add_cluster(&named_self);
    let backend = scene.world().add_ingress(&named_self, "shop/web", 80);
    scene.latch(GRANT).env("LATCH_CLUSTER", &named_self.path()).exits(0);
    scene.assert_granted_only(&[&backend]);
    let config = scene.bare().args("list --project shop --format config").exits(0).stdout;
    scene.bare().env("LATCH_CONFIG_YAML", &config).args("plan").exits(0);
}
