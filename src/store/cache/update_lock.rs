//! The right to change a cache. Others wait for its holder for as long as that shows signs of life.

use std::fs::File;
use std::io::{self, ErrorKind, Write as _};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::os::{self, Cancellation, Disk, OrLog as _};

/// How often a holder that is at work adds a byte to the lock file.
const HEARTBEAT: Duration = Duration::from_millis(100);
/// A holder that has added none for this long is stuck, as after Ctrl-Z.
const LONGEST_SILENCE: Duration = Duration::from_secs(1);
/// The heartbeat has its own thread, so it would outlast a read that hangs.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    No,
    WhileItWorks,
}

/// An OS lock, so it dies with its process.
pub struct UpdateLock(File);

impl UpdateLock {
    pub(super) fn take(
        path: &Path,
        disk: Disk,
        wait: Wait,
        cancellation: &Cancellation,
    ) -> Option<Self> {
        let file = open(path, disk).or_log("opening a cache's lock")?;
        let beats = || file.metadata().map(|file| file.len()).ok();
        let started = Instant::now();
        let (mut heard, mut heard_at) = (None, started);
        loop {
            let patience = if wait == Wait::No { Duration::ZERO } else { HEARTBEAT };
            if os::lock_within(patience, || file.try_lock()).or_log("locking a cache")? {
                return Some(Self(file));
            }
            if beats() != heard {
                (heard, heard_at) = (beats(), Instant::now());
            }
            let is_stuck = heard_at.elapsed() > LONGEST_SILENCE || started.elapsed() > LONGEST_WAIT;
            if wait == Wait::No || is_stuck || cancellation.is_cancelled() {
                tracing::debug!(?path, is_stuck, "going on without the cache's lock");
                return None;
            }
        }
    }

    /// For work that may be long, and that others should wait for.
    pub fn while_working<T>(&self, work: impl FnOnce() -> T) -> T {
        let (working, ended) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || self.beat_until(&ended));
            let result = work();
            drop(working);
            result
        })
    }

    fn beat_until(&self, ended: &mpsc::Receiver<()>) {
        let mut has_beaten = false;
        while ended.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
            has_beaten |= (&self.0).write_all(b".").or_log("a heartbeat").is_some();
        }
        if has_beaten {
            self.0.set_len(0).or_log("clearing the heartbeats");
        }
    }
}

fn open(path: &Path, disk: Disk) -> io::Result<File> {
    let dir = path.parent().unwrap_or(path);
    if !path.symlink_metadata().is_ok_and(|file| file.is_file()) {
        // Whatever has our folder's name, or our file's, is damage too.
        if dir.is_file() {
            super::clear(dir);
        } else if path.symlink_metadata().is_ok_and(|file| !file.is_file()) {
            super::clear(path);
        }
        match disk.within(dir, || disk.create(path, b"")) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            created => drop(created?),
        }
    }
    match File::options().append(true).open(path) {
        // Another user, such as root, has left it in a folder that is ours to change.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            tempfile::tempfile_in(dir).and_then(|_| File::open(path))
        }
        opened => opened,
    }
}
