//! The binary beside real programs. Start these with `tests/e2e/run`.

#[path = "../support/mod.rs"]
mod support;

mod discovery_documents;
mod gcloud;
mod helm;
mod server;
mod tools;

const ALWAYS_USES_REAL_BINARY: bool = true;

mod checks {
    mod arm64;
    mod bench;
    mod conformance;
    mod hosts;
    mod image;
    mod install;
    mod kubernetes;
    mod lint;
    mod terraform;
}
