//! A cluster's Kubernetes API, for reading single objects.

use serde_json::{Value, json};

use crate::{Cluster, Reply, Request, World};

pub fn answer(world: &mut World, cluster: &Cluster, request: &Request) -> Reply {
    let status = |code: u16, reason: &str, message: &str| {
        Reply::json(
            code,
            &json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "message": message, "reason": reason, "code": code}),
        )
    };
    if world.tokens.authenticate(request).is_err() {
        return status(401, "Unauthorized", "Unauthorized");
    }
    // A host name is the DNS endpoint, which Google's front end guards.
    let entry = if request.header("host").starts_with("localhost") {
        "container.clusters.connect"
    } else {
        "container.clusters.get"
    };
    if world.require(&cluster.project, entry).is_err() {
        return Reply {
            status: 403,
            body: "<html><title>Error 403 (Forbidden)</title></html>".to_owned(),
        };
    }
    let resource = request.path.rsplit('/').nth(1).unwrap_or_default();
    let permission = if resource == "gateways" { "thirdPartyObjects" } else { resource };
    if request.method != "GET"
        || world.require(&cluster.project, &format!("container.{permission}.get")).is_err()
    {
        return status(
            403,
            "Forbidden",
            &format!("{resource} is forbidden: User \"latch\" cannot get resource \"{resource}\""),
        );
    }
    if request.path == "/api/v1/namespaces/kube-system" {
        return Reply::json(
            200,
            &json!({"kind": "Namespace", "metadata": {"name": "kube-system", "uid": cluster.uid}}),
        );
    }
    match world.objects.get(&(cluster.path(), request.path.clone())) {
        Some(object) => Reply::json(200, object),
        None => status(404, "NotFound", &format!("{resource} not found")),
    }
}

impl World {
    /// Adds a `services`, `ingresses` or `gateways` object called `namespace/name`.
    pub fn add_object(
        &mut self,
        cluster: &Cluster,
        resource: &str,
        name: &str,
        annotations: Value,
        spec: Value,
    ) -> &mut Value {
        let (namespace, name) = name.split_once('/').expect("namespace/name");
        let group = match resource {
            "ingresses" => "apis/networking.k8s.io",
            "gateways" => "apis/gateway.networking.k8s.io",
            _ => "api",
        };
        let created = self.now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        let object = json!({"metadata": {"name": name, "namespace": namespace, "creationTimestamp": created, "annotations": annotations}, "spec": spec});
        let key = (cluster.path(), format!("/{group}/v1/namespaces/{namespace}/{resource}/{name}"));
        self.objects.entry(key).insert_entry(object).into_mut()
    }

    /// Adds a Service with port 80, named `http`, and perhaps a `neg-status` for it.
    pub fn add_service(&mut self, cluster: &Cluster, name: &str, neg: Option<&str>) -> &mut Value {
        let status = neg.map(|neg| {
            (
                "cloud.google.com/neg-status",
                json!({"network_endpoint_groups": {"80": neg}, "zones": cluster.zones()})
                    .to_string(),
            )
        });
        let annotations = Value::Object(
            status.into_iter().map(|(name, text)| (name.to_owned(), text.into())).collect(),
        );
        self.add_object(
            cluster,
            "services",
            name,
            annotations,
            json!({"ports": [{"name": "http", "port": 80, "targetPort": 8080, "nodePort": 30080}]}),
        )
    }
}
