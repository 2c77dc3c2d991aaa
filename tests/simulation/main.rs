//! Runs the whole program on random projects, configs and histories, and checks it against a model.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `SIMULATION_SEEDS` | One seed, such as `17`, or a range, such as `0..10000`. |
//! | `SIMULATION_LOG` | `shrunken` or `whole` prints the program's log for that form of a case. |

#[path = "../support/mod.rs"]
mod support;

mod case;
mod cloud;
mod describe;
mod facts;
mod generate;
mod model;
mod properties;
mod shrink;
mod stage;
mod state;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::thread;

use crate::case::Case;
use crate::properties::{Findings, Property, Violation};

const ALWAYS_USES_REAL_BINARY: bool = false;
const DEFAULT_SEEDS: Range<u64> = 0..300;

#[test]
fn every_seed_has_every_property() {
    let seeds = seeds();
    let Tally { failures, outcomes } = check_all(seeds.clone());

    let log = variable("SIMULATION_LOG");
    assert!(["", "shrunken", "whole"].contains(&log.as_str()), "SIMULATION_LOG is {log}");
    if log == "whole" {
        for seed in seeds.clone() {
            let case = generate::case(seed);
            println!("==== Seed {seed} ====\n{case}");
            check(&case, true);
        }
    }

    // Shrinking is slow, so only the first seed of each property is shown in full.
    let mut summary = String::new();
    for (property, seeds) in &failures {
        let first = *seeds.keys().next().expect("a failing seed");
        explain(first, *property, log == "shrunken");
        summary += &format!("\n{property:?}, failing seeds: {}", seeds.len());
        for (seed, detail) in seeds.iter().take(10) {
            summary += &format!("\n  {seed}: {}", detail.lines().next().unwrap_or_default());
        }
    }
    assert!(failures.is_empty(), "{summary}");

    // Cases that never got far would violate nothing.
    if seeds == DEFAULT_SEEDS {
        let expected = ["changed", "failed", "not_applicable", "pending", "unchanged"];
        assert_eq!(Vec::from_iter(outcomes), expected);
    }
}

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}

fn seeds() -> Range<u64> {
    let text = variable("SIMULATION_SEEDS");
    let number = |text: &str| text.parse::<u64>().expect("SIMULATION_SEEDS is N or FIRST..END");
    match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None if text.is_empty() => DEFAULT_SEEDS,
        None => number(&text)..number(&text) + 1,
    }
}

#[derive(Default)]
struct Tally {
    /// For each property that fails, its seeds and what went wrong.
    failures: BTreeMap<Property, BTreeMap<u64, String>>,
    outcomes: BTreeSet<String>,
}

/// Checks the seeds on every core.
fn check_all(seeds: Range<u64>) -> Tally {
    let seeds = Mutex::new(seeds);
    let next_seed = || seeds.lock().unwrap().next();
    let tally = Mutex::new(Tally::default());
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(seed) = next_seed() {
                    let findings = check(&generate::case(seed), false);
                    let mut tally = tally.lock().unwrap();
                    tally.outcomes.extend(findings.outcomes);
                    for Violation { property, detail } in findings.violations {
                        tally.failures.entry(property).or_default().entry(seed).or_insert(detail);
                    }
                }
            });
        }
    });
    tally.into_inner().unwrap()
}

fn check(case: &Case, shows_log: bool) -> Findings {
    let result = catch_unwind(AssertUnwindSafe(|| properties::check(case, shows_log)));
    result.unwrap_or_else(|panic| {
        let detail = panic.downcast_ref::<String>().cloned().unwrap_or_default();
        let violation = Violation { property: Property::NothingPanics, detail };
        Findings { violations: vec![violation], ..Findings::default() }
    })
}

/// Prints a shrunken case, and the command that replays it.
fn explain(seed: u64, property: Property, shows_log: bool) {
    let violation_in = |case: &Case, shows_log| {
        let findings = check(case, shows_log);
        findings.violations.into_iter().find(|it| it.property == property)
    };
    let case = shrink::shrink(generate::case(seed), |case| violation_in(case, false).is_some());
    println!("==== Seed {seed} violates {property:?} ====\n{case}");
    match violation_in(&case, shows_log) {
        Some(violation) => println!("Violation: {}", violation.detail),
        None => println!("It did not fail again, so something other than the seed decides it."),
    }
    let variables = format!("SIMULATION_SEEDS={seed} SIMULATION_LOG=shrunken");
    println!("Replay: {variables} cargo test --test simulation -- --nocapture\n");
}
