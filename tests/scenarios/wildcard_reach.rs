//! A wildcard revocation: what it passes over, what it also reaches, and what its summary counts.

use simulator::{Backend, Cluster, Level};

use crate::support::admission::*;
use crate::support::changes::{pairs, side_by_side};
use crate::support::sites::{assert_has, assert_lacks};
use crate::support::*;

const CROWDS: [&str; 3] = ["allUsers", "allAuthenticatedUsers", "domain:example.com"];

fn app_with_ana(scene: &Scene, cluster: &Cluster, service: &str) -> Backend {
    let backend = scene.world().add_ingress(cluster, service, 80);
    scene.world().grant(&backend, ANA);
    backend
}

fn admit_ana(scene: &Scene, backends: &[Backend]) -> Vec<bool> {
    let admits = |backend| scene.world().accessors(backend).contains(&ANA.to_owned());
    backends.iter().map(admits).collect()
}

/// What Terraform makes on the instance groups of a cluster's node pool.
fn on_node_pool(scene: &Scene, cluster: &Cluster, name: &str) -> Backend {
    let group = |zone: &String| {
        format!(
            "projects/shop/zones/{zone}/instanceGroups/{}-grp",
            cluster.node_stem("nodes", zone)
        )
    };
    let groups = Vec::from_iter(cluster.zones().iter().map(group));
    let backend = scene.world().add_backend("shop", None, name, &groups);
    scene.world().grant(&backend, ANA);
    backend
}

#[test]
fn it_passes_over_an_apps_own_openness_and_names_the_app() {
    let scene = Scene::new();
    let services = ["a/public", "a/signed-in", "a/staff", "a/off", "a/closed"];
    let apps = services.map(|service| app_with_ana(&scene, &scene.prod, service));
    let mut world = scene.world();
    apps.iter().zip(CROWDS).for_each(|(app, crowd)| world.grant(app, crowd));
    let default = world.add_ingress(&scene.prod, "kube-system/default-http-backend", 80);
    for off in [&apps[3], &default] {
        world.backend(off)["iap"]["enabled"] = false.into();
    }
    drop(world);
    let run = revoke_ana(&scene, "*/*").converges();
    assert_eq!(admit_ana(&scene, &apps), [false; 5]);
    let (_, open) = run.message("backend").split_once("still open").unwrap();
    let (open, _) = open.split_once(". Changed: ").unwrap();
    assert_has(open, &services[..4]);
    assert_has(open, &["IAP is off", "domain:example.com"]);
    assert_lacks(open, &["a/closed"]);
    assert_lacks(run.message("backend"), &["kube-system"]);
    revoke_ana(&scene, "*/*").args("plan").exits(0);
}

#[test]
fn the_same_openness_on_a_higher_level_fails_it_after_the_removal() {
    side_by_side(pairs(&[Level::Web, Level::Project], &CROWDS), |(level, crowd)| {
        let (scene, web) = web_with(&[binding(ACCESSOR, &[ANA])]);
        bind_above(&scene, level, binding(ACCESSOR, &[crowd]));
        let holder = if matches!(level, Level::Web) { "iap_web" } else { "project shop" };
        let run = revoke_ana(&scene, "*/*").exits(1).says("LATCH_IAP_ALLOW_OTHERS");
        assert_has(run.message("backend"), &[ANA, crowd, holder]);
        assert_policy(&scene, &web, &[]);
    });
}

#[test]
fn her_address_under_another_prefix_fails_it_even_on_an_open_app() {
    let policy = [binding(ACCESSOR, &["group:ana@example.com", "allUsers"])];
    let (scene, web) = web_with(&policy);
    revoke_ana(&scene, "*/*").exits(1).says("group:ana@example.com");
    assert_policy(&scene, &web, &policy);
}

#[test]
fn it_reaches_what_somebody_made_on_a_node_pool_and_list_shows_that() {
    side_by_side([true, false], |has_cluster| {
        let (scene, _) = Scene::with_web();
        let staging = scene.add_staging();
        let made = [(&scene.prod, "on-prod"), (&staging, "on-staging")];
        let made = made.map(|(cluster, name)| on_node_pool(&scene, cluster, name));
        let (latch, list) = (revoke_ana(&scene, "*/*"), scene.latch("").args("list"));
        let [latch, list] =
            [latch, list].map(|it| if has_cluster { it } else { it.without("LATCH_CLUSTER") });
        let rows = list.exits(0).stdout;
        assert_eq!(made.each_ref().map(|it| rows.contains(&it.name)), [true, !has_cluster]);
        latch.converges();
        assert_eq!(admit_ana(&scene, &made), [false, has_cluster]);
    });
}

