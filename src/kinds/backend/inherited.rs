//! Reading what bears on access beside a backend service's own policy. None of it is ever written.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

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

/// What the run has named as not checked.
#[derive(Default)]
struct Named(RefCell<HashSet<String>>);

pub fn permissions(project: &str, needs: &mut Permissions) {
    needs.read(project, [GET_WEB_POLICY, GET_TYPE_POLICY, GET_PROJECT_POLICY, GET_ROLE]);
    let note = "Folders and the organization are checked only with getIamPolicy on them, which a \
                project's role cannot grant.";
    needs.note(project, note);
}

/// Read once a round for each project, however many targets ask.
pub async fn read(
    reader: &Reader<'_>,
    project: &IapProject,
    region: Option<&str>,
) -> Result<Rc<Inherited>> {
    let (reader, web_type) = (&reader.of_round(), web_type(region));
    let read = async {
        let own_type = reader.api().iap_level_policy(project, Some(&web_type));
        let (policy, common) = tokio::try_join!(own_type, common_layers(reader, project))?;
        let mut layers = vec![layer(Level::Iap, format!("iap_web/{web_type}"), policy)];
        layers.extend(common.iter().cloned());
        let mut roles = Roles::new();
        for layer in &layers {
            roles.extend(roles_in(reader, &layer.policy.bindings, layer.level).await?);
        }
        Ok(Inherited { layers, roles })
    };
    reader.shared(&format!("{} {web_type}", project.number), read).await
}

async fn common_layers(reader: &Reader<'_>, project: &IapProject) -> Result<Rc<Vec<Layer>>> {
    let (api, id) = (reader.api(), &project.id);
    let own = Container { sort: "project".to_owned(), id: id.clone() };
    let read = async {
        let ancestors = async {
            Ok(unless_denied(reader, "folders", api.ancestors(id).await)?.unwrap_or_default())
        };
        let (web, policy, ancestors) = tokio::try_join!(
            api.iap_level_policy(project, None),
            api.container_policy(&own, id),
            ancestors
        )?;
        let mut layers = vec![
            layer(Level::Iap, "iap_web".to_owned(), web),
            layer(Level::Project, format!("project {id}"), policy),
        ];
        for ancestor in &ancestors {
            let holder = format!("{} {}", ancestor.sort, ancestor.id);
            let level = if ancestor.sort == "folder" { Level::Folder } else { Level::Organization };
            let policy = unless_denied(reader, &holder, api.container_policy(ancestor, id).await)?;
            layers.extend(policy.map(|policy| layer(level, holder, policy)));
        }
        Ok(layers)
    };
    reader.shared(&project.number, read).await
}

fn layer(level: Level, holder: String, policy: Policy) -> Layer {
    Layer { level, holder, policy: Rc::new(policy) }
}

/// The custom roles that a policy grants, as far as they may be read.
pub async fn roles_in(reader: &Reader<'_>, bindings: &[Binding], level: Level) -> Result<Roles> {
    let reader = &reader.of_round();
    let names = bindings.iter().map(|binding| &binding.role).filter(|role| is_custom(role));
    let reads = BTreeSet::from_iter(names).into_iter().map(async |name| {
        let admits = match reader
            .shared(name, reader.api().custom_role(name, &reader.place.project))
            .await
        {
            Err(error) if error.class == Class::NotFound => Some(false),
            // It then counts as admitting, so nothing goes unchecked.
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

fn unless_denied<T>(reader: &Reader<'_>, what: &str, read: Result<T>) -> Result<Option<T>> {
    let Err(ApiError { class: Class::Denied, reason, .. }) = &read else { return read.map(Some) };
    let is_news = reader.cloud.slots.get::<Named>("").0.borrow_mut().insert(what.to_owned());
    if is_news {
        reader.warn(format!("access through {what} is not checked: {reason}"));
    }
    Ok(None)
}
