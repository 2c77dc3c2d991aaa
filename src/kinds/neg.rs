//! The `negs` kind, which waits for a Service's network endpoint groups and outputs their names. It
//! changes nothing. The inventory finds the NEGs, and this file checks their zones.

use std::collections::BTreeSet;
use std::rc::Rc;

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::Deserialize;

use super::check::{Checked, Context, Keys, Mistake, require, require_service_name};
use super::permissions::Permissions;
use crate::explain::causes::Objects;
use crate::explain::{near_misses, objects};
use crate::google::api::Link;
use crate::google::api::cluster::Cluster;
use crate::google::api::compute::{NEGS, NetworkEndpointGroup};
use crate::inventory::gather::{self, SearchMemory};
use crate::inventory::index::Group;
use crate::inventory::judge::Inventory;
use crate::inventory::operations::Suspects;
use crate::inventory::reader::Reader;
use crate::inventory::search::{Discovery, Search, Wanted};
use crate::kinds::change::Change;
use crate::kinds::kind::{Kind, Output, ResourceId, Selection, Wishes};
use crate::reason::{Reason, Sort};
use crate::round::background::Background;
use crate::values::names::{Name, ObjectName, Port, is_location, is_zone, region_of};
use crate::values::scope::Place;
use crate::values::text::{join, list};

/// GKE makes a Service's NEGs one zone at a time. Unless `zones` is set, a target waits this long
/// after the newest NEG for the other zones, which may never get one.
const ZONES_FOLLOW_WITHIN: SignedDuration = SignedDuration::from_mins(1);

/// The network endpoint groups of a Kubernetes Service. They are found, never changed.
#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a NEG's keys, such as `service`")]
pub struct NegSettings {
    /// The Kubernetes Service, as namespace/name. A bare name is in `default`.
    service: ObjectName,
    /// The Service's port, by number or name. May be left out if only one has NEGs.
    port: Option<Port>,
    /// Which APIs to ask.
    #[serde(default)]
    discovery: Discovery,
    /// Wait until each of these zones has a NEG. `all`: every zone of the cluster's node pools.
    #[serde(default)]
    zones: Vec<Name>,
}

#[derive(Default)]
pub struct Memory {
    search: SearchMemory,
    explanation: Background<Rc<Objects>>,
}

pub struct State {
    negs: Vec<Rc<Group>>,
    cluster: Option<Rc<Cluster>>,
}

impl State {
    fn distinct(&self, part: fn(&Link) -> &str) -> BTreeSet<&str> {
        self.negs.iter().map(|neg| part(&neg.link)).collect()
    }

    /// Whether the newest NEG is so new, by Google's clock, that more zones may follow.
    fn is_young(&self) -> bool {
        let now = self.cluster.as_ref().and_then(|cluster| cluster.read_at);
        let newest = self.negs.iter().filter_map(|neg| neg.created).max();
        now.zip(newest)
            .is_some_and(|(now, newest)| now.duration_since(newest) < ZONES_FOLLOW_WITHIN)
    }

    fn pool_zones(&self) -> BTreeSet<&str> {
        self.cluster.as_deref().map(Cluster::zones).unwrap_or_default()
    }
}

impl Keys for NegSettings {
    const DESIRED: &[&str] = &[];

    fn check(&mut self, context: &Context) -> Result<Checked, Mistake> {
        require_service_name(&self.service)?;
        context.forbid_skip("zones", !self.zones.is_empty())?;
        if self.discovery == Discovery::Kubernetes {
            context.require_cluster("discovery", "`discovery: kubernetes`")?;
        }
        if self.wants_all_zones() {
            context.require_cluster("zones", "`zones: all`")?;
        } else {
            for zone in &self.zones {
                let message =
                    format!("`{zone}` is not a zone; write europe-west1-b, or `all` alone");
                require(is_location(zone) && is_zone(zone), "zones", message)?;
            }
        }
        let location = context.place.cluster.as_ref().and_then(|it| it.location.as_deref());
        if let Some(message) = location.and_then(|location| self.zone_outside(location)) {
            require(false, "zones", message)?;
        }
        Ok(Checked::with_outputs(Self::OUTPUTS))
    }
}

impl Kind for NegSettings {
    const OUTPUTS: &[Output<State>] = &[
        ("name", |state| join(state.distinct(Link::name), ",")),
        ("zones", |state| join(state.distinct(Link::zone), ",")),
        ("self_links", |state| join(state.negs.iter().map(|neg| neg.link.url()), ",")),
    ];

    type Found = State;
    type Resource = Rc<Group>;
    type Stored = ();
    type Memory = Memory;

