//! Works out which hosts and paths a URL map sends to which backend services. The waits for
//! `address`, `certificate` and `url` use this, and so does `list`. No I/O.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use serde::Deserialize;
use serde_json::Value;

use crate::google::api::Link;
use crate::google::api::frontends::UrlMap;
use crate::google::api::listing::Gaps;

/// Stands for every host that no other rule takes.
pub const ANY_HOST: &str = "*";

#[derive(Default)]
pub struct UrlMaps {
    pub all: Vec<(UrlMap, Rc<Routing>)>,
    pub gaps: Gaps,
}

/// One URL map, indexed both ways, since thousands of targets may share it.
#[derive(Deserialize)]
#[serde(from = "UrlMap")]
pub struct Routing {
    pub map: Link,
    /// A host, which may start with `*`, and the backend services that any of its paths lead to.
    by_host: BTreeMap<String, BTreeSet<Link>>,
    by_backend: BTreeMap<Link, Vec<String>>,
    /// The backend services that get copies of requests.
    pub mirrors: BTreeSet<Link>,
}

impl From<UrlMap> for Routing {
    fn from(map: UrlMap) -> Self {
        Self::of(&map)
    }
}

impl Routing {
    pub fn of(map: &UrlMap) -> Self {
        let matchers: HashMap<_, _> =
            map.path_matchers.iter().map(|matcher| (matcher["name"].as_str(), matcher)).collect();
        let mut by_host: BTreeMap<String, BTreeSet<Link>> = BTreeMap::new();
        for rule in &map.host_rules {
            let matcher = matchers.get(&Some(rule.path_matcher.as_str()));
            for host in &rule.hosts {
                let services = by_host.entry(without_port(host)).or_default();
                matcher.into_iter().for_each(|matcher| collect_reachable(matcher, services));
            }
        }
        by_host.entry(ANY_HOST.to_owned()).or_insert_with(|| {
            let mut services = BTreeSet::from([map.default_service.clone()]);
            collect_services(&map.default_route_action, &mut services);
            services
        });
        let mut by_backend: BTreeMap<Link, Vec<String>> = BTreeMap::new();
        for (host, services) in &by_host {
            for service in services {
                by_backend.entry(service.clone()).or_default().push(host.clone());
            }
        }
        let mut mirrors = BTreeSet::new();
        for part in map.path_matchers.iter().chain([&map.default_route_action]) {
            collect_mirrors(part, &mut mirrors);
        }
        Self { map: map.self_link.clone(), by_host, by_backend, mirrors }
    }

    pub fn backends(&self) -> impl Iterator<Item = &Link> {
        self.by_backend.keys()
    }

    /// The hosts that lead to a backend service.
    pub fn hosts(&self, backend: &Link) -> Vec<&str> {
        self.by_backend.get(backend).into_iter().flatten().map(String::as_str).collect()
    }

    /// The host rule that applies to `host`, and the backend services that it leads to. An exact
    /// name wins, and then the longest wildcard.
    pub fn rule_for(&self, host: &str) -> Option<(&String, &BTreeSet<Link>)> {
        let wildcards = || {
            self.by_host.iter().filter(|(pattern, _)| {
                pattern.strip_prefix('*').is_some_and(|end| host.ends_with(end))
            })
        };
        self.by_host
            .get_key_value(host)
            .or_else(|| wildcards().max_by_key(|(pattern, _)| pattern.len()))
    }

    pub fn leads(&self, host: &str, backend: &Link) -> bool {
        self.rule_for(host).is_some_and(|(_, services)| services.contains(backend))
    }
}

fn without_port(host: &str) -> String {
    host.split(':').next().unwrap_or_default().to_lowercase()
}

