//! The example Job. No kubelet runs, so its container's command is run in the Pod's place.

use serde_json::{Value, json};

use super::server::{Kubernetes, manifest, object};
use crate::support::roles::printed;
use crate::support::*;
use crate::tools::*;

const JOB: &str = "examples/kubernetes/job.yaml";

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[test]
fn the_job_is_admitted_as_restricted_and_its_command_grants_under_its_printed_role() {
    let mut scene = Scene::empty();
    let kubernetes = Kubernetes::start_for(&mut scene);
    let restricted = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    let namespace = object("Namespace", "shop", json!({}));
    kubernetes.patch(&namespace, json!({"metadata": {"labels": restricted}}));
    let mut objects = manifest(JOB);
    for object in &mut objects {
        object["metadata"]["namespace"] = "shop".into();
    }
    kubernetes.create(&objects[0]);
    let job = kubernetes.create(&objects[1]);
    // The level is enforced on Pods alone, and so is the existence of their account.
    let pod = kubernetes.create(&object("Pod", "shop/hook", job["spec"]["template"].clone()));
    let container = &pod["spec"]["containers"][0];
    assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);

    // The real server knows no token of the metadata server's, so the simulator's takes over.
    let scene = Scene::new();
    scene.simulator.open_control_plane(&scene.prod);
    let variables = container["env"].as_array().unwrap().iter();
    let variables = variables.map(|pair| (text(&pair["name"]), text(&pair["value"])));
    // Workload Identity is a metadata server.
    let latch = scene.bare().without("CLOUDSDK_AUTH_ACCESS_TOKEN").envs(variables);
    let latch = latch.env("KUBERNETES_SERVICE_HOST", "127.0.0.1");
    scene.world().runner.pod_of = Some(scene.prod.clone());
    assert_eq!(latch.env["LATCH_OUTPUT_DIR"], text(&container["volumeMounts"][0]["mountPath"]));
    let latch = latch.env("LATCH_OUTPUT_DIR", "volume");
    let role = printed(&latch.clone().args("--project shop"), "apply");
    // The manual gives the Job this role.
    let ready_made = read("examples/cloud-build/roles/iap.yaml");
    for (_, permission) in &role {
        assert!(ready_made.contains(&format!("\n- {permission}\n")), "iap lacks {permission}");
    }
    scene.world().granted = Some(role);

    let words = Vec::from_iter(container["args"].as_array().unwrap().iter().map(text));
    let mut running = latch.args(&words.join(" ")).spawn();
    running.wait_for("waiting");
    let backend = scene.world().add_ingress(&scene.prod, "shop/web", 80);
    running.exits(0);
    scene.assert_granted_only(&[&backend]);
    assert!(scene.read("volume/latch-outputs.json").contains(&backend.id));
    assert!(!scene.path("latch-outputs.json").exists());
}

#[test]
fn helm_takes_the_job_for_a_hook_and_its_account_for_part_of_the_release() {
    let scene = Scene::empty();
    scene.write("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    scene.write("chart/templates/job.yaml", read(JOB));
    let helm = conda("helm", "kubernetes-helm=4.2").join("bin/helm");
    let helm = scene.bare().fenced().program(&[helm.to_str().unwrap(), "template", "chart"]);
    assert!(helm.exits(0).stdout.contains("kind: Job"));
    let release = helm.args("--no-hooks").exits(0).stdout;
    assert!(release.contains("kind: ServiceAccount") && !release.contains("kind: Job"));
}
