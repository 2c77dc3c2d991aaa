//! Installing and running other programs. One that cannot be had fails the check.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::support::{in_repository, read};

pub fn tools(name: &str) -> PathBuf {
    fs::create_dir_all(in_repository(".tools")).unwrap();
    in_repository(".tools").join(name)
}

/// A command that starts in the repository.
pub fn command(program: impl AsRef<OsStr>, words: &str) -> Command {
    let mut command = Command::new(program);
    command.args(words.split_whitespace()).current_dir(in_repository("")).stdin(Stdio::null());
    command
}

#[track_caller]
pub fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let [out, err] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    assert!(output.status.success(), "{command:?} failed:\n{out}\n{err}");
    out
}

fn install_once(name: &str, packages: &str, install: impl FnOnce(&Path)) -> PathBuf {
    let (prefix, record) = (tools(name), tools(&format!("{name}.installed")));
    if fs::read_to_string(&record).ok().as_deref() != Some(packages) {
        println!("installing {packages}");
        let _ = fs::remove_dir_all(&prefix);
        install(&prefix);
        fs::write(record, packages).unwrap();
    }
    prefix
}

/// An environment from conda-forge, by micromamba.
pub fn conda(name: &str, packages: &str) -> PathBuf {
    install_once(name, packages, |prefix| {
        stdout(
            command(
                "micromamba",
                "create --yes --quiet --override-channels -c conda-forge --prefix",
            )
            .arg(prefix)
            .args(packages.split(' ')),
        );
    })
}

pub fn linter(name: &str) -> PathBuf {
    conda("linters", "actionlint=1.7 cargo-deny=0.19 shellcheck=0.11 zizmor=1.23")
        .join("bin")
        .join(name)
}

pub fn python_environment() -> PathBuf {
    let packages = "check-jsonschema~=0.40.0 google-api-python-client~=2.204";
    install_once("python", packages, |prefix| {
        stdout(command("python3", "-m venv").arg(prefix));
        stdout(&mut command(prefix.join("bin/pip"), &format!("install --quiet {packages}")));
    })
}

/// Runs as root, through sudo if need be.
pub fn as_root(words: &str) -> Command {
    command(if stdout(&mut command("id", "-u")).trim() == "0" { "env" } else { "sudo" }, words)
}

pub fn debian(packages: &str) {
    let status = command("dpkg", &format!("--status {packages}")).output();
    if !status.is_ok_and(|output| output.status.success()) {
        stdout(&mut as_root("apt-get update"));
        stdout(&mut as_root(&format!(
            "DEBIAN_FRONTEND=noninteractive apt-get install --yes {packages}"
        )));
    }
}

/// The files of one of the repository's folders, by their paths in the repository.
pub fn files_in(folder: &str) -> Vec<String> {
    let mut files: Vec<_> = fs::read_dir(in_repository(folder))
        .unwrap()
        .map(|entry| format!("{folder}/{}", entry.unwrap().file_name().display()))
        .collect();
    files.sort();
    files
}

/// Carries out the Dockerfile's build stage on this machine, and returns the static binary.
pub fn release_binary() -> PathBuf {
    let stage = tools("build");
    let _ = fs::remove_dir_all(stage.join("src"));
    for line in read("Dockerfile").lines().take_while(|line| *line != "FROM scratch") {
        if let Some((sources, _)) =
            line.strip_prefix("COPY ").and_then(|paths| paths.rsplit_once(' '))
        {
            fs::create_dir_all(&stage).unwrap();
            stdout(command("cp", &format!("--archive --parents {sources}")).arg(&stage));
        } else if let Some(script) = line.strip_prefix("RUN ") {
            stdout(
                command("sh", "-c")
                    .arg(script)
                    .current_dir(&stage)
                    .env("CARGO_TARGET_DIR", "target"),
            );
        }
    }
    stage.join("target/x86_64-unknown-linux-gnu/release/gke-latch")
}
