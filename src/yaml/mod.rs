//! The YAML tree and its typed reader. It knows no kind of target.

pub mod expand;
pub mod node;
pub mod parser;
pub mod shorthand;
pub mod typed;
