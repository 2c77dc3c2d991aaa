//! The environment variables, read once from the `Host` and then passed around as a value.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::host::Host;

/// A variable or flag with this value counts as not given. It is for templates that must always
/// pass a value.
const UNSET: &str = "(unset)";

pub fn is_left_out(value: &str) -> bool {
    value.trim() == UNSET
}

#[derive(Clone, Default)]
pub struct Env {
    values: BTreeMap<String, String>,
    /// The variables that are set but empty.
    blank: BTreeSet<String>,
    /// The variables whose values are not UTF-8.
    garbled: BTreeMap<String, OsString>,
    directory: PathBuf,
}

impl Env {
    pub fn of(host: &dyn Host) -> Self {
        let mut env = Self { directory: host.directory(), ..Self::default() };
        for (name, value) in host.variables() {
            let name = name.to_string_lossy().into_owned();
            env.set(&name, &value.to_string_lossy());
            if value.to_str().is_none() {
                env.garbled.insert(name, value);
            }
        }
        env
    }

    /// Sets a variable. `get` does not return an empty value, but `is_blank` reports it, because
    /// some variables must not be empty.
    pub fn set(&mut self, name: &str, value: &str) {
        if value.trim().is_empty() {
            self.blank.insert(name.to_owned());
        } else if !is_left_out(value) {
            self.remove(name);
            self.values.insert(name.to_owned(), value.to_owned());
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.values.remove(name);
        self.blank.remove(name);
        self.garbled.remove(name);
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.untrimmed(name).map(str::trim)
    }

    /// The variable as a resolved path, which need not be UTF-8.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        let path = self.garbled.get(name).map(Path::new).or(self.get(name).map(Path::new));
        path.map(|path| self.resolve(path))
    }

    /// Resolves a path that the user gave against the host's directory.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.directory.join(path)
    }

    pub fn untrimmed(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    pub fn is_blank(&self, name: &str) -> bool {
        self.blank.contains(name)
    }

    pub fn is_garbled(&self, name: &str) -> bool {
        self.garbled.contains_key(name)
    }

    /// The first of these variables that is set, with its name.
    pub fn first(&self, names: &[&'static str]) -> Option<(&'static str, &str)> {
        names.iter().find_map(|&name| Some((name, self.get(name)?)))
    }

    /// The names of all variables that are set, including the empty ones.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.values.keys().chain(&self.blank).map(String::as_str)
    }

    /// Names and untrimmed values.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn on_cloud_run(&self) -> bool {
        self.get("CLOUD_RUN_JOB").is_some()
    }
}

impl<'a> FromIterator<(&'a str, &'a str)> for Env {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a str)>>(pairs: I) -> Self {
        let mut env = Self::default();
        for (name, value) in pairs {
            env.set(name, value);
        }
        env
    }
}
