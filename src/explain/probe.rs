//! Explains an unhealthy backend service: what its health check asks for, and where that is set.

use std::rc::Rc;
use std::time::Duration;

use serde_json::{Map, Value};

use super::objects::to_explain;
use crate::google::api::compute::{BackendService, HEALTH_CHECKS};
use crate::inventory::reader::Reader;
use crate::round::background::Background;
use crate::values::text::visible;

const MAX_AGE: Duration = Duration::from_secs(30);
const MAX_PATH_CHARS: usize = 200;

/// The health check, if it exists.
pub type HealthCheck = Option<Rc<Map<String, Value>>>;

pub async fn describe(
    reader: &Reader,
    backend: &BackendService,
    job: &Background<HealthCheck>,
) -> Option<String> {
    let link = backend.health_checks.first()?;
    let wanted = link.clone();
    let read = async move |reader: Reader| {
        reader.get(|reads| &reads.health_check, &HEALTH_CHECKS, &wanted).await
    };
    let check = to_explain(reader).in_background(job, link.path(), MAX_AGE, read).await?.ok()??;
    // The reply has a single field, which is named after the health check's protocol.
    let probe = check.values().next()?;
    let path = visible(probe["requestPath"].as_str().unwrap_or("/"), MAX_PATH_CHARS);
    let port = match probe["port"].as_u64() {
        Some(port) if probe["portSpecification"] != "USE_SERVING_PORT" => format!("port {port}"),
        _ => "the serving port".to_owned(),
    };
    let is_gateways = ["gkegw", "gkemcg"].iter().any(|start| backend.name.starts_with(start));
    let setter = match is_gateways {
        true => "a HealthCheckPolicy",
        false => "a BackendConfig's healthCheck, or else the Pod's readiness probe,",
    };
    Some(format!(
        "the health check asks for {path} on {port}, and a redirect fails it; {setter} sets those"
    ))
}
