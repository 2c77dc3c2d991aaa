//! Reads YAML without knowing any kind of target.
//!
//! `parser` makes a tree of `node`s, each of which remembers its line or its variable. `config`
//! edits that tree, `expand` replaces `${VAR}` in it, and `typed` reads it into structs.

pub mod expand;
pub mod node;
pub mod parser;
pub mod shorthand;
pub mod typed;
