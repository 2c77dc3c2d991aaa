//! Reads from Resource Manager and IAM: a project's number, which IAP's paths need, and the
//! policies and custom roles through which an app inherits access.

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::iap::Policy;
use super::{Api, Call};
use crate::google::error::Result;

pub const GET_PROJECT: &str = "resourcemanager.projects.get";
pub const GET_PROJECT_POLICY: &str = "resourcemanager.projects.getIamPolicy";
pub const GET_ROLE: &str = "iam.roles.get";

/// A project, a folder or an organization.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Container {
    #[serde(rename = "type")]
    pub sort: String,
    pub id: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct CustomRole {
    pub included_permissions: Vec<String>,
    pub deleted: bool,
    pub stage: String,
}

impl Api {
    /// Asks Resource Manager, because the `id` that Compute gives a project is a different number.
    pub async fn project_number(&self, project: &str) -> Result<String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Project {
            project_number: String,
        }
        let action = format!("read project {project}");
        let call =
            Call::new(action, &self.endpoints.resource_manager, &["v1", "projects", project])?
                .needs(GET_PROJECT, project)
                .query("fields", "projectNumber");
        Ok(self.json::<Project>(call).await?.project_number)
    }

    /// The folders and the organization above a project.
    pub async fn ancestors(&self, project: &str) -> Result<Vec<Container>> {
        #[derive(Deserialize)]
        struct Ancestry {
            #[serde(default)]
            ancestor: Vec<Ancestor>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Ancestor {
            resource_id: Container,
        }
        let action = format!("read the ancestry of project {project}");
        let path = ["v1", "projects", &format!("{project}:getAncestry")];
        let call = Call::new(action, &self.endpoints.resource_manager, &path)?;
        let call = call.needs(GET_PROJECT, project).body(Method::POST, json!({}));
        let all = self.json::<Ancestry>(call).await?.ancestor.into_iter().map(|it| it.resource_id);
        Ok(all.filter(|container| container.sort != "project").collect())
    }

    pub async fn container_policy(&self, container: &Container, project: &str) -> Result<Policy> {
        let Container { sort, id } = container;
        let version = if sort == "project" { "v1" } else { "v3" };
        let path = [version, &format!("{sort}s"), &format!("{id}:getIamPolicy")];
        let action = format!("read the IAM policy of {sort} {id}");
        let call = Call::new(action, &self.endpoints.resource_manager, &path)?;
        self.policy(call.needs(&format!("resourcemanager.{sort}s.getIamPolicy"), project)).await
    }

    /// `name` is `projects/P/roles/R` or `organizations/O/roles/R`.
    pub async fn custom_role(&self, name: &str, project: &str) -> Result<CustomRole> {
        let path: Vec<&str> = ["v1"].into_iter().chain(name.split('/')).collect();
        let call = Call::new(format!("read role {name}"), &self.endpoints.iam, &path)?;
        let call = call.query("fields", "includedPermissions,deleted,stage");
        self.json(call.needs(GET_ROLE, project)).await
    }
}
