//! `list --format config`: writes a `latch.yaml` that asks for exactly the access that exists now.
//! `plan` then finds nothing to change, and shows any later drift.
//!
//! Each app with IAP gets one target for its plain members, and one more for each other role or
//! condition. A last target, the guard, checks that no other app is open to the public.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde_json::json;

use super::rows::Row;
use super::survey::Listing;
use super::table::inert_json;
use crate::google::api::cluster::ClusterPath;
use crate::google::api::compute::BackendService;
use crate::kinds::backend::access::{Grant, Level};
use crate::kinds::backend::iap::Condition;
use crate::values::member::{Member, PUBLIC, identity};
use crate::values::names::{ObjectName, Role};
use crate::values::scope::{ClusterQuery, OWN_CLUSTER};
use crate::values::text::one_line;

const GUARD_ID: &str = "every_app";

/// Returns the config's text and its number of targets.
pub fn render(listing: &Listing, cluster: Option<&ClusterQuery>) -> (String, usize) {
    let mut seen = HashSet::new();
    let mut apps = Vec::new();
    let is_certain = |row: &&Row| row.gap.is_none() && row.entry.is_proven != Some(false);
    for row in listing.rows.iter().filter(is_certain) {
        let backend = row.entry.backend.as_deref().filter(|it| !it.cannot_have_iap());
        let Some(backend) = backend else { continue };
        let is_new = seen.insert(&backend.id);
        apps.extend(is_new.then_some((row, backend)));
    }
    let mut writer = Writer::new(listing, cluster);
    writer.lines.push(format!("project: {}", text(&listing.project)));
    if let Some(cluster) = cluster {
        let keys = cluster_keys(&listing.project, cluster);
        writer.lines.extend(keys.iter().map(|(key, value)| format!("{key}: {}", text(value))));
    }

    let protected = Vec::from_iter(apps.iter().filter(|(_, backend)| backend.iap_enabled()));
    let can_name_inherited = writer.write_inherited(protected.iter().map(|(row, _)| *row));
    writer.lines.push("backends:".to_owned());
    for (row, backend) in protected {
        writer.write_app(row, backend, can_name_inherited);
    }
    writer.write_guard(&apps);
    (writer.lines.join("\n") + "\n", writer.ids.len() + 1)
}

struct Writer<'a> {
    listing: &'a Listing,
    /// The cluster that `list` was given, if any. It becomes a top-level key.
    cluster: Option<&'a ClusterQuery>,
    rows_by_service: HashMap<&'a Option<String>, Vec<&'a Row>>,
    ids: HashSet<String>,
    lines: Vec<String>,
}

/// A role, and the condition under which it is held.
type Version = (String, Option<Condition>);

/// The grants in an app's own policy, grouped by how a config can express them.
#[derive(Default)]
struct OwnGrants<'a> {
    /// Members with the default role and no condition.
    plain: BTreeSet<&'a str>,
    /// Members with another role or a condition. Each entry becomes a target of its own.
    others: BTreeMap<Version, BTreeSet<&'a str>>,
    /// No target can grant these members, so they go in `allow_others`.
    inexpressible: BTreeSet<&'a str>,
}

impl<'a> Writer<'a> {
    fn new(listing: &'a Listing, cluster: Option<&'a ClusterQuery>) -> Self {
        let mut rows_by_service: HashMap<_, Vec<_>> = HashMap::new();
        for row in &listing.rows {
            rows_by_service.entry(&row.entry.service).or_default().push(row);
        }
        Self { listing, cluster, rows_by_service, ids: HashSet::new(), lines: Vec::new() }
    }

