//! Which read the judge needs next. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::index::{Creator, Group};
use super::judge::{Finding, Inventory};
use super::kubernetes::Kubernetes;
use super::owners::{Home, Owner, Placement};
use super::search::{Discovery, Wanted};
use crate::google::api::cluster::Cluster;

/// How many of a cluster's NEGs are searched first for one Pod on a node.
const FIRST_SAMPLE: usize = 3;
/// If those prove nothing, this many of the target's own, and as many that differ each round.
const FURTHER_SAMPLE: usize = 6;
/// Of how many other `cluster-uid`s it takes a first sample, since one of them may be ours.
const OTHER_UIDS: usize = 8;

pub enum NextRead {
    Members(Vec<Rc<Group>>),
    /// The members of a waiting target's own NEGs. Thousands may wait, so these have no hurry.
    OwnMembers(Vec<Rc<Group>>),
    Clusters,
    Kubernetes(Rc<Cluster>),
}

impl Inventory<'_> {
    /// The cheapest read that could turn something unproven into a verdict.
    pub fn next_read(&self, round: usize, is_waiting: bool) -> Option<NextRead> {
        let is_for_any = matches!(self.evidence.home, Home::Any);
        if is_for_any && self.search.wanted != Wanted::Rows {
            return None;
        }
        let is_open = |found: &&Finding| {
            // `list` says whose each row is, although it names no cluster.
            let lacks_cluster = is_for_any && self.evidence.cluster_of(&found.candidate).is_none();
            found.is_on_port
                && (lacks_cluster || matches!(found.owner, Owner::Unproven(_) | Owner::Partly))
        };
        let open =
            self.findings.iter().filter(is_open).filter_map(|it| it.candidate.group.as_ref());
        let (with_uid, without): (Vec<_>, Vec<_>) =
            open.partition(|group| matches!(group.creator, Creator::Cluster(_)));
        let mut uids: BTreeSet<&String> =
            with_uid.iter().filter_map(|neg| Some(&neg.serves.as_ref()?.cluster_uid)).collect();
        uids.extend(self.unchecked_uid());

        let first_samples = uids.iter().flat_map(|uid| self.negs_of(uid).take(FIRST_SAMPLE));
        if let Some(need) = self.unread(first_samples.chain(without.iter().copied())) {
            return Some(need);
        }
        let is_open = !uids.is_empty() || !without.is_empty();
        let has_strangers = self.evidence.placements.values().any(|it| *it == Placement::Unknown);
        // The rules of a live namesake elsewhere are tagged with the unseen cluster's name too.
        let is_unseen = matches!(self.evidence.home, Home::Deleted(None));
        if (is_open && has_strangers || is_unseen) && self.clusters_listed.is_none() {
            return Some(NextRead::Clusters);
        }
        if !uids.is_empty()
            && let Some(need) =
                self.unread(self.further_samples(&uids, &with_uid, round, is_waiting))
        {
            return Some(need);
        }
        if let Some(NextRead::Members(own)) =
            self.unread(with_uid.iter().copied().take(FURTHER_SAMPLE))
        {
            return Some(NextRead::OwnMembers(own));
        }
        // A `cluster_uid` makes them ours, so these are read only to see whether it is wrong.
        let vouched_for =
            self.ours().filter_map(|found| found.candidate.neg()).take(FURTHER_SAMPLE);
        if let Some(need) = self.unchecked_uid().and_then(|_| self.unread(vouched_for)) {
            return Some(need);
        }
        let Home::Present(cluster) = &self.evidence.home else { return None };
        let may_ask = matches!(self.kubernetes, Kubernetes::NotAsked)
            && self.search.discovery != Discovery::Compute;
        let lacks_uid = !with_uid.is_empty() || !uids.is_empty() && self.denial.is_some();
        (may_ask && self.kubernetes_could_tell(lacks_uid))
            .then(|| NextRead::Kubernetes(cluster.clone()))
    }

    /// The same for every target, but for its `own`, so that they share the reads.
    fn further_samples<'s>(
        &'s self,
        uids: &BTreeSet<&String>,
        own: &[&'s Rc<Group>],
        round: usize,
        is_waiting: bool,
    ) -> Vec<&'s Rc<Group>> {
        // Each batch doubles what has been read, so that one Pod among thousands is soon found.
        let read: usize = self.evidence.members.values().map(BTreeMap::len).sum();
        let batch = if is_waiting { 0 } else { (read * 2).max(FURTHER_SAMPLE) };
        let mut samples: Vec<_> = own.iter().copied().take(batch).collect();
        for uid in uids {
            let all = self.listings.negs.by_cluster.get(*uid).map_or(&[][..], Vec::as_slice);
            let start = (FIRST_SAMPLE + round * FURTHER_SAMPLE) % all.len().max(1);
            let from_start = all[start..].iter().chain(all);
            samples.extend(from_start.take(FURTHER_SAMPLE).filter(|neg| self.is_near(neg)));
        }
        let all_uids = self.listings.negs.by_cluster.iter();
        let near = all_uids.filter(|(_, negs)| negs.first().is_some_and(|neg| self.is_near(neg)));
        samples.extend(near.take(OTHER_UIDS).flat_map(|(_, negs)| negs.iter().take(FIRST_SAMPLE)));
        samples
    }

    fn negs_of(&self, uid: &str) -> impl Iterator<Item = &Rc<Group>> {
        self.listings.negs.by_cluster.get(uid).into_iter().flatten()
    }

    fn is_near(&self, neg: &Group) -> bool {
        self.evidence.rules_out(neg.created, neg.link.location()).is_none()
    }

    fn unread<'s>(&self, groups: impl IntoIterator<Item = &'s Rc<Group>>) -> Option<NextRead> {
        let is_unread = |group: &&Rc<Group>| {
            let read = self.evidence.members.get(&group.creator);
            read.is_none_or(|read| !read.contains_key(&group.link))
                && !self.set_aside.contains(&group.link)
        };
        let unread: Vec<_> = groups.into_iter().filter(is_unread).cloned().collect();
        (!unread.is_empty() && self.denial.is_none()).then_some(NextRead::Members(unread))
    }

    /// It knows the cluster's UID, a port's number, and which NEGs are a Service's.
    fn kubernetes_could_tell(&self, lacks_uid: bool) -> bool {
        if lacks_uid || !self.search.is_for_a_match() {
            return lacks_uid;
        }
        let is_match = |found: &Finding| {
            self.search.wanted == Wanted::Negs
                || found.candidate.backend.is_some() && !found.candidate.is_mesh()
        };
        if self.ours().any(is_match) && self.search.wanted != Wanted::AllBackendServices {
            return false;
        }
        let is_anonymous = |neg: &Rc<Group>| matches!(neg.creator, Creator::Named(_));
        self.unproven().next().is_some()
            || !self.ours().any(is_match) && self.listings.negs.undescribed.iter().any(is_anonymous)
    }
}
