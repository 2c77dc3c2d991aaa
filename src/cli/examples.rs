//! The examples that `arguments` puts in the help. Each command fits in 80 columns, because a
//! command that the terminal has wrapped cannot be pasted.

use crate::config::controls::Command;

pub const OVERVIEW: &str = "\
Examples:
  gke-latch list
  gke-latch --cluster prod --service shop/web \\
    --iap-members group:dev@example.com
  gke-latch --service '*/*' --iap-remove-members user:ana@example.com

`gke-latch help apply` lists the flags that make a target. Each flag has a variable, such as \
LATCH_PROJECT for --project. A flag beats its variable, which beats the config.

Exit codes: 0 as asked, 1 failed, 2 bad config or usage, 3 timed out, 4 plan found a change due.";

const PLAN: &str = r"gke-latch plan --cluster prod --service shop/web \
    --iap-members group:dev@example.com";

const APPLY: &str = r"# After a deploy, let a group in and wait until the app answers:
  gke-latch apply --cluster prod --service shop/web \
    --iap-members group:dev@example.com --url https://shop.example.com/

  # Revoke somebody from every app of the project:
  gke-latch apply --service '*/*' --iap-remove-members user:ana@example.com

  # Admit this machine to the control plane for an hour:
  gke-latch apply --cluster prod --authorize self --reachable

  # After deleting the apps, wait until their load balancers are gone:
  gke-latch apply --cluster prod --wait-for gone";

pub fn of(command: Command) -> String {
    let lines = match command {
        Command::List => "gke-latch list --project shop --format config > latch.yaml",
        Command::Plan => PLAN,
        Command::Apply => APPLY,
        Command::Wait => "gke-latch wait --cluster prod --service shop/web --wait-for healthy",
        Command::External => r#"echo '{"service": "shop/web"}' | gke-latch external"#,
        Command::Validate => "gke-latch validate --config latch.yaml",
        Command::Permissions => "gke-latch permissions --for plan > role.yaml",
        Command::Schema => "gke-latch schema > latch.schema.json",
    };
    format!("Example:\n  {lines}")
}
