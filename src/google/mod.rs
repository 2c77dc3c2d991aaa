//! Everything that talks to Google or to Kubernetes.
//!
//! `api` has the typed calls, which are all that the upper layers use to reach the cloud. `auth`
//! supplies their tokens, and `http` sends them. Every failure is an `error::ApiError`.

pub mod api;
pub mod auth;
mod budget;
pub mod error;
pub mod http;
pub mod timing;
