//! Prints the rows of `list` as a table or as JSON. Names in them come from the cloud, so they are
//! escaped before they reach a terminal or a CI log.

use std::collections::BTreeSet;

use jiff::tz::Offset;
use serde_json::{Value, json};

use super::rows::{Hosts, Row};
use crate::cli::report::screen::{BAD, Cell, PLAIN, Screen, Table};
use crate::google::api::compute::BackendService;
use crate::kinds::backend::access::{self, Grant, Level};
use crate::values::text::{is_invisible, join, one_line, visible};

/// Enough for the longest `namespace/name`. A limit is needed because anybody who can write a NEG's
/// description chooses this text.
const MAX_CELL_CHARS: usize = 127;
const MAX_HOSTS_SHOWN: usize = 2;
const HEADINGS: [&str; 9] =
    ["SERVICE", "PORT", "CLUSTER", "BACKEND", "REGION", "EXPOSURE", "HOSTS", "IAP", "MEMBERS"];

fn exposure(backend: &BackendService) -> &'static str {
    if backend.is_internal() { "internal" } else { "external" }
}

fn hosts_of<'a>(row: &Row, hosts: Option<&'a Hosts>) -> Option<Vec<&'a String>> {
    let (hosts, backend) = (hosts?, row.entry.backend.as_ref());
    Some(backend.and_then(|it| hosts.get(&it.self_link)).into_iter().flatten().collect())
}

pub fn json(rows: &[Row], hosts: Option<&Hosts>) -> String {
    let object = |row: &Row| {
        let (entry, backend, grants) = (&row.entry, row.entry.backend.as_deref(), row.grants());
        let access = |grant: &Grant| {
            let (role, condition) = (&grant.binding.role, access::expression(grant.binding));
            let (member, level) = (grant.member, grant.layer.level);
            json!({"member": member, "role": role, "condition": condition, "level": level})
        };
        let members =
            grants.as_ref().map(|all| BTreeSet::from_iter(all.iter().map(|it| it.member)));
        json!({
            "service": entry.service,
            "port": entry.port,
            "cluster": entry.cluster.as_ref().map(|cluster| &cluster.name),
            "backend": backend.map(|backend| &backend.name),
            "id": backend.map(|backend| &backend.id),
            "region": backend.map(BackendService::scope),
            "exposure": backend.map(exposure),
            "hosts": hosts_of(row, hosts),
            "iap_enabled": backend.map(BackendService::iap_enabled),
            "open": row.is_open(),
            "proven": entry.is_proven,
            "members": members,
            "access": grants.as_ref().map(|all| Value::from_iter(all.iter().map(access))),
        })
    };
    // Each row repeats all the inherited members, so only one row's JSON value is held at a time.
    let mut text = String::from("[");
    for (index, row) in rows.iter().enumerate() {
        text += if index == 0 { "\n  " } else { ",\n  " };
        text += &inert_json(&format!("{:#}", object(row))).replace('\n', "\n  ");
    }
    text + if rows.is_empty() { "]\n" } else { "\n]\n" }
}

/// Escapes JSON so that it holds no command for a CI runner and no terminal escape. A JSON parser
/// still reads the same strings.
pub fn inert_json(json: &str) -> String {
    let mut inert = String::new();
    for c in json.replace("##[", "#\\u0023[").chars() {
        match c {
            _ if c != '\n' && is_invisible(c) => inert += &format!("\\u{:04x}", u32::from(c)),
            _ => inert.push(c),
        }
    }
    inert
}

