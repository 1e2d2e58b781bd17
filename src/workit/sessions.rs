//! Agents' sessions, as their hosts' hooks report them.

use std::path::PathBuf;

use super::Workit;
use crate::sessions::{AgentSession, PlaceInLine};
use crate::{Result, sessions};

impl Workit {
    /// This environment's session. `host_process` lets lists tell when the host has died.
    pub fn agent_session(&self, host_process: Option<u32>) -> AgentSession<'_> {
        sessions::agent_session(&self.tasks, host_process)
    }

    /// Whether [`Self::run`] has started this process, or one that it descends from. The run then
    /// briefs the agent and records its turns, and leaves nothing for a hook to do.
    pub fn is_in_run(&self) -> bool {
        self.tasks.environment().mark().is_some()
    }

    /// The place of an event of this environment's session. `arrival` grows with each event.
    pub fn place_in_line(&self, arrival: u64) -> PlaceInLine {
        sessions::place_in_line(&self.tasks, arrival)
    }

    /// Waits for the session's earlier events, and for the index. It records nothing, so a hook
    /// that runs out of time here can leave its event to another process.
    pub fn wait_in_line(&self, place: &PlaceInLine) -> Result<()> {
        sessions::wait_in_line(&self.tasks, place)
    }

    /// The checkout in which this environment's session works, for a long-lived server. It goes by
    /// the session's claims and by where hooks last saw it, and fails with
    /// [`crate::Code::Ambiguous`] rather than guess.
    pub fn session_checkout(&self) -> Result<PathBuf> {
        sessions::session_checkout(&self.tasks)
    }
}