    async fn select(&self, reader: &Reader, memory: &Memory) -> Result<Selection<Self>, Reason> {
        let state = match self.discover(reader, &memory.search).await {
            Err(reason) if reason.is_not_yet() => {
                let causes =
                    objects::explain(reader, &self.search(), false, &memory.explanation).await;
                return Err(reason.explained(causes));
            }
            result => result?,
        };
        let id =
            |neg: &Group| ResourceId::to_read(&format!("{} {:?}", neg.link.path(), neg.created));
        let resources = state.negs.iter().map(|neg| (id(neg), neg.clone())).collect();
        Ok(Selection::new(state, resources))
    }

    async fn read(
        reader: &Reader,
        neg: &Rc<Group>,
        _: &Wishes<Self>,
        _: &Suspects,
    ) -> Result<(), Reason> {
        let is_same = |read: &NetworkEndpointGroup| {
            neg.created.is_none() || read.creation_timestamp.parse().ok() == neg.created
        };
        let why = "it has gone since it was listed";
        match reader.get(|reads| &reads.neg, &NEGS, &neg.link).await? {
            Some(read) if is_same(&read) => Ok(()),
            _ => Err(Reason::outdated(format!("NEG {}", neg.link.name()), why)),
        }
    }

    fn summary(&self, state: &State, _: &[Change]) -> String {
        let (names, zones) = (list(state.distinct(Link::name)), list(state.distinct(Link::zone)));
        format!("{} has NEG {names} in {zones}", self.search())
    }

    fn warnings(&self, state: &State) -> Vec<String> {
        let missing = &state.pool_zones() - &state.distinct(Link::zone);
        if missing.is_empty() || !self.zones.is_empty() {
            return Vec::new();
        }
        vec![format!(
            "{} has no NEG in {}, where the cluster has a node pool. To wait for every zone, set \
             `zones: all`",
            self.search(),
            list(missing)
        )]
    }
}

impl NegSettings {
    pub fn permissions(&self, place: &Place, needs: &mut Permissions) {
        let skips_backends = matches!(self.port, Some(Port::Number(_)));
        needs.search(place, &Search { skips_backends, ..self.search() });
    }

    fn search(&self) -> Search {
        Search {
            wanted: Wanted::Negs,
            service: Some(self.service.clone()),
            port: self.port.clone(),
            discovery: self.discovery,
            // An Ingress's backend service can tell the number of a named port.
            skips_backends: !matches!(self.port, Some(Port::Name(_))),
            ..Search::default()
        }
    }

    fn wants_all_zones(&self) -> bool {
        matches!(&self.zones[..], [only] if &**only == "all")
    }

    /// The mistake, if a zone is not in the region of a cluster at `location`.
    fn zone_outside(&self, location: &str) -> Option<String> {
        let region = region_of(location);
        let zone = self.zones.iter().find(|zone| is_zone(zone) && region_of(zone) != region)?;
        Some(format!("zone {zone} is not in {region}, the cluster's region; correct `zones`"))
    }

    async fn discover(&self, reader: &Reader, memory: &SearchMemory) -> Result<State, Reason> {
        if reader.place.cluster.is_some()
            && !self.zones.is_empty()
            && let Some(mistake) = self.zone_outside(&reader.cluster().await?.location)
        {
            return Err(Reason::refused(mistake));
        }
        let find = async |search: Search| {
            let inventory = gather::inventory(reader, &search, memory).await?;
            self.pick(&inventory).map_err(|reason| {
                let reason = reason.explained(near_misses::owners(&inventory));
                reason.near(near_misses::instead(reader, &inventory))
            })
        };
        match find(self.search()).await {
            // Several ports have NEGs. The backend services may show that only a mesh uses the
            // others.
            Err(reason) if matches!(reason.sort, Sort::Refused) && self.port.is_none() => {
                find(Search { skips_backends: false, ..self.search() }).await
            }
            result => result,
        }
    }

    fn pick(&self, inventory: &Inventory) -> Result<State, Reason> {
        let found = inventory.negs()?;
        let mut negs: Vec<_> =
            found.iter().filter_map(|found| found.candidate.group.clone()).collect();
        negs.sort_by(|a, b| a.link.cmp(&b.link));
        negs.dedup_by(|a, b| a.link == b.link);
        let state = State { negs, cluster: inventory.evidence.cluster().cloned() };
        self.require_zones(&state)?;
        Ok(state)
    }

