//! The variables that set a key of the config, and how advice names either.

use super::text::join;

pub struct Variable {
    pub name: &'static str,
    /// Dotted, below the target or at the top level.
    pub key: &'static str,
}

/// A target that variables can make, without a file.
pub struct Shorthand {
    pub section: &'static str,
    pub id: &'static str,
    pub variables: &'static [Variable],
}

const fn sets(name: &'static str, key: &'static str) -> Variable {
    Variable { name, key }
}

pub const TOP_LEVEL: &[Variable] = &[
    sets("LATCH_PROJECT", "project"),
    sets("LATCH_CLUSTER", "cluster"),
    sets("LATCH_LOCATION", "location"),
    sets("LATCH_TIMEOUT", "timeout"),
    sets("LATCH_POLL_INTERVAL", "poll_interval"),
    sets("LATCH_PERMISSION_GRACE", "permission_grace"),
];

/// It makes no target, and goes to each one that other variables make.
pub const IF_MISSING: Variable = sets("LATCH_IF_MISSING", "if_missing");

/// What it adds expires after an hour.
pub const AUTHORIZE: Variable = sets("LATCH_AUTHORIZE", "add");

pub const SHORTHANDS: &[Shorthand] = &[
    Shorthand {
        section: "peerings",
        id: "peering",
        variables: &[
            sets("LATCH_EXPORT_CUSTOM_ROUTES", "export_custom_routes"),
            sets("LATCH_IMPORT_CUSTOM_ROUTES", "import_custom_routes"),
            sets(
                "LATCH_EXPORT_SUBNET_ROUTES_WITH_PUBLIC_IP",
                "export_subnet_routes_with_public_ip",
            ),
            sets(
                "LATCH_IMPORT_SUBNET_ROUTES_WITH_PUBLIC_IP",
                "import_subnet_routes_with_public_ip",
            ),
            sets("LATCH_PEERING", "name"),
            sets("LATCH_NETWORK", "network"),
        ],
    },
    Shorthand {
        section: "backends",
        id: "backend",
        variables: &[
            sets("LATCH_SERVICE", "service"),
            sets("LATCH_PORT", "port"),
            sets("LATCH_EXCEPT", "except"),
            sets("LATCH_IAP_MEMBERS", "iap.members"),
            sets("LATCH_IAP_REMOVE_MEMBERS", "iap.remove_members"),
            sets("LATCH_WAIT_FOR", "wait_for"),
            sets("LATCH_URL", "url"),
            sets("LATCH_SIGN_IN_AS", "sign_in_as"),
        ],
    },
    Shorthand {
        section: "authorized_networks",
        id: "access",
        variables: &[AUTHORIZE, sets("LATCH_RELEASE", "release")],
    },
    Shorthand {
        section: "control_planes",
        id: "api",
        variables: &[
            sets("LATCH_DNS_ACCESS", "dns_access"),
            sets("LATCH_GLOBAL_ACCESS", "global_access"),
            sets("LATCH_REACHABLE", "reachable"),
        ],
    },
];

/// How one target's author writes a setting: as a key, or as a variable.
#[derive(Clone, Copy, Default)]
pub struct Spelling {
    pub section: &'static str,
    pub by_variables: bool,
}

impl Spelling {
    /// `settings` are this target's, as YAML: `port`, or `dns_access: true, reachable: true`.
    pub fn spell(self, settings: &str) -> String {
        self.spell_in(self.section, settings)
    }

    /// Keys that would each do. Of variables, only the first is named.
    pub fn any_of(self, first: &str, others: &str) -> String {
        if self.by_variables { self.spell(first) } else { format!("`{first}`{others}") }
    }

    /// As `spell`, for a target of any section.
    pub fn spell_in(self, section: &str, settings: &str) -> String {
        let Some(shorthand) = SHORTHANDS.iter().find(|known| known.section == section) else {
            return format!("`{settings}`");
        };
        let as_variable = |setting: &str| {
            let (key, value) = setting.split_once(": ").unwrap_or((setting, ""));
            let mut known = shorthand.variables.iter().chain(TOP_LEVEL).chain([&IF_MISSING]);
            let name = known.find(|variable| variable.key == key)?.name;
            Some(if value.is_empty() { name.to_owned() } else { format!("{name}={value}") })
        };
        let id = shorthand.id;
        match settings.split(", ").map(as_variable).collect::<Option<Vec<_>>>() {
            Some(variables) if self.by_variables => join(variables, " "),
            None if self.by_variables => format!("`{settings}` on target `{id}` in a config"),
            _ if section == self.section => format!("`{settings}`"),
            _ => format!("`{section}: {{{id}: {{{settings}}}}}`"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_spelt_as_its_author_would_write_it() {
        let both = "dns_access: true, reachable: true";
        let table = [
            ("backends", "port", "`port`", "LATCH_PORT"),
            ("backends", "if_missing: skip", "`if_missing: skip`", "LATCH_IF_MISSING=skip"),
            ("backends", "name", "`name`", "`name` on target `backend` in a config"),
            (
                "control_planes",
                both,
                "`control_planes: {api: {dns_access: true, reachable: true}}`",
                "LATCH_DNS_ACCESS=true LATCH_REACHABLE=true",
            ),
        ];
        for (section, settings, in_a_file, by_variables) in table {
            let spell = |by_variables| {
                Spelling { section: "backends", by_variables }.spell_in(section, settings)
            };
            assert_eq!([false, true].map(spell), [in_a_file, by_variables]);
        }
    }
}
