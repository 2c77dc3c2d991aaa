mod login;
mod teardown;
mod tokens;

use std::collections::BTreeSet;

use serde_json::{Value, json};
use simulator::{Site, Stage};

use crate::discovery_documents::Documents;
use crate::gcloud;
use crate::support::admission::*;
use crate::support::*;
use crate::tools::*;

#[test]
fn the_scenarios_traffic_fits_googles_discovery_documents() {
    let traffic = tools("traffic.jsonl");
    std::fs::write(&traffic, "").unwrap();
    stdout(
        command(env!("CARGO"), "test --locked --test scenarios").env("SIMULATOR_TRAFFIC", &traffic),
    );
    let text = std::fs::read_to_string(traffic).unwrap();
    let exchanges: BTreeSet<&str> = text.lines().collect();

    let documents = Documents::load();
    let (mut methods, mut problems) = (BTreeSet::new(), BTreeSet::new());
    for exchange in &exchanges {
        match documents.check(&serde_json::from_str(exchange).unwrap()) {
            Ok(method) => methods.extend(method),
            Err(problem) => drop(problems.insert(problem)),
        }
    }
    assert!(problems.is_empty(), "{problems:#?}");
    println!("{} distinct exchanges of {} methods conform", exchanges.len(), methods.len());
    let expected = [
        "cloudresourcemanager.folders.getIamPolicy",
        "cloudresourcemanager.organizations.getIamPolicy",
        "cloudresourcemanager.projects.getAncestry",
        "cloudresourcemanager.projects.getIamPolicy",
        "certificatemanager.projects.locations.certificateMaps.certificateMapEntries.list",
        "certificatemanager.projects.locations.certificates.get",
        "compute.firewalls.get",
        "compute.firewalls.list",
        "compute.healthChecks.get",
        "compute.instanceGroups.aggregatedList",
        "compute.instanceGroups.get",
        "compute.regionHealthChecks.get",
        "compute.targetPools.aggregatedList",
        "compute.targetPools.get",
        "iam.organizations.roles.get",
        "iam.projects.roles.get",
        "iamcredentials.projects.serviceAccounts.signJwt",
    ];
    for method in expected {
        assert!(methods.contains(method), "no scenario calls {method}");
    }
    assert_eq!(methods.len(), 38 + expected.len(), "{methods:#?}");

    // The check itself must notice each sort of slip.
    let slips = [
        ("{\\\"networkPeering", "exportCustomRoutes", "exportCustomRoute"),
        ("nodePools(", "instanceGroupUrls)", "instanceGroupURLs)"),
        ("requestId", "requestId", "requestID"),
        ("\"PATCH\"", "\"PATCH\"", "\"POST\""),
        ("\"ACTIVE\"", "\"ACTIVE\"", "\"READY\""),
        ("healthState", "\"UNHEALTHY\"", "\"ACTIVE_IN_FUTURE\""),
        ("\"size\":1", "\"size\":1", "\"size\":\"1\""),
    ];
    for (marker, right, wrong) in slips {
        let slipped = exchanges
            .iter()
            .find(|exchange| exchange.contains(marker) && exchange.contains(right))
            .unwrap()
            .replace(right, wrong);
        assert!(documents.check(&serde_json::from_str(&slipped).unwrap()).is_err(), "{wrong}");
    }
}

/// Everything that a write could change.
fn state(scene: &Scene) -> Value {
    /// These differ between any two simulators.
    const OWN: [&str; 6] =
        ["etag", "createTime", "endpoint", "privateEndpoint", "publicEndpoint", "masterAuth"];
    fn strip(value: Value) -> Value {
        match value {
            Value::Object(fields) => {
                let kept = fields.into_iter().filter(|(name, _)| !OWN.contains(&name.as_str()));
                kept.map(|(name, inner)| (name, strip(inner))).collect()
            }
            Value::Array(items) => items.into_iter().map(strip).collect(),
            other => other,
        }
    }
    let world = scene.world();
    strip(json!([world.clusters, world.networks, world.policies]))
}

