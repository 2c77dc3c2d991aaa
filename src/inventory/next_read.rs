//! Chooses the next read that could prove who owns a candidate. No I/O: `gather` makes the read.
//!
//! All NEGs with one `cluster-uid` belong to one cluster, so a single Pod on that cluster's nodes
//! proves them all. This file samples a few NEGs first, then more, and asks Kubernetes last.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::index::{Creator, Group};
use super::judge::{Finding, Inventory};
use super::kubernetes::Kubernetes;
use super::owners::{Home, Owner, Placement};
use super::search::{Discovery, Wanted};
use crate::google::api::cluster::Cluster;

/// How many NEGs of a `cluster-uid` are read first, in search of one Pod on a known node.
const FIRST_SAMPLE: usize = 3;
/// If the first sample proves nothing, this many of the target's own NEGs are read, and as many
/// others, which change each round.
const FURTHER_SAMPLE: usize = 6;
/// How many other `cluster-uid`s are sampled too. If one proves to be our cluster's, every other
/// UID is another cluster's.
const OTHER_UIDS: usize = 8;

pub enum NextRead {
    Members(Vec<Rc<Group>>),
    /// The members of the unproven NEGs that name a waiting target's Service. Thousands of targets
    /// may be waiting, so these are read in the background.
    MembersInBackground(Vec<Rc<Group>>),
    Clusters,
    Kubernetes(Rc<Cluster>),
}

impl Inventory<'_> {
    /// The cheapest read that could turn something unproven into a verdict, if there is one.
    ///
    /// The samples vary with the `round`. `is_waiting` is true if an earlier pass has already read
    /// all of the search's own NEGs.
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
        let has_unknown_nodes =
            self.evidence.placements.values().any(|it| *it == Placement::Unknown);
        // For a deleted cluster that this run never saw, only its name in a firewall rule's tag is
        // known. The listing shows whether a running cluster of that name has the tag.
        let is_unseen = matches!(self.evidence.home, Home::Deleted(None));
        let needs_clusters = is_open && has_unknown_nodes || is_unseen;
        if needs_clusters && self.clusters_listed.is_none() {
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
            return Some(NextRead::MembersInBackground(own));
        }
        // The config's `cluster_uid` already makes these NEGs ours. They are read only to catch a
        // `cluster_uid` that is wrong.
        let vouched_for =
            self.ours().filter_map(|found| found.candidate.neg()).take(FURTHER_SAMPLE);
        if let Some(need) = self.unchecked_uid().and_then(|_| self.unread(vouched_for)) {
            return Some(need);
        }
        let Home::Present(cluster) = &self.evidence.home else { return None };
        let may_ask = matches!(self.kubernetes, Kubernetes::NotAsked)
            && self.search.discovery != Discovery::Compute;
        let needs_our_uid = !with_uid.is_empty() || !uids.is_empty() && self.denial.is_some();
        (may_ask && self.kubernetes_could_tell(needs_our_uid))
            .then(|| NextRead::Kubernetes(cluster.clone()))
    }

    /// The target's `own` NEGs, and then samples that are the same for every target, so that
    /// targets share those reads.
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

    /// Whether the NEG's age and region allow it to be our cluster's.
    fn is_near(&self, neg: &Group) -> bool {
        self.evidence.rules_out(neg.created, neg.link.location()).is_none()
    }

    /// A read of those `groups` that have not been read yet. `None` if there are none, or if
    /// reading members was denied.
    fn unread<'s>(&self, groups: impl IntoIterator<Item = &'s Rc<Group>>) -> Option<NextRead> {
        let is_unread = |group: &&Rc<Group>| {
            let read = self.evidence.members.get(&group.creator);
            read.is_none_or(|read| !read.contains_key(&group.link))
                && !self.set_aside.contains(&group.link)
        };
        let unread: Vec<_> = groups.into_iter().filter(is_unread).cloned().collect();
        (!unread.is_empty() && self.denial.is_none()).then_some(NextRead::Members(unread))
    }

    /// Whether asking Kubernetes could help. It knows the cluster's UID, the number of a named
    /// port, and which NEGs belong to a Service.
    fn kubernetes_could_tell(&self, needs_our_uid: bool) -> bool {
        if needs_our_uid || !self.search.is_for_a_match() {
            return needs_our_uid;
        }
        let is_match = |found: &Finding| {
            self.search.wanted == Wanted::Negs
                || found.candidate.backend.is_some() && !found.candidate.is_mesh()
        };
        if self.ours().any(is_match) && self.search.wanted != Wanted::AllBackendServices {
            return false;
        }
        let is_anonymous = |neg: &Rc<Group>| matches!(neg.creator, Creator::Named(_));
        let may_have_anonymous_neg =
            !self.ours().any(is_match) && self.listings.negs.undescribed.iter().any(is_anonymous);
        self.unproven().next().is_some() || may_have_anonymous_neg
    }
}
