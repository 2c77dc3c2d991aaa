//! Compute's routes, and its load balancing resources.

use std::collections::BTreeMap;
use std::ops::Bound;

use serde_json::{Value, json};

use crate::http::{Answer, items, only, text};
use crate::{NegSize, Reply, Request, World, networks};

/// The header by which gcloud names the dated version in which listings give partial results.
pub const PARTIAL_RESULTS: (&str, &str) = ("x-goog-api-version", "2026-09-01");

/// The path in a link of any host and API version.
pub fn path_of(link: &str) -> &str {
    link.find("projects/").map_or(link, |start| &link[start..])
}

pub fn scope(project: &str, region: Option<&str>) -> String {
    match region {
        Some(region) => format!("projects/{project}/regions/{region}"),
        None => format!("projects/{project}/global"),
    }
}

/// What IAM calls a collection's global resources, and its regional ones.
fn permission_names(collection: &str) -> Result<[&'static str; 2], Reply> {
    Ok(match collection {
        "backendServices" => ["backendServices", "regionBackendServices"],
        "healthChecks" => ["healthChecks", "regionHealthChecks"],
        "urlMaps" => ["urlMaps", "regionUrlMaps"],
        "targetHttpProxies" => ["targetHttpProxies", "regionTargetHttpProxies"],
        "targetHttpsProxies" => ["targetHttpsProxies", "regionTargetHttpsProxies"],
        "sslCertificates" => ["sslCertificates", "regionSslCertificates"],
        "forwardingRules" => ["globalForwardingRules", "forwardingRules"],
        _ => return Err(Reply::no_such_method()),
    })
}

fn store<'a>(world: &'a World, collection: &str) -> &'a BTreeMap<String, Value> {
    match collection {
        "backendServices" => &world.backends,
        "networkEndpointGroups" => &world.negs,
        _ => &world.front_ends,
    }
}

/// A resource as the quirks show it.
fn shown(world: &World, mut resource: Value) -> Value {
    let Some(fields) = resource.as_object_mut() else { return resource };
    if world.quirks.no_used_by {
        fields.remove("usedBy");
    }
    if fields.get("kind").is_some_and(|kind| kind == "compute#instanceGroup") {
        let members = world.machines.get(path_of(text(&fields["selfLink"])));
        fields.insert("size".into(), members.map_or(0, Vec::len).into());
        return resource;
    }
    match world.quirks.neg_size {
        NegSize::True => {}
        NegSize::Zero => drop(fields.entry("size").and_modify(|size| *size = 0.into())),
        NegSize::Absent => drop(fields.remove("size")),
    }
    resource
}

fn get(world: &World, collection: &str, path: &str) -> Answer {
    found(store(world, collection).get(path), path).map(|resource| shown(world, resource))
}

/// Links never use the host that was called.
pub fn link(path: &str) -> String {
    format!("https://www.googleapis.com/compute/v1/{path}")
}

pub fn found(resource: Option<&Value>, path: &str) -> Answer {
    resource.cloned().ok_or_else(|| {
        Reply::compute(404, "notFound", &format!("The resource '{path}' was not found"))
    })
}

