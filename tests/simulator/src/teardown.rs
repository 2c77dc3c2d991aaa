//! What else a cluster puts in its network, and the order in which the controllers delete it.

use serde_json::{Value, json};

use crate::compute::{link, scope};
use crate::fixtures::hash;
use crate::http::text;
use crate::{Backend, Cluster, FrontEnd, Style, World};

/// What the rules are for that GKE makes with a cluster. Only these are sure to go with it.
const OWN_RULES: [&str; 4] = ["all", "exkubelet", "inkubelet", "vms"];

/// One resource of a load balancer.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub path: String,
    /// It serves all the cluster's load balancers of its sort, and goes with the last of them.
    pub is_shared: bool,
}

impl Part {
    fn own(path: &str) -> Self {
        Self { path: path.to_owned(), is_shared: false }
    }

    fn shared(path: &str) -> Self {
        Self { path: path.to_owned(), is_shared: true }
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// Such as `firewalls`.
    pub fn collection(&self) -> &str {
        self.path.rsplit('/').nth(1).unwrap_or_default()
    }
}

impl Cluster {
    /// Its `id` in the GKE API.
    pub fn id(&self) -> String {
        hash(&self.controller_id(), 64)
    }

    /// The network tag that GKE gives every node.
    pub fn node_tag(&self) -> String {
        format!("gke-{}-{}-node", self.name, &self.id()[..8])
    }

    /// Under Shared VPC this is in the host project.
    fn firewall_path(&self, name: &str) -> String {
        format!("{}/firewalls/{name}", self.network.split("/networks/").next().unwrap_or_default())
    }
}

impl World {
    /// Keeps one that is there already. Its id follows from its path, so it uses up no other's.
    pub(crate) fn ensure(&mut self, path: &str, kind: &str, mut resource: Value) {
        let id = u64::from_str_radix(&hash(path, 15), 16).unwrap_or_default();
        resource["kind"] = format!("compute#{kind}").into();
        resource["name"] = path.rsplit('/').next().into();
        resource["id"] = id.to_string().into();
        resource["selfLink"] = link(path).into();
        resource["creationTimestamp"] = self.compute_time().into();
        let segments: Vec<&str> = path.split('/').collect();
        match segments[2] {
            "regions" => resource["region"] = link(&segments[..4].join("/")).into(),
            "zones" => resource["zone"] = link(&segments[..4].join("/")).into(),
            _ => {}
        }
        self.front_ends.entry(path.to_owned()).or_insert(resource);
    }

    /// Deletes any Compute resource.
    pub fn delete(&mut self, path: &str) {
        if let Some(resource) = self.backends.get(path) {
            self.remove_backend(&Backend::of(path, resource));
        }
        self.front_ends.remove(path);
        self.negs.remove(path);
        self.machines.remove(path);
    }

    /// A rule in the cluster's network that targets its nodes. Returns its path.
    pub fn add_firewall(&mut self, cluster: &Cluster, name: &str, description: &str) -> String {
        let path = cluster.firewall_path(name);
        let rule = json!({
            "description": description, "network": link(&cluster.network), "priority": 1000,
            "direction": "INGRESS", "sourceRanges": ["130.211.0.0/22", "35.191.0.0/16"],
            "allowed": [{"IPProtocol": "tcp"}], "targetTags": [cluster.node_tag()],
        });
        self.ensure(&path, "firewall", rule);
        path
    }

    /// A rule that applies to the whole network, as a Gateway's does. Returns its path.
    pub fn add_untagged_firewall(&mut self, cluster: &Cluster, name: &str) -> String {
        let path = self.add_firewall(cluster, name, "");
        self.part(&path).as_object_mut().map(|rule| rule.remove("targetTags"));
        path
    }

    /// The rules that GKE makes with the cluster, and deletes with it.
    pub(crate) fn add_own_firewalls(&mut self, cluster: &Cluster) {
        for purpose in OWN_RULES {
            let name = format!("gke-{}-{}-{purpose}", cluster.name, &cluster.id()[..8]);
            self.add_firewall(cluster, &name, "");
        }
    }

