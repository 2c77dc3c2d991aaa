//! The examples in the help. Each line fits 80 columns, since a wrapped command cannot be pasted.

use crate::config::controls::Command;

pub const OVERVIEW: &str = "\
Examples:
  gke-latch list --project shop
  gke-latch plan --config latch.yaml

`gke-latch help apply` lists the flags that make a target. Each flag has a variable, such as \
LATCH_PROJECT for --project. A flag beats its variable, which beats the config.

Exit codes: 0 as asked, 1 failed, 2 bad config or usage, 3 timed out, 4 plan found a change due.";

pub fn of(command: Command) -> String {
    let lines = match command {
        Command::List => "gke-latch list --project shop --format config > latch.yaml",
        Command::Plan => "gke-latch plan --config latch.yaml",
        Command::Apply => "gke-latch apply --config latch.yaml",
        Command::Wait => "gke-latch wait --cluster prod --service shop/web",
        Command::External => r#"echo '{"service": "shop/web"}' | gke-latch external"#,
        Command::Validate => "gke-latch validate --config latch.yaml",
        Command::Permissions => "gke-latch permissions --for plan > role.yaml",
        Command::Schema => "gke-latch schema > latch.schema.json",
    };
    format!("Example:\n  {lines}")
}
