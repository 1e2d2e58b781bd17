//! Asking work on another thread to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Nursery;

/// A switch that ends long work early. Its clones are the same switch, and it cannot be reset.
#[derive(Clone, Debug, Default)]
pub struct Cancellation {
    flag: Arc<AtomicBool>,
    /// What ends the work's short-lived children if we are killed, in place of the system.
    pub(super) nursery: Option<Arc<Nursery>>,
}

impl Cancellation {
    /// One that cancels itself when the time is up.
    pub(crate) fn after(time: std::time::Duration) -> Self {
        let switch = Self::default();
        let timer = switch.clone();
        std::thread::spawn(move || {
            std::thread::sleep(time);
            timer.cancel();
        });
        switch
    }

    /// The same switch, for work whose children are to be in `nursery`.
    pub(crate) fn within(self, nursery: &Arc<Nursery>) -> Self {
        Self { nursery: Some(nursery.clone()), ..self }
    }

    /// It ends early if the work is cancelled.
    pub(crate) fn sleep(&self, time: std::time::Duration) {
        let began = std::time::Instant::now();
        while let Some(left) = time.checked_sub(began.elapsed()).filter(|_| !self.is_cancelled()) {
            std::thread::sleep(left.min(std::time::Duration::from_millis(50)));
        }
    }

    /// Asks the work to stop. It may be called from any thread.
    pub fn cancel(&self) {
        self.flag.store(true, Ordering::Relaxed);
    }

    /// Whether [`Self::cancel`] has been called.
    pub fn is_cancelled(&self) -> bool {
        self.flag.load(Ordering::Relaxed)
    }
}

/// For a flag that a signal handler sets.
impl From<Arc<AtomicBool>> for Cancellation {
    fn from(flag: Arc<AtomicBool>) -> Self {
        Self { flag, nursery: None }
    }
}