    /// The managed groups that hold a pool's nodes.
    pub(crate) fn add_pool_groups(&mut self, cluster: &Cluster, pool: &str) {
        for zone in cluster.zones() {
            let (project, stem) = (&cluster.project, cluster.node_stem(pool, &zone));
            let path = format!("projects/{project}/zones/{zone}/instanceGroups/{stem}-grp");
            let description = format!(
                "This instance group is controlled by Instance Group Manager '{stem}-grp'."
            );
            let group = json!({"network": link(&cluster.network), "description": description});
            self.ensure(&path, "instanceGroup", group);
            self.machines.insert(path, vec![format!("{stem}-x7k2"), format!("{stem}-q9d4")]);
        }
    }

    /// What goes with a cluster: its own rules, and the groups of the nodes named by `stems`.
    pub(crate) fn remove_own_resources(&mut self, cluster: &Cluster, stems: &[String]) {
        let rules = cluster.firewall_path(&format!("gke-{}-{}-", cluster.name, &cluster.id()[..8]));
        let is_own = |path: &&String| {
            path.strip_prefix(&rules).is_some_and(|purpose| OWN_RULES.contains(&purpose))
                || stems.iter().any(|stem| path.ends_with(&format!("/instanceGroups/{stem}-grp")))
        };
        for path in Vec::from_iter(self.front_ends.keys().filter(is_own).cloned()) {
            self.delete(&path);
        }
    }

    /// An external LoadBalancer Service on a target pool, with no backend service and no NEG.
    /// Like the three below, it returns its parts in the order in which they are deleted.
    pub fn add_target_pool_balancer(&mut self, cluster: &Cluster, service: &str) -> Vec<Part> {
        let name = format!("a{}", hash(&format!("pool {} {service}", cluster.uid), 31));
        let region = scope(&cluster.project, Some(&cluster.region()));
        let description = json!({"kubernetes.io/service-name": service}).to_string();
        let node = |zone: &String| {
            let (project, stem) = (&cluster.project, cluster.node_stem("nodes", zone));
            link(&format!("projects/{project}/zones/{zone}/instances/{stem}-x7k2"))
        };
        let nodes: Vec<String> = cluster.zones().iter().map(node).collect();
        let pool = format!("{region}/targetPools/{name}");
        let resource =
            json!({"description": description, "instances": nodes, "sessionAffinity": "NONE"});
        self.ensure(&pool, "targetPool", resource);
        let forwarding = format!("{region}/forwardingRules/{name}");
        let resource = json!({
            "description": description, "IPAddress": "192.0.2.1", "IPProtocol": "TCP",
            "portRange": "80-80", "target": link(&pool), "loadBalancingScheme": "EXTERNAL",
        });
        self.ensure(&forwarding, "forwardingRule", resource);
        let description =
            json!({"kubernetes.io/service-name": service, "kubernetes.io/service-ip": "192.0.2.1"})
                .to_string();
        let rule = self.add_firewall(cluster, &format!("k8s-fw-{name}"), &description);
        let id = cluster.controller_id();
        let description = json!({"kubernetes.io/cluster-id": id}).to_string();
        let probes = self.add_firewall(cluster, &format!("k8s-{id}-node-http-hc"), &description);
        vec![Part::own(&rule), Part::own(&forwarding), Part::own(&pool), Part::shared(&probes)]
    }

    /// An Ingress on instance groups.
    pub fn add_instance_group_balancer(
        &mut self,
        cluster: &Cluster,
        service: &str,
        node_port: u16,
    ) -> Vec<Part> {
        let name = format!("k8s-fw-l7--{}", cluster.controller_id());
        let rule = self.add_firewall(cluster, &name, "GCE L7 firewall rule");
        let backend = self.add_node_port_ingress(cluster, service, "80", node_port);
        let front =
            FrontEnd::new(&backend.path, &hash(&backend.path, 8), Style::Ingress, "192.0.2.2");
        let mut parts = self.add_bare_front_end(&front);
        self.set_default_service(&front, &backend);
        parts.push(Part::own(&backend.path));
        parts.extend(self.add_instance_groups(cluster).iter().map(|group| Part::shared(group)));
        parts.push(Part::shared(&rule));
        parts
    }