    /// Writes `allow_inherited`. Returns false if a config cannot name some inherited member.
    fn write_inherited(&mut self, rows: impl Iterator<Item = &'a Row>) -> bool {
        let one_for_each_region =
            rows.map(|row| (row.entry.backend.as_ref().map(|it| it.scope()), row));
        let mut grants = BTreeSet::new();
        for row in BTreeMap::from_iter(one_for_each_region).into_values() {
            for Grant { member, binding, .. } in row.inherited_grants() {
                grants.insert((member, Condition::of(binding).map(|it| it.expression)));
            }
        }
        let is_complete = grants.iter().all(|(member, _)| can_be_written(member));
        let mut lines = Vec::new();
        for (member, expression) in grants.iter().filter(|(member, _)| can_be_written(member)) {
            match expression {
                None => lines.push(format!("  - {}", text(member))),
                // The same member is also listed without a condition, which covers this grant.
                Some(_) if grants.contains(&(member, None)) => {}
                Some(expression) => {
                    lines.push(format!("  - member: {}", text(member)));
                    lines.push(format!("    expression: {}", text(expression)));
                }
            }
        }
        if !lines.is_empty() {
            self.lines.push("allow_inherited:".to_owned());
        }
        self.lines.extend(lines);
        is_complete
    }

    fn write_app(&mut self, row: &Row, backend: &BackendService, can_name_inherited: bool) {
        let OwnGrants { mut plain, others, mut inexpressible } = own_grants(row);
        let can_name_all = plain.iter().chain(&inexpressible).all(|it| can_be_written(it));
        plain.retain(|member| can_be_written(member));
        inexpressible.retain(|member| can_be_written(member));

        let mut iap = list("members", &plain);
        if can_name_all && can_name_inherited {
            iap.push("exclusive: true".to_owned());
            if !inexpressible.is_empty() {
                iap.extend(list("allow_others", &inexpressible));
            }
        } else {
            let why =
                "# This is not exclusive, since it admits a member that a config cannot name.";
            iap.push(why.to_owned());
        }
        let keys = self.search(row, backend);
        let mut stem = self.stem(row, backend);
        stem.extend(keys.iter().filter(|(key, _)| *key == "port").map(|(_, it)| format!(" {it}")));
        self.write_target(&stem, &keys, &plain, iap);

        for ((role, condition), members) in &others {
            let mut iap = list("members", members);
            iap.extend((*role != *Role::default()).then(|| format!("role: {}", text(role))));
            if let Some(Condition { title, expression, description }) = condition {
                iap.push("condition:".to_owned());
                iap.push(format!("  title: {}", text(title)));
                iap.push(format!("  expression: {}", text(expression)));
                iap.extend(description.iter().map(|it| format!("  description: {}", text(it))));
            }
            let suffix = condition.as_ref().map_or(role.rsplit('/').next(), |it| Some(&it.title));
            let name = format!("{stem} {}", suffix.unwrap_or_default());
            self.write_target(&name, &keys, members, iap);
        }
    }

    fn write_target(
        &mut self,
        name: &str,
        keys: &[(&str, String)],
        members: &BTreeSet<&str>,
        mut iap: Vec<String>,
    ) {
        if PUBLIC.iter().any(|public| members.contains(public)) {
            iap.push("allow_public: true".to_owned());
        }
        self.lines.push(format!("  {}:", new_id(name, &mut self.ids)));
        self.lines.extend(keys.iter().map(|(key, value)| format!("    {key}: {}", text(value))));
        self.lines.push("    iap:".to_owned());
        self.lines.extend(iap.iter().map(|line| format!("      {line}")));
    }

