//! Compute's routes, and its load balancing resources.

use std::ops::Bound;

use serde_json::{Value, json};

use crate::http::{Answer, only};
use crate::{Reply, Request, World, networks};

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
    match (request.method.as_str(), rest) {
        ("GET", ["aggregated", "backendServices"]) => {
            require(world, &["backendServices.list", "regionBackendServices.list"])?;
            aggregated(world, request, project, "backendServices")
        }
        ("GET", ["aggregated", "networkEndpointGroups"]) => {
            require(world, &["networkEndpointGroups.list"])?;
            aggregated(world, request, project, "networkEndpointGroups")
        }
        ("GET", ["global", "backendServices", _]) => {
            require(world, &["backendServices.get"]).and(found(world.backends.get(&path), &path))
        }
        ("GET", ["regions", _, "backendServices", _]) => {
            require(world, &["regionBackendServices.get"])
                .and(found(world.backends.get(&path), &path))
        }
        ("POST", ["zones", zone, "networkEndpointGroups", _, "listNetworkEndpoints"]) => {
            require(world, &["networkEndpointGroups.get"])?;
            only(&request.json()?, &["healthStatus"])?;
            let prefix = if world.quirks.instances_as_urls {
                link(&format!("projects/{project}/zones/{zone}/instances/"))
            } else {
                String::new()
            };
            members(
                world,
                request,
                parent,
                |name| json!({"networkEndpoint": {"instance": format!("{prefix}{name}"), "ipAddress": "10.8.0.5", "port": 8080}}),
            )
        }
        ("POST", ["zones", zone, "instanceGroups", _, "listInstances"]) => {
            require(world, &["instanceGroups.get", "instanceGroups.list"])?;
            only(&request.json()?, &["instanceState"])?;
            members(
                world,
                request,
                parent,
                |name| json!({"instance": link(&format!("projects/{project}/zones/{zone}/instances/{name}")), "status": "RUNNING"}),
            )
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
        _ => Err(Reply::no_such_method()),
    }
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
    let resources = if collection == "backendServices" { &world.backends } else { &world.negs };
    let prefix = format!("projects/{project}/");
    let after = request.query.get("pageToken");
    let mut page = json!({"items": {"regions/us-east1": {"warning": {"code": "NO_RESULTS_ON_PAGE", "message": "There are no results for this scope on this page."}}}});
    // With small pages, the first is empty, as Google's can be.
    if after.is_none() && world.quirks.page_size.is_some() {
        page["nextPageToken"] = prefix.into();
        return Ok(page);
    }
    let scope_of = |path: &str| {
        path[prefix.len()..].split(&format!("/{collection}/")).next().unwrap_or_default().to_owned()
    };
    let rest =
        resources.range::<String, _>((Bound::Excluded(after.unwrap_or(&prefix)), Bound::Unbounded));
    let mut rest = rest
        .take_while(|(path, _)| path.starts_with(&prefix))
        .filter(|(path, _)| !world.quirks.unreachable.contains(&scope_of(path)));
    let mut last = None;
    for (path, resource) in rest.by_ref().take(page_size(world, request)?) {
        let scoped = &mut page["items"][scope_of(path)];
        match scoped[collection].as_array_mut() {
            Some(listed) => listed.push(resource.clone()),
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
    if end < machines.len() {
        page["nextPageToken"] = end.to_string().into();
    }
    Ok(page)
}
