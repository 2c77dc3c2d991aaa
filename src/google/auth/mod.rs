//! Credentials. `choice` picks one source from the environment, and `credentials` keeps its access
//! token fresh for `api`. `source` lists the sorts of source, most of which have a module here.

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
