//! A case as text: its config for the program, and all of it for whoever reads a failure.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use crate::case::*;
use crate::cloud::backend_name;

/// The case's config, with these targets. `url_of` gives the URL of a cluster's Service.
pub fn config(case: &Case, targets: &[Target], url_of: impl Fn(Name, Name) -> String) -> String {
    // Sections come in the order of their first targets, so that a shuffle moves them too.
    let mut order = Vec::new();
    let mut sections = BTreeMap::<Name, String>::new();
    for target in targets {
        let (section, keys) = section_and_keys(&case.project, target, &url_of);
        if !order.contains(&section) {
            order.push(section);
        }
        *sections.entry(section).or_default() += &format!("  {}: {keys}\n", target.id);
    }
    let sections = order.iter().map(|section| format!("{section}:\n{}", sections[section]));
    format!("project: shop\n{}{}", allow_inherited(case), String::from_iter(sections))
}

fn allow_inherited(case: &Case) -> String {
    let items =
        case.allow_inherited.iter().map(|Inherited { member, expression }| match expression {
            Some(expression) => format!("  - {{member: '{member}', expression: '{expression}'}}\n"),
            None => format!("  - '{member}'\n"),
        });
    let items = String::from_iter(items);
    if items.is_empty() { items } else { format!("allow_inherited:\n{items}") }
}

/// A YAML map on one line, which leaves out whatever is unset.
#[derive(Default)]
struct Keys(Vec<String>);

impl Keys {
    fn value(&mut self, key: &str, value: Option<impl Display>) {
        self.0.extend(value.map(|value| format!("{key}: {value}")));
    }

    fn text(&mut self, key: &str, text: Option<&str>) {
        self.value(key, text.map(|text| format!("'{text}'")));
    }

    fn list(&mut self, key: &str, items: &[impl fmt::Debug]) {
        self.value(key, (!items.is_empty()).then(|| format!("{items:?}")));
    }

    fn settings(&mut self, settings: &Settings) {
        self.list("add", &settings.add);
        self.list("remove", &settings.remove);
        for (key, is_on) in &settings.switches {
            self.value(key, Some(is_on));
        }
    }
}

impl Display for Keys {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{{{}}}", self.0.join(", "))
    }
}

fn section_and_keys(
    project: &Project,
    target: &Target,
    url_of: impl Fn(Name, Name) -> String,
) -> (Name, Keys) {
    let mut keys = Keys::default();
    keys.value("cluster", target.cluster);
    keys.value("if_missing", target.skips_if_missing.then_some("skip"));
    let section = match &target.kind {
        Kind::Backend(backend) => {
            add_backend_keys(&mut keys, project, backend);
            if backend.has_url() {
                let (cluster, service) = target.cluster.zip(backend.service).expect("a Service");
                keys.text("url", Some(&url_of(cluster, service)));
            }
            "backends"
        }
        Kind::Gone { service } => {
            keys.text("service", *service);
            keys.value("wait_for", Some("gone"));
            "backends"
        }
        Kind::Neg { service } => {
            keys.text("service", Some(service));
            keys.value("port", Some(80));
            "negs"
        }
        Kind::Peering(settings) => {
            keys.settings(settings);
            "peerings"
        }
        Kind::AuthorizedNetworks(settings) => {
            keys.settings(settings);
            "authorized_networks"
        }
        Kind::ControlPlane { settings, reachable } => {
            keys.settings(settings);
            keys.value("reachable", reachable.then_some(true));
            "control_planes"
        }
        Kind::NodeTags { settings, pool } => {
            keys.settings(settings);
            keys.text("pools", *pool);
            "node_tags"
        }
    };
    (section, keys)
}

