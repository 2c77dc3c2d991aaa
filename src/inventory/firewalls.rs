//! Lists the firewall rules that GKE has made, and sorts them for `gone`.
//!
//! A load balancer's rules are deleted with it, so `gone` waits for them. Other rules stay for as
//! long as the cluster runs, so they count as leftovers only once the cluster is deleted.
//! `labels::firewall_rule` tells the sorts apart by name, and `owners` decides whose each rule is.

use std::collections::HashMap;

use super::candidates::{Candidate, Listings};
use super::labels::{self, Rule};
use super::owners::Home;
use super::reader::Reader;
use super::search::Search;
use crate::google::api::Link;
use crate::google::api::compute::{FIREWALLS, Listed};
use crate::google::error::{Class, Result};

#[derive(Default)]
pub struct Rules {
    /// The rules that `gone` waits for, if they turn out to be the cluster's.
    pub candidates: Vec<Candidate>,
    /// The rules that GKE is known to leave behind. Nothing deletes them while the cluster runs, so
    /// `gone` only names them in its summary.
    pub not_waited_for: Vec<Link>,
    /// The Shared VPC host project, if the caller may not read its rules.
    pub unread_host: Option<String>,
}

/// Lists the rules in the project of the cluster's network. Under Shared VPC that is the host
/// project, where a denial is reported but is not an error.
pub async fn list(
    reader: &Reader,
    search: &Search,
    listings: &Listings,
    home: &Home,
) -> Result<Rules> {
    let own = reader.place.cluster_project();
    let host = home.cluster().map(|it| it.network().project()).filter(|it| !it.is_empty());
    let host = host.unwrap_or(own);
    let read = reader.api().list_global(&FIREWALLS, host);
    match reader.shared(|reads| &reads.firewalls, host, read).await {
        Err(error) if error.class == Class::Denied && host != own => {
            Ok(Rules { unread_host: Some(host.to_owned()), ..Rules::default() })
        }
        listed => Ok(sort_out(&listed?, search, listings, home)),
    }
}

fn sort_out(listed: &[Listed], search: &Search, listings: &Listings, home: &Home) -> Rules {
    let by_name: HashMap<_, _> = listed.iter().map(|it| (it.self_link.name(), it)).collect();
    // A health check's rule has no description. Its Service is in the description of the same load
    // balancer's backend service or main rule.
    let service_of = |balancer: &str| {
        let mut backends = listings.backends.named(balancer).iter();
        let described = backends.find_map(|it| listings.backends.description(it));
        let main_rule = || Candidate::of_part(by_name.get(&*format!("k8s-fw-{balancer}"))?).service;
        described.map(|it| it.service.clone()).or_else(main_rule)
    };
    let mut rules = Rules::default();
    for rule in listed {
        let mut candidate = Candidate::of_part(rule);
        let is_wanted = search.covers_part(candidate.service.as_deref());
        match labels::firewall_rule(rule.self_link.name(), &rule.target_tags) {
            Some(Rule::OfController) if is_wanted => rules.candidates.push(candidate),
            // This rule is deleted last, when nothing tells its Service any more. So a rule of an
            // unknown Service counts as the wanted Service's.
            Some(Rule::HealthCheckOf(balancer)) => {
                candidate.service = service_of(balancer);
                let service = candidate.service.as_deref();
                let may_be_wanted = service.is_none() || search.covers(service);
                if may_be_wanted {
                    rules.candidates.push(candidate);
                }
            }
            Some(sort @ (Rule::OfCluster | Rule::Lingering)) if is_wanted => {
                if sort == Rule::Lingering && may_apply_to(home, rule) {
                    rules.not_waited_for.push(rule.self_link.clone());
                }
                if matches!(home, Home::Deleted(_)) {
                    rules.candidates.push(candidate);
                }
            }
            _ => {}
        }
    }
    // The summary names `not_waited_for` when `gone` succeeds, and by then our own Gateways have no
    // backend service left. So a rule whose Gateway ID still has one is another cluster's.
    if matches!(home, Home::Present(_)) {
        let names = listings.backends.by_name.keys();
        let ids_in_use = Vec::from_iter(names.filter_map(|name| labels::gateway_id(name)));
        let is_in_use =
            |name: &str| labels::gateway_id(name).is_some_and(|id| ids_in_use.contains(&id));
        rules.not_waited_for.retain(|rule| !is_in_use(rule.name()));
    }
    rules
}

/// Whether a rule may apply to the cluster's nodes. A rule without target tags applies to its whole
/// network.
fn may_apply_to(home: &Home, Listed { target_tags, network, .. }: &Listed) -> bool {
    match home.cluster() {
        Some(cluster) if target_tags.is_empty() => network.name() == cluster.network().name(),
        Some(cluster) => target_tags.iter().any(|tag| cluster.has_node_tag(tag)),
        None => target_tags.is_empty(),
    }
}
