//! The `gcloud` commands that delete a deleted cluster's leftovers. gke-latch only prints them.

use std::collections::BTreeSet;

use crate::google::api::Link;
use crate::inventory::frontends::Frontends;
use crate::values::text::shell_word;

/// Each collection and its word in gcloud. A resource is deleted before those that it uses.
const COLLECTIONS: [(&str, &str); 9] = [
    ("forwardingRules", "forwarding-rules"),
    ("targetHttpProxies", "target-http-proxies"),
    ("targetHttpsProxies", "target-https-proxies"),
    ("urlMaps", "url-maps"),
    ("backendServices", "backend-services"),
    ("targetPools", "target-pools"),
    ("networkEndpointGroups", "network-endpoint-groups"),
    ("instanceGroups", "instance-groups unmanaged"),
    ("firewalls", "firewall-rules"),
];

/// The commands that delete `own`, which GKE made for this cluster alone. Compute refuses to delete
/// what is in use, so the URL maps, proxies and forwarding rules that GKE put in front of those
/// resources are deleted first.
pub fn to_delete(mut own: BTreeSet<Link>, frontends: &Frontends) -> Vec<String> {
    let is_gkes =
        |link: &Link| ["k8s-", "k8s2-", "gkegw1-"].iter().any(|it| link.name().starts_with(it));
    let mut maps = Vec::new();
    for routing in frontends.maps() {
        let mut backends = routing.backends().filter(|it| !it.path().is_empty());
        if is_gkes(&routing.map) && backends.all(|backend| own.contains(backend)) {
            maps.push(routing.map.clone());
        }
    }
    own.extend(maps);
    let proxies = frontends.proxies().filter(|it| own.contains(&it.url_map));
    let proxies = Vec::from_iter(proxies.map(|it| it.self_link.clone()).filter(is_gkes));
    own.extend(proxies);
    for rule in frontends.rules() {
        // A LoadBalancer Service's rule has the same name as its pool or backend service.
        let is_generated =
            is_gkes(&rule.self_link) || rule.self_link.name() == rule.leads_to().name();
        if is_generated && own.contains(rule.leads_to()) {
            own.insert(rule.self_link.clone());
        }
    }

    let mut commands = Vec::new();
    for (collection, word) in COLLECTIONS {
        let links = own.iter().filter(|link| link.get(collection).is_some());
        commands.extend(links.map(|link| command(word, link)));
    }
    commands
}

fn command(word: &str, link: &Link) -> String {
    let place = match (link.get("zones"), link.get("regions")) {
        (Some(zone), _) => format!(" --zone={}", shell_word(zone)),
        (_, Some(region)) => format!(" --region={}", shell_word(region)),
        _ if link.get("firewalls").is_some() => String::new(),
        _ => " --global".to_owned(),
    };
    let (name, project) = (shell_word(link.name()), shell_word(link.project()));
    format!("gcloud compute {word} delete {name} --project={project}{place} --quiet")
}
