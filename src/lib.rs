//! Waits for the resources that GKE creates late, then applies settings to them.
//!
//! The product is the `gke-latch` command. It is built as a library so that the tests can run it on
//! a simulated host. Each module uses only the modules that are listed below it. Start reading at
//! `cli`, which follows one run from its arguments to its exit code.

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

// Arguments, commands, the Action, and what each prints or writes.
mod cli;

// Targets select resources, workers change them, and the last check confirms the result.
mod engine;

// Turns the config file, the variables and the flags into checked targets.
mod config;

// Each kind of target, with its keys, decision, outputs and permissions.
mod kinds;

// Explains, for the log, why a wait is stuck.
mod explain;

// Reads a project, and works out which resources belong to which Service and cluster.
mod inventory;

// The schedule of pauses, and the reads that the targets of a round share.
mod round;

// Why a target cannot go on, yet or at all.
mod reason;

// Typed calls to Google and Kubernetes, credentials, and the request budget.
mod google;

// The YAML tree and its typed reader.
mod yaml;

// Checked names, members and durations; text, secrets and the environment.
mod values;

// The process, the wall clock, the network and other programs.
pub mod host;

pub use cli::{main, run};
