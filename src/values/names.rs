//! The checked values that a config is made of, such as names, ports and durations. Each type can
//! only be made by parsing, so later layers need not check it again. Names that Google keeps in
//! lower case are converted to lower case.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::time::Duration;

use crate::values::parse::{from_text, is_not};

/// Declares a string that has passed `check`, after `normalize`.
macro_rules! checked_text {
    ($(#[$doc:meta])* $type:ident, $normalize:path, $check:expr, $what:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $type(String);

        impl FromStr for $type {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let normal = $normalize(text);
                if $check(normal.as_str()) { Ok(Self(normal)) } else { Err(is_not(text, $what)) }
            }
        }

        impl std::ops::Deref for $type {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        from_text!($type);
    };
}

pub fn is_label(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && text.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'-')
        && !text.starts_with('-')
        && !text.ends_with('-')
}

pub fn is_project(text: &str) -> bool {
    match text.split_once(':') {
        Some((domain, id)) => domain.split('.').all(is_label) && is_label(id),
        None => is_label(text),
    }
}

fn is_id(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_' || c == b'-')
}

fn is_tag(text: &str) -> bool {
    is_label(text) && text.starts_with(|c: char| c.is_ascii_lowercase())
}

/// Matches `europe-west1` or `u-us-east1`: words with hyphens, of which only the last has a number.
fn has_region_form(text: &str) -> bool {
    let words = text.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|c| c.is_ascii_lowercase());
    words != text && words.contains('-') && words.split('-').all(is_word)
}

/// The region of a zone: `europe-west1-b` gives `europe-west1`. A region is returned unchanged.
pub fn region_of(location: &str) -> &str {
    match location.rsplit_once('-') {
        Some((region, letters)) if has_region_form(region) && !letters.is_empty() => region,
        _ => location,
    }
}

pub fn is_zone(location: &str) -> bool {
    region_of(location) != location
}

/// Whether it has the form of a region or a zone.
pub fn is_location(text: &str) -> bool {
    is_label(text) && has_region_form(region_of(text))
}

fn is_region(text: &str) -> bool {
    text == "global" || has_region_form(text)
}

fn is_uid(text: &str) -> bool {
    text.len() == 36 && uuid::Uuid::try_parse(text).is_ok()
}

fn is_role(text: &str) -> bool {
    let name = match text.split('/').collect::<Vec<_>>()[..] {
        ["roles", name] => name,
        ["projects" | "organizations", parent, "roles", name] if is_project(parent) => name,
        _ => "",
    };
    !name.is_empty() && name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_' || c == b'.')
}

fn is_service_account(text: &str) -> bool {
    text.split_once('@').is_some_and(|(name, domain)| {
        is_label(name)
            && domain.ends_with(".gserviceaccount.com")
            && domain.split('.').all(is_label)
    })
}

fn is_peering_pattern(text: &str) -> bool {
    text.strip_suffix('*')
        .map_or_else(|| is_label(text), |prefix| is_label(prefix.trim_end_matches('-')))
}

fn is_object(text: &str) -> bool {
    text.split_once('/')
        .is_some_and(|(namespace, name)| is_label(namespace) && name.split('.').all(is_label))
}

fn with_namespace(text: &str) -> String {
    format!("{}{}", if text.contains('/') { "" } else { "default/" }, text.to_ascii_lowercase())
}

checked_text!(
    Id,
    str::to_owned,
    is_id,
    "an id; start with a letter, then use letters, digits, _ and -"
);
checked_text!(
    Name,
    str::to_ascii_lowercase,
    is_label,
    "a name; use up to 63 letters, digits and hyphens"
);
checked_text!(
    Region,
    str::to_ascii_lowercase,
    is_region,
    "a region; write it as europe-west1, or as global"
);
checked_text!(
    Project,
    str::to_ascii_lowercase,
    is_project,
    "a project id or number, such as shop-prod"
);
checked_text!(
    ClusterUid,
    str::to_ascii_lowercase,
    is_uid,
    "a UID; take it from `kubectl get namespace kube-system -o jsonpath={.metadata.uid}`"
);
checked_text!(
    ServiceAccount,
    str::to_ascii_lowercase,
    is_service_account,
    "a service account's address, such as smoke-test@shop.iam.gserviceaccount.com"
);
checked_text!(Role, str::to_owned, is_role, "a role, such as roles/iap.httpsResourceAccessor");
checked_text!(
    PeeringPattern,
    str::to_ascii_lowercase,
    is_peering_pattern,
    "a peering's name, or the start of one and then *"
);
checked_text!(
    /// A Kubernetes object, as `namespace/name`.
    ObjectName, with_namespace, is_object, "a Kubernetes name; write namespace/name"
);
checked_text!(
    /// A network tag. It is written to nodes, so upper case is refused, not silently converted.
    Tag, str::to_owned, is_tag,
    "a network tag; use up to 63 lower-case letters, digits and hyphens, and start with a letter"
);

impl Id {
    /// The output key for one of this target's values.
    pub fn key(&self, suffix: &str) -> String {
        format!("{}_{suffix}", self.to_lowercase().replace('-', "_"))
    }
}

impl ObjectName {
    pub fn parts(&self) -> (&str, &str) {
        self.split_once('/').unwrap_or_default()
    }
}