/// The backend services that may answer for a path, under a rule that `rule_for` gave.
pub fn answering(map: &UrlMap, host: &str, path: &str) -> BTreeSet<Link> {
    let mut services = BTreeSet::new();
    for rule in &map.host_rules {
        if rule.hosts.iter().any(|it| without_port(it) == host) {
            let matcher = map.path_matchers.iter().find(|one| one["name"] == *rule.path_matcher);
            matcher.into_iter().for_each(|matcher| collect_for(path, matcher, &mut services));
        }
    }
    services
}

/// Collects the backend services that may get `path`: that of the longest matching path rule, or
/// else those of the route rules up to the first that is sure to apply, or else the default.
fn collect_for(path: &str, matcher: &Value, services: &mut BTreeSet<Link>) {
    let rank = |pattern: &Value| match pattern.as_str()?.strip_suffix('*') {
        Some(prefix) => path.starts_with(prefix).then_some(prefix.len()),
        None => (pattern == path).then_some(usize::MAX),
    };
    let ranked = items(&matcher["pathRules"])
        .filter_map(|rule| Some((items(&rule["paths"]).filter_map(rank).max()?, rule)));
    if let Some((_, rule)) = ranked.max_by_key(|(rank, _)| *rank) {
        return collect_services(rule, services);
    }
    let mut routes = Vec::from_iter(items(&matcher["routeRules"]));
    routes.sort_by_key(|route| route["priority"].as_u64());
    for route in routes {
        let verdicts = Vec::from_iter(items(&route["matchRules"]).map(|it| applies(it, path)));
        if verdicts.is_empty() || verdicts.contains(&Some(true)) {
            return collect_services(route, services);
        } else if verdicts.contains(&None) {
            collect_services(route, services);
        }
    }
    services.extend(matcher["defaultService"].as_str().map(|url| Link::from(url.to_owned())));
    collect_services(&matcher["defaultRouteAction"], services);
}

/// Whether a route's match rule applies to `path`. Returns `None` if that depends on a regular
/// expression, a header, the query or letter case.
fn applies(rule: &Value, path: &str) -> Option<bool> {
    let fits = match (rule["prefixMatch"].as_str(), rule["fullPathMatch"].as_str()) {
        _ if rule["ignoreCase"] == true => return None,
        (Some(prefix), _) => path.starts_with(prefix),
        (None, whole) => path == whole?,
    };
    let asks_more = ["headerMatches", "queryParameterMatches", "metadataFilters"];
    (!fits || asks_more.iter().all(|key| items(&rule[key]).next().is_none())).then_some(fits)
}

fn items(json: &Value) -> impl Iterator<Item = &Value> {
    json.as_array().into_iter().flatten()
}

/// Collects the backend services that a matcher can reach. The controller copies an Ingress's
/// default into every matcher, but no request reaches it if `/*` takes all paths.
fn collect_reachable(matcher: &Value, services: &mut BTreeSet<Link>) {
    let rules = &matcher["pathRules"];
    let is_shadowed = items(rules).flat_map(|rule| items(&rule["paths"])).any(|path| path == "/*");
    collect_services(if is_shadowed { rules } else { matcher }, services);
}

fn collect_services(json: &Value, services: &mut BTreeSet<Link>) {
    match json {
        Value::Array(items) => items.iter().for_each(|item| collect_services(item, services)),
        Value::Object(fields) => {
            for (key, value) in fields {
                match (key.as_str(), value) {
                    // A mirror gets copies of requests, and its replies go nowhere.
                    ("requestMirrorPolicy", _) => {}
                    ("service" | "defaultService" | "backendService", Value::String(url)) => {
                        services.insert(url.clone().into());
                    }
                    _ => collect_services(value, services),
                }
            }
        }
        _ => {}
    }
}