pub fn answer(world: &mut World, request: &Request, project: &str, rest: &[&str]) -> Answer {
    let path = format!("projects/{project}/{}", rest.join("/"));
    let parent = path.rsplit_once('/').map_or("", |(parent, _)| parent);
    let require = |world: &mut World, permissions: &[&str]| {
        let result = permissions
            .iter()
            .try_for_each(|permission| world.require(project, &format!("compute.{permission}")));
        result.map_err(|permission| {
            Reply::compute(
                403,
                "forbidden",
                &format!("Required '{permission}' permission for 'projects/{project}'"),
            )
        })
    };
    let version = request.header(PARTIAL_RESULTS.0);
    if !["", PARTIAL_RESULTS.1].contains(&version) {
        return Err(Reply::compute(400, "invalid", &format!("Invalid API version '{version}'.")));
    }
    let to_get = |collection: &str| {
        let [global, regional] = permission_names(collection)?;
        Ok(format!("{}.get", if rest[0] == "global" { global } else { regional }))
    };
    match (request.method.as_str(), rest) {
        (
            "GET",
            [
                "aggregated",
                collection @ ("networkEndpointGroups" | "instanceGroups" | "targetPools"),
            ],
        ) => {
            require(world, &[&format!("{collection}.list")])?;
            aggregated(world, request, project, collection)
        }
        ("GET", ["global", "firewalls"]) => {
            require(world, &["firewalls.list"])?;
            firewalls(world, request, &path)
        }
        ("GET", ["aggregated", collection]) => {
            for name in permission_names(collection)? {
                require(world, &[&format!("{name}.list")])?;
            }
            aggregated(world, request, project, collection)
        }
        (
            "GET",
            ["zones", _, collection @ ("networkEndpointGroups" | "instanceGroups"), _]
            | ["regions", _, collection @ "targetPools", _]
            | ["global", collection @ "firewalls", _],
        ) => {
            require(world, &[&format!("{collection}.get")])?;
            get(world, collection, &path)
        }
        (
            "POST",
            ["global", "backendServices", _, "getHealth"]
            | ["regions", _, "backendServices", _, "getHealth"],
        ) => {
            require(world, &[&to_get("backendServices")?])?;
            health(world, request, parent)
        }
        ("POST", ["zones", zone, "networkEndpointGroups", _, "listNetworkEndpoints"]) => {
            require(world, &["networkEndpointGroups.get"])?;
            only(&request.json()?, &["healthStatus"])?;
            let prefix = if world.quirks.instances_as_urls {
                link(&format!("projects/{project}/zones/{zone}/instances/"))
            } else {
                String::new()
            };
            let of_nodes =
                world.negs.get(parent).is_some_and(|neg| neg["networkEndpointType"] == "GCE_VM_IP");
            members(world, request, parent, |name| {
                let mut endpoint =
                    json!({"instance": format!("{prefix}{name}"), "ipAddress": "10.8.0.5"});
                if !of_nodes {
                    endpoint["port"] = 8080.into();
                }
                json!({"networkEndpoint": endpoint})
            })
        }
        ("POST", ["zones", zone, "instanceGroups", _, "listInstances"]) => {
            require(world, &["instanceGroups.get", "instanceGroups.list"])?;
            only(&request.json()?, &["instanceState"])?;
            members(world, request, parent, |name| {
                let instance = link(&format!("projects/{project}/zones/{zone}/instances/{name}"));
                json!({"instance": instance, "status": "RUNNING"})
            })
        }
        ("GET", ["global", "networks", _]) => {
            require(world, &["networks.get"]).and(found(world.networks.get(&path), &path))
        }
        ("PATCH", ["global", "networks", _, "updatePeering"]) => {
            require(world, &["networks.updatePeering"])?;
            networks::update_peering(world, request, project, parent)
        }
        ("GET", ["global", "operations", _]) => {
            require(world, &["globalOperations.get"]).and(found(world.operations.get(&path), &path))
        }
        ("POST", ["global", "operations", _, "wait"]) => require(world, &["globalOperations.get"])
            .and(found(world.operations.get(parent), parent)),
        ("GET", ["global", collection, _] | ["regions", _, collection, _]) => {
            require(world, &[&to_get(collection)?])?;
            get(world, collection, &path)
        }
        ("DELETE", [.., collection, _]) => delete(world, collection, &path),
        _ => Err(Reply::no_such_method()),
    }
}

/// For the gcloud commands that gke-latch prints. Compute deletes nothing that is in use.
fn delete(world: &mut World, collection: &str, path: &str) -> Answer {
    get(world, collection, path)?;
    let quoted = format!("\"{}\"", link(path));
    let uses_it = |(user, resource): &(&String, &Value)| {
        let mut resource = (*resource).clone();
        resource.as_object_mut().map(|fields| fields.remove("usedBy"));
        *user != path && resource.to_string().contains(&quoted)
    };
    if let Some((user, _)) = world.front_ends.iter().chain(&world.backends).find(uses_it) {
        let message = format!("The resource '{path}' is already being used by '{user}'");
        return Err(Reply::compute(400, "resourceInUseByAnotherResource", &message));
    }
    world.delete(path);
    let scope = path.rsplitn(3, '/').last().unwrap_or_default();
    Ok(json!({
        "kind": "compute#operation", "name": "operation-delete", "operationType": "delete",
        "status": "DONE", "targetLink": link(path),
        "selfLink": link(&format!("{scope}/operations/operation-delete")),
    }))
}

fn health(world: &World, request: &Request, path: &str) -> Answer {
    let backend = found(world.backends.get(path), path)?;
    let body = request.json()?;
    only(&body, &["group"])?;
    let group = path_of(text(&body["group"]));
    if !items(&backend["backends"]).iter().any(|known| path_of(text(&known["group"])) == group) {
        let message = format!("Invalid value for field 'resource.group': '{group}'.");
        return Err(Reply::compute(400, "invalid", &message));
    }
    if !world.machines.contains_key(group) {
        return found(None, group);
    }
    let mut reply = json!({"kind": "compute#backendServiceGroupHealth"});
    if let Some(endpoints) = world.health.get(path).and_then(|health| health.get(group)) {
        reply["healthStatus"] = endpoints.clone();
    }
    Ok(reply)
}

fn page_size(world: &World, request: &Request) -> Result<usize, Reply> {
    let asked = request
        .query
        .get("maxResults")
        .map_or(Some(500), |text| text.parse().ok().filter(|&size| size <= 500));
    let asked = asked
        .ok_or_else(|| Reply::compute(400, "invalid", "Invalid value for field 'maxResults'"))?;
    Ok(world.quirks.page_size.unwrap_or(500).min(asked))
}

