//! Checks, after a target's edits, that the ranges under `remove` and `release` are no longer
//! admitted. No I/O.

use ipnet::Ipv4Net;

use super::keys::AuthorizedNetworksSettings;
use super::list::{State, expiry_of, name_of, tag_of};
use crate::google::api::cluster::CidrBlock;
use crate::reason::{Reason, Sort};
use crate::values::address::Address;
use crate::values::text::{list, quote};

impl AuthorizedNetworksSettings {
    /// Fails if a removed range is still admitted, by a wider range or because the list is off.
    /// That is accepted if the target itself adds the wider range or turns the list off.
    pub(super) fn require_removed(&self, state: &State) -> Result<(), Reason> {
        if self.enabled == Some(false) {
            return Ok(());
        }
        for removed in self.remove.iter().filter_map(|address| address.range(state.own)) {
            if !state.outcome().enabled {
                let off = self.list_is_off(&state.cluster);
                let cause = format!("{removed} is still admitted: {}", off.cause);
                return Err(Reason { sort: Sort::Unmet, cause, ..off });
            }
            let covers = |block: &&CidrBlock| block.range().is_some_and(|it| it.contains(&removed));
            let mut wider = state.outcome().cidr_blocks.iter().filter(covers);
            if let Some(block) = wider.find(|block| !self.adds(state, block)) {
                let cause = format!("{removed} is still admitted, by {block}");
                let hint = "Remove that range too or, if it is meant to stay, name it in this \
                            target's `add`";
                return Err(Reason::unmet(cause).hint(hint));
            }
        }
        Ok(())
    }

    /// Fails if a range under `release` still has an expiring entry, as it does if the names
    /// differ.
    pub(super) fn require_released(&self, state: &State) -> Result<(), Reason> {
        let stays = |block: &&CidrBlock| {
            expiry_of(block).is_some() && self.releases(state, block).next().is_some()
        };
        let kept = state.outcome().cidr_blocks.iter().find(stays);
        let Some(block) = kept.filter(|_| !self.skips_missing) else { return Ok(()) };
        let name =
            name_of(block).map_or("no name".to_owned(), |name| format!("the name {}", quote(name)));
        let cause = format!("{block} stays, since it has {name} and may be somebody else's");
        let skip = self.spelling.spell("if_missing: skip");
        Err(Reason::unmet(cause)
            .hint("If it is yours, give the same `name` under `release`, in a config")
            .hint(format!("To leave it to expire, set {skip}")))
    }

    /// Called if the runner's address was never in the list. The address may have changed during
    /// the job, so a `release` of `self` fails if a temporary entry could be the earlier address.
    pub(super) fn require_no_earlier_self(&self, state: &State) -> Result<(), Reason> {
        let released = self.release.iter().find(|entry| entry.cidr == Address::Own);
        let Some((own, released)) = state.own.zip(released).filter(|_| !self.skips_missing) else {
            return Ok(());
        };
        let is_one_address = |range: Ipv4Net| range.prefix_len() == 32;
        // An entry with a job's tag is removed by that job's post step.
        let may_be_own = |block: &&CidrBlock| {
            block.range().is_some_and(is_one_address)
                && expiry_of(block).is_some()
                && tag_of(block).is_none()
                && name_of(block) == released.name()
                && !self.adds(state, block)
        };
        let earlier: Vec<_> = state.outcome().cidr_blocks.iter().filter(may_be_own).collect();
        if earlier.is_empty() {
            return Ok(());
        }
        let cause = format!("this runner's address, {own}, is not among the authorized networks");
        Err(Reason::refused(cause).hint(format!(
            "It may have changed since it was admitted, and these are still there: {}. Release \
             the address in the opening step's output `self` or, if they are other jobs', set {}",
            list(earlier),
            self.spelling.spell("if_missing: skip")
        )))
    }
}
