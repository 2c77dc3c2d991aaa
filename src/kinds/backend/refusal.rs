//! The messages for access that is not as asked. Each names the grant, its level and the remedy.
//! `policy` collects the complaints, and `require_none` joins them into one reason.

use std::collections::HashSet;

use super::access::{Grant, Level};
use super::iap::Iap;
use super::keys::BackendSettings;
use super::rule::Problem;
use super::state::Found;
use crate::reason::Reason;
use crate::values::member::identity;

const MAX_NAMED: usize = 10;
const OPEN: &str = "open to the public:";
const TURN_IAP_ON: &str = "a BackendConfig (Ingress) or a GCPBackendPolicy (Gateway) turns IAP on";
const REMOVE_ABOVE: &str =
    "gke-latch never writes above a backend service, so remove that grant there";

/// A heading, and a reason whose cause continues it.
pub type Complaint = (String, Reason);

/// Fails if there are complaints. The reason says each heading once, names the first few
/// complaints, and counts the rest.
pub fn require_none(all: Vec<Complaint>) -> Result<(), Reason> {
    // A grant on the project is found once for each region, so drop the repeats.
    let (mut causes, mut complaints) = (HashSet::new(), Vec::new());
    for (heading, reason) in all {
        let is_new = causes.insert(reason.cause.clone());
        if is_new {
            complaints.push((heading, reason));
        }
    }
    complaints.sort_by(|(one, _), (other, _)| one.cmp(other));
    let more = complaints.len().saturating_sub(MAX_NAMED);
    let (mut headings, mut named) = (HashSet::new(), Vec::new());
    for (heading, mut reason) in complaints.into_iter().take(MAX_NAMED) {
        let is_first_under_heading = headings.insert(heading.clone());
        if is_first_under_heading {
            reason.cause = format!("{heading} {}", reason.cause);
        }
        named.push(reason);
    }
    match named.into_iter().reduce(Reason::and) {
        None => Ok(()),
        Some(all) if more == 0 => Err(all),
        Some(all) => Err(all.detail(format!("and {more} more, which `gke-latch list` shows"))),
    }
}

pub fn of_problem(target: &BackendSettings, iap: &Iap, problem: Problem) -> Complaint {
    let allow_others = target.spelling.spell("iap.allow_others");
    let to_end = |grant: &Grant| Reason::unmet(grant.to_string()).hint(remedy(target, iap, grant));
    match problem {
        Problem::Stranger(grant) => {
            let allowed = &target.surroundings().allow_inherited;
            let to_accept = if grant.layer.level == Level::Backend {
                format!("To accept a grant on the app, list its member in {allow_others}")
            } else if allowed.lists(&identity(grant.member)) {
                format!("`allow_inherited` accepts {} only under another expression", grant.member)
            } else {
                "To accept it, list its member in the top-level `allow_inherited`".to_owned()
            };
            ("admitted, but not in the config:".to_owned(), to_end(&grant).hint(to_accept))
        }
        Problem::StillNamed(grant) => ("still admitted:".to_owned(), to_end(&grant)),
        Problem::SameAddress(grant, twin) => {
            let hint = format!("If you meant {} and not {twin}, revoke that", grant.member);
            let heading = "still admitted under another prefix:".to_owned();
            (heading, Reason::unmet(grant.to_string()).hint(hint))
        }
        Problem::OpenTo(grant, member) => {
            let to_accept = format!("To accept it, list {} in {allow_others}", grant.member);
            (format!("{member} is still admitted, since"), to_end(&grant).hint(to_accept))
        }
        Problem::Unconditional(grant) => {
            let heading = "the condition limits nothing, since a grant has none:".to_owned();
            (heading, to_end(&grant))
        }
    }
}

/// How to end a grant.
fn remedy(target: &BackendSettings, iap: &Iap, grant: &Grant) -> String {
    let remove_members = target.spelling.spell("iap.remove_members");
    // This target's own `remove_members` would not reach the grant, or would be refused.
    let needs_another_target = iap.is_for_one_binding() || iap.grants(&identity(grant.member));
    match grant.layer.level {
        Level::Backend if needs_another_target => format!(
            "To end a grant on the app, list its member in {remove_members} of a second target, \
             with that grant's `role` and `condition` if it has any"
        ),
        Level::Backend => format!("To end a grant on the app, list its member in {remove_members}"),
        _ => REMOVE_ABOVE.to_owned(),
    }
}

pub fn iap_is_off(target: &BackendSettings, found: &Found) -> Complaint {
    let key = target.spelling.spell("iap.require_enabled: false");
    let reason = Reason::unmet(found.matched.title())
        .hint("Turn IAP on with a BackendConfig (Ingress) or a GCPBackendPolicy (Gateway)")
        .hint(format!("If the app is meant to be open, set {key}"));
    ("the app is open to anybody, since IAP is off on".to_owned(), reason)
}

/// For `protected`. Without a `public_grant`, the app is open because IAP is off.
pub fn open_app(
    target: &BackendSettings,
    found: &Found,
    public_grant: Option<String>,
) -> Complaint {
    let remove_members = target.spelling.spell("iap.remove_members");
    let (why, remedy) = match public_grant {
        Some(grant) => (grant, format!("{remove_members} ends a public grant on the app")),
        None => (format!("IAP is off on {}", found.backend), TURN_IAP_ON.to_owned()),
    };
    let except = target.spelling.spell("except");
    let to_accept = format!("an app that is meant to be open can go in {except}");
    let reason = Reason::not_yet(format!("{}, since {why}", found.matched.app())).hint(remedy);
    (OPEN.to_owned(), reason.explained(target.is_wildcard().then_some(to_accept)))
}

pub fn open_from_above(grant: &Grant) -> Complaint {
    let cause = format!("every app below {}, since {grant}", grant.layer.holder);
    (OPEN.to_owned(), Reason::not_yet(cause).hint(REMOVE_ABOVE))
}
