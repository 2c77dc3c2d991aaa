//! What the engine asks of a kind of target.

use super::change::Diff;
use super::claim::Resource;
use super::decision::Decision;
use super::permissions::Permissions;
use crate::google::api::write::Write;
use crate::inventory::reader::Reader;
use crate::reason::Reason;
use crate::values::scope::Place;

/// An output's key, without the target's id, and how to get its value.
pub type Output<State> = (&'static str, fn(&State) -> String);

/// A kind reads (`locate`, `read`, `verify`) and concludes (all the rest, with no I/O). It never
/// writes or retries, and what it remembers between looks is in the look's `Memory`.
pub trait Kind: 'static {
    /// Which resource it is, and what is known of it.
    type State;

    const OUTPUTS: &[Output<Self::State>];

    fn permissions(&self, place: &Place, needs: &mut Permissions);

    /// Identifies the resource, from reads that all targets share.
    async fn locate(&self, reader: &Reader<'_>) -> Result<Self::State, Reason>;

    /// Reads that resource directly, since a listing may lag.
    async fn read(&self, reader: &Reader<'_>, known: &Self::State) -> Result<Self::State, Reason>;

    /// `written` is given if `state` is the first read that shows that write.
    fn decide(&self, _state: &Self::State, _written: Option<&Write>) -> Result<Decision, Reason> {
        Ok(Decision::Done)
    }

    /// Whether the state shows that one of this target's writes has taken effect.
    fn shows(&self, _state: &Self::State, _write: &Write) -> bool {
        false
    }

    /// What it may write to, so that two targets which disagree are caught.
    fn resources(&self, _state: &Self::State) -> Vec<Resource> {
        Vec::new()
    }

    /// The waits that come after its changes, and so never delay them.
    async fn verify(&self, _look: &Reader<'_>, _state: &mut Self::State) -> Result<(), Reason> {
        Ok(())
    }

    /// How it stands at the end. `made` are this target's changes.
    fn summary(&self, state: &Self::State, made: &[Diff]) -> String;

    /// The dangers that it sees and leaves alone.
    fn warnings(&self, _state: &Self::State, _made: &[Diff]) -> Vec<String> {
        Vec::new()
    }
}
