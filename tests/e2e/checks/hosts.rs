//! The host files: linted, and then run as their host would run them.
//!
//! To add an example, put its file in the host's folder under `examples/`, and say what it must do
//! in `check` of `cloud_build.rs` or `github.rs`. It runs under the roles of its row in the manual.

// What plays the hosts.
mod builder;
mod runner;
mod stage;
mod yaml;

mod accounts;
mod action;
mod cloud_build;
mod configs;
mod github;
mod linters;
mod release;
mod roles;
mod set_up;
