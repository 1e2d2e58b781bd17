//! Holding a checkout for one outside action, such as a deploy or a rebase.

use std::fs::File;
use std::io::Write as _;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Tasks;
use crate::error::Fault;
use crate::git::IoContext;
use crate::model::{Actor, Timestamp, secrets};
use crate::os::{self, Child, Ending, OrLog as _};
use crate::{Error, Result};

/// `status` takes the lock for an instant to see whether anyone holds it.
const LEAST_PATIENCE: Duration = Duration::from_millis(50);

/// An action to run under the checkout's lock.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Lock<'a> {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// How long to wait for another holder.
    pub wait: Duration,
    /// Once this is set the command is ended.
    pub cancel: Option<&'a AtomicBool>,
    /// Send the command's standard output to standard error.
    pub quiet_stdout: bool,
    /// Told, before the command runs, of an earlier action whose holder was killed.
    pub on_abandoned: Option<&'a dyn Fn(&Action)>,
}

/// An action that took a checkout's lock and has not reported its end.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Action {
    /// Whether it is still going.
    pub state: ActionState,
    /// Who began it.
    pub holder: Actor,
    /// What they ran, with secrets masked.
    pub command: Vec<String>,
    /// When.
    pub since: Timestamp,
    /// What its command finds in `WORKIT_LOCK`. It is stored, and left out of answers.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    id: String,
}

/// Whether an action is still going.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ActionState {
    /// Its holder is alive.
    Running,
    /// Its holder was killed. The lock is free, and nobody knows how far it got.
    OutcomeUnknown,
}

impl Tasks {
    fn lock_path(&self) -> PathBuf {
        self.repo().git_dir.join("workit-action")
    }

    fn recorded_action(&self) -> Option<Action> {
        let record =
            os::read_if_present(&self.lock_path()).or_log("reading the lock's record")??;
        if record.is_empty() {
            return None;
        }
        serde_json::from_slice(&record).or_log("reading the lock's record")
    }

    pub fn action(&self) -> Option<Action> {
        self.live_action().map(|action| Action { id: String::new(), ..action })
    }

    fn live_action(&self) -> Option<Action> {
        let file = File::open(self.lock_path()).ok()?;
        // Read under the lock if it is free, or a holder that is just leaving would look killed.
        let state = if file.try_lock_shared().is_ok() {
            ActionState::OutcomeUnknown
        } else {
            ActionState::Running
        };
        self.recorded_action().map(|action| Action { state, ..action })
    }

    pub fn lock(&self, lock: &Lock) -> Result<i32> {
        let Some((program, arguments)) = lock.command.split_first() else {
            return Err(Error::invalid("there is no command to run", "give one after `--`"));
        };
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&self.dir);
        if lock.quiet_stdout {
            command.stdout(std::io::stderr());
        }
        let environment = self.environment();
        // At a terminal it stays in our process group, so that it can prompt.
        let child = Child {
            cancel: lock.cancel,
            cancellation: Some(environment.cancellation.clone()),
            detach: !environment.interactive,
            ..Child::default()
        };
        let run = |command| {
            child.run(command, &mut |_, _| {}).map_err(|error| cannot_run(program, &error))
        };
        let held = environment.held_lock.clone().unwrap_or_default();
        if self.live_action().is_some_and(|action| {
            action.state == ActionState::Running && held.split(' ').any(|id| id == action.id)
        }) {
            return run(command).map(|ending| ending.exit_code());
        }
        let path = self.lock_path();
        let mut file = self.repo().disk.open_in_place(&path).writing(&path)?;
        let is_cancelled = || lock.cancel.is_some_and(|flag| flag.load(Ordering::Relaxed));
        let try_lock = || if is_cancelled() { Ok(()) } else { file.try_lock() };
        if !os::lock_within(lock.wait.max(LEAST_PATIENCE), try_lock).writing(&path)?
            || is_cancelled()
        {
            let by = |action: Action| {
                format!(
                    " by {} for `{}` since {}",
                    action.holder,
                    shell_words::join(action.command),
                    action.since
                )
            };
            return Err(Fault::Busy(format!(
                "this checkout is locked{}",
                self.recorded_action().map(by).unwrap_or_default()
            ))
            .into());
        }
        if let (Some(action), Some(tell)) = (self.recorded_action(), lock.on_abandoned) {
            tell(&Action { state: ActionState::OutcomeUnknown, ..action });
        }
        let action = Action {
            state: ActionState::Running,
            holder: self.store.identity().reader(),
            command: secrets::mask_arguments(&lock.command),
            since: self.now(),
            id: environment.new_uuid().to_string(),
        };
        let record = serde_json::to_vec(&action).expect("all keys are strings");
        file.set_len(0)
            .and_then(|()| file.write_all(&record))
            .and_then(|()| file.sync_all())
            .writing(&path)?;
        command.env("WORKIT_LOCK", format!("{held} {}", action.id).trim());
        let ending = run(command);
        // An action that was cut short stays on record.
        if !matches!(ending, Ok(Ending::Cancelled)) {
            file.set_len(0).writing(&path)?;
        }
        ending.map(|ending| ending.exit_code())
    }
}

pub fn cannot_run(program: &str, error: &std::io::Error) -> Error {
    Error::invalid(
        format!("cannot run {program}: {error}"),
        "the command runs with no shell; for pipes or variables use `sh -c '...'`",
    )
}
