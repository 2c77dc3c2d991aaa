//! The keys of a backend's `iap` block, and the questions that the other files ask about them.

use std::collections::{BTreeSet, HashMap, HashSet};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::google::api::iap::Binding;
use crate::kinds::check::{Context, Mistake, require, require_consistent};
use crate::kinds::demand::Demand;
use crate::values::member::Member;
use crate::values::names::Role;
use crate::yaml::shorthand::{Shorthand, TextOrMap};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, expecting = "IAP keys, such as `members`")]
pub struct Iap {
    /// The members to grant the role to, each with its prefix, such as group:dev@example.com.
    members: Option<Vec<Member>>,
    /// The members to revoke. They leave every binding that admits them or, if `role` or
    /// `condition` is set, only that binding.
    pub remove_members: Vec<Member>,
    /// Remove everybody but `members` from the binding, and fail if another grant admits anybody.
    /// Only a literal `members: []` revokes everybody.
    pub exclusive: bool,
    /// The members whose other grants fail no check, unless they are in `remove_members`.
    /// `exclusive` still removes them from its own binding. `true` turns every check off, even the
    /// check that a revoked member is out.
    #[schemars(schema_with = "members_or_true")]
    pub allow_others: Others,
    /// The binding's role. Default: roles/iap.httpsResourceAccessor.
    pub role: Role,
    /// An IAM condition on the binding. The role and the condition's `title` identify the binding.
    pub condition: Option<Condition>,
    /// True waits until IAP is on, and false accepts that it is off. By default a grant waits, and
    /// a target that only revokes fails, unless it is a wildcard.
    require_enabled: Option<bool>,
    /// Accept allUsers and allAuthenticatedUsers in `members`.
    allow_public: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(expecting = "a condition's `title` and `expression`")]
pub struct Condition {
    /// A short name for the condition.
    pub title: String,
    /// The condition, in CEL.
    pub expression: String,
    /// A longer explanation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

impl Condition {
    pub fn of(binding: &Binding) -> Option<Self> {
        let stored = binding.condition.as_ref()?;
        let field = |name: &str| stored[name].as_str().unwrap_or_default().to_owned();
        let description = Some(field("description"));
        Some(Self { title: field("title"), expression: field("expression"), description }.trimmed())
    }

    /// Without the white space and the empty description that make no difference to it.
    pub fn trimmed(&self) -> Self {
        let description = self.description.as_deref().map(str::trim).filter(|it| !it.is_empty());
        Self {
            title: self.title.trim().to_owned(),
            expression: self.expression.trim().to_owned(),
            description: description.map(str::to_owned),
        }
    }
}

/// A grant above the backend services that `exclusive` accepts.
#[derive(Deserialize, JsonSchema)]
pub struct InheritedGrant {
    /// The member who holds the grant.
    member: Member,
    /// Accept the member only under a condition with this expression. Absent: under any, or none.
    expression: Option<String>,
}

impl Shorthand for InheritedGrant {
    const EXPECTING: &str = "a member, or {member, expression}";
    const KEYS: &[&str] = &["member", "expression"];

    fn of_text(text: &str) -> Result<Self, String> {
        Ok(Self { member: text.parse()?, expression: None })
    }
}

/// The entries of `allow_inherited`: for each member's identity, the expressions that it is listed
/// with. `None` accepts any.
#[derive(Default)]
pub struct AllowedInherited(HashMap<String, Vec<Option<String>>>);

impl AllowedInherited {
    pub fn new(entries: &[TextOrMap<InheritedGrant>]) -> Self {
        let mut by_member: HashMap<_, Vec<_>> = HashMap::new();
        for entry in entries {
            let expression = entry.expression.as_ref().map(|it| it.trim().to_owned());
            by_member.entry(entry.member.identity()).or_default().push(expression);
        }
        Self(by_member)
    }

    pub fn lists(&self, identity: &str) -> bool {
        self.0.contains_key(identity)
    }

    pub fn accepts(&self, identity: &str, expression: Option<&str>) -> bool {
        let mut listed = self.0.get(identity).into_iter().flatten();
        listed.any(|listed| listed.is_none() || listed.as_deref() == expression)
    }
}

fn members_or_true(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": ["array", "boolean"], "items": {"type": "string"}})
}

#[derive(Deserialize)]
#[serde(try_from = "Vec<String>")]
pub enum Others {
    All,
    /// The members' identities.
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
    /// Whether the target has a condition or another role, and so edits only that one binding. Its
    /// checks, if it has any, still cover every binding.
    pub fn is_for_one_binding(&self) -> bool {
        self.condition.is_some() || self.role != Role::default()
    }

    pub fn is_a_plain_grant(&self) -> bool {
        !self.revokes() && self.condition.is_none()
    }

    /// Another role, or `allow_others: true`, exempts a target from the checks of `rule::check`.
    fn is_exempt(&self) -> bool {
        self.role != Role::default() || matches!(self.allow_others, Others::All)
    }

    /// Whether the target revokes access, and must then check that no other grant, on any level,
    /// still admits those members.
    pub fn shuts_out(&self) -> bool {
        self.revokes() && !self.is_exempt()
    }

    /// Whether the policy is checked after the target's edit.
    pub fn is_checked(&self) -> bool {
        (self.revokes() || self.condition.is_some()) && !self.is_exempt()
    }

    /// Whether the target must read custom roles, to know which of them let a member pass IAP.
    pub fn reads_roles(&self) -> bool {
        self.shuts_out() || !self.remove_members.is_empty() && !self.is_for_one_binding()
    }

    /// Whether the target fails if IAP is off, since its revocation then keeps nobody out. A target
    /// that also grants waits for IAP instead.
    pub fn fails_if_off(&self) -> bool {
        self.shuts_out() && self.only_revokes() && self.require_enabled.is_none()
    }

    /// Whether `allow_others` names this member. `true` names nobody: see `is_exempt`.
    pub fn lists_as_allowed(&self, identity: &str) -> bool {
        matches!(&self.allow_others, Others::These(allowed) if allowed.contains(identity))
    }

    pub fn only_removes(&self) -> bool {
        !self.remove_members.is_empty() && self.members().is_empty() && !self.exclusive
    }

    pub fn members(&self) -> &[Member] {
        self.members.as_deref().unwrap_or_default()
    }

    pub fn grants(&self, identity: &str) -> bool {
        self.members().iter().any(|member| member.identity() == identity)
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
        self.grants("allUsers")
    }

    pub fn demand(&self) -> Demand {
        let condition = self.condition.as_ref().map(Condition::trimmed);
        let binding = format!("{} {:?}", self.role, condition.as_ref().map(|it| &it.title));
        let version = format!("{:?}", condition.map(|it| (it.expression, it.description)));
        Demand {
            parts: Some(BTreeSet::from([format!("{binding} {version}")])),
            wants: self.members().iter().map(Member::identity).collect(),
            rejects: self.remove_members.iter().map(Member::identity).collect(),
            exclusive: self.exclusive,
            version: self.condition.is_some().then_some((binding, version)),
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
