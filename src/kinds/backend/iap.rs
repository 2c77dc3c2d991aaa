//! The keys of a backend's `iap` block.

use std::collections::{BTreeSet, HashSet};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

use crate::kinds::check::{Context, Mistake, require, require_consistent};
use crate::kinds::demand::Demand;
use crate::values::member::Member;
use crate::values::names::Role;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, expecting = "IAP keys, such as `members`")]
pub struct Iap {
    /// Members to grant, such as group:developers@example.com.
    members: Option<Vec<Member>>,
    /// Members to take out of every binding that admits them; with `role` or `condition`, that one.
    pub remove_members: Vec<Member>,
    /// The binding ends with exactly `members`, and no other binding may admit anybody else.
    pub exclusive: bool,
    /// Members whose other bindings are left alone and accepted. `true`: all.
    #[schemars(schema_with = "members_or_true")]
    pub allow_others: Others,
    /// Default: roles/iap.httpsResourceAccessor.
    pub role: Role,
    /// An IAM condition on the binding.
    pub condition: Option<Condition>,
    /// After granting, wait until IAP is on. Default: true, unless the target only revokes.
    require_enabled: Option<bool>,
    /// Accept allUsers and allAuthenticatedUsers in `members`.
    allow_public: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a condition's `title` and `expression`")]
pub struct Condition {
    /// A short name for the condition.
    pub title: String,
    /// The condition, in CEL.
    pub expression: String,
    /// A longer explanation. It is part of the binding's identity, like the other two.
    pub description: Option<String>,
}

fn members_or_true(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": ["array", "boolean"], "items": {"type": "string"}})
}

#[derive(Deserialize)]
#[serde(try_from = "Vec<String>")]
pub enum Others {
    All,
    /// By identity.
    These(HashSet<String>),
}

impl Default for Others {
    fn default() -> Self {
        Self::These(HashSet::new())
    }
}

impl TryFrom<Vec<String>> for Others {
    type Error = String;

    fn try_from(items: Vec<String>) -> Result<Self, String> {
        match &items[..] {
            [word] if word.eq_ignore_ascii_case("true") => Ok(Self::All),
            [word] if word.eq_ignore_ascii_case("false") => Ok(Self::default()),
            _ => {
                let members = items.iter().map(|item| item.parse().map(|it: Member| it.identity()));
                members.collect::<Result<_, _>>().map(Self::These)
            }
        }
    }
}

impl Iap {
    /// With a condition or another role, a target is about that one binding.
    pub fn is_for_one_binding(&self) -> bool {
        self.condition.is_some() || self.role != Role::default()
    }

    /// Whether it revokes, and so answers for every way in.
    pub fn shuts_out(&self) -> bool {
        self.revokes() && !self.is_for_one_binding() && !matches!(self.allow_others, Others::All)
    }

    pub fn allows(&self, identity: &str) -> bool {
        matches!(&self.allow_others, Others::These(allowed) if allowed.contains(identity))
    }

    pub fn only_removes(&self) -> bool {
        !self.remove_members.is_empty() && self.members().is_empty() && !self.exclusive
    }

    pub fn members(&self) -> &[Member] {
        self.members.as_deref().unwrap_or_default()
    }

    pub fn revokes(&self) -> bool {
        self.exclusive || !self.remove_members.is_empty()
    }

    pub fn only_revokes(&self) -> bool {
        self.revokes() && self.members().is_empty()
    }

    pub fn waits_until_enabled(&self) -> bool {
        self.require_enabled.unwrap_or(!self.only_revokes())
    }

    /// Whether IAP is to let anonymous callers through.
    pub fn admits_anybody(&self) -> bool {
        self.members().iter().any(|member| member.identity() == "allUsers")
    }

    pub fn demand(&self) -> Demand {
        let condition = self.condition.as_ref().map(|c| (&c.title, &c.expression, &c.description));
        Demand {
            parts: Some(BTreeSet::from([format!("{} {condition:?}", self.role)])),
            wants: self.members().iter().map(Member::identity).collect(),
            rejects: self.remove_members.iter().map(Member::identity).collect(),
            exclusive: self.exclusive,
            version: condition.map(|(title, it, _)| (format!("{} {title}", self.role), it.clone())),
        }
    }

    pub fn check(&self, context: &Context) -> Result<(), Mistake> {
        context.forbid_skip("iap.require_enabled", self.waits_until_enabled())?;
        let is_public = self.members().iter().any(Member::is_public);
        let advice = "allUsers and allAuthenticatedUsers open the backend to the public; if that \
                      is meant, set `iap.allow_public: true` in a config";
        require(!is_public || self.allow_public, "iap.members", advice)?;
        let advice = "IAP allows no condition on a public member; remove one of them";
        require(!is_public || self.condition.is_none(), "iap.condition", advice)?;
        let advice = "a `deleted:` member cannot be granted; name the live one";
        require(!self.members().iter().any(Member::is_deleted), "iap.members", advice)?;
        if let Some(Condition { title, expression, .. }) = &self.condition {
            let advice = "a condition's `title` and `expression` cannot be empty";
            require(!title.is_empty() && !expression.is_empty(), "iap.condition", advice)?;
        }
        let advice = "`exclusive` needs `members`; to revoke everybody, write `members: []`";
        require(!self.exclusive || self.members.is_some(), "iap.exclusive", advice)?;
        require_consistent(&self.demand(), "iap.remove_members")
    }
}
