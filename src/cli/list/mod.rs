//! `list`: a row for each Service port that has a NEG or a backend service.

mod config;
mod entries;
mod rows;
mod table;

use std::collections::BTreeSet;
use std::rc::Rc;

use futures_util::{StreamExt, TryStreamExt, stream};
use tracing::{error, info, warn};

use self::rows::{Hosts, Row};
use super::arguments::Format;
use super::invocation::{Failure, Invocation};
use super::session::{self, End};
use crate::config::controls::Command;
use crate::engine::outcome::Status;
use crate::engine::progress::{Ending, Progress};
use crate::engine::read_once;
use crate::google::api::frontends::URL_MAPS;
use crate::google::api::iap::GET_POLICY;
use crate::google::api::resource_manager::GET_PROJECT;
use crate::inventory::gather;
use crate::inventory::reader::{Cloud, Memory, Reader};
use crate::inventory::search::{Search, Wanted};
use crate::kinds::backend::inherited;
use crate::kinds::permissions::Permissions;
use crate::reason::both;
use crate::values::scope::{Place, Scope};
use crate::values::text::{self, duration, one_line};

const ROWS_AT_ONCE: usize = 16;
const MAX_GAPS_NAMED: usize = 3;

struct Listing {
    project: String,
    rows: Vec<Row>,
    hosts: Option<Hosts>,
}

fn search() -> Search {
    Search { wanted: Wanted::Rows, ..Search::default() }
}

pub fn permissions(place: &Place, needs: &mut Permissions) {
    needs.search(place, &search());
    needs.read(&place.project, [GET_PROJECT, GET_POLICY]);
    needs.read(&place.project, URL_MAPS.list_permissions());
    inherited::permissions(&place.project, needs);
}

pub async fn list(given: &Invocation) -> Result<Status, Failure> {
    let config = given.config(Command::List)?;
    let memory = Memory::default();
    let work = async |cloud: &Rc<Cloud>| read(cloud, &config.scope, &memory).await;
    let ended = session::run(given, &config, &Progress::new(&[]), work).await?;
    for warning in BTreeSet::from_iter(memory.warnings.take()).iter() {
        warn!("{}", one_line(warning));
    }
    let (status, reason) = match ended {
        End::Finished(Ok(listing)) => return show(given, &listing),
        End::Finished(Err(Ending::Unknown(reason))) => (Status::TimedOut, reason),
        End::Finished(Err(Ending::Failed(reason) | Ending::NotYet(reason)))
        | End::CouldNotStart(reason) => (Status::Failed, reason),
        End::Finished(Err(_)) | End::Deadline => {
            let deadline = duration(config.timing.deadline());
            (Status::TimedOut, format!("the list is not complete after {deadline}"))
        }
        End::Signal(signal) => (Status::Interrupted(signal), "interrupted".to_owned()),
    };
    error!("{}", one_line(&reason));
    Ok(status)
}

fn show(given: &Invocation, Listing { project, rows, hosts }: &Listing) -> Result<Status, Failure> {
    let format = given.arguments.format;
    let printed = match format {
        Some(Format::Json) => Some(table::json(rows, hosts.as_ref())),
        Some(Format::Config) => config::render(project, rows),
        Some(Format::Text) | None => Some(table::text(rows, hosts.as_ref())),
    };
    given.print(printed.as_deref().unwrap_or_default())?;
    let backends = rows.iter().filter_map(|row| row.entry.backend.as_ref());
    let open = backends.filter(|backend| !backend.iap_enabled()).count();
    match rows.len() {
        0 => info!("no Service has a NEG or a backend service"),
        count => info!("rows: {count}; with IAP off: {open}"),
    }
    let unproven = Vec::from_iter(rows.iter().filter(|row| row.entry.is_proven == Some(false)));
    if !unproven.is_empty() {
        info!("an unproven row may be another cluster's: none of its Pods is on this one's nodes");
    }
    let gaps: BTreeSet<&String> = rows.iter().filter_map(|row| row.gap.as_ref()).collect();
    let gaps = gaps.iter().take(MAX_GAPS_NAMED);
    let mut errors = Vec::from_iter(gaps.map(|gap| format!("members are missing: {gap}")));
    let left_out = unproven.iter().filter_map(|row| row.entry.backend.as_ref());
    let left_out = Vec::from_iter(left_out.filter(|backend| backend.iap_enabled()));
    if matches!(format, Some(Format::Config)) && !left_out.is_empty() {
        errors.push(format!(
            "these are left out, since they are not proven to be this cluster's: {}. Run again \
             once they have Pods, or without a cluster",
            text::list(left_out)
        ));
    } else if printed.is_none() && errors.is_empty() {
        errors.push("there is nothing to adopt, since no app has IAP on".to_owned());
    }
    for error in &errors {
        error!("{}", one_line(error));
    }
    Ok(if errors.is_empty() { Status::Succeeded } else { Status::Failed })
}

async fn read(cloud: &Rc<Cloud>, scope: &Scope, memory: &Memory) -> Result<Listing, Ending> {
    let survey = async |reader: &Reader<'_>| {
        let search = search();
        let (inventory, hosts) =
            tokio::join!(gather::inventory(reader, &search), rows::hosts(reader));
        let (inventory, hosts) = both(inventory, hosts)?;
        let unlisted = inventory.clusters_listed.clone().and_then(Result::err);
        if let Some(error) = inventory.denial.as_ref().or(unlisted.as_ref()) {
            reader.warn(format!("cannot tell whose some NEGs are: {error}"));
        }
        Ok((reader.place.project.clone(), entries::entries(&inventory), hosts))
    };
    let (project, entries, hosts) = read_once(cloud, scope, memory, survey).await?;
    let rows = stream::iter(&entries).map(|entry| {
        read_once(cloud, scope, memory, async |reader| Ok(rows::read(reader, entry).await?))
    });
    let rows: Vec<Option<Row>> = rows.buffered(ROWS_AT_ONCE).try_collect().await?;
    Ok(Listing { project, rows: rows.into_iter().flatten().collect(), hosts })
}
