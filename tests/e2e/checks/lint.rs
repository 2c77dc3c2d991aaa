use crate::tools::*;

#[test]
fn scripts() {
    stdout(&mut command(linter("shellcheck"), ".ci/run tests/e2e/run"));
}

#[test]
fn licences_bans_and_sources() {
    print!(
        "{}",
        stdout(&mut command(linter("cargo-deny"), "--locked check licenses bans sources"))
    );
}
