//! Reads facts from the simulator's JSON, and writes them there as somebody else would.

use serde_json::{Value, json};
use simulator::World;

use crate::case::*;

/// Each switch of a cluster, and where the cluster's `controlPlaneEndpointsConfig` shows it.
const CLUSTER_SWITCHES: [(Name, &str); 5] = [
    ("enabled", "/ipEndpointsConfig/authorizedNetworksConfig/enabled"),
    (
        "google_cloud_access",
        "/ipEndpointsConfig/authorizedNetworksConfig/gcpPublicCidrsAccessEnabled",
    ),
    ("global_access", "/ipEndpointsConfig/globalAccess"),
    ("dns_access", "/dnsEndpointConfig/allowExternalTraffic"),
    ("tokens_via_dns", "/dnsEndpointConfig/enableK8sTokensViaDns"),
];
const PEERING_SWITCHES: [(Name, &str); 3] = [
    ("export_custom_routes", "exportCustomRoutes"),
    ("import_custom_routes", "importCustomRoutes"),
    ("export_subnet_routes_with_public_ip", "exportSubnetRoutesWithPublicIp"),
];

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub fn grants_in(policy: &Value) -> impl Iterator<Item = Grant> {
    items(&policy["bindings"]).iter().flat_map(|binding| {
        items(&binding["members"]).iter().map(|member| Grant {
            member: text(member),
            role: text(&binding["role"]),
            condition: binding.get("condition").map(|condition| Condition {
                title: text(&condition["title"]),
                expression: text(&condition["expression"]),
            }),
        })
    })
}

/// Only neighbouring grants share a binding, so a policy may hold the same binding twice.
pub fn set_grant(world: &mut World, key: &str, grant: &Grant, holds: bool) {
    let mut grants = Vec::from_iter(world.policies.get(key).into_iter().flat_map(grants_in));
    grants.retain(|held| held != grant);
    grants.extend(holds.then(|| grant.clone()));
    let bindings = grants.chunk_by(|a, b| (&a.role, &a.condition) == (&b.role, &b.condition));
    let bindings = bindings.map(|grants| {
        let members = Vec::from_iter(grants.iter().map(|grant| &grant.member));
        let mut binding = json!({"role": grants[0].role, "members": members});
        if let Some(Condition { title, expression }) = &grants[0].condition {
            binding["condition"] = json!({"title": title, "expression": expression});
        }
        binding
    });
    world.store_policy(key, json!({"bindings": Value::from_iter(bindings)}));
}

pub fn set_on_cluster(world: &mut World, wanted: &Cluster, fact: &Fact, holds: bool) {
    let cluster = in_simulator(wanted.name);
    let path = cluster.path();
    let mut networks = world.cluster(&cluster)["masterAuthorizedNetworksConfig"].clone();
    match (&fact.resource, &fact.setting) {
        (Resource::Peering(_), Setting::Switch(key)) if wanted.has_peering => {
            let (_, field) = PEERING_SWITCHES.iter().find(|(name, _)| name == key).unwrap();
            world.own_peering(&cluster)[field] = holds.into();
        }
        (Resource::Pool(_, pool), Setting::Tag(tag)) if wanted.pool_names().contains(pool) => {
            let tags = match *pool {
                AUTO_CONFIG => &mut world.touch(&path)["nodePoolAutoConfig"]["networkTags"]["tags"],
                _ => &mut world.touch_pool(&path, pool)["config"]["tags"],
            };
            let others = items(tags).iter().filter(|held| *held != tag).cloned();
            *tags = others.chain(holds.then(|| json!(tag))).collect();
        }
        (Resource::Cluster(_), Setting::Range(range)) => {
            let blocks = items(&networks["cidrBlocks"]).iter();
            let others = blocks.filter(|block| block["cidrBlock"] != *range).cloned();
            let block = json!({"cidrBlock": range, "displayName": "theirs"});
            networks["cidrBlocks"] = others.chain(holds.then_some(block)).collect();
            if holds {
                networks["enabled"] = true.into();
            }
            world.store_authorized_networks(&path, networks);
        }
        (Resource::Cluster(_), Setting::Switch("global_access")) => {
            world.store_global_access(&path, holds)
        }
        (Resource::Cluster(_), Setting::Switch(key @ ("dns_access" | "tokens_via_dns"))) => {
            let (_, pointer) = CLUSTER_SWITCHES.iter().find(|(name, _)| name == key).unwrap();
            world.touch(&path);
            world.dns_config(&cluster)[pointer.rsplit('/').next().unwrap()] = holds.into();
        }
        _ => {}
    }
}

pub fn facts_of_cluster(world: &World, wanted: &Cluster) -> Vec<Fact> {
    let cluster = in_simulator(wanted.name);
    let resource = &world.clusters[&cluster.path()];
    let mut facts = Vec::new();

    let own = Resource::Cluster(wanted.name);
    for (key, pointer) in CLUSTER_SWITCHES {
        if resource["controlPlaneEndpointsConfig"].pointer(pointer) == Some(&Value::Bool(true)) {
            facts.push(own.with(Setting::Switch(key)));
        }
    }
    for block in items(&resource["masterAuthorizedNetworksConfig"]["cidrBlocks"]) {
        let (range, name) = (text(&block["cidrBlock"]), text(&block["displayName"]));
        facts.push(own.with(Setting::Range(range.clone())));
        if !name.is_empty() {
            facts.push(own.with(Setting::RangeName(range, name)));
        }
    }

    for name in wanted.pool_names() {
        let tags = match items(&resource["nodePools"]).iter().find(|pool| pool["name"] == *name) {
            Some(pool) => &pool["config"]["tags"],
            None => &resource["nodePoolAutoConfig"]["networkTags"]["tags"],
        };
        let pool = Resource::Pool(wanted.name, name);
        facts.extend(items(tags).iter().map(|tag| pool.with(Setting::Tag(text(tag)))));
    }

    let peerings = items(&world.networks[&cluster.network]["peerings"]);
    let peering = peerings.iter().find(|peering| peering["name"] == json!(cluster.peering));
    for (key, field) in PEERING_SWITCHES {
        if wanted.has_peering && peering.is_some_and(|peering| peering[field] == true) {
            facts.push(Resource::Peering(wanted.name).with(Setting::Switch(key)));
        }
    }
    facts
}