#[test]
fn a_namespace_does_not_reach_what_somebody_made_on_a_node_pool() {
    let (scene, web) = web_with(&[binding(ACCESSOR, &[ANA])]);
    let made = on_node_pool(&scene, &scene.prod, "terraform");
    revoke_ana(&scene, "shop/*").converges();
    assert_eq!(admit_ana(&scene, &[web, made]), [false, true]);
}

#[test]
fn its_summary_counts_what_it_did_not_reach() {
    let scene = Scene::new();
    let staging = scene.add_staging();
    let mut backends = vec![app_with_ana(&scene, &scene.prod, "shop/web")];
    backends.extend(["shop/web", "shop/api"].map(|it| app_with_ana(&scene, &staging, it)));
    let mut world = scene.world();
    for name in ["run-a", "run-b", "run-c", "no-iap"] {
        let backend = world.add_backend("shop", None, name, &[]);
        world.backend(&backend)["iap"]["enabled"] = (name != "no-iap").into();
        world.grant(&backend, ANA);
        backends.push(backend);
    }
    drop(world);
    let run = revoke_ana(&scene, "*/*").converges();
    assert_has(run.message("backend"), &["of other clusters (2)", "not GKE's (3)"]);
    assert_eq!(admit_ana(&scene, &backends), [false, true, true, true, true, true, true]);

    let run = revoke_ana(&scene, "*/*").without("LATCH_CLUSTER").converges();
    assert_has(run.message("backend"), &["not GKE's (3)"]);
    assert_lacks(run.message("backend"), &["other clusters"]);
}

#[test]
fn an_unproven_backend_service_holds_it_up_only_if_it_has_something_to_revoke() {
    side_by_side(["*/*", "shop/web"], |service| {
        let (scene, web) = web_with(&[binding(ACCESSOR, &[ANA])]);
        // A deleted cluster's `k8s-be-…`, whose instance groups are empty.
        let deleted = scene.add_staging();
        let left = scene.world().add_node_port_ingress(&deleted, "shop/web", "80", 30080);
        scene.world().remove_cluster(&deleted);
        scene.world().grant(&left, BO);
        revoke_ana(&scene, service).converges();
        assert_policy(&scene, &web, &[]);

        [&web, &left].iter().for_each(|backend| scene.world().grant(backend, ANA));
        revoke_ana(&scene, service).exits(3).says(&left.name).says("not proven");
        assert_eq!(admit_ana(&scene, &[web, left]), [false, true]);
    });
}

#[test]
fn matching_nothing_succeeds_only_if_the_project_or_the_cluster_was_given() {
    let scene = Scene::new();
    let given = revoke_ana(&scene, "*/*");
    given.is_settled();
    given.clone().without("LATCH_CLUSTER").is_settled();
    let implicit = given.without("LATCH_PROJECT").env("GOOGLE_CLOUD_PROJECT", "shop");
    implicit.is_settled();
    let implicit = implicit.without("LATCH_CLUSTER");
    implicit.clone().args("--project shop").is_settled();
    implicit.clone().env("LATCH_CONFIG_YAML", "project: shop").is_settled();
    implicit.exits(1).says("matches nothing").says("GOOGLE_CLOUD_PROJECT");
    for flags in ["--service shop/* --wait-for protected", "--service shop/web"] {
        let named = scene.bare().env("GOOGLE_CLOUD_PROJECT", "shop").args(flags);
        named.exits(3).never_says("matches nothing");
    }

    let key = scene.world().service_account_key("builder@shop.iam.gserviceaccount.com");
    let by_key = implicit.without("GOOGLE_CLOUD_PROJECT").without("CLOUDSDK_AUTH_ACCESS_TOKEN");
    let file = scene.write("key.json", key.to_string());
    by_key.env("GOOGLE_APPLICATION_CREDENTIALS", &file).exits(1).says("from the credentials");

    revoke_ana(&scene, "shop/*").exits(3);
    scene.assert_writes(0);
}

#[test]
fn matching_nothing_is_no_success_in_a_cluster_that_does_not_exist() {
    let (scene, web) = web_with(&[binding(ACCESSOR, &[ANA])]);
    revoke_ana(&scene, "*/*").env("LATCH_CLUSTER", "prdo").exits(3).says("no cluster prdo");
    assert_eq!(admit_ana(&scene, &[web]), [true]);
}