    fn require_zones(&self, state: &State) -> Result<(), Reason> {
        let more_may_come = self.zones.is_empty() && state.is_young();
        let wanted = if self.wants_all_zones() || more_may_come {
            state.pool_zones()
        } else {
            self.zones.iter().map(|zone| &**zone).collect()
        };
        if wanted.is_empty() && self.wants_all_zones() {
            let reason = "the cluster lists no zones; name them in `zones`, in place of `all`";
            return Err(Reason::not_yet(reason.to_owned()));
        }
        let present = state.distinct(Link::zone);
        let missing = &wanted - &present;
        if missing.is_empty() {
            return Ok(());
        }
        let [names, present, missing] = [state.distinct(Link::name), present, missing].map(list);
        let cause = format!("NEG {names} is in {present}, but not yet in {missing}");
        Err(Reason::not_yet(cause).hint("a zone with no node may never get one"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::inventory::candidates::Listings;
    use crate::inventory::index::{Backends, Negs};
    use crate::inventory::owners::{Evidence, Home};
    use crate::yaml::{parser, typed};

    /// Its `cluster-uid`, port and zone's letter.
    type Listed = (&'static str, u16, char);

    fn path((uid, port, zone): Listed) -> String {
        format!("projects/p/zones/us-east1-{zone}/networkEndpointGroups/{uid}-{port}")
    }

    /// What is picked for the cluster `ours`, in few words. A mesh uses port 9090.
    fn pick(keys: &str, listed: &[Listed], pool_zones: Value) -> String {
        let keys = parser::parse("keys", &format!("{{service: shop/web, {keys}}}")).unwrap();
        let settings: NegSettings = typed::read(&keys, &[]).unwrap();
        let (mut negs, mut backends) = (Negs::default(), Backends::default());
        for &neg @ (uid, port, _) in listed {
            let serves = json!({
                "cluster-uid": uid, "namespace": "shop", "service-name": "web",
                "port": port.to_string(),
            });
            let neg = json!({
                "selfLink": path(neg), "networkEndpointType": "GCE_VM_IP_PORT",
                "description": serves.to_string(),
            });
            negs.insert(serde_json::from_value(neg).unwrap());
        }
        let mesh = json!({
            "name": "mesh", "id": "1", "selfLink": "projects/p/global/backendServices/mesh",
            "loadBalancingScheme": "INTERNAL_SELF_MANAGED",
            "backends": [{"group": path(("ours", 9090, 'b'))}],
        });
        backends.insert(serde_json::from_value(mesh).unwrap());
        let cluster = json!({"location": "us-east1", "nodePools": [{"locations": pool_zones}]});
        let home = Home::Present(Rc::new(serde_json::from_value(cluster).unwrap()));
        let evidence = Evidence { home, given_uid: Some("ours".to_owned()), ..Evidence::default() };
        negs.index();
        let listings = Listings { negs: Rc::new(negs), backends: Rc::new(backends) };
        let search = settings.search();
        let mut inventory = Inventory::new(&search, listings, evidence);
        inventory.judge();
        match settings.pick(&inventory) {
            Ok(state) => {
                let warned = if settings.warnings(&state).is_empty() { "" } else { ", warns" };
                format!("{} x{}{warned}", list(state.distinct(Link::name)), state.negs.len())
            }
            Err(reason) if reason.is_absent() => "absent".to_owned(),
            Err(reason) if matches!(reason.sort, Sort::NotYet) => "wait".to_owned(),
            Err(_) => "refuse".to_owned(),
        }
    }

    #[test]
    fn only_our_negs_of_one_port_are_picked_and_every_wanted_zone_is_waited_for() {
        let [b, c] = ['b', 'c'].map(|zone| ("ours", 80, zone));
        let (twin, https, meshed) = (("twin", 80, 'c'), ("ours", 443, 'b'), ("ours", 9090, 'b'));
        let table: [(&str, &[Listed], &str); 12] = [
            ("", &[], "absent"),
            ("", &[twin], "absent"),
            ("port: 443", &[b, c], "absent"),
            ("", &[b, c, twin], "ours-80 x2"),
            ("", &[b, twin], "ours-80 x1, warns"),
            ("", &[b, c, https], "refuse"),
            ("", &[b, c, meshed], "ours-80 x2"),
            ("", &[meshed], "ours-9090 x1, warns"),
            ("zones: all", &[b, twin], "wait"),
            ("zones: all, port: 80", &[b, c, https], "ours-80 x2"),
            ("zones: us-east1-b", &[b], "ours-80 x1"),
            ("zones: us-east1-d", &[b, c], "wait"),
        ];
        for (keys, listed, expected) in table {
            let picked = pick(keys, listed, json!(["us-east1-b", "us-east1-c"]));
            assert_eq!(picked, expected, "{keys} among {listed:?}");
        }
        assert_eq!(pick("zones: all", &[b], json!([])), "wait");
    }
}
