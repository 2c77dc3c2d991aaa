//! Reads the policies above a backend service, whose grants it inherits: IAP's own levels, the
//! project, its folders and the organization. Also reads custom roles. None of these is ever
//! written.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;

use super::access::{Layer, Level, Roles, is_custom};
use crate::google::api::iap::{
    Binding, GET_TYPE_POLICY, GET_WEB_POLICY, IapProject, Policy, web_type,
};
use crate::google::api::resource_manager::{Container, GET_PROJECT_POLICY, GET_ROLE};
use crate::google::error::{ApiError, Class, Result};
use crate::inventory::reader::Reader;
use crate::kinds::permissions::Permissions;

const ACCESS: &str = "iap.webServiceVersions.accessViaIAP";

/// The policies above the backend services of one region, or above the global ones.
#[derive(Default)]
pub struct Inherited {
    pub layers: Vec<Layer>,
    pub roles: Roles,
}

pub fn permissions(project: &str, needs: &mut Permissions) {
    needs.read(project, [GET_WEB_POLICY, GET_TYPE_POLICY, GET_PROJECT_POLICY, GET_ROLE]);
    let note = "Folders and the organization are checked only with getIamPolicy on them, which a \
                project's role cannot grant.";
    needs.note(project, note);
}

/// Each level is read once a round, however many targets ask.
pub async fn read(
    reader: &Reader,
    project: &IapProject,
    region: Option<&str>,
) -> Result<Inherited> {
    let reader = &reader.of_round();
    let (api, id, web_type) = (reader.api(), &project.id, web_type(region));
    let own = Container { sort: "project".to_owned(), id: id.clone() };
    let ancestors = async {
        let read = reader.shared(|reads| &reads.ancestors, id, api.ancestors(id)).await;
        Ok(unless_denied(reader, "folders", read)?.unwrap_or_default())
    };
    let own_type = api.iap_level_policy(project, Some(&web_type));
    let (own_type, web, own, ancestors) = tokio::try_join!(
        layer(reader, Level::Iap, format!("iap_web/{web_type}"), own_type),
        layer(reader, Level::Iap, "iap_web".to_owned(), api.iap_level_policy(project, None)),
        layer(reader, Level::Project, format!("project {id}"), api.container_policy(&own, id)),
        ancestors
    )?;
    let mut layers = vec![own_type, web, own];
    for ancestor in ancestors.iter() {
        let holder = format!("{} {}", ancestor.sort, ancestor.id);
        let level = if ancestor.sort == "folder" { Level::Folder } else { Level::Organization };
        let read = layer(reader, level, holder.clone(), api.container_policy(ancestor, id)).await;
        layers.extend(unless_denied(reader, &holder, read)?);
    }
    let mut roles = Roles::new();
    for layer in &layers {
        roles.extend(roles_in(reader, &layer.policy.bindings, layer.level).await?);
    }
    Ok(Inherited { layers, roles })
}

async fn layer(
    reader: &Reader,
    level: Level,
    holder: String,
    read: impl Future<Output = Result<Policy>>,
) -> Result<Layer> {
    let key = format!("{holder} above {}", reader.place.project);
    let policy = reader.shared(|reads| &reads.policy, &key, read).await?;
    Ok(Layer { level, holder, policy })
}

/// Reads the custom roles in these bindings, and says of each whether it lets a member pass IAP. A
/// role that the caller may not read is left out.
pub async fn roles_in(reader: &Reader, bindings: &[Binding], level: Level) -> Result<Roles> {
    // A worker's reader accepts only reads made after its write. Roles are never written, so any
    // read of this round is fresh enough.
    let reader = &reader.of_round();
    let names = bindings.iter().map(|binding| &binding.role).filter(|role| is_custom(role));
    let reads = BTreeSet::from_iter(names).into_iter().map(async |name| {
        let read = reader.api().custom_role(name, &reader.place.project);
        let admits = match reader.shared(|reads| &reads.custom_role, name, read).await {
            Err(error) if error.class == Class::NotFound => Some(false),
            // On these levels `access::admits` assumes that an unread role admits, so no warning is
            // needed.
            Err(error) if error.class == Class::Denied && level <= Level::Iap => None,
            read => unless_denied(reader, &format!("role {name}"), read)?.map(|role| {
                !role.deleted
                    && role.stage != "DISABLED"
                    && role.included_permissions.iter().any(|permission| permission == ACCESS)
            }),
        };
        Result::Ok(admits.map(|admits| (name.clone(), admits)))
    });
    Ok(try_join_all(reads).await?.into_iter().flatten().collect())
}

/// Turns a denial into `None`, and warns once in a run that `what` is not checked.
fn unless_denied<T>(reader: &Reader, what: &str, read: Result<T>) -> Result<Option<T>> {
    let Err(ApiError { class: Class::Denied, reason, .. }) = &read else { return read.map(Some) };
    let is_news = reader.cloud.known.borrow_mut().named_as_unchecked.insert(what.to_owned());
    if is_news {
        reader.warn(format!("access through {what} is not checked: {reason}"));
    }
    Ok(None)
}
