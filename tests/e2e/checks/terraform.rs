//! Real Terraform, with its providers from a filesystem mirror.

mod apis;
mod cli;
mod external;
mod inputs;
mod kubeconfig;
mod lifecycle;
mod roles;
mod teardown;
