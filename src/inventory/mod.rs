//! One picture of a project, which grants, `negs`, `gone`, `if_missing` and `list` all ask.
//!
//! `gather` reads. The rest concludes, with no I/O: `candidates` finds what Compute has of a
//! Service, `owners` says whose each candidate is, `judge` gives its verdict, `next_read` names the
//! read that could tell more, and `matching` picks among the verdicts.

pub mod candidates;
pub mod cloud;
pub mod clusters;
pub mod control_plane;
pub mod firewalls;
pub mod frontends;
pub mod gather;
pub mod index;
pub mod judge;
pub mod kubernetes;
pub mod labels;
pub mod matching;
mod next_read;
pub mod operations;
pub mod owners;
pub mod parts;
pub mod reader;
pub mod routing;
pub mod search;
