//! A cluster's Kubernetes API, for reading.

use serde_json::{Value, json};

use crate::http::{Answer, text};
use crate::{Cluster, Reply, Request, World};

pub struct Resource {
    pub plural: &'static str,
    pub kind: &'static str,
    pub api_version: &'static str,
    /// What IAM calls it.
    permission: &'static str,
}

impl Resource {
    pub fn named(plural: &str) -> Option<Self> {
        const GATEWAY: &str = "gateway.networking.k8s.io/v1";
        const GKE: &str = "networking.gke.io/v1";
        let resources = [
            ("services", "Service", "v1", "services"),
            ("events", "Event", "v1", "events"),
            ("secrets", "Secret", "v1", "secrets"),
            ("ingresses", "Ingress", "networking.k8s.io/v1", "ingresses"),
            ("gateways", "Gateway", GATEWAY, "thirdPartyObjects"),
            ("httproutes", "HTTPRoute", GATEWAY, "thirdPartyObjects"),
            ("backendconfigs", "BackendConfig", "cloud.google.com/v1", "backendConfigs"),
            ("gcpbackendpolicies", "GCPBackendPolicy", GKE, "thirdPartyObjects"),
            ("managedcertificates", "ManagedCertificate", GKE, "managedCertificates"),
        ];
        let (plural, kind, api_version, permission) =
            resources.into_iter().find(|resource| resource.0 == plural)?;
        Some(Self { plural, kind, api_version, permission })
    }

    pub fn collection(&self, namespace: &str) -> String {
        let root = if self.api_version == "v1" { "api" } else { "apis" };
        format!("/{root}/{}/namespaces/{namespace}/{}", self.api_version, self.plural)
    }
}

fn status(code: u16, reason: &str, message: &str) -> Reply {
    let body = json!({
        "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure",
        "message": message, "reason": reason, "code": code,
    });
    Reply::json(code, &body)
}

/// What Google's front end says before the DNS endpoint.
pub fn front_end_refusal() -> Reply {
    Reply::text(403, "<html><title>Error 403 (Forbidden)</title></html>")
}

pub fn answer(world: &mut World, cluster: &Cluster, request: &Request) -> Reply {
    route(world, cluster, request).map_or_else(|reply| reply, |body| Reply::json(200, &body))
}

fn route(world: &mut World, cluster: &Cluster, request: &Request) -> Answer {
    let is_known = world.tokens.authenticate(request, world.clock.instant()).is_ok();
    let is_public = request.path.trim_end_matches('/') == "/version";
    // A host name is the DNS endpoint, which Google's front end guards.
    if request.header("host").starts_with("localhost") {
        if !is_known {
            return Err(front_end_refusal());
        }
        // Unlike a closed endpoint's page, this one names the permission.
        world.require(&cluster.project, "container.clusters.connect").map_err(|permission| {
            let page = format!("<html><p>Permission '{permission}' denied on resource</p></html>");
            Reply::text(403, page)
        })?;
    } else if !(is_public && request.bearer().is_empty()) {
        if !is_known {
            return Err(status(401, "Unauthorized", "Unauthorized"));
        }
        authorize(world, cluster, request, "clusters", "get")?;
    }
    if is_public {
        return Ok(json!({"major": "1", "minor": "33", "gitVersion": "v1.33.5-gke.1000"}));
    }
    let no_page = || Reply::text(404, "404 page not found\n");
    match request.path.as_str() {
        "/healthz" | "/livez" | "/readyz" => return Err(Reply::text(200, "ok")),
        "/api" => return Ok(json!({"kind": "APIVersions", "versions": ["v1"]})),
        "/api/v1/namespaces/kube-system" => {
            authorize(world, cluster, request, "namespaces", "get")?;
            let metadata = json!({"name": "kube-system", "uid": cluster.uid});
            return Ok(json!({"kind": "Namespace", "apiVersion": "v1", "metadata": metadata}));
        }
        _ => {}
    }
    let (_, rest) = request.path.split_once("/namespaces/").ok_or_else(no_page)?;
    let segments: Vec<&str> = rest.split('/').collect();
    let [namespace, plural, name @ ..] = &segments[..] else { return Err(no_page()) };
    let resource = Resource::named(plural).ok_or_else(no_page)?;
    let verb = if name.is_empty() { "list" } else { "get" };
    authorize(world, cluster, request, resource.permission, verb)?;
    let collection = resource.collection(namespace);
    if !request.path.starts_with(&collection) || world.quirks.missing_crds.contains(*plural) {
        return Err(no_page());
    }
    match name.first() {
        None => list(world, cluster, request, &resource),
        Some(name) => {
            let object = world.objects.get(&(cluster.path(), request.path.clone())).cloned();
            object.ok_or_else(|| status(404, "NotFound", &format!("{plural} \"{name}\" not found")))
        }
    }
}