fn collect_mirrors(json: &Value, mirrors: &mut BTreeSet<Link>) {
    collect_services(&json["requestMirrorPolicy"], mirrors);
    let fields = json.as_object().into_iter().flat_map(|fields| fields.values());
    items(json).chain(fields).for_each(|inner| collect_mirrors(inner, mirrors));
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn the_longest_rule_takes_a_host_and_a_mirror_gets_none() {
        let link = |name: &str| format!("projects/p/global/backendServices/{name}");
        let action = json!({
            "weightedBackendServices": [{"backendService": link("route")}],
            "requestMirrorPolicy": {"backendService": link("mirror")},
        });
        let map = json!({
            "defaultService": link("rest"),
            "hostRules": [
                {"hosts": ["Web.a.com:8080", "*.b.a.com"], "pathMatcher": "paths"},
                {"hosts": ["*.a.com"], "pathMatcher": "routes"},
                {"hosts": ["lost.a.com"], "pathMatcher": "no such matcher"},
            ],
            "pathMatchers": [
                {"name": "paths", "pathRules": [{"service": link("path")}]},
                {"name": "routes", "routeRules": [{"routeAction": action}]},
                {"name": "unused", "defaultService": link("unused")},
            ],
        });
        let routing = Routing::of(&from_value(map).unwrap());
        let table: [(&str, &[&str]); 6] = [
            ("web.a.com", &["path"]),
            ("x.b.a.com", &["path"]),
            ("x.a.com", &["route"]),
            ("lost.a.com", &[]),
            ("a.com", &["rest"]),
            ("xa.com", &["rest"]),
        ];
        for (host, expected) in table {
            let mut reached = vec!["path", "route", "rest", "mirror", "unused"];
            reached.retain(|name| routing.leads(host, &link(name).into()));
            assert_eq!(reached, expected, "{host}");
        }
        assert_eq!(routing.hosts(&link("path").into()), ["*.b.a.com", "web.a.com"]);
        assert_eq!(routing.backends().count(), 3);
        assert_eq!(routing.mirrors, [link("mirror").into()].into());
    }

    #[test]
    fn a_path_goes_to_the_longest_rule_or_the_first_route_that_is_sure() {
        let link = |name: &str| format!("projects/p/global/backendServices/{name}");
        let path = |paths: Value, to: &str| json!({"paths": paths, "service": link(to)});
        let route = |priority: u32, rule: Value, to: &str| {
            let service = link(to);
            json!({"priority": priority, "matchRules": [rule], "service": service})
        };
        let by_header = json!({"prefixMatch": "/a/", "headerMatches": [{"headerName": "canary"}]});
        let map = json!({
            "hostRules": [
                {"hosts": ["Paths:443"], "pathMatcher": "paths"},
                {"hosts": ["routes"], "pathMatcher": "routes"},
            ],
            "pathMatchers": [
                {"name": "paths", "defaultService": link("rest"), "pathRules": [
                    path(json!(["/a/b/*", "/x"]), "b"),
                    path(json!(["/a/*"]), "a"),
                    path(json!(["/a/"]), "exact"),
                ]},
                {"name": "routes", "defaultService": link("rest"), "routeRules": [
                    route(9, json!({"regexMatch": "/r.*"}), "regex"),
                    route(4, json!({"prefixMatch": "/a/b/"}), "b"),
                    route(3, json!({"prefixMatch": "/a/"}), "a"),
                    route(2, json!({"fullPathMatch": "/x"}), "exact"),
                    route(1, by_header, "canary"),
                ]},
            ],
        });
        let map: UrlMap = from_value(map).unwrap();
        let table: [(&str, &str, &[&str]); 8] = [
            ("paths", "/a/b/c", &["b"]),
            ("paths", "/a/c", &["a"]),
            ("paths", "/a/", &["exact"]),
            ("paths", "/x", &["b"]),
            ("paths", "/x/y", &["rest"]),
            ("routes", "/a/b/c", &["a", "canary"]),
            ("routes", "/x", &["exact"]),
            ("routes", "/y", &["regex", "rest"]),
        ];
        for (host, path, expected) in table {
            let reached = answering(&map, host, path);
            assert_eq!(Vec::from_iter(reached.iter().map(Link::name)), expected, "{host}{path}");
        }
    }
}
