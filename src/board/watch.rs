//! Keeping a review for as long as it holds, so that an idle page costs none.

use std::sync::Arc;
use std::time::{Duration, Instant};

use git_workit::{Version, Workit};

use super::overview::{self, Reviewed};
use crate::failure::Result;

/// After a look at the worktrees' files, the next waits this many times as long as it took.
const REST: u32 = 10;
const LONGEST_REST: Duration = Duration::from_secs(10);

/// The versions of the tasks, the branches and the files.
pub type State = [Version; 3];

#[derive(Default)]
pub struct Watch {
    /// The files' version, and when to look again.
    files: Option<(Version, Instant)>,
    review: Option<(State, Arc<Reviewed>)>,
}

impl Watch {
    /// A page that a person has just asked for gets a new look at the files; a poll may not.
    pub fn state(&mut self, workit: &Workit, is_poll: bool) -> Result<State> {
        let started = Instant::now();
        let files = match self.files {
            Some((version, until)) if is_poll && started < until => version,
            _ => {
                let version = workit.worktrees_version()?;
                let rest = (started.elapsed() * REST).min(LONGEST_REST);
                self.files.insert((version, Instant::now() + rest)).0
            }
        };
        Ok([workit.tasks_version()?, workit.branches_version()?, files])
    }

    pub fn review(&mut self, workit: &Workit, state: State) -> Arc<Reviewed> {
        match &self.review {
            Some((seen, review)) if *seen == state && review.is_ok() => review.clone(),
            _ => {
                tracing::debug!("the board reviews the branches");
                self.review.insert((state, Arc::new(overview::review(workit)))).1.clone()
            }
        }
    }
}
