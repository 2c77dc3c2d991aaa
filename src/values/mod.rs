//! The small types that every layer shares: checked names, IAM members and addresses, the table of
//! settings, the environment, and helpers that keep secrets and escapes out of messages.

pub mod address;
pub mod env;
pub mod job;
pub mod member;
pub mod names;
pub mod parse;
pub mod scope;
pub mod secret;
pub mod text;
pub mod variables;

/// Property tests try the same cases in every run, and write no file.
#[cfg(test)]
pub fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases: 1000,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