    /// Writes the guard, which notices a new open app. Apps that are already open become
    /// exceptions.
    fn write_guard(&mut self, apps: &[(&Row, &BackendService)]) {
        self.lines.push(format!("  {GUARD_ID}:"));
        self.lines.push(r#"    service: "*/*""#.to_owned());
        let mut open = BTreeMap::new();
        for (row, backend) in apps.iter().filter(|(row, _)| !row.is_gkes_own()) {
            let service = row.entry.service.as_deref().unwrap_or("no Service");
            open.extend(row.why_open().map(|why| (&backend.name, format!("{service}: {why}"))));
        }
        if !open.is_empty() {
            self.lines.push("    except:".to_owned());
        }
        for (name, comment) in open {
            let comment = inert_json(&one_line(&comment));
            self.lines.push(format!("      - {}  # {comment}", text(name)));
        }
        self.lines.push("    wait_for: protected".to_owned());
    }

    /// The keys that select the app. They name its Service where that is sure to work, because GKE
    /// may recreate the backend service under another name.
    fn search(&self, row: &Row, backend: &BackendService) -> Vec<(&'static str, String)> {
        let (entry, project) = (&row.entry, &self.listing.project);
        let by_name = [("name", backend.name.clone()), ("region", backend.scope().to_owned())];
        let is_valid = |name: &&String| {
            !name.contains('.') && name.parse::<ObjectName>().is_ok_and(|it| *it == ***name)
        };
        let mut keys = Vec::new();
        if let (Some(service), Some(port), Some(cluster)) =
            (entry.service.as_ref().filter(is_valid), &entry.port, &entry.cluster)
        {
            if self.cluster.is_none() {
                keys.extend(cluster_keys(project, &self.shortest_query(cluster)));
            }
            keys.push(("service", service.clone()));
            // A row whose cluster is unknown may turn out to belong to this cluster.
            let mut siblings =
                self.rows_by_service.get(&entry.service).cloned().unwrap_or_default();
            siblings.retain(|row| row.entry.cluster.as_ref().is_none_or(|other| other == cluster));
            if entry.needs_port || siblings.iter().any(|row| row.entry.port != entry.port) {
                keys.push(("port", port.clone()));
            }
            // A port name and a port number may turn out to be the same port.
            let is_a_number = |port: &String| port.parse::<u16>().is_ok();
            let may_be_this_port =
                |other: &String| other == port || is_a_number(other) != is_a_number(port);
            siblings.retain(|row| row.entry.port.as_ref().is_some_and(may_be_this_port));
            if siblings.iter().filter(|row| row.entry.backend.is_some()).count() > 1 {
                keys.extend(by_name);
            }
        } else {
            // A name would match under any `--cluster`. Repeating the cluster here makes a run with
            // a different `--cluster` fail.
            keys.extend(self.cluster.iter().flat_map(|cluster| cluster_keys(project, cluster)));
            keys.extend(by_name);
        }
        // One Service port's groups have the same name in every zone, so a second name means that
        // the backend service is shared.
        let group_names: HashSet<&str> = backend.groups().map(|group| group.name()).collect();
        keys.extend((group_names.len() > 1).then(|| ("allow_shared", "true".to_owned())));
        keys
    }

    /// Names the cluster, with its location only if the name alone would be ambiguous.
    fn shortest_query(&self, cluster: &ClusterPath) -> ClusterQuery {
        let ClusterPath { project, location, name } = cluster.clone();
        let namesakes = self.listing.clusters.iter().filter(|other| other.name == name).count();
        let is_plain = namesakes == 1 && name != OWN_CLUSTER;
        ClusterQuery { project, location: (!is_plain).then_some(location), name }
    }

    /// The text that the app's id is made from. It starts with the cluster's name if several
    /// clusters have this Service.
    fn stem(&self, Row { entry, .. }: &Row, backend: &BackendService) -> String {
        let Some(service) = &entry.service else { return backend.name.clone() };
        let mut rows = self.rows_by_service.get(&entry.service).into_iter().flatten();
        let has_twins =
            rows.any(|row| row.entry.cluster.is_some() && row.entry.cluster != entry.cluster);
        match entry.cluster.as_ref().filter(|_| has_twins) {
            Some(cluster) => format!("{} {service}", cluster.name),
            None => service.clone(),
        }
    }
}

fn cluster_keys(project: &str, cluster: &ClusterQuery) -> Vec<(&'static str, String)> {
    let ClusterQuery { project: home, location, name } = cluster;
    match location {
        None => vec![("cluster", name.clone())],
        Some(location) if home == project && name != OWN_CLUSTER => {
            vec![("cluster", name.clone()), ("location", location.clone())]
        }
        Some(location) => {
            vec![("cluster", format!("projects/{home}/locations/{location}/clusters/{name}"))]
        }
    }
}

fn own_grants(row: &Row) -> OwnGrants<'_> {
    let mut own = OwnGrants::default();
    let mut grants = row.grants().unwrap_or_default();
    grants.retain(|grant| grant.layer.level == Level::Backend);
    let version = |grant: &Grant| (grant.binding.role.clone(), Condition::of(grant.binding));
    // Granting a member removes it from bindings with the same title and another expression. So a
    // target can express a grant only if the member is in one version of that binding.
    let mut versions: HashMap<_, BTreeSet<Version>> = HashMap::new();
    let binding_and_member = |grant: &Grant| {
        let (role, condition) = version(grant);
        (role, condition.map(|it| it.title), identity(grant.member))
    };
    for grant in &grants {
        versions.entry(binding_and_member(grant)).or_default().insert(version(grant));
    }
    for grant in &grants {
        let (role, condition) = version(grant);
        let has_one_version =
            versions.get(&binding_and_member(grant)).is_some_and(|all| all.len() == 1);
        let is_valid = |it: &Condition| {
            !it.title.is_empty() && !it.expression.is_empty() && !PUBLIC.contains(&grant.member)
        };
        let can_be_asked = has_one_version
            && can_be_written(grant.member)
            && role.parse::<Role>().is_ok()
            && condition.as_ref().is_none_or(is_valid);
        if role == *Role::default() && condition.is_none() {
            own.plain.insert(grant.member);
        } else if can_be_asked {
            own.others.entry((role, condition)).or_default().insert(grant.member);
        } else {
            own.inexpressible.insert(grant.member);
        }
    }
    // `exclusive` would remove deleted members, and the generated config must change nothing.
    let bindings = row.own.iter().flat_map(|(layer, _)| &layer.policy.bindings);
    let plain = bindings.filter(|it| it.role == *Role::default() && it.condition.is_none());
    let members = plain.flat_map(|binding| &binding.members).map(String::as_str);
    own.inexpressible.extend(members.filter(|member| member.starts_with("deleted:")));
    own
}

