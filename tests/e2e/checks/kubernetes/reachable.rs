//! `reachable`, against a server that starts after the run does.

use simulator::Authority;

use super::ROLES;
use super::server::{Kubernetes, manifest};
use crate::support::*;

#[test]
fn a_late_api_server_is_waited_for_and_answers_by_each_endpoint() {
    let scene = Scene::new();
    let prod = &scene.prod;
    let mut kubernetes = Kubernetes::prepare(&scene);
    let (address, pem) = (kubernetes.address.clone(), kubernetes.authority.pem.clone());
    scene.world().set_control_plane(prod, &address, &pem);
    let latch = scene.latch("").envs([("LATCH_REACHABLE", "true"), ("LATCH_TIMEOUT", "2m")]);
    let answered = |latch: &Latch| latch.exits(0).output("api_endpoint").to_owned();

    let mut running = latch.spawn();
    running.wait_for("public endpoint");
    assert!(!running.has_ended());
    kubernetes.start();
    assert_eq!(running.exits(0).output("api_endpoint"), address);

    // With no Role, the server's own refusal was the answer. With one, the namespace is.
    let has_answered =
        |code: u16| kubernetes.audit().iter().any(|it| it["responseStatus"]["code"] == code);
    scene.eventually("a refusal", || has_answered(403));
    kubernetes.create_all(&manifest(ROLES)[2..]);
    scene.eventually("the namespace", || {
        assert_eq!(answered(&latch.clone().args("wait")), address);
        has_answered(200)
    });

    // The metadata server's token is one that this server does not know.
    latch.clone().without("CLOUDSDK_AUTH_ACCESS_TOKEN").exits(0).says("Unauthorized");

    scene.world().set_private_endpoint(prod, &address);
    scene.world().make_private_only(prod);
    assert_eq!(answered(&latch), address);

    scene.world().set_control_plane(prod, &address, &Authority::generate().pem);
    latch.is_pending().says("private endpoint").says("does not verify");
    scene.assert_writes(0);

    let host = address.replace("127.0.0.1", "localhost");
    scene.world().dns_config(prod)["endpoint"] = host.as_str().into();
    let roots = scene.write("roots.pem", &pem);
    assert_eq!(
        answered(&latch.envs([("LATCH_DNS_ACCESS", "true"), ("SSL_CERT_FILE", &roots)])),
        host
    );
    scene.assert_writes(1);
}
