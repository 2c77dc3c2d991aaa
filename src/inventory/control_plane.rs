//! Finds an endpoint at which a cluster's Kubernetes API answers this runner. The inventory uses it
//! to read objects, and `control_planes` targets for `reachable`.

use std::rc::Rc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::reader::Reader;
use crate::google::api::cluster::Cluster;
use crate::google::api::kubernetes::{ControlPlane, Greeting, REACH, Reach, Route};
use crate::google::error::{ApiError, Class, Result};
use crate::values::text::join;

/// How long a silent endpoint is tried alone, before the next one is tried beside it.
const HEAD_START: Duration = Duration::from_millis(750);

#[derive(Clone, Copy, PartialEq)]
pub enum Patience {
    /// Gives up once each endpoint has had its head start.
    Brief,
    /// Gives up once each endpoint has failed.
    Full,
}

/// The endpoints that are turned on, best first. The DNS endpoint leads, because it needs neither a
/// route nor an authorized address.
pub fn routes(cluster: &Cluster) -> Vec<(Route, &str)> {
    let dns = cluster.dns_endpoint().filter(|_| cluster.dns_endpoint_is_open());
    let public = cluster.public_endpoint();
    let private = cluster.private_endpoint().filter(|_| cluster.has_ip_access());
    let private = private.filter(|private| Some(*private) != public);
    let all = [(Route::Dns, dns), (Route::Public, public), (Route::Private, private)];
    all.into_iter().filter_map(|(route, host)| Some((route, host?))).collect()
}

/// Says which endpoints are open and to whom, for a summary.
pub fn describe_endpoints(cluster: &Cluster) -> String {
    let mut parts = Vec::new();
    if !cluster.dns_endpoint_is_open() {
        parts.push("the DNS endpoint is closed".to_owned());
    }
    for (route, host) in routes(cluster) {
        let to_whom = match route {
            Route::Public if cluster.authorized_networks().enabled => " to authorized networks",
            Route::Private if cluster.global_access() => " to its network in any region",
            Route::Private => " to its network in its region",
            Route::Dns | Route::Public => "",
        };
        parts.push(format!("the {route} {host} is open{to_whom}"));
    }
    let last = parts.pop().unwrap_or_else(|| "no endpoint is open".to_owned());
    if parts.is_empty() { last } else { format!("{} and {last}", join(parts, ", ")) }
}

impl Reader {
    /// Tries the endpoints now. This is not shared with `connect`, whose answer may date from
    /// before this run closed an endpoint.
    pub async fn reach(&self, cluster: &Cluster, patience: Patience) -> Result<Rc<Reach>> {
        let reach = async { Ok(self.try_routes(cluster, patience).await) };
        self.shared(|reads| &reads.reach, &cluster.identity(), reach).await
    }

    /// Connects to the control plane, to read objects. Once the cluster's UID is proven, the
    /// endpoint is kept for the rest of the run.
    pub async fn connect(&self, cluster: &Cluster) -> Result<ControlPlane> {
        let key = cluster.identity();
        if let Some(plane) = self.cloud.known.borrow().control_planes.get(&key) {
            return Ok(plane.clone());
        }
        let connect = async {
            match self.try_routes(cluster, Patience::Full).await {
                Reach::Answered(_, Greeting::TokenRejected(error)) => Err(error),
                Reach::Answered(plane, _) => Ok(*plane),
                Reach::Failed(failures) => Err(summarize(&failures)),
            }
        };
        let plane = self.shared(|reads| &reads.control_plane, &key, connect).await?;
        if self.cloud.proven_uid(cluster).is_some() {
            self.cloud.known.borrow_mut().control_planes.insert(key, ControlPlane::clone(&plane));
        }
        Ok(ControlPlane::clone(&plane))
    }

    /// Tries the endpoints until one answers. Records the cluster's UID if the answer includes it.
    async fn try_routes(&self, cluster: &Cluster, patience: Patience) -> Reach {
        let attempt = async |route, host| {
            let greeted = async {
                let plane = self.api().control_plane(cluster, route, host)?;
                Ok((self.api().greet(&plane).await?, plane))
            };
            (route, greeted.await)
        };
        let mut untried = routes(cluster).into_iter();
        let mut attempts = FuturesUnordered::new();
        let mut failures = Vec::new();
        loop {
            attempts.extend(untried.next().map(|(route, host)| attempt(route, host)));
            match tokio::time::timeout(HEAD_START, attempts.next()).await {
                Ok(Some((_, Ok((greeting, plane))))) => {
                    if let Greeting::Uid(uid) = &greeting {
                        self.cloud.prove_uid(cluster, uid);
                    }
                    return Reach::Answered(Box::new(plane), greeting);
                }
                Ok(Some((route, Err(error)))) => failures.push((route, error)),
                Ok(None) => break,
                Err(_still_silent) if patience == Patience::Brief && untried.len() == 0 => break,
                Err(_still_silent) => {}
            }
        }
        for (route, _) in routes(cluster) {
            if failures.iter().all(|(failed, _)| *failed != route) {
                failures.push((route, ApiError::new(Class::Busy, REACH, "no answer yet")));
            }
        }
        failures.sort_by_key(|(route, _)| *route as u8);
        Reach::Failed(failures)
    }
}

/// Combines the endpoints' errors into one. The private endpoint's error decides the class only if
/// there is no other endpoint. Most runners cannot reach it, and its address may be another
/// machine's on their network.
fn summarize(failures: &[(Route, ApiError)]) -> ApiError {
    let usual = failures.iter().rfind(|(route, _)| *route != Route::Private);
    let Some((_, deciding)) = usual.or(failures.last()) else {
        let reason = "the cluster has no IP endpoint, and its DNS endpoint is closed";
        return ApiError::new(Class::Fatal, REACH, reason);
    };
    let reasons = failures.iter().map(|(route, error)| format!("{route}: {}", error.reason));
    ApiError { reason: join(reasons, "; "), ..deciding.clone() }
}
