//! Has Google sign a JWT as a service account, which `sign_in_as` then presents to IAP.

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Api, Call};
use crate::google::error::Result;
use crate::values::secret::Secret;

pub const SIGNER_ROLE: &str = "roles/iam.serviceAccountTokenCreator";

impl Api {
    pub async fn sign_jwt(&self, account: &str, claims: &Value, project: &str) -> Result<Secret> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Signed {
            signed_jwt: Secret,
        }
        let path = ["v1", "projects", "-", "serviceAccounts", &format!("{account}:signJwt")];
        let call =
            Call::new(format!("sign in as {account}"), &self.endpoints.iam_credentials, &path)?;
        let (grant, project) = (format!("{SIGNER_ROLE} on {account}"), project.to_owned());
        let call = Call { grant, project, ..call };
        let call = call.body(Method::POST, json!({"payload": claims.to_string()}));
        Ok(self.json::<Signed>(call).await?.signed_jwt)
    }
}
