//! What `list` prints as text and as JSON.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::rows::{Hosts, Row};
use crate::cli::report::{console, log};
use crate::google::api::compute::BackendService;
use crate::kinds::backend::access::{self, Grant, Level};
use crate::values::text::{is_invisible, join, one_line, visible};

/// Room for the longest `namespace/name`. Anybody who can write a description chooses its text.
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

/// The same strings to a parser, but no command to a CI runner and no escape to a terminal.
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

pub fn text(rows: &[Row], hosts: Option<&Hosts>) -> String {
    let cells: Vec<[String; 9]> = rows.iter().map(|row| cells(row, hosts)).collect();
    let mut table = vec![HEADINGS];
    table.extend(cells.iter().map(|row| row.each_ref().map(String::as_str)));
    let mut lines = console::table(&table);

    let grants = rows.iter().flat_map(|row| row.grants().unwrap_or_default());
    // Every row repeats them, and `collect` would hold all the repeats at once.
    let mut inherited = BTreeSet::new();
    for grant in grants.filter(|grant| grant.layer.level != Level::Backend) {
        inherited.insert((grant.layer.level, &grant.layer.holder, marked(&grant)));
    }
    if !inherited.is_empty() {
        lines.push("\nAlso admitted wherever IAP is on, by a grant above:".to_owned());
    }
    lines.extend(
        inherited.iter().map(|(_, holder, member)| one_line(&format!("  {member}, on {holder}"))),
    );
    log::inert(&(join(lines, "\n") + "\n"))
}

fn marked(grant: &Grant) -> String {
    let mark = if grant.binding.condition.is_some() { " (conditional)" } else { "" };
    format!("{}{mark}", grant.member)
}

fn cells(row: &Row, hosts: Option<&Hosts>) -> [String; 9] {
    let (entry, backend) = (&row.entry, row.entry.backend.as_deref());
    let cell = |value: Option<&str>| visible(value.unwrap_or("-"), MAX_CELL_CHARS);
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
            if own.is_empty() { "none".to_owned() } else { one_line(&join(own, ", ")) }
        }
    };
    [
        cell(entry.service.as_deref()) + mark,
        cell(entry.port.as_deref()),
        cell(entry.cluster.as_ref().map(|cluster| cluster.name.as_str())),
        cell(backend.map(|backend| backend.name.as_str())),
        cell(backend.map(BackendService::scope)),
        cell(backend.map(exposure)),
        cell(hosts.as_deref()),
        cell(is_on.map(|is_on| if is_on { "on" } else { "off" })),
        members,
    ]
}
