//! Installing and running other programs. One that cannot be had fails the check.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::{Scene, in_repository, read};

pub fn tools(name: &str) -> PathBuf {
    fs::create_dir_all(in_repository(".tools")).unwrap();
    // An environment stores its own path, which must outlast a checkout that only links to it.
    in_repository(".tools").canonicalize().unwrap().join(name)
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
    // Another run of the checks may be installing the same thing.
    let lock = fs::File::create(tools(&format!("{name}.lock"))).unwrap();
    lock.lock().unwrap();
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
    pip("python", "check-jsonschema~=0.40.0 google-api-python-client~=2.204")
}

/// With the linter and the type checker for the script that uses it.
pub fn python_with_google_auth() -> PathBuf {
    pip("google-auth", "google-auth[requests]~=2.63 mypy~=2.5 ruff~=0.17.8")
}

fn pip(name: &str, packages: &str) -> PathBuf {
    install_once(name, packages, |prefix| {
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

/// Puts a shell script in the scene's `bin`, in a program's place.
pub fn stand_in(scene: &Scene, program: &str, script: &str) {
    let path = scene.write(&format!("bin/{program}"), format!("#!/bin/sh -eu\n{script}\n"));
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// The files of one of the repository's folders, by their paths in the repository. Hidden files
/// and subfolders are left out.
pub fn files_in(folder: &str) -> Vec<String> {
    let mut files: Vec<_> = fs::read_dir(in_repository(folder))
        .unwrap()
        .map(|entry| format!("{folder}/{}", entry.unwrap().file_name().display()))
        .filter(|file| !file.starts_with(&format!("{folder}/.")) && in_repository(file).is_file())
        .collect();
    files.sort();
    files
}

/// The static binary, as the image has it.
pub fn release_binary() -> PathBuf {
    build_stage("build", str::to_owned)
}

/// Carries out the Dockerfile's build stage on this machine, in a folder of `.tools`, and returns
/// the binary. `adapt` may rewrite each `RUN` line.
pub fn build_stage(folder: &str, adapt: impl Fn(&str) -> String) -> PathBuf {
    let stage = tools(folder);
    for sources in ["src", "tests"] {
        let _ = fs::remove_dir_all(stage.join(sources));
    }
    fs::create_dir_all(&stage).unwrap();
    let dockerfile = read("Dockerfile").replace("\\\n", "");
    for line in dockerfile.lines().take_while(|line| *line != "FROM scratch") {
        if let Some(paths) = line.strip_prefix("COPY ") {
            let (sources, _) = paths.rsplit_once(' ').unwrap();
            stdout(command("cp", &format!("--archive --parents {sources}")).arg(&stage));
        } else if let Some(script) = line.strip_prefix("RUN ") {
            let mut shell = command("sh", "-c");
            stdout(shell.arg(adapt(script)).current_dir(&stage).env("CARGO_TARGET_DIR", "target"));
        }
    }
    stage.join("image/gke-latch")
}

/// Waits in real time until `holds`, where there is no scene to ask.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let give_up = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < give_up, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}