/// An item of `except`: an app or a namespace that a wildcard leaves out.
#[derive(Clone)]
pub enum Exception {
    Service(ObjectName),
    Namespace(Name),
    BackendService(Name),
}

impl Exception {
    /// `None` if the exception is a backend service's name.
    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Service(service) => Some(service.parts().0),
            Self::Namespace(namespace) => Some(namespace),
            Self::BackendService(_) => None,
        }
    }

    pub fn has_service(&self, service: &str) -> bool {
        match self {
            Self::Service(own) => **own == *service,
            Self::Namespace(own) => service.split('/').next() == Some(own),
            Self::BackendService(_) => false,
        }
    }

    pub fn has_backend_service(&self, name: &str) -> bool {
        matches!(self, Self::BackendService(own) if **own == *name)
    }
}

impl FromStr for Exception {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !text.contains('/') {
            return text.parse().map(Self::BackendService);
        }
        match text.parse()? {
            Services::One(service) => Ok(Self::Service(service)),
            Services::All(Some(namespace)) => Ok(Self::Namespace(namespace)),
            Services::All(None) => Err("`*/*` would leave out every app; name some of them".into()),
        }
    }
}

from_text!(Exception);

/// One Service, all of a namespace's (`NAMESPACE/*`), or all (`*/*`).
#[derive(Clone)]
pub enum Services {
    One(ObjectName),
    All(Option<Name>),
}

impl FromStr for Services {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.strip_suffix("/*") {
            Some("*") => Ok(Self::All(None)),
            Some(namespace) => Ok(Self::All(Some(namespace.parse()?))),
            None if text.contains('*') => Err(is_not(text, "NAMESPACE/NAME, NAMESPACE/* or */*")),
            None => text.parse().map(Self::One),
        }
    }
}

impl PeeringPattern {
    pub fn matches(&self, name: &str) -> bool {
        self.strip_suffix('*').map_or(&**self == name, |prefix| name.starts_with(prefix))
    }
}

impl Default for Role {
    fn default() -> Self {
        Self("roles/iap.httpsResourceAccessor".to_owned())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Port {
    Number(u16),
    Name(Name),
}

impl FromStr for Port {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let port = if text.contains(|c: char| c.is_ascii_alphabetic()) {
            text.parse().ok().map(Self::Name)
        } else {
            text.parse().ok().filter(|&number| number > 0).map(Self::Number)
        };
        port.ok_or_else(|| {
            is_not(text, "a port; use the Service's port number (1 to 65535) or its name")
        })
    }
}

impl Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

/// A length of time, of at most a year so that no deadline overflows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Period(pub Duration);

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // The text is put in lower case first, because humantime would read `9M` as nine months.
        humantime::parse_duration(&text.to_lowercase())
            .ok()
            .filter(|duration| duration.as_secs() <= 366 * 24 * 3600)
            .map(Self)
            .ok_or_else(|| {
                is_not(text, "a duration; give a unit, as in 90s, 9m or 1h30m, and at most a year")
            })
    }
}

from_text!(Port, Period, Services);

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn seconds(text: &str) -> Option<u64> {
        text.parse::<Period>().map(|period| period.0.as_secs()).ok()
    }

    #[test]
    fn durations() {
        assert_eq!(
            ["0", "9M", "1h30m", "300", "-1s", "99999y"].map(seconds),
            [Some(0), Some(540), Some(5400), None, None, None]
        );
    }

    #[test]
    fn a_zone_is_no_region() {
        let is_region = |text: &str| text.parse::<Region>().is_ok();
        assert_eq!(
            ["europe-west1", "Global", "europe-west1-b", "us-central1-ai1a", "europe"]
                .map(is_region),
            [true, true, false, false, false]
        );
    }

    #[test]
    fn locations() {
        for text in ["europe-west1", "europe-west1-b", "us-central1-ai1a", "u-us-east1-a"] {
            assert!(is_location(text), "{text}");
        }
        for text in ["global", "europe", "europe-west", "europe-west-1", "europe-west1b", "b"] {
            assert!(!is_location(text), "{text}");
        }
        assert!(is_region("u-us-east1") && !is_region("u-us-east1-a"));
    }

    proptest! {
        #![proptest_config(crate::values::seeded())]

        #[test]
        fn the_parts_of_a_duration_add_up(h in 0..99u64, m in 0..99u64, s in 0..99u64) {
            assert_eq!(seconds(&format!("{h}h {m}M{s}s")), Some(h * 3600 + m * 60 + s));
        }

        #[test]
        fn no_accepted_name_can_change_a_url(text in "([aB7]{1,2}|[-.:/?# é\u{212a}]|%2f){0,3}") {
            let mut segments = Vec::new();
            segments.extend(text.parse::<Name>().map(|name| name.0));
            segments.extend(text.parse::<Project>().map(|project| project.0));
            if let Ok(object) = text.parse::<ObjectName>() {
                segments.extend([object.parts().0.to_owned(), object.parts().1.to_owned()]);
            }
            for segment in segments {
                let url = reqwest::Url::parse(&format!("https://host/v1/{segment}/x")).unwrap();
                assert_eq!(url.path_segments().unwrap().collect::<Vec<_>>(), ["v1", &segment, "x"]);
            }
        }
    }
}
