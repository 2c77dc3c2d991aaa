//! Waits for the resources that GKE creates late, then applies settings to them.
//!
//! The product is the `gke-latch` command; this library is its body. Each module uses only those
//! that are listed below it.

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

// Arguments, commands, the Action, and what each prints or writes.
mod cli;

// Targets select resources, workers change them, and the last check confirms the result.
mod engine;

// The file, variables and flags → checked targets.
mod config;

// Each kind of target, with its keys, decision, outputs and permissions.
mod kinds;

// Why a wait is stuck.
mod explain;

// One picture of a project: the reads, then owners and matches.
mod inventory;

// The schedule of pauses, and the reads that the targets of a round share.
mod round;

// Why a target cannot go on, yet or at all.
mod reason;

// Typed calls, credentials, and the request budget.
mod google;

// The YAML tree and its typed reader.
mod yaml;

// Checked names, members and durations; text, secrets and the environment.
mod values;

// The process, the wall clock, the network and other programs.
pub mod host;

pub use cli::{main, run};