#[test]
fn gcloud_leaves_the_same_state() {
    let prepare = || {
        let (scene, global) = Scene::with_web();
        let mut world = scene.world();
        let regional = world.add_gateway(&scene.prod, "shop/api", 80, Some("europe-west1"));
        world.grant(&global, "user:ana@example.com");
        world.own_peering(&scene.prod)["importCustomRoutes"] = true.into();
        world.touch_pool(&scene.prod.path(), "nodes")["config"]["tags"] = json!(["egress"]);
        drop(world);
        (scene, global, regional)
    };
    let ((theirs, global, regional), (ours, _, _)) = (prepare(), prepare());
    let grant = format!(
        "iap web add-iam-policy-binding --resource-type backend-services --member {DEV} \
         --role roles/iap.httpsResourceAccessor"
    );
    let peering =
        format!("compute networks peerings update {}", ours.prod.peering.as_ref().unwrap());
    let update = |flags: &str| format!("container clusters update prod {flags}");
    let pairs: [(String, &str); _] = [
        (format!("{peering} --network vpc --export-custom-routes"), EXPORT),
        (format!("{grant} --service {}", global.name), GRANT),
        (
            format!("{grant} --service {} --region europe-west1", regional.name),
            &GRANT.replace("shop/web", "shop/api"),
        ),
        (
            update("--enable-master-authorized-networks --master-authorized-networks 192.0.2.0/24"),
            // gcloud leaves all of Google Cloud admitted, which gke-latch does only if asked.
            "authorized_networks: {a: {enabled: true, add: 192.0.2.0/24, \
             google_cloud_access: true}}",
        ),
        (update("--enable-dns-access"), "control_planes: {api: {dns_access: true}}"),
        (update("--enable-master-global-access"), "control_planes: {api: {global_access: true}}"),
        (
            update("--no-enable-google-cloud-access"),
            "authorized_networks: {a: {google_cloud_access: false}}",
        ),
        (update("--no-enable-dns-access"), "control_planes: {api: {dns_access: false}}"),
        (
            update("--no-enable-master-authorized-networks"),
            "authorized_networks: {a: {enabled: false}}",
        ),
        (
            "container node-pools update nodes --cluster prod --tags egress,allow-webhooks".into(),
            "node_tags: {t: {pools: nodes, add: allow-webhooks}}",
        ),
    ];
    for (words, config) in pairs {
        let before = state(&theirs);
        let location = if words.starts_with("container") { "--location europe-west1" } else { "" };
        // gcloud's own output is not held to ours: it may print the whole cluster.
        gcloud::shell(&theirs, &format!("gcloud {words} {location} >/dev/null")).exits(0);
        ours.latch(config).converges();
        assert_ne!(state(&theirs), before, "{words}");
        assert_eq!(state(&ours), state(&theirs), "{words}");
    }
}

#[test]
fn gcloud_leaves_the_same_policy_after_a_revocation() {
    let bindings = [
        binding(ACCESSOR, &[DEV, ANA]),
        conditional(ACCESSOR, &[ANA], "contract", UNEXPIRED),
        conditional(ACCESSOR, &[ANA, BO], "always", "true"),
        binding(ADMIN, &[ANA]),
    ];
    let ((theirs, backend), (ours, _)) = (web_with(&bindings), web_with(&bindings));
    let before = state(&theirs);
    let script = format!(
        "gcloud iap web remove-iam-policy-binding --resource-type backend-services --service {} \
         --member {ANA} --role {ACCESSOR} --all >/dev/null",
        backend.name
    );
    gcloud::shell(&theirs, &script).exits(0);
    revoke_ana(&ours, "shop/web").converges();
    assert_ne!(state(&theirs), before);
    assert_eq!(state(&ours), state(&theirs));
}

#[test]
fn gcloud_reads_the_same_load_balancer() {
    let scene = Scene::new();
    let site = Site::new(&scene.prod, "shop/web", 80);
    scene.world().add_site(&site, Stage::Certificate);
    let backend = scene.world().site_backend(&site).name;
    let read = |words: &str, filter: &str| {
        let script = format!("gcloud compute {words} --format json | jq --join-output '{filter}'");
        gcloud::shell(&scene, &script).exits(0).stdout
    };
    let health = r#"[.[].status.healthStatus[]?.healthState]
        | "\(map(select(. == "HEALTHY")) | length)/\(length)""#;
    let theirs = [
        read(&format!("backend-services get-health {backend} --global"), health),
        read("forwarding-rules list", r#"map(.IPAddress) | unique | join(",")"#),
        read("url-maps list", r#"[.[].hostRules[].hosts[]] | unique | join(",")"#),
    ];
    let certificate = read("target-https-proxies list", ".[0].sslCertificates[0]");
    let certificate = certificate.rsplit('/').next().unwrap();
    let describe = format!("ssl-certificates describe {certificate} --global");
    assert_eq!(read(&describe, ".managed.status"), "ACTIVE");
    let config = "backends: {web: {service: shop/web, wait_for: [healthy, address, certificate]}}";
    let run = scene.latch(config).exits(0);
    assert_eq!(["web_healthy", "web_address", "web_hosts"].map(|key| run.output(key)), theirs);
}