/// Whether a config can name this member. A list item that contains `$` is split at spaces and
/// commas when it is read, so a member with both cannot be written.
fn can_be_written(member: &str) -> bool {
    member.parse::<Member>().is_ok() && !(member.contains('$') && member.contains([' ', ',']))
}

fn list(key: &str, items: &BTreeSet<&str>) -> Vec<String> {
    let head = format!("{key}:{}", if items.is_empty() { " []" } else { "" });
    [head].into_iter().chain(items.iter().map(|item| format!("  - {}", text(item)))).collect()
}

/// Quotes `value` as needed, so that the config reader gives back exactly the same text.
fn text(value: &str) -> String {
    let is_plain = value.starts_with(|c: char| c.is_ascii_alphanumeric())
        && value.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@".contains(c))
        && !value.ends_with(':')
        && !value.eq_ignore_ascii_case("null");
    let escaped = value.replace('$', "$$");
    let json = inert_json(&json!(escaped).to_string());
    // A condition's expression contains double quotes, so it is easier to read in single quotes.
    let reads_better_single = value.contains('"') && !value.contains('\'');
    match json.replace("\\\"", "\"") {
        _ if is_plain => value.to_owned(),
        unescaped if reads_better_single && !unescaped.contains('\\') => format!("'{escaped}'"),
        _ => json,
    }
}

/// Makes an id from `name`, and adds it to `taken`. Outputs are named `ID_KEY`, so the id is chosen
/// so that none of them collides with another target's.
fn new_id(name: &str, taken: &mut HashSet<String>) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut stem = words.collect::<Vec<_>>().join("-").to_lowercase();
    stem.truncate(64);
    let is_reserved = stem == "null" || stem.replace('-', "_") == GUARD_ID;
    if !stem.starts_with(|c: char| c.is_ascii_alphabetic()) || is_reserved {
        stem.insert_str(0, "app-");
    }
    // The output `id` of `x-oauth-client` would collide with the output `oauth_client_id` of `x`.
    if stem.ends_with("-oauth-client") {
        stem += "-app";
    }
    let numbered = (2..).map(|number| format!("{stem}-{number}"));
    let id = [stem.clone()].into_iter().chain(numbered).find(|id| !taken.contains(id));
    let id = id.unwrap_or_default();
    taken.insert(id.clone());
    id
}
