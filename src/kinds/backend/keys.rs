//! The keys of a `backends` target, the rules for combining them, and the permissions that they
//! need.

use std::cell::OnceCell;
use std::rc::Rc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::iap::{AllowedInherited, Iap};
use super::inherited;
use super::url::AppUrl;
use crate::google::api::certificate_manager::{GET_CERTIFICATE, LIST_ENTRIES};
use crate::google::api::compute::HEALTH_CHECKS;
use crate::google::api::frontends::CERTIFICATES;
use crate::google::api::iap::{GET_POLICY, SET_POLICY};
use crate::google::api::resource_manager::{GET_PROJECT, GET_ROLE};
use crate::google::api::signing::SIGNER_ROLE;
use crate::google::http::endpoints::checked_url;
use crate::inventory::search::{Discovery, Search, Wanted, Wildcard};
use crate::kinds::check::{Checked, Context, Keys, Mistake, require, require_service_name};
use crate::kinds::kind::Kind;
use crate::kinds::permissions::{FRONT_ENDS, Permissions};
use crate::values::names::{
    ClusterUid, Exception, Name, ObjectName, Port, Region, ServiceAccount, Services,
};
use crate::values::scope::Place;
use crate::values::variables::Spelling;
use crate::yaml::typed;

/// The backend service of a Kubernetes Service, and who may pass IAP to reach it.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, expecting = "a backend's keys, such as `service`")]
pub struct BackendSettings {
    /// The Kubernetes Service, as namespace/name. A bare name is in `default`. To revoke, or to
    /// wait for `protected` or `gone`, it may be `NAMESPACE/*` or `*/*`.
    pub service: Option<Services>,
    /// The apps that a wildcard leaves out: NAMESPACE/NAME, `NAMESPACE/*` or a backend service's
    /// name.
    pub except: Vec<Exception>,
    /// The Service's `port` (not its `targetPort`), by number or name. Needed only if several are
    /// load balanced.
    pub port: Option<Port>,
    /// A backend service's name: instead of `service`, or beside it to narrow the match.
    pub name: Option<Name>,
    /// Match only in this region, or `global`.
    pub region: Option<Region>,
    /// Match only behind this Ingress, as namespace/name. Needs the Kubernetes API.
    ingress: Option<ObjectName>,
    /// Match only behind this Gateway, as namespace/name. Needs the Kubernetes API.
    gateway: Option<ObjectName>,
    /// What to do when several backend services match. Default: one, or all if the target only
    /// revokes.
    #[serde(rename = "match")]
    matching: Option<Matching>,
    /// With `match: all`, wait for this many. Default: 1.
    pub min_matches: Option<usize>,
    /// The UID of the cluster's kube-system namespace, as proof that a NEG is this cluster's.
    pub cluster_uid: Option<ClusterUid>,
    /// Change IAP even on a backend service that also serves another cluster or Service.
    pub allow_shared: bool,
    /// Which APIs to ask for the Service's backend services. Default: auto.
    pub discovery: Discovery,
    /// Who may pass IAP. Needs `cluster`, `cluster_uid`, `name` or a wildcard. Without this key,
    /// the backend service is only found.
    pub iap: Option<Iap>,
    /// What to wait for, after any grant. `gone` goes with no other wait or IAP change.
    wait_for: Vec<Wait>,
    /// Wait until an anonymous request to this URL is answered by IAP or, without IAP, by the app.
    pub url: Option<AppUrl>,
    /// Then wait until `url` lets this service account through IAP.
    pub sign_in_as: Option<ServiceAccount>,
    /// The `wait` command changes nothing, so it moves the `iap` block here. The block still tells
    /// what the URL must answer.
    #[serde(skip)]
    ignored_iap: Option<Iap>,
    #[serde(skip)]
    pub spelling: Spelling,
    /// Set once all of the config's targets have been read.
    #[serde(skip)]
    pub surroundings: OnceCell<Surroundings>,
}

