//! Makes a failing case as small as it can be while it still fails.

use crate::case::*;

/// Takes one thing away after another, and keeps each smaller case that still fails.
pub fn shrink(mut case: Case, still_fails: impl Fn(&Case) -> bool) -> Case {
    loop {
        let mut has_shrunk = false;
        let mut index = 0;
        while let Some(smaller) = smaller_cases(&case).into_iter().nth(index) {
            if still_fails(&smaller) {
                case = smaller;
                has_shrunk = true;
            } else {
                index += 1;
            }
        }
        if !has_shrunk {
            return case;
        }
    }
}

struct Variants<'a> {
    original: &'a Case,
    found: Vec<Case>,
}

impl Variants<'_> {
    /// Adds the case that this edit gives, unless the edit changes nothing.
    fn edit(&mut self, edit: impl FnOnce(&mut Case)) {
        let mut case = self.original.clone();
        edit(&mut case);
        if case != *self.original {
            self.found.push(case);
        }
    }

    fn without_each<T>(&mut self, list: impl Fn(&mut Case) -> &mut Vec<T>) {
        for index in 0..list(&mut self.original.clone()).len() {
            self.edit(|case| drop(list(case).remove(index)));
        }
    }
}

fn smaller_cases(original: &Case) -> Vec<Case> {
    let mut variants = Variants { original, found: Vec::new() };
    variants.edit(|case| case.earlier_targets.clear());
    variants.without_each(|case| &mut case.targets);
    variants.without_each(|case| &mut case.earlier_targets);
    variants.without_each(|case| &mut case.allow_inherited);
    variants.without_each(|case| &mut case.drifts);

    variants.without_each(|case| &mut case.history.events);
    variants.without_each(|case| &mut case.history.passing_errors);
    variants.edit(|case| case.history.lasting_error = None);
    variants.edit(|case| case.history.kill_at = None);
    variants.edit(|case| case.history.lag = None);
    variants.edit(|case| case.history.has_delays = false);
    variants.edit(|case| case.history.operation_time = 0);

    variants.without_each(|case| &mut case.project.apps);
    variants.edit(|case| case.project.facts.clear());
    variants.without_each(|case| &mut case.project.facts);
    variants.without_each(|case| &mut case.project.quirks);
    for (index, cluster) in original.project.clusters.iter().enumerate() {
        let mut targets = original.targets.iter().chain(&original.earlier_targets);
        if !targets.any(|target| target.cluster == Some(cluster.name)) {
            variants.edit(|case| {
                case.project.clusters.remove(index);
                case.project.apps.retain(|app| app.cluster != cluster.name);
            });
        }
        variants.edit(|case| case.project.clusters[index].pools = Pools::One);
        variants.edit(|case| case.project.clusters[index].control_plane = ControlPlane::HangsUp);
    }
    for index in 0..original.project.apps.len() {
        variants.edit(|case| case.project.apps[index].flaw = None);
        variants.edit(|case| case.project.apps[index].is_late = false);
    }

    let simplifications: [fn(&mut Backend); 9] = [
        |backend| {
            // Without them, the target might ask nothing that a wildcard may ask.
            if backend.has_iap_block() {
                backend.waits.clear()
            }
        },
        |backend| backend.except.clear(),
        |backend| backend.allow_others.clear(),
        |backend| backend.allows_all_others = false,
        |backend| backend.accepts_iap_off = false,
        |backend| backend.matches_all = false,
        |backend| backend.role = None,
        |backend| backend.condition = None,
        |backend| backend.remove_members.truncate(1),
    ];
    for index in 0..original.targets.len() {
        for simplify in simplifications {
            variants.edit(|case| {
                if let Kind::Backend(backend) = &mut case.targets[index].kind {
                    simplify(backend);
                }
            });
        }
    }
    variants.found
}
