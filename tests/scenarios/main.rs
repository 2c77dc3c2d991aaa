//! The compiled binary against the simulator.

#[path = "../support/mod.rs"]
mod support;

mod authorized_networks;
mod backend_kinds;
mod commands;
mod config;
mod credentials;
mod faults;
mod hosts;
mod iap;
mod kubernetes;
mod limits;
mod main_job;
mod node_tags;
mod peerings;
mod permissions;
mod proof;
mod retries;
