//! Writes `latch-outputs.json` and `latch-outputs.env`, from which later steps read a run's
//! results.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Report, TargetReport};
use crate::engine::outcome::Status;

const JSON: &str = "latch-outputs.json";
const SHELL: &str = "latch-outputs.env";

#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {cause}", path.display())]
pub struct WriteError {
    pub path: PathBuf,
    pub cause: io::Error,
}

pub fn default_dir() -> &'static Path {
    Some(Path::new("/workspace")).filter(|dir| dir.is_dir()).unwrap_or(Path::new("."))
}

pub fn exist_in(dir: &Path) -> bool {
    [JSON, SHELL].iter().any(|name| dir.join(name).exists())
}

pub fn paths(dir: &Path) -> String {
    format!("{}, {}", dir.join(JSON).display(), dir.join(SHELL).display())
}

/// Writes both files. The second is written even if the first fails, so that it keeps no old
/// values.
pub fn write(dir: &Path, report: &Report) -> Result<(), WriteError> {
    match write_shell(dir, report) {
        Ok(()) => write_json(dir, report),
        Err(error) => write_json(dir, &Report::empty(Status::Failed)).and(Err(error)),
    }
}

pub fn write_shell(dir: &Path, report: &Report) -> Result<(), WriteError> {
    replace(dir, SHELL, &shell(report))
}

pub fn write_json(dir: &Path, report: &Report) -> Result<(), WriteError> {
    replace(dir, JSON, &format!("{:#}\n", document(report)))
}

pub fn document(report: &Report) -> Value {
    let entry = |TargetReport { subject, message, .. }: &TargetReport| {
        let entry = json!({"kind": subject.kind, "outcome": subject.outcome, "message": message});
        (subject.id.clone(), entry)
    };
    let targets: Value = report.targets.iter().map(entry).collect();
    let outputs = report.flat_outputs();
    json!({"schema": 1, "status": report.status, "outputs": outputs, "targets": targets})
}

fn shell(report: &Report) -> String {
    let line = |(key, value): &(String, String)| {
        format!("export {}='{}'\n", key.to_uppercase(), value.replace('\'', r"'\''"))
    };
    report.outputs.iter().map(line).collect()
}

/// Replaces a file atomically.
pub fn replace(dir: &Path, name: &str, text: &str) -> Result<(), WriteError> {
    let path = dir.join(name);
    let attempt = || {
        std::fs::create_dir_all(dir)?;
        // Later steps may run as another user.
        let mut file = tempfile::Builder::new()
            .prefix(".latch-")
            .permissions(Permissions::from_mode(0o644))
            .tempfile_in(dir)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        // A mounted bucket uploads a file when it is closed, and Rust ignores an error from
        // closing. So the file is read back. That is done before the rename, because afterwards a
        // parallel step may have replaced the file.
        let closed = file.into_temp_path();
        if std::fs::read(&closed)? != text.as_bytes() {
            return Err(io::Error::other("it reads back differently"));
        }
        Ok(closed.persist(&path)?)
    };
    attempt().map_err(|cause| WriteError { path: path.clone(), cause })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5, ..crate::values::seeded() })]

        #[test]
        fn any_value_survives_the_shell(
            values in prop::collection::vec(r#"(['"\\` ;é#*!a]|\$\(echo x\)|\$HOME){0,8}"#, 100)
        ) {
            let named = (0..).map(|n| format!("k{n}")).zip(values.clone());
            let report = Report { outputs: named.collect(), ..Report::empty(Status::Succeeded) };
            let mut script = shell(&report);
            script.extend((0..values.len()).map(|n| format!("printf '%s\\n' \"$K{n}\"\n")));
            let mut sh = std::process::Command::new("/bin/sh");
            let printed = sh.env_clear().args(["-c", &script]).output().unwrap().stdout;
            assert_eq!(Vec::from_iter(String::from_utf8(printed).unwrap().lines()), values);
        }
    }
}
