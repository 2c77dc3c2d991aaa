//! Waits for the resources that GKE creates late, then applies settings to them.
//!
//! The product is the `gke-latch` command; this library is its body. Data flows one way:
//! `config` → observe (`cloud`, `discovery`) → decide and act (`target`) → observe again →
//! `report`, driven by the loop in `converge`.

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod action;
mod api;
mod arguments;
mod auth;
mod cli;
mod cloud;
mod config;
mod converge;
mod discovery;
mod env;
mod expiry;
mod permissions;
mod report;
mod run;
mod secret;
mod target;
mod text;

pub use cli::main;