    /// An internal LoadBalancer Service on NEGs.
    pub fn add_internal_balancer(&mut self, cluster: &Cluster, service: &str) -> Vec<Part> {
        let (backend, negs) = self.add_passthrough(cluster, service);
        self.add_passthrough_rule(&backend, "10.0.0.103");
        let description = text(&self.backend(&backend)["description"]).to_owned();
        let rule = self.add_firewall(cluster, &backend.name, &description);
        let name = format!("{}-l4-shared-hc-fw", &backend.name[.."k8s2-12345678".len()]);
        let probes = self.add_firewall(cluster, &name, &description.replace(service, ""));
        let forwarding = backend.path.replace("/backendServices/", "/forwardingRules/");
        let mut parts = Vec::from([&forwarding, &rule, &backend.path].map(|path| Part::own(path)));
        parts.push(Part::shared(&probes));
        parts.extend(negs.paths.iter().map(|neg| Part::own(neg)));
        parts
    }

    /// An internal LoadBalancer Service on instance groups, with `externalTrafficPolicy: Local`.
    pub fn add_local_internal_balancer(&mut self, cluster: &Cluster, service: &str) -> Vec<Part> {
        let name = format!("a{}", hash(&format!("internal {} {service}", cluster.uid), 31));
        let description = json!({"kubernetes.io/service-name": service}).to_string();
        let groups = self.add_instance_groups(cluster);
        let backend = self.add_backend(&cluster.project, Some(&cluster.region()), &name, &groups);
        self.backend(&backend)["loadBalancingScheme"] = "INTERNAL".into();
        self.backend(&backend)["description"] = description.clone().into();
        self.add_passthrough_rule(&backend, "10.0.0.104");
        let forwarding = backend.path.replace("/backendServices/", "/forwardingRules/");
        let rule = self.add_firewall(cluster, &format!("k8s-fw-{name}"), &description);
        let probes = self.add_firewall(cluster, &format!("{name}-hc"), "");
        let own = [&forwarding, &rule, &backend.path, &probes].map(|path| Part::own(path));
        own.into_iter().chain(groups.iter().map(|group| Part::shared(group))).collect()
    }

    /// A Gateway that has no route. Its firewall rule is not among its parts: it may outlast it.
    pub fn add_bare_gateway(&mut self, cluster: &Cluster, region: Option<&str>) -> Vec<Part> {
        let id = hash(&cluster.uid, 4);
        let name = format!("gkegw1-{id}-infra-gw-serve404-80-{}", hash(&cluster.path(), 12));
        let backend = self.add_backend(&cluster.project, region, &name, &[]);
        self.backend(&backend)["loadBalancingScheme"] = "EXTERNAL_MANAGED".into();
        self.backend(&backend)["iap"] = json!({"enabled": false});
        let mut front =
            FrontEnd::new(&backend.path, &hash(&backend.path, 8), Style::Gateway, "192.0.2.3");
        front.url_map = format!("{}/urlMaps/gkegw1-{id}-infra-front-{}", front.scope, backend.id);
        let mut parts = self.add_bare_front_end(&front);
        self.set_default_service(&front, &backend);
        self.describe_as_gateway(cluster, &front);
        let place = region.unwrap_or("global");
        self.add_untagged_firewall(cluster, &format!("gkegw1-{id}-l7-vpc-{place}"));
        // No map names this one until a route has an invalid backend.
        let spare = self.add_backend(&cluster.project, region, &name.replace("404", "500"), &[]);
        self.backend(&spare)["loadBalancingScheme"] = "EXTERNAL_MANAGED".into();
        parts.extend([&backend, &spare].map(|it| Part::own(&it.path)));
        parts
    }

    pub(crate) fn describe_as_gateway(&mut self, cluster: &Cluster, front: &FrontEnd) {
        if self.quirks.gateways_name_no_cluster {
            return;
        }
        let description = json!({
            "k8sResource": "/namespaces/infra/gateways/front",
            "k8sCluster": format!("/{}", cluster.path()),
        });
        for path in front.parts() {
            self.part(path)["description"] = description.to_string().into();
        }
    }

    fn add_bare_front_end(&mut self, front: &FrontEnd) -> Vec<Part> {
        self.add_url_map(front);
        self.add_forwarding_rules(front);
        front.parts().map(Part::own).into()
    }
}

impl FrontEnd {
    fn parts(&self) -> [&str; 5] {
        [&self.http_rule, &self.https_rule, &self.http_proxy, &self.https_proxy, &self.url_map]
    }
}