fn authorize(
    world: &mut World,
    cluster: &Cluster,
    request: &Request,
    resource: &str,
    verb: &str,
) -> Result<(), Reply> {
    let permission = format!("container.{resource}.{verb}");
    if request.method == "GET" && world.require(&cluster.project, &permission).is_ok() {
        return Ok(());
    }
    let message = format!(
        "{resource} is forbidden: User \"latch\" cannot {verb} resource \"{resource}\": \
         requires one of [\"{permission}\"] permission(s)."
    );
    Err(status(403, "Forbidden", &message))
}

/// One term of a field selector.
struct Term {
    pointer: String,
    value: String,
    equal: bool,
}

impl Term {
    fn parse(term: &str, resource: &Resource) -> Result<Self, Reply> {
        const OF_EVENTS: [&str; 7] = [
            "involvedObject.kind",
            "involvedObject.name",
            "involvedObject.namespace",
            "involvedObject.uid",
            "reason",
            "type",
            "source",
        ];
        let refuse = |message: String| status(400, "BadRequest", &message);
        let (left, value) =
            term.split_once('=').ok_or_else(|| refuse(format!("invalid selector: '{term}'")))?;
        let field = left.trim_end_matches('!');
        let is_supported = ["metadata.name", "metadata.namespace"].contains(&field)
            || (resource.plural == "events" && OF_EVENTS.contains(&field));
        if !is_supported {
            return Err(refuse(format!("field label not supported: {field}")));
        }
        let path = if field == "source" { "source.component" } else { field };
        Ok(Self {
            pointer: format!("/{}", path.replace('.', "/")),
            value: value.trim_start_matches('=').to_owned(),
            equal: field == left,
        })
    }

    fn matches(&self, object: &Value) -> bool {
        (object.pointer(&self.pointer).map_or("", text) == self.value) == self.equal
    }
}

fn list(world: &World, cluster: &Cluster, request: &Request, resource: &Resource) -> Answer {
    let parameter = |name: &str| request.query.get(name).map_or("", String::as_str);
    let terms = parameter("fieldSelector").split(',').filter(|term| !term.is_empty());
    let terms = terms.map(|term| Term::parse(term, resource)).collect::<Result<Vec<_>, _>>()?;
    // A server may give fewer than the limit, but everything if there is none.
    let limit = match parameter("limit").parse() {
        Ok(0) | Err(_) => usize::MAX,
        Ok(limit) => world.quirks.page_size.unwrap_or(limit).min(limit),
    };
    let (owner, prefix) = (cluster.path(), format!("{}/", request.path));
    let after = format!("{prefix}{}", parameter("continue"));
    let mut rest = world
        .objects
        .iter()
        .filter(|((of, path), _)| *of == owner && path.starts_with(&prefix) && *path > after)
        .map(|(_, object)| object)
        .filter(|object| terms.iter().all(|term| term.matches(object)));
    let items: Vec<&Value> = rest.by_ref().take(limit).collect();
    let mut metadata = json!({"resourceVersion": "1"});
    if let (Some(last), Some(_)) = (items.last(), rest.next()) {
        metadata["continue"] = last["metadata"]["name"].clone();
    }
    Ok(json!({
        "kind": format!("{}List", resource.kind), "apiVersion": resource.api_version,
        "metadata": metadata, "items": items,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_selected_and_paged() {
        let (mut world, prod) = (World::default(), Cluster::new("shop", "prod"));
        world.add_ingress_object(&prod, "shop/web", "web", 80);
        world.add_service(&prod, "shop/web", None);
        for (resource, reason) in [("ingresses", "A"), ("services", "B"), ("ingresses", "C")] {
            world.add_event(&prod, resource, "shop/web", reason, "");
        }
        let mut page = |selector: &str, after: &str| {
            let query = [("fieldSelector", selector), ("limit", "1"), ("continue", after)];
            let request = Request {
                method: "GET".into(),
                path: "/api/v1/namespaces/shop/events".into(),
                query: query.map(|(name, value)| (name.into(), value.into())).into(),
                headers: [("authorization".into(), format!("Bearer {}", crate::STATIC_TOKEN))]
                    .into(),
                body: String::new(),
            };
            route(&mut world, &prod, &request)
        };
        let first = page("involvedObject.kind=Ingress", "").unwrap();
        let second = page("involvedObject.kind!=Service", text(&first["metadata"]["continue"]));
        let second = second.unwrap();
        assert_eq!([&first["items"][0]["reason"], &second["items"][0]["reason"]], ["A", "C"]);
        assert!(second["metadata"]["continue"].is_null());
        assert_eq!(page("message=x", "").unwrap_err().status, 400);
    }
}
