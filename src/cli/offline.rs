//! The commands `validate` and `permissions`. They only read the config, and need no credentials.

use tracing::info;

use super::invocation::{Failure, Invocation};
use super::list;
use crate::cli::report::files;
use crate::config::controls::Command;
use crate::engine::outcome::Status;
use crate::kinds::permissions::Permissions;
use crate::values::text::{self, join};

pub fn validate(given: &Invocation) -> Result<Status, Failure> {
    let config = given.config(Command::Validate)?;
    let targets = config.targets.iter().map(|one| format!("{} ({})", one.id, one.section.kind));
    info!("config: {}", config.origin);
    info!("the config is valid: {}", text::list(targets));
    Ok(Status::Succeeded)
}

pub fn permissions(given: &Invocation) -> Result<Status, Failure> {
    let command = given.arguments.role_for.unwrap_or(Command::Apply);
    let config = given.config(command)?;
    let mut needs = Permissions::new(command == Command::Apply);
    if command == Command::List {
        list::permissions(&config.scope.offline_place(), &mut needs);
    }
    for target in &config.targets {
        let place = target.scope.offline_place();
        target.kind.permissions(&place, &mut needs);
        if target.skips_missing {
            needs.skip(&place);
        }
    }
    let roles = needs.roles();
    if let Some(dir) = given.chosen_dir() {
        for (project, role) in &roles {
            files::replace(&dir, &format!("latch-role-{project}.yaml"), role)?;
        }
    } else if roles.len() > 1 {
        info!("gcloud takes one role a file; --output-dir writes one for each of these projects");
    }
    given.print(&join(roles.iter().map(|(_, role)| role), "---\n"))?;
    Ok(Status::Succeeded)
}
