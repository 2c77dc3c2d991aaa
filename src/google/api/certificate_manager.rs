//! Reads from Certificate Manager, for `wait_for: certificate`: a certificate map's entries, and
//! the certificates that those entries or a proxy name.

use serde::Deserialize;
use serde_json::Value;

use super::listing::Gaps;
use super::pager::Pages;
use super::{Api, Call, Link};
use crate::google::error::Result;

pub const LIST_ENTRIES: &str = "certificatemanager.certmapentries.list";
pub const GET_CERTIFICATE: &str = "certificatemanager.certs.get";
/// Each request counts three times in the budget. This API allows a project only 300 requests a
/// minute, and a wait then makes fewer than 90.
const COST: u32 = 3;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct MapEntry {
    /// `None` for the primary entry, which serves any host that has no entry of its own.
    pub hostname: Option<String>,
    pub certificates: Vec<Link>,
    pub state: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ManagerCertificate {
    pub san_dnsnames: Vec<String>,
    pub expire_time: String,
    /// Null if it is self-managed.
    pub managed: Value,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Entries {
    certificate_map_entries: Vec<MapEntry>,
    unreachable: Vec<String>,
}

impl Api {
    pub async fn map_entries(&self, map: &Link) -> Result<Vec<MapEntry>> {
        let action = format!("list the entries of certificate map {}", map.name());
        let mask = "certificateMapEntries(hostname,certificates,state),nextPageToken,unreachable";
        let call = self.in_manager(&action, map, &["certificateMapEntries"], LIST_ENTRIES)?;
        let (mut entries, mut unreachable) = (Vec::new(), Vec::new());
        let mut pages = Pages::new(self, call.query("pageSize", "1000").query("fields", mask));
        while let Some(page) = pages.next::<Entries>().await? {
            entries.extend(page.certificate_map_entries);
            unreachable.extend(page.unreachable);
        }
        Gaps::new(&action, unreachable).require_none_in(None).map(|()| entries)
    }

    pub async fn manager_certificate(&self, link: &Link) -> Result<ManagerCertificate> {
        let action = format!("read certificate {}", link.name());
        let call = self.in_manager(&action, link, &[], GET_CERTIFICATE)?;
        self.json(call.query("fields", "sanDnsnames,expireTime,managed")).await
    }

    fn in_manager(
        &self,
        action: &str,
        link: &Link,
        below: &[&str],
        permission: &str,
    ) -> Result<Call> {
        let mut path = vec!["v1"];
        path.extend(link.path().split('/').chain(below.iter().copied()));
        let call = Call::new(action.to_owned(), &self.endpoints.certificate_manager, &path)?;
        Ok(Call { cost: COST, ..call.needs(permission, link.project()) })
    }
}