/// What a target must know of the rest of its config.
#[derive(Default)]
pub struct Surroundings {
    pub allow_inherited: Rc<AllowedInherited>,
    /// The targets that `--only` omits.
    pub omitted: Rc<[(Place, Rc<BackendSettings>)]>,
    /// Where the project came from, if neither it nor the cluster was given to gke-latch itself.
    pub project_came_from: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Matching {
    /// Fail, and list them.
    One,
    /// Act on each.
    All,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Wait {
    /// IAP is on.
    Iap,
    /// IAP is on, and no level admits allUsers or allAuthenticatedUsers.
    Protected,
    /// At least one endpoint is healthy.
    Healthy,
    /// A forwarding rule leads to the backend service.
    Address,
    /// As `address`, and each of its hosts has a certificate that serves.
    Certificate,
    /// The backend services and NEGs no longer exist.
    Gone,
}

impl BackendSettings {
    pub fn waits_for(&self, wait: Wait) -> bool {
        let is_implied = match wait {
            Wait::Iap => self.iap.as_ref().is_some_and(Iap::waits_until_enabled),
            Wait::Address => self.waits_for(Wait::Certificate),
            _ => false,
        };
        is_implied || self.wait_for.contains(&wait)
    }

    pub fn surroundings(&self) -> &Surroundings {
        self.surroundings.get_or_init(Surroundings::default)
    }

    /// A target that only removes members matches all of a Service's ports and load balancers, so
    /// that no way in is left.
    fn takes_every_port(&self) -> bool {
        let only_removes = self.written_iap().is_some_and(Iap::only_removes);
        only_removes && self.service.is_some() && self.matching != Some(Matching::One)
    }

    pub fn takes_several(&self) -> bool {
        self.matching == Some(Matching::All) || self.is_wildcard() || self.takes_every_port()
    }

    pub fn reads_policies(&self) -> bool {
        self.iap.is_some() || self.waits_for(Wait::Protected)
    }

    /// The `iap` block as the config has it, even if the `wait` command ignores it.
    pub fn written_iap(&self) -> Option<&Iap> {
        self.iap.as_ref().or(self.ignored_iap.as_ref())
    }

    pub fn wants_iap(&self) -> bool {
        self.written_iap().is_some()
            || self.waits_for(Wait::Iap)
            || self.waits_for(Wait::Protected)
            || self.sign_in_as.is_some()
    }

    /// Whether the target may match a mesh's backend service. That has no IAP, address or URL, so
    /// only a target that finds it by name and asks nothing more can.
    pub fn takes_a_mesh(&self) -> bool {
        self.service.is_none()
            && self.written_iap().is_none()
            && self.wait_for.is_empty()
            && self.url.is_none()
    }

    pub fn search(&self) -> Search {
        let wanted = if self.waits_for(Wait::Gone) {
            Wanted::Leftovers
        } else if self.iap.as_ref().is_some_and(Iap::revokes) || self.is_wildcard() {
            Wanted::AllBackendServices
        } else {
            Wanted::BackendServices
        };
        let (service, wildcard) = match self.service.clone() {
            Some(Services::One(service)) => (Some(service), None),
            Some(Services::All(namespace)) => (None, Some(Wildcard { namespace })),
            None => (None, None),
        };
        Search {
            wanted,
            service,
            wildcard,
            port: self.port.clone(),
            name: self.name.clone(),
            region: self.region.clone(),
            ingress: self.ingress.clone(),
            gateway: self.gateway.clone(),
            cluster_uid: self.cluster_uid.clone(),
            discovery: self.discovery,
            except: self.except.clone(),
            takes_every_port: self.takes_every_port(),
            skips_backends: false,
            spelling: self.spelling,
        }
    }

    pub fn is_wildcard(&self) -> bool {
        matches!(self.service, Some(Services::All(_)))
    }

    fn check_wildcard(&self) -> Result<(), Mistake> {
        let revokes_at_most = self.written_iap().is_none_or(Iap::only_removes)
            && self.wait_for.iter().all(|wait| *wait == Wait::Protected)
            && self.url.is_none();
        let has_a_job = self.written_iap().is_some() || self.waits_for(Wait::Protected);
        let advice = format!(
            "a wildcard is for a target that only has {}, or waits for `protected` or `gone`; \
             name one Service",
            self.spelling.spell("iap.remove_members")
        );
        require(revokes_at_most && has_a_job || self.waits_for(Wait::Gone), "service", advice)?;
        let for_one = [
            ("port", self.port.is_some()),
            ("name", self.name.is_some()),
            ("ingress", self.ingress.is_some()),
            ("gateway", self.gateway.is_some()),
            ("discovery", self.discovery == Discovery::Kubernetes),
        ];
        for (key, is_given) in for_one {
            let advice = format!("this `{key}` is for one Service, and not a wildcard");
            require(!is_given, key, advice)?;
        }
        Ok(())
    }

    fn check_search(&self, context: &Context) -> Result<(), Mistake> {
        let needs_service = [
            ("port", self.port.is_some()),
            ("ingress", self.ingress.is_some()),
            ("gateway", self.gateway.is_some()),
            ("cluster_uid", self.cluster_uid.is_some() && self.name.is_some()),
            ("discovery", self.discovery == Discovery::Kubernetes),
        ];
        for (key, is_given) in needs_service {
            require(!is_given || self.service.is_some(), key, format!("`{key}` needs `service`"))?;
        }
        let advice = "give `ingress` or `gateway`, not both";
        require(self.ingress.is_none() || self.gateway.is_none(), "gateway", advice)?;
        for (key, name) in [("ingress", &self.ingress), ("gateway", &self.gateway)] {
            if name.is_some() {
                context.require_cluster(key, &format!("`{key}`"))?;
                let advice = format!(
                    "`{key}` is read from Kubernetes; remove `discovery: compute`, or narrow by \
                     `name` or `region`"
                );
                require(self.discovery != Discovery::Compute, key, advice)?;
            }
        }
        if let Some(count) = self.min_matches {
            let advice = "`min_matches` needs `match: all`";
            require(self.matching == Some(Matching::All), "min_matches", advice)?;
            require(count > 0, "min_matches", "`min_matches` must be at least 1")?;
        }
        if self.discovery == Discovery::Kubernetes {
            context.require_cluster("discovery", "`discovery: kubernetes`")?;
        }
        Ok(())
    }

    fn check_sign_in(&self) -> Result<(), Mistake> {
        if self.sign_in_as.is_none() {
            return Ok(());
        }
        let (key, url) = (self.spelling.spell("sign_in_as"), self.spelling.spell("url"));
        require(self.url.is_some(), "sign_in_as", format!("{key} needs {url}"))?;
        let is_secure = self.url.iter().all(|url| checked_url(url.exact()).is_ok());
        require(is_secure, "url", format!("{key} sends a credential, so {url} must use https"))?;
        let is_public = self.written_iap().is_some_and(Iap::admits_anybody);
        require(!is_public, "sign_in_as", format!("with allUsers nobody signs in; remove {key}"))
    }

    fn check_gone(&self, context: &Context) -> Result<(), Mistake> {
        let others = [
            ("wait_for", "another wait", self.wait_for.iter().any(|wait| *wait != Wait::Gone)),
            ("url", "`url`", self.url.is_some()),
            ("iap", "an IAP change", self.written_iap().is_some()),
            ("ingress", "`ingress`", self.ingress.is_some()),
            ("gateway", "`gateway`", self.gateway.is_some()),
            ("min_matches", "`min_matches`", self.min_matches.is_some()),
            ("discovery", "`discovery: kubernetes`", self.discovery == Discovery::Kubernetes),
        ];
        for (key, what, is_given) in others {
            let advice = format!(
                "`gone` cannot go with {what}, which needs what has just been deleted; remove one"
            );
            require(!is_given, key, advice)?;
        }
        if self.service.is_none() && self.name.is_none() && self.cluster_uid.is_none() {
            context.require_cluster("wait_for", "`gone` without a Service")?;
        }
        Ok(())
    }

    pub fn permissions(&self, place: &Place, needs: &mut Permissions) {
        let project = &place.project;
        needs.search(place, &self.search());
        needs.read(project, [GET_PROJECT]);
        needs.read(project, self.reads_policies().then_some(GET_POLICY));
        needs.write(project, self.iap.as_ref().map(|_| SET_POLICY));
        needs.read(project, self.iap.as_ref().is_some_and(Iap::reads_roles).then_some(GET_ROLE));
        if self.iap.as_ref().is_some_and(Iap::shuts_out) || self.waits_for(Wait::Protected) {
            inherited::permissions(project, needs);
        }
        let mut frontends = Vec::new();
        if self.waits_for(Wait::Address) {
            frontends.extend(FRONT_ENDS);
        }
        if self.waits_for(Wait::Certificate) {
            frontends.push(CERTIFICATES);
            needs.read(project, [LIST_ENTRIES, GET_CERTIFICATE]);
        }
        if self.waits_for(Wait::Healthy) {
            needs.optional(project, HEALTH_CHECKS.get_permissions(self.region.as_deref()));
        }
        if self.url.is_some() {
            for collection in FRONT_ENDS {
                needs.read(project, collection.list_permissions());
            }
        }
        if let Some(account) = &self.sign_in_as {
            needs.note(project, &format!("Also grant {SIGNER_ROLE} on {account} itself."));
        }
        for collection in &frontends {
            needs.read(project, collection.list_permissions());
            needs.read(project, collection.get_permissions(self.region.as_deref()));
        }
    }

    /// The policy, in the config's words.
    fn in_config(&self, place: &Place) -> String {
        let home = match (&self.cluster_uid, &place.cluster) {
            (Some(uid), _) => format!("cluster {uid}"),
            (None, Some(cluster)) if self.service.is_some() => cluster.to_string(),
            _ => format!("project {}", place.project),
        };
        format!("the IAP policy of {} in {home}", self.search())
    }
}

impl Keys for BackendSettings {
    const DESIRED: &[&str] = &["iap"];

    fn check(&mut self, context: &Context) -> Result<Checked, Mistake> {
        self.spelling = context.spelling;
        let ignored = context.ignored.and_then(|keys| keys.get("iap"));
        self.ignored_iap = ignored
            .filter(|block| !block.is_absent())
            .map(|block| typed::read(block, &[]).unwrap_or_default());
        context.warn_if_unset(&["iap.members", "iap.remove_members"]);
        self.search().service.iter().try_for_each(require_service_name)?;
        if self.is_wildcard() {
            self.check_wildcard()?;
        }
        let advice = "`except` takes apps out of a wildcard; set `service` to NAMESPACE/* or */*";
        require(self.except.is_empty() || self.is_wildcard(), "except", advice)?;
        let is_public =
            self.written_iap().is_some_and(|iap| iap.members().iter().any(|it| it.is_public()));
        let advice = "an app that admits the public is never `protected`; remove one of them";
        require(!(is_public && self.waits_for(Wait::Protected)), "wait_for", advice)?;
        let grants = self.written_iap().is_some_and(|iap| !iap.members().is_empty());
        context.forbid_skip("iap.members", grants)?;
        context.forbid_skip("wait_for", self.wait_for.iter().any(|wait| *wait != Wait::Gone))?;
        context.forbid_skip("url", self.url.is_some())?;
        context.forbid_skip("min_matches", self.min_matches.is_some())?;
        if self.waits_for(Wait::Gone) {
            self.check_gone(context)?;
        } else {
            let what = self.spelling.any_of("service", " or `name`");
            let advice = format!("a backend needs {what}");
            require(self.service.is_some() || self.name.is_some(), "", advice)?;
        }
        self.check_search(context)?;
        self.check_sign_in()?;
        if let Some(iap) = &self.iap {
            let is_placed = context.place.cluster.is_some()
                || self.cluster_uid.is_some()
                || self.name.is_some()
                || self.is_wildcard();
            let advice = format!(
                "an IAP change needs {}, since another cluster may have a Service of the same name",
                self.spelling.any_of("cluster", " (LATCH_CLUSTER), `cluster_uid` or `name`")
            );
            require(is_placed, "iap", advice)?;
            iap.check(context)?;
        }

        let resource = self.iap.as_ref().map(|_| self.in_config(context.place));
        let mut demand = self.iap.as_ref().map(Iap::demand).unwrap_or_default();
        if self.is_wildcard() {
            // A wildcard revocation contradicts a grant to its member in any binding or version.
            (demand.parts, demand.version) = (None, None);
        }
        let ignores_cluster = self.search().is_by_name();
        Ok(Checked { resource, demand, ignores_cluster, ..Checked::with_outputs(Self::OUTPUTS) })
    }
}
