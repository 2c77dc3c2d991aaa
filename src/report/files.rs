//! `latch-outputs.json` and `latch-outputs.env`.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Report;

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

pub fn write(dir: &Path, report: &Report) -> Result<(), WriteError> {
    // Both are tried, so that one's failure leaves no old values in the other. The JSON goes
    // last, since its status speaks for both.
    let shell = replace(dir, SHELL, &shell(report));
    shell.and(replace(dir, JSON, &format!("{:#}\n", document(report))))
}

pub fn document(report: &Report) -> Value {
    let targets: Value =
        report.targets.iter().map(|target| (target.id.clone(), json!(target))).collect();
    json!({"schema": 1, "status": report.status, "outputs": report.flat_outputs(), "targets": targets})
}

fn shell(report: &Report) -> String {
    report
        .outputs
        .iter()
        .map(|(key, value)| {
            format!("export {}='{}'\n", key.to_uppercase(), value.replace('\'', r"'\''"))
        })
        .collect()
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
        // A bucket mount uploads on close, and Rust drops a failed close in silence, so it is read
        // back. That comes before the rename, after which a parallel step may have replaced it.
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
    use super::*;
    use crate::report::Status;

    #[test]
    fn any_value_survives_the_shell() {
        let mut random = fastrand::Rng::with_seed(7);
        let pieces =
            ["'", "\"", "\\", "$(echo x)", "`", "$HOME", " ", ";", "é", "#", "*", "!", "a"];
        let values: Vec<String> = (0..500)
            .map(|_| (0..random.usize(0..8)).map(|_| random.choice(pieces).unwrap()).collect())
            .collect();
        let outputs =
            values.iter().enumerate().map(|(n, value)| (format!("k{n}"), value.clone())).collect();
        let mut script = shell(&Report { outputs, ..Report::empty(Status::Succeeded) });
        script.extend((0..values.len()).map(|n| format!("printf '%s\\n' \"$K{n}\"\n")));
        let printed = std::process::Command::new("/bin/sh")
            .env_clear()
            .args(["-c", &script])
            .output()
            .unwrap()
            .stdout;
        assert_eq!(String::from_utf8(printed).unwrap().lines().collect::<Vec<_>>(), values);
    }
}
