//! Reads that targets share.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::google::error::Result;

/// One value of any type for each key and type.
#[derive(Default)]
pub struct Slots(RefCell<HashMap<(TypeId, String), Rc<dyn Any>>>);

impl Slots {
    pub fn get<T: Default + 'static>(&self, key: &str) -> Rc<T> {
        let mut slots = self.0.borrow_mut();
        let slot = slots.entry((TypeId::of::<T>(), key.to_owned()));
        let slot = slot.or_insert_with(|| Rc::new(T::default())).clone();
        // The key holds the type, so this cannot fail.
        slot.downcast().unwrap_or_default()
    }
}

#[derive(Default)]
pub struct Reads(Slots);

/// Which reads a caller will share.
#[derive(Clone, Copy)]
pub struct Caller {
    /// Any that began at this time or later.
    pub since: Instant,
    /// Whether its requests are part of waiting.
    pub is_waiting: bool,
}

struct Slot<T> {
    latest: RefCell<Option<(Instant, Result<Rc<T>>)>>,
    /// Held during a read. There are two, so that a read-back never queues behind the budget.
    at_once: Mutex<()>,
    at_pace: Mutex<()>,
}

impl<T> Default for Slot<T> {
    fn default() -> Self {
        Self { latest: RefCell::new(None), at_once: Mutex::new(()), at_pace: Mutex::new(()) }
    }
}

impl Reads {
    /// The result of somebody else's read, or else of `read`. A value for which `lasts` holds
    /// serves for the whole run.
    pub async fn get<T: 'static>(
        &self,
        key: &str,
        caller: Caller,
        lasts: impl Fn(&T) -> bool,
        read: impl Future<Output = Result<T>>,
    ) -> Result<Rc<T>> {
        let slot = self.0.get::<Slot<T>>(key);
        let _turn = if caller.is_waiting { &slot.at_pace } else { &slot.at_once }.lock().await;
        if let Some((began, result)) = &*slot.latest.borrow()
            && (*began >= caller.since || result.as_ref().is_ok_and(|value| lasts(value)))
        {
            return result.clone();
        }
        // A large listing is not held twice.
        slot.latest.take();
        let began = Instant::now();
        let result = Box::pin(read).await.map(Rc::new);
        slot.latest.replace(Some((began, result.clone())));
        result
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_read_that_began_too_early_is_not_shared() {
        let (reads, count, start) = (Reads::default(), Cell::new(0), Instant::now());
        let get = async |since| {
            let read = async {
                tokio::time::sleep(Duration::from_secs(2)).await;
                count.set(count.get() + 1);
                Ok(count.get())
            };
            *reads.get("key", Caller { since, is_waiting: false }, |_| false, read).await.unwrap()
        };
        let later = start + Duration::from_secs(1);
        assert_eq!(tokio::join!(get(start), get(start), get(later), get(later)), (1, 1, 2, 2));
    }
}