#[test]
fn except_takes_out_a_service_a_namespace_or_a_backend_service() {
    let table = [
        ("*/*", "shop/web", [true, false, false]),
        ("*/*", "shop/*", [true, true, false]),
        ("*/*", "NAME", [false, true, false]),
        ("*/*", "shop/web,shop-eu/*", [true, false, true]),
        ("shop/*", "NAME", [false, true, true]),
    ];
    side_by_side(table, |(service, except, kept)| {
        let scene = Scene::new();
        let apps = ["shop/web", "shop/api", "shop-eu/web"];
        let apps = apps.map(|service| app_with_ana(&scene, &scene.prod, service));
        let except = except.replace("NAME", &apps[1].name);
        revoke_ana(&scene, service).env("LATCH_EXCEPT", &except).converges();
        assert_eq!(admit_ana(&scene, &apps), kept);
    });
}

#[test]
fn a_grant_on_an_excepted_app_does_not_contradict_it() {
    side_by_side(["shop/web", "shop/*", "NAME"], |except| {
        let (scene, web) = Scene::with_web();
        let api = app_with_ana(&scene, &scene.prod, "data/api");
        let config = format!(
            "backends:
  web: {{service: shop/web, iap: {{members: {ANA}}}}}
  rest: {{service: '*/*', except: ['{}'], iap: {{remove_members: {ANA}}}}}",
            except.replace("NAME", &web.name)
        );
        scene.latch(&config).converges();
        assert_eq!(admit_ana(&scene, &[web, api]), [true, false]);
    });
}

#[test]
fn except_needs_a_wildcard_and_cannot_be_every_app() {
    let scene = Scene::new();
    revoke_ana(&scene, "shop/web").env("LATCH_EXCEPT", "shop/api").exits(2).says("wildcard");
    for wrong in ["*/*", "*/web", "shop/w*", ""] {
        revoke_ana(&scene, "*/*").env("LATCH_EXCEPT", wrong).exits(2).says("LATCH_EXCEPT");
    }
    assert!(scene.world().log.is_empty());
}

#[test]
fn gone_waits_neither_for_an_excepted_app_nor_for_what_that_app_keeps_alive() {
    let cases = pairs(&["ci/jenkins", "ci/*", "NAME"], &["neg", "node port", "gateway"]);
    side_by_side(cases, |(except, sort)| {
        let (scene, web) = Scene::with_web();
        let (prod, mut world) = (&scene.prod, scene.world());
        let kept = match sort {
            "neg" => world.add_ingress(prod, "ci/jenkins", 80),
            "gateway" => world.add_gateway(prod, "ci/jenkins", 80, None),
            _ => world.add_node_port_ingress(prod, "ci/jenkins", "80", 30080),
        };
        // What all of the cluster's Ingresses share, or all of a Gateway's routes.
        match sort {
            "gateway" => drop(world.add_bare_gateway(prod, None)),
            _ => {
                let rule = format!("k8s-fw-l7--{}", prod.controller_id());
                world.add_firewall(prod, &rule, "GCE L7 firewall rule");
                world.add_node_port_ingress(prod, "kube-system/default-http-backend", "80", 30404);
            }
        }
        drop(world);
        let except = except.replace("NAME", &kept.name);
        let keys =
            [("LATCH_SERVICE", "*/*"), ("LATCH_WAIT_FOR", "gone"), ("LATCH_EXCEPT", &except)];
        let latch = scene.latch("").envs(keys);
        latch.is_pending().says(&web.name).never_says(&kept.name);
        scene.world().remove_backend(&web);
        latch.is_pending();
        scene.world().remove_negs(&prod.negs("shop/web", 80));
        assert_lacks(latch.exits(0).message("backend"), &["the cluster's load balancers"]);
        scene.assert_writes(0);
    });
}

#[test]
fn an_app_whose_neg_does_not_name_its_service_is_not_edited_if_it_may_be_excepted() {
    let (scene, web) = web_with(&[binding(ACCESSOR, &[ANA])]);
    scene.world().edit_negs(&scene.prod.negs("shop/web", 80), "description", "".into());
    scene.world().backend(&web)["description"] = "".into();
    let except = |item: &str| revoke_ana(&scene, "*/*").env("LATCH_EXCEPT", item);
    except("shop/web").is_pending().says("may be under `except`");
    except(&web.name).exits(0);
    assert_eq!(scene.world().accessors(&web), [ANA]);
    except("ci/*").exits(0);
    assert_eq!(scene.world().accessors(&web), [""; 0]);
}