fn add_backend_keys(keys: &mut Keys, project: &Project, backend: &Backend) {
    keys.text("service", backend.service);
    keys.value("name", backend.name.map(|app| backend_name(project, app)));
    let except = backend.except.iter().map(|exception| match *exception {
        Exception::Service(service) => service.to_owned(),
        Exception::NameOf(app) => backend_name(project, app),
    });
    keys.list("except", &Vec::from_iter(except));
    keys.value("port", backend.port);
    keys.value("match", backend.matches_all.then_some("all"));
    keys.value("iap", backend.has_iap_block().then(|| iap_keys(backend)));
    let mut wait_for = Vec::new();
    for wait in &backend.waits {
        match wait {
            Wait::Iap | Wait::Url => wait_for.push("iap"),
            Wait::Protected => wait_for.push("protected"),
            Wait::Healthy => wait_for.push("healthy"),
            Wait::Address => wait_for.push("address"),
            Wait::Certificate => wait_for.push("certificate"),
            Wait::SignIn => keys.text("sign_in_as", SMOKE_TESTER.strip_prefix("serviceAccount:")),
        }
    }
    keys.list("wait_for", &wait_for);
}

fn iap_keys(backend: &Backend) -> Keys {
    let mut keys = Keys::default();
    keys.list("members", &backend.members);
    keys.value("members", (backend.exclusive && backend.members.is_empty()).then_some("[]"));
    keys.list("remove_members", &backend.remove_members);
    keys.value("exclusive", backend.exclusive.then_some(true));
    if backend.takes_access_away() {
        keys.list("allow_others", &backend.allow_others);
        keys.value("allow_others", backend.allows_all_others.then_some(true));
    }
    keys.text("role", backend.role);
    if let Some(Condition { title, expression }) = &backend.condition {
        keys.value("condition", Some(format!("{{title: {title}, expression: '{expression}'}}")));
    }
    keys.value("require_enabled", backend.accepts_iap_off.then_some(false));
    keys
}

impl Display for Grant {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{} as {}", self.member, self.role)?;
        match &self.condition {
            Some(Condition { title, expression }) => write!(out, " if {title}: {expression}"),
            None => Ok(()),
        }
    }
}

impl Display for Fact {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match &self.setting {
            Setting::Grant(grant) => write!(out, "{:?} has {grant}", self.resource),
            other => write!(out, "{:?} has {other:?}", self.resource),
        }
    }
}

impl Display for Event {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::RivalAdds(fact) => write!(out, "a rival adds: {fact}"),
            Self::RivalRemoves(fact) => write!(out, "a rival removes: {fact}"),
            other => write!(out, "{other:?}"),
        }
    }
}

pub fn drift(events: &[Event]) -> String {
    Vec::from_iter(events.iter().map(Event::to_string)).join(", and ")
}

impl Display for Case {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Self { project, history, .. } = self;
        writeln!(out, "Project:")?;
        write_each(out, &project.clusters)?;
        write_each(out, &project.apps)?;
        for fact in &project.facts {
            writeln!(out, "  {fact}")?;
        }
        write_each(out, &project.quirks)?;

        for (title, targets) in
            [("Earlier config", &self.earlier_targets), ("Config", &self.targets)]
        {
            if !targets.is_empty() {
                writeln!(out, "{title}:")?;
                for line in config(self, targets, |_, service| format!("URL of {service}")).lines()
                {
                    writeln!(out, "  {line}")?;
                }
            }
        }

        writeln!(out, "History, in milliseconds:")?;
        for (time, event) in &history.events {
            writeln!(out, "  at {time}, {event}")?;
        }
        if let Some(time) = history.kill_at {
            writeln!(out, "  at {time}, the run is killed and started again")?;
        }
        write_each(out, &history.passing_errors)?;
        write_each(out, &history.lasting_error)?;
        write_each(out, history.lag)?;
        if history.has_delays {
            writeln!(out, "  requests take as long as Google's")?;
        }
        writeln!(out, "  an operation takes {}", history.operation_time)?;
        self.drifts.iter().try_for_each(|it| writeln!(out, "After adoption: {}", drift(it)))
    }
}

fn write_each(out: &mut Formatter, items: impl IntoIterator<Item: fmt::Debug>) -> fmt::Result {
    items.into_iter().try_for_each(|item| writeln!(out, "  {item:?}"))
}
