//! The host must not wait long for a hook, and a build of the index can take longer. An event that
//! is still waiting for it goes to a process in the background.

use std::io::Write as _;
use std::os::unix::process::CommandExt as _;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use git_workit::PlaceInLine;

use super::input::Input;

/// Past this, the host has waited long enough.
const TIME_LIMIT: Duration = Duration::from_secs(5);
/// The end of that time is kept for an event that has begun to be recorded.
const TIME_TO_RECORD: Duration = Duration::from_secs(1);
/// So that processes do not pile up behind one that hangs.
const TIME_LIMIT_IN_BACKGROUND: Duration = Duration::from_mins(30);
/// Tells the process in the background when its event arrived.
const ARRIVAL: &str = "WORKIT_HOOK_ARRIVAL";

/// An event of which nothing has been recorded.
pub struct Waiting {
    pub event: String,
    pub input: Input,
    pub place: PlaceInLine,
}

/// Ends this process in time. A write that is cut short loses nothing that was acknowledged.
pub struct Deadline {
    /// In microseconds since 1970.
    pub arrival: u64,
    /// Whether this is the process in the background, whose reply nobody reads.
    pub has_passed: bool,
    waiting: Arc<Mutex<Option<Waiting>>>,
}

impl Deadline {
    pub fn start() -> Self {
        let handed_over = std::env::var(ARRIVAL).ok().and_then(|time| time.parse().ok());
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
        let (arrival, has_passed) = (handed_over.unwrap_or(now), handed_over.is_some());
        let waiting = Arc::new(Mutex::new(None::<Waiting>));
        let watched = waiting.clone();
        std::thread::spawn(move || {
            if has_passed {
                std::thread::sleep(TIME_LIMIT_IN_BACKGROUND);
                std::process::exit(0)
            }
            std::thread::sleep(TIME_LIMIT - TIME_TO_RECORD);
            // The lock is held until the exit, so that only one process records the event.
            if let Some(waiting) = &*lock(&watched) {
                if let Err(error) = waiting.hand_over(arrival) {
                    tracing::warn!(%error, "handing the event over");
                }
                std::process::exit(0)
            }
            std::thread::sleep(TIME_TO_RECORD);
            std::process::exit(0)
        });
        Self { arrival, has_passed, waiting }
    }

    /// If time runs out during `wait`, the event is handed over and this does not return.
    pub fn wait_or_hand_over<T>(&self, event: Waiting, wait: impl FnOnce() -> T) -> T {
        *lock(&self.waiting) = Some(event);
        let result = wait();
        *lock(&self.waiting) = None;
        result
    }
}

fn lock(waiting: &Mutex<Option<Waiting>>) -> MutexGuard<'_, Option<Waiting>> {
    waiting.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Waiting {
    fn hand_over(&self, arrival: u64) -> Result<(), Box<dyn std::error::Error>> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["hook", &self.event]).env(ARRIVAL, arrival.to_string()).process_group(0);
        // As its output, the place is held from before the host goes on until the process ends.
        command.stdin(Stdio::piped()).stdout(self.place.hold()?).stderr(Stdio::null());
        // Through a pipe, since a prompt must not reach the disk unmasked.
        let mut pipe = command.spawn()?.stdin.ok_or("it has no input")?;
        Ok(pipe.write_all(self.input.to_json().as_bytes())?)
    }
}