pub fn text(rows: &[Row], hosts: Option<&Hosts>, screen: Screen) -> String {
    let mut table = Table::new(&HEADINGS, rows.iter().map(|row| cells(row, hosts, screen)));
    let clusters =
        BTreeSet::from_iter(rows.iter().map(|row| row.entry.cluster.as_ref().map(|it| &it.name)));
    // With several clusters, CLUSTER is dropped last: only it tells apart Services of the same
    // name.
    let least_needed_first = match clusters.len() {
        1 => ["BACKEND", "REGION", "CLUSTER", "HOSTS", "EXPOSURE"],
        _ => ["BACKEND", "REGION", "HOSTS", "EXPOSURE", "CLUSTER"],
    };
    let hidden = table.drop_to_fit(screen, &least_needed_first);
    let mut lines = table.render(screen);

    let grants = rows.iter().flat_map(|row| row.grants().unwrap_or_default());
    // Every row repeats the inherited grants, and `collect` would hold all the repeats at once.
    let mut inherited = BTreeSet::new();
    for grant in grants.filter(|grant| grant.layer.level != Level::Backend) {
        inherited.insert((grant.layer.level, &grant.layer.holder, marked(&grant)));
    }
    if !inherited.is_empty() {
        lines.push(screen.wrap("\nAlso admitted wherever IAP is on, by a grant above:"));
    }
    for (_, holder, member) in inherited {
        lines.push(screen.wrap(&one_line(&format!("  {member}, on {holder}"))));
    }
    if !hidden.is_empty() {
        let hidden = join(hidden, ", ");
        lines.push(screen.wrap(&format!("\nNo room for {hidden}. Add `| cat` to see them.")));
    }
    join(lines, "\n") + "\n"
}

/// The member, with a note if its grant expires or has another condition.
fn marked(grant: &Grant) -> String {
    let member = one_line(grant.member);
    match access::expression(grant.binding).map(access::expiry) {
        Some(Some(expiry)) => {
            format!("{member} (until {})", Offset::UTC.to_datetime(expiry).date())
        }
        Some(None) => format!("{member} (conditional)"),
        None => member,
    }
}

fn cells(row: &Row, hosts: Option<&Hosts>, screen: Screen) -> Vec<Cell> {
    let on_a_terminal = screen.width.is_some();
    let (entry, backend) = (&row.entry, row.entry.backend.as_deref());
    let shown = |value: Option<&str>| visible(value.unwrap_or("-"), MAX_CELL_CHARS);
    let cell = |value: Option<&str>| Cell::plain(&shown(value));
    let name = backend.map(|backend| backend.name.as_str());
    // A terminal may have no room for BACKEND, so a row without a Service shows that name here.
    let service = shown(entry.service.as_deref().or(name.filter(|_| on_a_terminal)));
    let style = if row.is_known_to_be_open() { BAD } else { PLAIN };
    let mark = if entry.is_proven == Some(false) { " (unproven)" } else { "" };
    let hosts = hosts_of(row, hosts).filter(|hosts| !hosts.is_empty()).map(|hosts| {
        let more = hosts.len().saturating_sub(MAX_HOSTS_SHOWN);
        let more = (more > 0).then(|| format!("+{more}"));
        join(hosts.into_iter().take(MAX_HOSTS_SHOWN).chain(&more), ",")
    });
    let is_on = backend.map(BackendService::iap_enabled);
    let members = match row.grants() {
        _ if is_on == Some(false) => "anybody".to_owned(),
        None => String::new(),
        Some(grants) => {
            let own = grants.iter().filter(|grant| grant.layer.level == Level::Backend);
            let own: BTreeSet<String> = own.map(marked).collect();
            let separator = if on_a_terminal { "\n" } else { ", " };
            if own.is_empty() { "none".to_owned() } else { join(own, separator) }
        }
    };
    vec![
        Cell::new(&(service + mark), style),
        cell(entry.port.as_deref()),
        cell(entry.cluster.as_ref().map(|cluster| cluster.name.as_str())),
        cell(name),
        cell(backend.map(BackendService::scope)),
        cell(backend.map(exposure)),
        cell(hosts.as_deref()),
        cell(is_on.map(|is_on| if is_on { "on" } else { "off" })),
        Cell::new(&members, style),
    ]
}
