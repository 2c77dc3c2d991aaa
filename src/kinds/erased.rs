//! Hides which kind a target is, so that the layers above handle all alike.

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;

use super::change::Diff;
use super::claim::Resource;
use super::decision::Decision;
use super::kind::Kind;
use super::permissions::Permissions;
use crate::google::api::write::Write;
use crate::inventory::reader::Reader;
use crate::reason::Reason;
use crate::values::scope::Place;

type Pending<'a, T> = LocalBoxFuture<'a, Result<T, Reason>>;

/// Output values by key, without the target's id.
pub type Outputs = Vec<(&'static str, String)>;

/// A `Kind`, whatever its state's type.
pub trait AnyKind {
    fn permissions(&self, place: &Place, needs: &mut Permissions);
    fn locate<'a: 'b, 'b>(&'a self, reader: Reader<'b>) -> Pending<'b, Box<dyn Located + 'a>>;
}

impl<K: Kind> AnyKind for K {
    fn permissions(&self, place: &Place, needs: &mut Permissions) {
        Kind::permissions(self, place, needs);
    }

    fn locate<'a: 'b, 'b>(&'a self, reader: Reader<'b>) -> Pending<'b, Box<dyn Located + 'a>> {
        let located = async move {
            let state = Kind::locate(self, &reader).await?;
            Ok(Box::new(WithState { kind: self, state }) as Box<dyn Located>)
        };
        located.boxed_local()
    }
}

/// A target with its resource's latest state. The methods are those of `Kind`.
pub trait Located {
    fn read<'b>(&'b mut self, reader: Reader<'b>) -> Pending<'b, ()>;
    fn verify<'b>(&'b mut self, reader: Reader<'b>) -> Pending<'b, ()>;
    fn decide(&self, written: Option<&Write>) -> Result<Decision, Reason>;
    fn shows(&self, write: &Write) -> bool;
    fn resources(&self) -> Vec<Resource>;
    fn outputs(&self) -> Outputs;
    fn summary(&self, made: &[Diff]) -> String;
    fn warnings(&self, made: &[Diff]) -> Vec<String>;
}

struct WithState<'a, K: Kind> {
    kind: &'a K,
    state: K::State,
}

impl<K: Kind> Located for WithState<'_, K> {
    fn read<'b>(&'b mut self, reader: Reader<'b>) -> Pending<'b, ()> {
        let read = async move {
            self.state = self.kind.read(&reader, &self.state).await?;
            Ok(())
        };
        read.boxed_local()
    }

    fn verify<'b>(&'b mut self, reader: Reader<'b>) -> Pending<'b, ()> {
        async move { self.kind.verify(&reader, &mut self.state).await }.boxed_local()
    }

    fn decide(&self, written: Option<&Write>) -> Result<Decision, Reason> {
        self.kind.decide(&self.state, written)
    }

    fn shows(&self, write: &Write) -> bool {
        self.kind.shows(&self.state, write)
    }

    fn resources(&self) -> Vec<Resource> {
        self.kind.resources(&self.state)
    }

    fn outputs(&self) -> Outputs {
        K::OUTPUTS.iter().map(|(key, value)| (*key, value(&self.state))).collect()
    }

    fn summary(&self, made: &[Diff]) -> String {
        self.kind.summary(&self.state, made)
    }

    fn warnings(&self, made: &[Diff]) -> Vec<String> {
        self.kind.warnings(&self.state, made)
    }
}