fn aggregated(world: &World, request: &Request, project: &str, collection: &str) -> Answer {
    let is_partial = request.header(PARTIAL_RESULTS.0) == PARTIAL_RESULTS.1;
    if world.quirks.all_or_nothing && !world.quirks.unreachable.is_empty() && !is_partial {
        let message = "The service is currently unavailable. Please try again.";
        return Err(Reply::compute(503, "backendError", message));
    }
    let mask = request.query.get("fields").and_then(|fields| crate::Mask::parse(fields));
    if collection == "targetHttpProxies" && mask.is_some_and(|mask| mask.0.contains_key("warning"))
    {
        return Err(Reply::compute(400, "invalidParameter", "Invalid field selection warning"));
    }
    let (resources, infix) = (store(world, collection), format!("/{collection}/"));
    let prefix = format!("projects/{project}/");
    let after = request.query.get("pageToken");
    let warning = json!({
        "code": "NO_RESULTS_ON_PAGE",
        "message": "There are no results for this scope on this page.",
    });
    let mut page = json!({"items": {"regions/us-east1": {"warning": warning}}});
    // With small pages, the first is empty, as Google's can be.
    if after.is_none() && world.quirks.page_size.is_some() {
        page["nextPageToken"] = prefix.into();
        return Ok(page);
    }
    let scope_of =
        |path: &str| path[prefix.len()..].split(&infix).next().unwrap_or_default().to_owned();
    let rest =
        resources.range::<String, _>((Bound::Excluded(after.unwrap_or(&prefix)), Bound::Unbounded));
    let mut rest = rest
        .take_while(|(path, _)| path.starts_with(&prefix))
        .filter(|(path, _)| path.contains(&infix))
        .filter(|(path, _)| !world.quirks.unreachable.contains(&scope_of(path)));
    let mut last = None;
    for (path, resource) in rest.by_ref().take(page_size(world, request)?) {
        let resource = shown(world, resource.clone());
        let scoped = &mut page["items"][scope_of(path)];
        match scoped[collection].as_array_mut() {
            Some(listed) => listed.push(resource),
            None => *scoped = json!({collection: [resource]}),
        }
        last = Some(path);
    }
    if rest.next().is_some() {
        page["nextPageToken"] = json!(last);
    } else if world.quirks.unreachable_as_warning {
        for scope in &world.quirks.unreachable {
            page["items"][scope] =
                json!({"warning": {"code": "UNREACHABLE", "message": "The scope is unreachable."}});
        }
    } else if !world.quirks.unreachable.is_empty() {
        page["unreachables"] = json!(world.quirks.unreachable);
    }
    Ok(page)
}

/// A plain listing, which has no scopes and so no `unreachables`.
fn firewalls(world: &World, request: &Request, collection: &str) -> Answer {
    const FIELDS: [&str; 6] = ["kind", "id", "items", "nextPageToken", "selfLink", "warning"];
    let mask = request.query.get("fields").and_then(|fields| crate::Mask::parse(fields));
    let mask = mask.unwrap_or_default();
    if let Some(field) = mask.0.keys().find(|field| !FIELDS.contains(&field.as_str())) {
        let message = format!("Invalid field selection {field}");
        return Err(Reply::compute(400, "invalidParameter", &message));
    }
    if request.query.contains_key("includeAllScopes") {
        return Err(Reply::invalid("Unknown name \"includeAllScopes\"."));
    }
    let prefix = format!("{collection}/");
    let after = request.query.get("pageToken").unwrap_or(&prefix);
    let rest = world.front_ends.range::<String, _>((Bound::Excluded(after), Bound::Unbounded));
    let mut rest = rest.take_while(|(path, _)| path.starts_with(&prefix));
    let listed: Vec<_> = rest.by_ref().take(page_size(world, request)?).collect();
    let mut page = json!({"kind": "compute#firewallList", "selfLink": link(collection)});
    if let Some((last, _)) = listed.last() {
        page["items"] = listed.iter().map(|(_, rule)| (*rule).clone()).collect();
        if rest.next().is_some() {
            page["nextPageToken"] = json!(last);
        }
    }
    Ok(page)
}

fn members(
    world: &World,
    request: &Request,
    group: &str,
    item: impl Fn(&String) -> Value,
) -> Answer {
    let Some(machines) = world.machines.get(group) else { return found(None, group) };
    let start: usize =
        request.query.get("pageToken").and_then(|token| token.parse().ok()).unwrap_or(0);
    let items: Vec<Value> =
        machines.iter().skip(start).take(page_size(world, request)?).map(item).collect();
    let end = start + items.len();
    let mut page = if items.is_empty() { json!({}) } else { json!({"items": items}) };
    if world.quirks.repeat_page_token {
        page["nextPageToken"] = "again".into();
    } else if end < machines.len() {
        page["nextPageToken"] = end.to_string().into();
    }
    Ok(page)
}
