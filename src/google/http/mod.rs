//! The HTTP layer below `api` and `auth`. `endpoints` builds every URL, `client` sends each request
//! through its API's `lane`, and `classify` turns an error reply into an `ApiError`.

pub mod classify;
pub mod client;
pub mod endpoints;
mod lane;
