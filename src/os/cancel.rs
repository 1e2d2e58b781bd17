//! Asking work on another thread to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// A switch that ends long work early. Its clones are the same switch, and it cannot be reset.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(Arc<AtomicBool>);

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

    /// Asks the work to stop. It may be called from any thread.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether [`Self::cancel`] has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// For a flag that a signal handler sets.
impl From<Arc<AtomicBool>> for Cancellation {
    fn from(flag: Arc<AtomicBool>) -> Self {
        Self(flag)
    }
}
