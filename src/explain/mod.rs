//! Explains why a wait is stuck. The kinds add these explanations to their messages. Everything
//! here returns only text, so it can never change whether a target succeeds.
//!
//! `objects` reads Kubernetes objects, and `causes` interprets them. `near_misses` says what
//! Compute has in place of a match, and `probe` describes a failing health check.

pub mod causes;
pub mod near_misses;
pub mod objects;
pub mod probe;
