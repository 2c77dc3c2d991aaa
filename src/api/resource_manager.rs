//! Resource Manager: a project's number. Compute's `id` for a project is a different number.

use serde::Deserialize;

use super::{Api, Call, Result};

impl Api {
    pub async fn project_number(&self, project: &str) -> Result<String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Project {
            project_number: String,
        }
        let url = self.endpoints.resource_manager.url(&["v1", "projects", project])?;
        let call = Call::new(
            format!("read project {project}"),
            "resourcemanager.projects.get",
            project,
            url,
        );
        Ok(self.json::<Project>(call.query("fields", "projectNumber")).await?.project_number)
    }
}
