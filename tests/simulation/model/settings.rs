//! Peerings, authorized networks, control planes and node tags.

use super::{Model, Verdict};
use crate::case::*;
use crate::state::Edit;
use crate::support::OFFICE;

/// The edits that a target asks of its cluster, whether or not they have been made.
pub fn wishes(target: &Target, cluster: &Cluster) -> Vec<Edit> {
    let (resources, settings) = match &target.kind {
        Kind::Peering(settings) if cluster.has_peering => {
            (vec![Resource::Peering(cluster.name)], settings)
        }
        Kind::AuthorizedNetworks(settings) | Kind::ControlPlane { settings, .. } => {
            (vec![Resource::Cluster(cluster.name)], settings)
        }
        Kind::NodeTags { settings, pool } => {
            let pools = cluster.pool_names().iter();
            let pools = pools.filter(|name| pool.is_none_or(|pool| pool == **name));
            (pools.map(|pool| Resource::Pool(cluster.name, pool)).collect(), settings)
        }
        _ => return Vec::new(),
    };
    let mut edits = Vec::new();
    for resource in resources {
        let entry = |name: &Name| match resource {
            Resource::Pool(..) => resource.with(Setting::Tag(name.to_string())),
            _ => resource.with(Setting::Range(name.to_string())),
        };
        edits.extend(settings.add.iter().map(entry).map(Edit::Add));
        edits.extend(settings.remove.iter().map(entry).map(Edit::Remove));
        for (key, is_on) in &settings.switches {
            let fact = resource.with(Setting::Switch(key));
            edits.push(if *is_on { Edit::Add(fact) } else { Edit::Remove(fact) });
        }
    }
    edits
}

impl Model<'_> {
    pub(super) fn settings(&self, target: &Target) -> Verdict {
        let cluster = target.cluster.and_then(|name| self.state.cluster(name));
        let cluster = cluster.expect("a cluster that exists");
        let mut verdict = Verdict::default();
        for edit in wishes(target, cluster) {
            self.require(&mut verdict, edit);
        }
        match &target.kind {
            Kind::AuthorizedNetworks(settings) => {
                self.check_ranges(&mut verdict, cluster, settings)
            }
            Kind::ControlPlane { reachable: true, .. } => {
                if cluster.control_plane != ControlPlane::Answers {
                    verdict.waits.insert("the control plane does not answer".into());
                }
                // It starts after the cluster's other targets, and tries only once if one failed.
                let mut others = self.case.targets.iter().filter(|other| {
                    let is_probe = matches!(other.kind, Kind::ControlPlane { reachable: true, .. });
                    other.cluster == target.cluster && !is_probe
                });
                verdict.may_fail |= others.any(|other| self.verdict(other).can_fail());
                verdict.may_wait |= verdict.may_fail || self.broken.is_some();
            }
            Kind::NodeTags { pool: Some(pool), .. } if !cluster.pool_names().contains(pool) => {
                if !target.skips_if_missing {
                    verdict.waits.insert(format!("there is no pool {pool}"));
                }
                verdict.may_fail = cluster.pools == Pools::Hidden;
            }
            _ => {}
        }
        verdict
    }

    fn check_ranges(&self, verdict: &mut Verdict, cluster: &Cluster, settings: &Settings) {
        let resource = Resource::Cluster(cluster.name);
        let holds = |setting| self.state.facts.contains(&resource.with(setting));

        let is_on = holds(Setting::Switch("enabled"));
        if !is_on && !settings.switches.contains(&("enabled", true)) {
            verdict.failures.insert("the list is off, so it admits everybody".into());
            verdict.owed.clear();
        }
        // Turning the list on ends the access of all of Google Cloud.
        let turns_on = |other: &Target| match &other.kind {
            Kind::AuthorizedNetworks(settings) => {
                other.cluster == Some(cluster.name)
                    && settings.switches.contains(&("enabled", true))
            }
            _ => false,
        };
        if !is_on && self.case.targets.iter().any(turns_on) {
            let edit = Edit::Remove(resource.with(Setting::Switch("google_cloud_access")));
            self.require(verdict, edit);
        }
        let keeps_campus = holds(Setting::Range(CAMPUS.into()))
            && !settings.remove.contains(&CAMPUS)
            && !settings.add.contains(&CAMPUS);
        if settings.remove.contains(&OFFICE) && keeps_campus {
            verdict.failures.insert("a wider range still admits the removed one".into());
        }
        // A display name goes with its range.
        for fact in self.state.facts.iter().filter(|fact| fact.resource == resource) {
            if let Setting::RangeName(range, _) = &fact.setting
                && settings.remove.contains(&range.as_str())
            {
                verdict.allowed.insert(Edit::Remove(fact.clone()));
            }
        }
    }
}
