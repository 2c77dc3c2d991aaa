//! The table of all settings that can be given outside the config file.
//!
//! Each row defines a variable, its flag, its input of the Action, and the help for all three.
//! `cli` builds the command line from the table, and `config` uses it to find each setting's key.
//! The manual's reference and the inputs in `action.yml` are generated from it too.
//!
//! `Spelling` uses the table to name a setting in advice, in the form that the user chose.

use self::Flag::{Absent, List, One, Path, Switch};
use super::text::join;

pub const PREFIX: &str = "LATCH_";

pub struct Setting {
    pub variable: &'static str,
    /// The config's key that it sets: dotted, below the target or at the top level. Empty if none.
    pub key: &'static str,
    pub flag: Flag,
    pub help: &'static str,
}

/// What a setting's flag takes, with the word that stands for it in the help.
#[derive(Clone, Copy, PartialEq)]
pub enum Flag {
    Absent,
    One(&'static str),
    /// A path, which need not be UTF-8.
    Path(&'static str),
    /// A flag that may be repeated.
    List(&'static str),
    /// A boolean. The flag alone means true, and it also takes `=false`.
    Switch,
}

/// A target that flags and variables can make, without a file.
pub struct Shorthand {
    pub section: &'static str,
    pub id: &'static str,
    /// What its settings are about, as a heading.
    pub subject: &'static str,
    pub settings: &'static [Setting],
}

/// A row is its help, then `VARIABLE => "key", flag;`.
macro_rules! settings {
    ($($(#[doc = $help:literal])+ $variable:ident $(=> $key:literal)?, $flag:expr;)+) => {
        &[$(Setting {
            variable: stringify!($variable),
            key: concat!($($key)?),
            flag: $flag,
            help: concat!($($help),+).trim_ascii(),
        }),+]
    };
}

pub const TOP_LEVEL: &[Setting] = settings! {
    /// The project's id or number. Default: the cluster's, the environment's, then the
    /// credentials'.
    LATCH_PROJECT => "project", One("ID");
    /// The cluster's name, its path, or its kubeconfig context as gcloud writes it. In a Pod,
    /// `self` is the Pod's own cluster.
    LATCH_CLUSTER => "cluster", One("NAME");
    /// The cluster's region or zone. Needed only if two clusters share a name.
    LATCH_LOCATION => "location", One("NAME");
    /// The deadline for the whole run. 0 checks once and waits for nothing. Default: 9m.
    LATCH_TIMEOUT => "timeout", One("DURATION");
    /// The longest pause between checks. Default: 3s, or more if there is much to wait for.
    LATCH_POLL_INTERVAL => "poll_interval", Absent;
    /// How long to retry a denial, for a role that was just granted. Default: 0s.
    LATCH_PERMISSION_GRACE => "permission_grace", Absent;
};

/// These settings control a run, and have no key in the file.
pub const CONTROLS: &[Setting] = settings! {
    /// The command, if the command line has none: apply (the default), plan, wait, list, validate
    /// or permissions.
    LATCH_COMMAND, Absent;
    /// The config file. Default: latch.yaml or latch.yml, unless another setting makes a target.
    LATCH_CONFIG, Path("FILE");
    /// The config itself, in place of a file.
    LATCH_CONFIG_YAML, Absent;
    /// Run only the targets with these ids.
    LATCH_ONLY, List("ID");
    /// Where the output files go. Default: /workspace if it exists, else the working directory.
    LATCH_OUTPUT_DIR, Path("DIR");
    /// error, warn, info (the default) or debug, which logs each request.
    LATCH_LOG, Absent;
    /// text, json (the default on Cloud Run) or github (the default in GitHub Actions).
    LATCH_LOG_FORMAT, Absent;
    /// The limit for one request. Waiting on a Compute operation gets five times as long. Default:
    /// 30s.
    LATCH_REQUEST_TIMEOUT, Absent;
    /// How long to retry a service account or backend that IAP cannot see yet. Default: 2m.
    LATCH_PROPAGATION_GRACE, Absent;
    /// false turns off the Action's post step, so the addresses that the step admits stay until
    /// they expire. Default: true.
    LATCH_POST_RELEASE, Absent;
    /// The service that tells the runner's address, for `self`. Default:
    /// `https://checkip.amazonaws.com`.
    LATCH_ADDRESS_URL, Absent;
};

/// These settings make no target themselves. They apply to each target that other settings make.
pub const COMMON: &[Setting] = settings! {
    /// wait (the default), or skip, for a clean-up step whose cluster or resource may be gone.
    LATCH_IF_MISSING => "if_missing", One("ACTION");
};

const BACKEND: &[Setting] = settings! {
    /// The Kubernetes Service, as NAMESPACE/NAME. To revoke, or to wait for protected or gone, it
    /// may be `NAMESPACE/*` or `*/*`.
    LATCH_SERVICE => "service", One("NS/NAME");
    /// The Service's port, by number or name. Needed only if several are load balanced.
    LATCH_PORT => "port", One("PORT");
    /// The apps that a wildcard leaves out, as NAMESPACE/NAME, `NAMESPACE/*` or a backend service's
    /// name.
    LATCH_EXCEPT => "except", List("APP");
    /// What to do if several backend services match: one fails, and all acts on each. Default:
    /// one, or all if the target only revokes.
    LATCH_MATCH => "match", One("HOW");
    /// The UID of the cluster's kube-system namespace, as proof that a NEG is this cluster's.
    LATCH_CLUSTER_UID => "cluster_uid", One("UID");
    /// The members to let through IAP, such as group:dev@example.com.
    LATCH_IAP_MEMBERS => "iap.members", List("MEMBER");
    /// The members to revoke. The run fails if one of them can still get in.
    LATCH_IAP_REMOVE_MEMBERS => "iap.remove_members", List("MEMBER");
    /// Whether to revoke everybody but the given members, and fail if another grant admits anybody.
    LATCH_IAP_EXCLUSIVE => "iap.exclusive", Switch;
    /// The members whose other grants fail no check. True turns every check off.
    LATCH_IAP_ALLOW_OTHERS => "iap.allow_others", List("MEMBER");
    /// Any of iap, protected, healthy, address and certificate; or gone, after the app is deleted.
    LATCH_WAIT_FOR => "wait_for", List("STATE");
    /// Wait until this URL answers and, if IAP is asked for, until IAP guards it.
    LATCH_URL => "url", One("URL");
    /// Then wait until the URL lets this service account through IAP.
    LATCH_SIGN_IN_AS => "sign_in_as", One("ACCOUNT");
};

const PEERING: &[Setting] = settings! {
    /// Whether to send custom routes to the peer.
    LATCH_EXPORT_CUSTOM_ROUTES => "export_custom_routes", Switch;
    /// Whether to accept the peer's custom routes.
    LATCH_IMPORT_CUSTOM_ROUTES => "import_custom_routes", Switch;
    /// Whether to send subnet routes with public addresses.
    LATCH_EXPORT_SUBNET_ROUTES_WITH_PUBLIC_IP => "export_subnet_routes_with_public_ip", Switch;
    /// Whether to accept the peer's subnet routes with public addresses.
    LATCH_IMPORT_SUBNET_ROUTES_WITH_PUBLIC_IP => "import_subnet_routes_with_public_ip", Switch;
    /// The peering's name. Default: the peering of the cluster's control plane.
    LATCH_PEERING => "name", One("NAME");
    /// The peering's network. Default: the cluster's.
    LATCH_NETWORK => "network", One("NAME");
};

const ACCESS: &[Setting] = settings! {
    /// The addresses to admit to the control plane for an hour. `self` is this runner's.
    LATCH_AUTHORIZE => "add", List("ADDRESS");
    /// The addresses to remove, if gke-latch added them with an expiry.
    LATCH_RELEASE => "release", List("ADDRESS");
};

const API: &[Setting] = settings! {
    /// Whether the DNS endpoint takes outside traffic.
    LATCH_DNS_ACCESS => "dns_access", Switch;
    /// Whether the private endpoint answers other regions.
    LATCH_GLOBAL_ACCESS => "global_access", Switch;
    /// Whether to wait until the Kubernetes API answers this runner.
    LATCH_REACHABLE => "reachable", Switch;
};

pub const SHORTHANDS: &[Shorthand] = &[
    Shorthand { section: "peerings", id: "peering", subject: "A VPC peering", settings: PEERING },
    Shorthand { section: "backends", id: "backend", subject: "An app and IAP", settings: BACKEND },
    Shorthand {
        section: "authorized_networks",
        id: "access",
        subject: "Authorized networks",
        settings: ACCESS,
    },
    Shorthand { section: "control_planes", id: "api", subject: "The control plane", settings: API },
];

pub fn of_targets() -> impl Iterator<Item = &'static Setting> {
    SHORTHANDS.iter().flat_map(|shorthand| shorthand.settings)
}

pub fn all() -> impl Iterator<Item = &'static Setting> {
    TOP_LEVEL.iter().chain(CONTROLS).chain(COMMON).chain(of_targets())
}

/// A variable's name as an input of the Action, or in the query of `external`.
pub fn input_name(variable: &str) -> String {
    variable.trim_start_matches(PREFIX).to_lowercase()
}

/// A variable's name as a flag, with its dashes.
pub fn flag_name(variable: &str) -> String {
    format!("--{}", input_name(variable).replace('_', "-"))
}

/// How a target's author gave its settings.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Written {
    #[default]
    InAFile,
    AsVariables,
    /// At least one setting was a flag.
    AsFlags,
}

/// Names settings in advice as one target's author would write them.
#[derive(Clone, Copy, Default)]
pub struct Spelling {
    pub section: &'static str,
    pub written: Written,
}

impl Spelling {
    /// `settings` are this target's, as YAML: `port`, or `dns_access: true, reachable: true`.
    pub fn spell(self, settings: &str) -> String {
        self.spell_in(self.section, settings)
    }

    /// Names several keys, any of which would help. For flags or variables, only the first is
    /// named.
    pub fn any_of(self, first: &str, others: &str) -> String {
        match self.written {
            Written::InAFile => format!("`{first}`{others}"),
            Written::AsVariables | Written::AsFlags => self.spell(first),
        }
    }

    /// As `spell`, for a target of any section.
    pub fn spell_in(self, section: &str, settings: &str) -> String {
        let Some(shorthand) = SHORTHANDS.iter().find(|known| known.section == section) else {
            return format!("`{settings}`");
        };
        let without_a_file = |setting: &str| {
            let (key, value) = setting.split_once(": ").unwrap_or((setting, ""));
            let mut known = shorthand.settings.iter().chain(TOP_LEVEL).chain(COMMON);
            Some(self.give(known.find(|setting| setting.key == key)?, value))
        };
        let (id, is_in_a_file) = (shorthand.id, self.written == Written::InAFile);
        match settings.split(", ").map(without_a_file).collect::<Option<Vec<_>>>() {
            Some(words) if !is_in_a_file => join(words, " "),
            None if !is_in_a_file => format!("`{settings}` on target `{id}` in a config"),
            _ if section == self.section => format!("`{settings}`"),
            _ => format!("`{section}: {{{id}: {{{settings}}}}}`"),
        }
    }

    /// The flag or the variable, with `value` unless that is empty.
    fn give(self, setting: &Setting, value: &str) -> String {
        let is_a_flag = self.written == Written::AsFlags && setting.flag != Absent;
        let name = if is_a_flag { &flag_name(setting.variable) } else { setting.variable };
        match (setting.flag, value) {
            (_, "") => name.to_owned(),
            (Switch, "true") if is_a_flag => name.to_owned(),
            (One(_) | List(_), _) if is_a_flag => format!("{name} {value}"),
            _ => format!("{name}={value}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_spelt_as_its_author_would_write_it() {
        let in_a_config = "`name` on target `backend` in a config";
        let table = [
            ("backends", "port", ["`port`", "LATCH_PORT", "--port"]),
            ("backends", "match: all", ["`match: all`", "LATCH_MATCH=all", "--match all"]),
            ("backends", "name", ["`name`", in_a_config, in_a_config]),
            (
                "control_planes",
                "dns_access: false, reachable: true",
                [
                    "`control_planes: {api: {dns_access: false, reachable: true}}`",
                    "LATCH_DNS_ACCESS=false LATCH_REACHABLE=true",
                    "--dns-access=false --reachable",
                ],
            ),
        ];
        for (section, settings, expected) in table {
            let spell =
                |written| Spelling { section: "backends", written }.spell_in(section, settings);
            let ways = [Written::InAFile, Written::AsVariables, Written::AsFlags];
            assert_eq!(ways.map(spell), expected);
        }
    }
}
