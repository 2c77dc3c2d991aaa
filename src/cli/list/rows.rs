//! A row of `list`: an entry, and who is admitted to it.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::entries::Entry;
use crate::google::api::Link;
use crate::kinds::backend::access::{self, Grant, Layer, Roles};
use crate::kinds::backend::inherited::Inherited;

pub type Hosts = HashMap<Link, BTreeSet<String>>;

pub struct Row {
    pub entry: Entry,
    /// `None`: it has no policy, or that could not be read.
    pub own: Option<(Layer, Roles)>,
    pub inherited: Rc<Inherited>,
    /// Why it may admit more than it shows.
    pub gap: Option<String>,
}

impl Row {
    /// `None`: unknown.
    pub fn grants(&self) -> Option<Vec<Grant<'_>>> {
        let Some((own, roles)) = &self.own else {
            return self
                .entry
                .backend
                .as_ref()
                .filter(|it| it.cannot_have_iap())
                .map(|_| Vec::new());
        };
        let mut grants = access::admitted([own], roles);
        grants.extend(access::admitted(&self.inherited.layers, &self.inherited.roles));
        Some(grants)
    }
}
