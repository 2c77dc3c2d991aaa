//! Which firewall rules GKE has made, and which of them `gone` waits for.

use std::collections::HashMap;
use std::rc::Rc;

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
    /// Those that are leftovers if they are the cluster's.
    pub candidates: Vec<Candidate>,
    /// Those that may outlive the cluster, but that nothing deletes while it runs.
    pub not_waited_for: Vec<Link>,
    /// The Shared VPC host project, if the caller may not read its rules.
    pub unread_host: Option<String>,
}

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

fn sort_out(listed: &Rc<Vec<Listed>>, search: &Search, listings: &Listings, home: &Home) -> Rules {
    let by_name: HashMap<_, _> = listed.iter().map(|it| (it.self_link.name(), it)).collect();
    let service_of = |balancer: &str| {
        let mut backends = listings.backends.named(balancer).iter();
        let described = backends.find_map(|it| listings.backends.description(it));
        let main_rule = || Candidate::of_part(by_name.get(&*format!("k8s-fw-{balancer}"))?).service;
        described.map(|it| it.service.clone()).or_else(main_rule)
    };
    let mut rules = Rules::default();
    for rule in listed.iter() {
        let mut candidate = Candidate::of_part(rule);
        let is_wanted = search.covers_part(candidate.service.as_deref());
        match labels::firewall_rule(rule.self_link.name(), &rule.target_tags) {
            Some(Rule::OfController) if is_wanted => rules.candidates.push(candidate),
            // It goes last, and by then nothing tells which Service it was for.
            Some(Rule::HealthCheckOf(balancer)) => {
                candidate.service = service_of(balancer);
                if candidate.service.as_deref().is_none_or(|it| search.covers(Some(it))) {
                    rules.candidates.push(candidate);
                }
            }
            Some(sort @ (Rule::OfCluster | Rule::Lingering)) if is_wanted => {
                if sort == Rule::Lingering && may_be_for(home, rule) {
                    rules.not_waited_for.push(rule.self_link.clone());
                }
                if matches!(home, Home::Deleted(_)) {
                    rules.candidates.push(candidate);
                }
            }
            _ => {}
        }
    }
    // A Gateway's rule is another cluster's if that Gateway still has a backend service.
    let in_use =
        Vec::from_iter(listings.backends.by_name.keys().filter_map(|it| labels::gateway_id(it)));
    rules.not_waited_for.retain(|rule| match labels::gateway_id(rule.name()) {
        Some(id) if matches!(home, Home::Present(_)) => !in_use.contains(&id),
        _ => true,
    });
    rules
}

/// A rule without targets applies to its whole network.
fn may_be_for(home: &Home, Listed { target_tags, network, .. }: &Listed) -> bool {
    match home.cluster() {
        Some(cluster) if target_tags.is_empty() => network.name() == cluster.network().name(),
        Some(cluster) => target_tags.iter().any(|tag| cluster.has_node_tag(tag)),
        None => target_tags.is_empty(),
    }
}
