//! The command `list`, which shows a row for each Service port that has a NEG or a backend service.
//!
//! `survey` reads the project, using the same engine as `apply`. `table` prints the rows as text or
//! JSON, and `config` prints them as a `latch.yaml`.

mod config;
mod entries;
mod rows;
mod survey;
mod table;

use std::rc::Rc;

use tracing::{Level, error, info};

use self::survey::{Listing, Survey, search};
use super::arguments::Format;
use super::invocation::{Failure, Invocation};
use super::session::{self, Unfinished};
use crate::config::controls::Command;
use crate::config::{Config, MAX_TARGETS};
use crate::engine;
use crate::engine::journal::Subjects;
use crate::engine::outcome::{Ending, Status};
use crate::engine::progress::{Progress, Row};
use crate::engine::run::Run;
use crate::google::api::frontends::URL_MAPS;
use crate::google::api::iap::GET_POLICY;
use crate::google::api::resource_manager::GET_PROJECT;
use crate::inventory::cloud::Cloud;
use crate::kinds::backend::inherited;
use crate::kinds::permissions::Permissions;
use crate::reason::Reason;
use crate::values::scope::Place;
use crate::values::text::{self, duration};
use crate::yaml::parser::MAX_BYTES;

pub fn permissions(place: &Place, needs: &mut Permissions) {
    needs.search(place, &search());
    needs.read(&place.project, [GET_PROJECT, GET_POLICY]);
    needs.read(&place.project, URL_MAPS.list_permissions());
    inherited::permissions(&place.project, needs);
}

pub async fn list(given: &Invocation) -> Result<Status, Failure> {
    let mut config = given.config(Command::List)?;
    let opened = session::open(given, &mut config).await?;
    let progress = Progress::new([Row::new("list", "list", &config.scope)], true);
    let (survey, row) = (Rc::new(Survey::default()), &progress.rows[0]);
    let work = async |cloud: &Rc<Cloud>| {
        let run = Run::new(cloud, &progress, Box::new(|_| Ok(())));
        engine::converge_one(&run, &survey, row).await;
    };
    let ended = session::run(opened, &progress, work).await;
    let ending = row.ending.borrow().clone();
    let reason = ending.as_ref().and_then(Ending::reason).cloned().or(row.last_seen.take());
    let (status, cause) = match (ended, ending) {
        (Ok(()), Some(Ending::Done(_))) => (Status::Succeeded, None),
        (Ok(()), Some(Ending::Failed(_) | Ending::NotYet(_))) => (Status::Failed, reason),
        (Ok(()), _) => (Status::TimedOut, reason),
        (Err(Unfinished::CouldNotStart(reason)), _) => (Status::Failed, Some(reason)),
        (Err(Unfinished::Deadline), _) => {
            let deadline = duration(config.timing.deadline());
            let incomplete = Reason::not_yet(format!("the list is not complete after {deadline}"));
            (Status::TimedOut, Some(reason.into_iter().fold(incomplete, Reason::and)))
        }
        (Err(Unfinished::Signal(signal)), _) => (
            Status::Interrupted(signal),
            Some(Reason::not_yet("interrupted, so the list is not complete")),
        ),
    };
    // The rows that were read are printed even if the run failed or was cut short.
    let shown = survey.listing().map(|listing| show(given, &config, &listing)).transpose()?;
    if let Some(cause) = cause {
        Subjects(vec![row.subject()]).log(Level::ERROR, &cause.lines());
    }
    Ok(shown.filter(|_| status == Status::Succeeded).unwrap_or(status))
}

fn show(given: &Invocation, config: &Config, listing: &Listing) -> Result<Status, Failure> {
    let (Listing { rows, hosts, .. }, format) = (listing, given.arguments.format);
    let mut errors = Vec::new();
    match format {
        Some(Format::Json) => given.print(&table::json(rows, hosts.as_ref()))?,
        Some(Format::Text) | None => {
            given.print(&table::text(rows, hosts.as_ref(), given.stdout_screen()))?
        }
        Some(Format::Config) => {
            let cluster = config.scope.place(&listing.project).cluster;
            match config::render(listing, cluster.as_ref()) {
                (text, targets) if text.len() <= MAX_BYTES && targets <= MAX_TARGETS => {
                    given.print(&text)?
                }
                (text, targets) => {
                    let cause = format!(
                        "the config would have {targets} targets in {} bytes, and one file may \
                         have {MAX_TARGETS} in {MAX_BYTES}",
                        text.len()
                    );
                    let hint = "Write one file for each cluster, with --cluster";
                    errors.push(Reason::refused(cause).hint(hint));
                }
            }
        }
    }
    let open = rows.iter().filter(|row| row.is_known_to_be_open()).count();
    let gaps = Reason::of_all(rows.iter().filter_map(|row| row.gap.as_ref()));
    let at_least = if gaps.is_some() { "at least " } else { "" };
    match rows.len() {
        0 => info!("no Service has a NEG or a backend service"),
        count => info!("rows: {count}; open to the public: {at_least}{open}"),
    }
    let unproven = Vec::from_iter(rows.iter().filter(|row| row.entry.is_proven == Some(false)));
    if !unproven.is_empty() {
        info!("an unproven row may be another cluster's: none of its Pods is on this one's nodes");
    }
    errors.extend(
        gaps.map(|gaps| Reason { cause: format!("members are missing: {}", gaps.cause), ..gaps }),
    );
    let left_out = unproven.iter().filter_map(|row| row.entry.backend.as_ref());
    let left_out = Vec::from_iter(left_out.filter(|backend| backend.iap_enabled()));
    if matches!(format, Some(Format::Config)) && !left_out.is_empty() {
        let cause = format!(
            "these are left out, since they are not proven to be this cluster's: {}",
            text::list(left_out)
        );
        errors.push(
            Reason::refused(cause).hint("Run again once they have Pods, or without a cluster"),
        );
    }
    for error in &errors {
        error!("{}", error.lines());
    }
    Ok(if errors.is_empty() { Status::Succeeded } else { Status::Failed })
}
