//! A row of `list`: an entry, and who is admitted to it. `survey` builds the rows, and every output
//! format prints from them.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::entries::Entry;
use crate::google::api::Link;
use crate::inventory::labels::is_gkes_own;
use crate::kinds::backend::access::{self, Grant, Layer, Level, Roles};
use crate::kinds::backend::inherited::Inherited;
use crate::kinds::backend::policy::is_public;
use crate::reason::Reason;

pub type Hosts = HashMap<Link, BTreeSet<String>>;

pub struct Row {
    pub entry: Entry,
    /// The app's own IAP policy. `None` if it cannot have one, or if the read failed.
    pub own: Option<(Layer, Roles)>,
    pub inherited: Rc<Inherited>,
    /// Set if a policy could not be read. The app may then admit more members than the row shows.
    pub gap: Option<Reason>,
}

impl Row {
    /// The app's own and inherited grants. `None` if they are unknown.
    pub fn grants(&self) -> Option<Vec<Grant<'_>>> {
        let Some((own, roles)) = &self.own else {
            return self.entry.backend.as_ref()?.cannot_have_iap().then(Vec::new);
        };
        let mut grants = access::admitted([own], roles);
        grants.extend(self.inherited_grants());
        Some(grants)
    }

    pub fn inherited_grants(&self) -> Vec<Grant<'_>> {
        access::admitted(&self.inherited.layers, &self.inherited.roles)
    }

    pub fn is_gkes_own(&self) -> bool {
        self.entry.service.as_deref().is_some_and(is_gkes_own)
    }

    /// True unless the app is shown to be `protected`. `None` for a row that has no backend
    /// service, or that GKE made for itself.
    pub fn is_open(&self) -> Option<bool> {
        let is_an_app = self.entry.backend.is_some() && !self.is_gkes_own();
        is_an_app.then(|| self.gap.is_some() || self.why_open().is_some())
    }

    pub fn is_known_to_be_open(&self) -> bool {
        !self.is_gkes_own() && self.why_open().is_some()
    }

    /// Why the app is not `protected`, as far as its policies could be read.
    pub fn why_open(&self) -> Option<String> {
        if !self.entry.backend.as_ref()?.iap_enabled() {
            return Some("IAP is off".to_owned());
        }
        let public = self.grants()?.into_iter().find(is_public)?;
        Some(match public.layer.level {
            Level::Backend => format!("it admits {}", public.member),
            _ => format!("{} admits {}", public.layer.holder, public.member),
        })
    }
}
