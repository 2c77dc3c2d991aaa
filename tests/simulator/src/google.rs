//! Google's front end: routing, authentication, the common parameters, and Resource Manager.

use std::io::Write;
use std::time::Duration;

use serde_json::{Value, json};

use crate::http::Answer;
use crate::{Mask, Reply, Request, Shape, Shared, World, compute, container, iap, tokens};

/// What a service perimeter calls its refusal.
pub const VIOLATION_ID: &str = "Xq3vPerimeterViolation7Kd";

const PARAMETERS: [&str; 9] = [
    "alt",
    "prettyPrint",
    "fields",
    "pageToken",
    "maxResults",
    "pageSize",
    "requestId",
    "returnPartialSuccess",
    "includeAllScopes",
];

/// Compute holds a `wait` for an operation for this long at most.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

pub async fn answer(shared: &Shared, request: &Request) -> Reply {
    if request.method == "GET" && request.path == "/address" {
        return shared.lock().runner.look_up();
    }
    let admitted = shared.lock().admit(request.path.split('/').nth(1).unwrap_or_default());
    if let Err(reply) = admitted {
        record(request, None);
        return reply;
    }
    let clock = shared.lock().clock.clone();
    let start = clock.instant();
    let result = loop {
        let result = route(&mut shared.lock(), request);
        let unfinished = result
            .as_ref()
            .is_ok_and(|body| request.path.ends_with("/wait") && body["status"] != "DONE");
        let returns_early = shared.lock().quirks.wait_returns_early;
        if !unfinished || returns_early || clock.since(start) > LONGEST_WAIT {
            break result;
        }
        let next_event = shared.lock().next_event();
        clock.pause_until_about(next_event).await;
    };
    record(request, result.as_ref().ok());
    let reply = match result {
        Ok(Value::String(text)) => Reply::text(200, text),
        Ok(mut body) => {
            if let Some(mask) = request.query.get("fields").and_then(|fields| Mask::parse(fields)) {
                mask.apply(&mut body);
            }
            Reply::json(200, &body)
        }
        Err(reply) => reply,
    };
    if request.path == "/" || request.path.starts_with("/computeMetadata/") {
        return reply.with_header("metadata-flavor", "Google");
    }
    reply
}

fn route(world: &mut World, request: &Request) -> Answer {
    let segments: Vec<&str> = request.path.split('/').skip(1).collect();
    if request.method != "GET" && !request.headers.contains_key("content-length") {
        return Err(Reply::text(
            411,
            "<html>POST requests require a Content-length header.</html>",
        ));
    }
    if let Some(answer) = tokens::answer(world, request, &segments) {
        return answer;
    }
    world.tokens.authenticate(request, world.clock.instant())?;
    if let Some(name) = request.query.keys().find(|name| !PARAMETERS.contains(&name.as_str())) {
        return Err(Reply::invalid(&format!(
            "Unknown name \"{name}\": Cannot bind query parameter."
        )));
    }
    if let Some(fields) = request.query.get("fields")
        && Mask::parse(fields).is_none()
    {
        return Err(Reply::compute(
            400,
            "invalidParameter",
            &format!("Invalid field selection {fields}"),
        ));
    }
    let api = segments.first().copied().unwrap_or_default();
    if world.quirks.behind_perimeter.contains(api) {
        return Err(Reply::service_perimeter(Shape::of(api), VIOLATION_ID));
    }
    let quota_project = request.header("x-goog-user-project");
    if world.denied.contains(&(quota_project.to_owned(), "serviceusage.services.use".to_owned())) {
        return Err(Reply::user_project_denied(Shape::of(api), quota_project));
    }
    world.lagging(request, |world| dispatch(world, request, &segments))
}

fn dispatch(world: &mut World, request: &Request, segments: &[&str]) -> Answer {
    if let Some(answer) = crate::iam::answer(world, request, segments) {
        return answer;
    }
    match (request.method.as_str(), segments) {
        (_, ["compute", "v1", "projects", project, rest @ ..]) => {
            compute::answer(world, request, &world.project_id(project), rest)
        }
        ("GET", ["certificatemanager", "v1", "projects", project, "locations", rest @ ..]) => {
            crate::certificate_manager::answer(world, request, &world.project_id(project), rest)
        }
        ("POST", ["iamcredentials", "v1", "projects", "-", "serviceAccounts", last])
            if last.ends_with(":signJwt") =>
        {
            crate::sign_in::sign_jwt(world, request, last)
        }
        (_, ["container", "v1", "projects", project, "locations", location, rest @ ..]) => {
            container::answer(world, request, &world.project_id(project), location, rest)
        }
        ("POST", ["iap", "v1", "projects", project, "iap_web", kind, "services", last]) => {
            iap::answer(world, request, &world.project_id(project), kind, last)
        }
        ("POST", ["iamcredentials", "v1", "projects", "-", "serviceAccounts", last]) => {
            tokens::impersonate(world, request, last)
        }
        ("GET", ["cloudresourcemanager", "v1", "projects", project]) => {
            let id = world.project_id(project);
            world.require(&id, "resourcemanager.projects.get").map_err(|_| {
                Reply::rpc(403, "PERMISSION_DENIED", "The caller does not have permission")
            })?;
            let number = world.project_number(&id);
            Ok(json!({"projectNumber": number, "projectId": id, "lifecycleState": "ACTIVE"}))
        }
        _ => Err(Reply::no_such_method()),
    }
}

/// With `SIMULATOR_TRAFFIC` set to a file, appends each exchange to it for the conformance check.
fn record(request: &Request, reply: Option<&Value>) {
    let Some(path) = std::env::var_os("SIMULATOR_TRAFFIC") else { return };
    let line = json!({
        "method": request.method, "path": request.path, "query": request.query,
        "body": request.body, "reply": reply,
    });
    let mut file = std::fs::OpenOptions::new()
        .create(true)
        .append(true)
        .open(path)
        .expect("a writable SIMULATOR_TRAFFIC");
    file.write_all(format!("{line}\n").as_bytes()).expect("a writable SIMULATOR_TRAFFIC");
}
