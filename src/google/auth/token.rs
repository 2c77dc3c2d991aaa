//! An access token and the time to renew it. Every source of credentials returns one.

use std::time::Duration;

use serde::Deserialize;
use tokio::time::Instant;

use crate::google::error::Result;
use crate::google::http::client::Reply;
use crate::values::secret::Secret;

/// Without `userinfo.email`, Kubernetes RBAC sees a service account as a number, not as its
/// address.
pub const SCOPES: [&str; 2] = [
    "https://www.googleapis.com/auth/cloud-platform",
    "https://www.googleapis.com/auth/userinfo.email",
];

/// All token endpoints share one set of slots and one rate limit.
pub const TOKEN_API: &str = "tokens";

pub struct Token {
    pub secret: Secret,
    renew_at: Instant,
}

impl Token {
    /// With no stated lifetime, assume the shortest that Google gives: five minutes.
    pub fn lasting(secret: Secret, seconds: Option<u64>) -> Self {
        let lifetime = Duration::from_secs(seconds.unwrap_or(300).min(24 * 3600));
        let margin = (lifetime / 2).min(Duration::from_secs(60));
        Self { secret, renew_at: Instant::now() + (lifetime - margin) }
    }

    pub fn is_due(&self) -> bool {
        Instant::now() >= self.renew_at
    }

    pub fn of_reply(action: &str, reply: Reply) -> Result<Self> {
        #[derive(Deserialize)]
        struct Granted {
            access_token: Secret,
            expires_in: Option<u64>,
        }
        let granted: Granted = reply.or_error(action)?.json(action)?;
        Ok(Self::lasting(granted.access_token, granted.expires_in))
    }
}
