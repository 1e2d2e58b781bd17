//! Locks that all checkouts of one clone share. Each ends with the process that holds it.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::Store;
use crate::Result;
use crate::git::{self, IoContext};
use crate::os::{self, OrLog as _};

/// What to do while a lock is another's.
#[derive(Clone, Copy, Default)]
pub struct Waiter<'a> {
    /// Called once, if there is a wait.
    pub on_wait: Option<&'a dyn Fn()>,
    /// Ends the wait, as the environment's cancellation does.
    pub cancel: Option<&'a AtomicBool>,
}

#[derive(Clone, Copy)]
pub struct Locks<'a> {
    store: &'a Store,
}

impl<'a> Locks<'a> {
    pub(super) fn new(store: &'a Store) -> Self {
        Self { store }
    }

    /// A local file, opened to be locked or appended to.
    pub fn open(self, name: &str) -> Result<File> {
        let (path, disk) = (self.store.local().path(name), self.store.repo.disk.unsynced());
        let dir = path.parent().unwrap_or(&path);
        Ok(disk.within(dir, || disk.open_in_place(&path)).writing(&path)?)
    }

    /// `None` if it is another's.
    pub fn try_take(self, name: &str) -> Result<Option<File>> {
        let name = format!("locks/{name}");
        let file = self.open(&name)?;
        let is_taken = os::lock_within(Duration::ZERO, || file.try_lock());
        Ok(is_taken.writing(&self.store.local().path(&name))?.then_some(file))
    }

    /// Whether somebody has it. It makes no file.
    pub fn is_held(self, name: &str) -> bool {
        let file = File::open(self.store.local().path(&format!("locks/{name}")));
        file.is_ok_and(|it| it.try_lock_shared().is_err())
    }

    /// Waits in line, first come first served. `None` if that takes too long, or cannot be done.
    pub fn queue(self, name: &str) -> Option<File> {
        let file = self.open(&format!("locks/{name}")).or_log(name)?;
        super::writer::queue_for(file, &self.store.environment.cancellation).or_log(name)?
    }

    pub fn take(self, name: &str, waiter: Waiter) -> Result<File> {
        self.take_any(&[name.into()], waiter)
    }

    /// Takes whichever of `names` is free first.
    pub fn take_any(self, names: &[String], waiter: Waiter) -> Result<File> {
        let files = names.iter().map(|name| self.open(&format!("locks/{name}")));
        let mut files = files.collect::<Result<Vec<_>>>()?;
        let taken = self.wait_for_any(&files, &self.store.local().path("locks"), waiter)?;
        Ok(files.swap_remove(taken))
    }

    pub(super) fn wait_for_any(
        self,
        files: &[File],
        place: &Path,
        waiter: Waiter,
    ) -> Result<usize> {
        let (mut on_wait, mut pause) = (waiter.on_wait, Duration::from_millis(1));
        loop {
            for (n, file) in files.iter().enumerate() {
                match file.try_lock() {
                    Ok(()) => return Ok(n),
                    Err(TryLockError::WouldBlock) => {}
                    Err(TryLockError::Error(error)) => Err(error).writing(place)?,
                }
            }
            on_wait.take().into_iter().for_each(|tell| tell());
            self.store.environment.check_cancelled()?;
            if waiter.cancel.is_some_and(|flag| flag.load(Ordering::Relaxed)) {
                return Err(git::Error::Cancelled.into());
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(50));
        }
    }
}
