//! A link to a resource, from one of Google's replies. Links are compared and taken apart, but
//! never fetched, so a reply cannot send a token to another host.

use std::rc::Rc;

use serde::Deserialize;

/// The path from `projects/` on, since links differ in host and API version.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(from = "String")]
pub struct Link(Rc<str>);

impl From<String> for Link {
    fn from(url: String) -> Self {
        let start = if url.starts_with("projects/") {
            0
        } else {
            url.find("/projects/").map_or(0, |slash| slash + 1)
        };
        Self(url[start..].into())
    }
}

impl Link {
    pub fn path(&self) -> &str {
        &self.0
    }

    /// The full URL, as Compute writes it.
    pub fn url(&self) -> String {
        format!("https://www.googleapis.com/compute/v1/{}", self.0)
    }

    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    /// The name that follows `collection`, as in `zones/NAME`.
    pub fn get(&self, collection: &str) -> Option<&str> {
        let mut segments = self.0.split('/');
        while let Some(segment) = segments.next() {
            if segment != "global" {
                let name = segments.next();
                if segment == collection {
                    return name;
                }
            }
        }
        None
    }

    pub fn is_neg(&self) -> bool {
        self.get("networkEndpointGroups").is_some()
    }

    pub fn project(&self) -> &str {
        self.get("projects").unwrap_or_default()
    }

    /// The resource's zone or region. `None` if it is global.
    pub fn location(&self) -> Option<&str> {
        self.get("zones").or(self.get("regions"))
    }

    pub fn zone(&self) -> &str {
        self.get("zones").unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_may_be_named_like_a_collection() {
        let link = Link::from(
            "https://www.googleapis.com/compute/beta/projects/zones/zones/z/instanceGroups/global"
                .to_owned(),
        );
        assert_eq!(
            (link.project(), link.zone(), link.get("instanceGroups")),
            ("zones", "z", Some("global"))
        );
        assert_eq!(
            Link::from("projects/p/global/networks/n".to_owned()).get("networks"),
            Some("n")
        );
    }
}
