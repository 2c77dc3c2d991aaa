//! Where a target's resources are. A `Scope` is the project and cluster as the config gives them.
//! It becomes a `Place` once the credentials have supplied any missing project.

use std::fmt::{self, Display};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use super::names::{Name, Project, is_location};
use crate::values::parse::{from_text, is_not};

/// The three keys that the top level sets and any target may override.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Scope {
    /// A project id or number. Default: the cluster's, the environment's, then the credentials'.
    pub project: Option<Project>,
    /// A cluster's name; its path, projects/P/locations/L/clusters/C; or its kubeconfig context,
    /// gke_P_L_C. In a Pod, `self` is the Pod's own cluster.
    pub cluster: Option<ClusterName>,
    /// The cluster's region or zone. Needed only if two clusters share a name.
    pub location: Option<Name>,
}

impl Scope {
    pub const KEYS: [&str; 3] = ["project", "cluster", "location"];

    /// Fills in from `outer` whatever this scope leaves out. A cluster's path also gives a project.
    pub fn within(self, outer: &Scope) -> Result<Scope, String> {
        let home = |scope: &Scope| scope.cluster.as_ref().and_then(|cluster| cluster.home.clone());
        let path = home(&self);
        let inherited = home(outer).filter(|_| self.cluster.is_none());
        if let (Some((_, in_path)), Some(location)) =
            (path.as_ref().or(inherited.as_ref()), &self.location)
            && in_path != location
        {
            return Err(format!(
                "the cluster's path says {in_path} but `location` says {location}; remove one"
            ));
        }
        if let (Some((in_path, _)), Some(project)) = (&inherited, &self.project)
            && in_path != project
        {
            return Err(format!(
                "the top-level cluster is in project {in_path}, not {project}; give this target \
                 its own `cluster`"
            ));
        }
        let scope = Scope {
            project: self.project.or(path.map(|(project, _)| project)).or(outer.project.clone()),
            location: self.location.or_else(|| outer.location.clone()),
            cluster: self.cluster.or_else(|| outer.cluster.clone()),
        };
        // The location is checked only if there is a cluster. Otherwise it is unused, and may be
        // the `global` that Cloud Build gives as a build's location.
        match scope.offline_place().cluster.and_then(|cluster| cluster.location) {
            Some(location) if !is_location(&location) => Err(is_not(
                &location,
                "a cluster's location; write a region or a zone, as europe-west1 or europe-west1-b",
            )),
            _ => Ok(scope),
        }
    }

    pub fn has_own_cluster(&self) -> bool {
        self.cluster.as_ref().is_some_and(ClusterName::is_own)
    }

    pub fn place(&self, default_project: &str) -> Place {
        let project = self.project.as_deref().unwrap_or(default_project).to_owned();
        let cluster = self.cluster.as_ref().map(|ClusterName { home, name }| {
            let (project, location) = match home {
                Some((project, location)) => (project.to_string(), Some(location)),
                None => (project.clone(), self.location.as_ref()),
            };
            ClusterQuery {
                project,
                location: location.map(Name::to_string),
                name: name.to_string(),
            }
        });
        Place { project, cluster }
    }

    /// The place as far as it is known without credentials.
    pub fn offline_place(&self) -> Place {
        self.place(UNKNOWN_PROJECT)
    }
}

/// A placeholder for the credentials' project, in checks that run without credentials.
pub const UNKNOWN_PROJECT: &str = "PROJECT";

/// A scope whose project is known.
#[derive(Clone, Debug, Default)]
pub struct Place {
    pub project: String,
    pub cluster: Option<ClusterQuery>,
}

impl Place {
    /// The project of the cluster and its NEGs.
    pub fn cluster_project(&self) -> &str {
        self.cluster.as_ref().map_or(&self.project, |cluster| &cluster.project)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ClusterQuery {
    pub project: String,
    pub location: Option<String>,
    pub name: String,
}

/// False only for two different project ids. A project number, or `UNKNOWN_PROJECT`, could be any
/// project.
pub fn may_be_one_project(one: &str, other: &str) -> bool {
    let is_an_id = |project: &str| project.starts_with(|c: char| c.is_ascii_lowercase());
    one == other || !is_an_id(one) || !is_an_id(other)
}

impl ClusterQuery {
    /// Whether both may mean one cluster.
    pub fn may_be(&self, other: &Self) -> bool {
        let locations = self.location.as_ref().zip(other.location.as_ref());
        self.name == other.name
            && may_be_one_project(&self.project, &other.project)
            && locations.is_none_or(|(a, b)| a == b)
    }
}

impl Display for ClusterQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cluster {} in project {}", self.name, self.project)?;
        self.location.iter().try_for_each(|location| write!(f, " ({location})"))
    }
}

#[derive(Clone, Debug)]
pub struct ClusterName {
    /// The project and location, if the cluster was given by its path or its kubeconfig context.
    home: Option<(Project, Name)>,
    name: Name,
}

/// In place of a cluster's name: the cluster that this Pod runs in.
pub const OWN_CLUSTER: &str = "self";

impl ClusterName {
    pub fn at(project: &str, location: &str, name: &str) -> Result<Self, String> {
        Ok(Self { home: Some((project.parse()?, location.parse()?)), name: name.parse()? })
    }

    /// Whether this is `self`. A path that ends in `self` names a real cluster, and does not count.
    pub fn is_own(&self) -> bool {
        self.home.is_none() && *self.name == *OWN_CLUSTER
    }

    pub fn has_project(&self) -> bool {
        self.home.is_some() || self.is_own()
    }
}

#[derive(Clone, Debug)]
pub struct NetworkName {
    pub project: Option<Project>,
    pub name: Name,
}

/// The segments of a name or a path, without the host and version of a URL.
fn segments(text: &str) -> Vec<&str> {
    let path =
        text.find("/projects/").filter(|_| text.starts_with(['/']) || text.starts_with("https://"));
    path.map_or(text, |start| &text[start + 1..]).split('/').collect()
}

impl FromStr for ClusterName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Splitting `gke_P_L_C` is safe, since none of its parts can contain an underscore.
        let context = Vec::from_iter(text.split('_'));
        match (&segments(text)[..], &context[..]) {
            ([name], [_]) => Ok(Self { home: None, name: name.parse()? }),
            ([_], [start, project, location, name]) if start.eq_ignore_ascii_case("gke") => {
                Self::at(project, location, name)
            }
            (["projects", project, "locations" | "zones", location, "clusters", name], _) => {
                Self::at(project, location, name)
            }
            _ => Err(is_not(
                text,
                "a cluster; use its name, projects/P/locations/L/clusters/C, the context \
                 gke_P_L_C that gcloud writes or, in a Pod, self",
            )),
        }
    }
}

impl FromStr for NetworkName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match segments(text)[..] {
            [name] | ["global", "networks", name] => {
                Ok(Self { project: None, name: name.parse()? })
            }
            ["projects", project, "global", "networks", name] => {
                Ok(Self { project: Some(project.parse()?), name: name.parse()? })
            }
            _ => Err(is_not(
                text,
                "a network; use its name, projects/P/global/networks/N or its URL",
            )),
        }
    }
}

from_text!(ClusterName, NetworkName);
