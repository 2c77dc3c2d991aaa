//! Talking to Google: typed calls, credentials, and the request budget.

pub mod api;
pub mod auth;
mod budget;
pub mod error;
pub mod http;
pub mod timing;
