//! Finds out what GKE has made in a project, and which cluster and Service each thing belongs to.
//!
//! Two clusters in one project can have Services of the same name, and a grant on the wrong one is
//! a security hole. So when a target names its cluster, that cluster's ownership must be proven.
//! Grants, `negs`, `gone`, `if_missing` and `list` all use this one module. It never writes.
//!
//! A search starts at `gather::inventory`, and goes through these files:
//!
//! - `search` describes what is wanted.
//! - `gather` lists the project's NEGs and backend services. `index` stores them, and `labels`
//!   parses their names and descriptions.
//! - `candidates` picks those that mention the Service, in whichever cluster.
//! - `owners` decides whose each candidate is: ours, another cluster's, or unproven.
//! - `judge` combines the owner with the port and the other keys into a verdict.
//! - `next_read` names the cheapest read that could settle what is unproven, such as a NEG's
//!   endpoints or the Kubernetes API. `gather` makes that read and judges again.
//! - `matching` turns the verdicts into matches, or into the reason why there is none.
//!
//! "Ours" means "of the cluster that the target names". If it names none, every owner counts as
//! ours. `Verdict::Ours` also requires the port and the other keys to fit. A "group" is a NEG, an
//! instance group or a target pool, and its "members" are the machines behind it.
//!
//! Every read goes through a `reader::Reader`, and `cloud` holds what targets share. The remaining
//! files answer one question each:
//!
//! - `clusters`: which cluster is meant, and is it ready?
//! - `operations`: is an earlier update of the cluster still running?
//! - `control_plane` and `kubernetes`: what does the Kubernetes API say?
//! - `routing` and `frontends`: which hosts and addresses lead to a backend service?
//! - `parts` and `firewalls`: what else must `gone` wait for?

pub mod candidates;
pub mod cloud;
pub mod clusters;
pub mod control_plane;
pub mod firewalls;
pub mod frontends;
pub mod gather;
pub mod index;
pub mod judge;
pub mod kubernetes;
pub mod labels;
pub mod matching;
mod next_read;
pub mod operations;
pub mod owners;
pub mod parts;
pub mod reader;
pub mod routing;
pub mod search;
