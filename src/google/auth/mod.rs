//! Credentials: one source, and its token kept fresh.

pub mod choice;
pub mod credentials;
mod external_account;
mod file;
pub mod gcloud;
mod impersonation;
pub mod metadata;
mod service_account;
mod source;
mod token;
mod user;
