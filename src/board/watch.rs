//! Keeping the costly answers for as long as they hold, so that an idle page costs none.

use std::sync::Arc;
use std::time::{Duration, Instant};

use git_workit::{Version, Workit};

use super::overview::{Morning, Reviewed};
use crate::failure::Result;

/// After a look at the worktrees' files, the next waits this many times as long as it took.
const REST: u32 = 10;
const LONGEST_REST: Duration = Duration::from_secs(10);

/// The versions of the tasks, the branches and the files.
pub type State = [Version; 3];

#[derive(Default)]
pub struct Watch {
    /// The state at the last look at the files, and when to look again.
    looked: Option<(State, Instant)>,
    review: Option<(State, Arc<Reviewed>)>,
    morning: Option<((State, i64, usize), Arc<Morning>)>,
}

/// Some things come about by the clock alone, so a page is made again when this changes.
pub fn minute(workit: &Workit) -> i64 {
    workit.now().millis() / 60_000
}

impl Watch {
    /// Only a poll that finds nothing else changed may go without a look at the files. Otherwise a
    /// review follows, and it must not be kept under the version of files that it did not see.
    pub fn state(&mut self, workit: &Workit, is_poll: bool) -> Result<State> {
        let (tasks, branches) = (workit.tasks_version()?, workit.branches_version()?);
        let started = Instant::now();
        match self.looked {
            Some((state, until))
                if is_poll && started < until && state[..2] == [tasks, branches] =>
            {
                Ok(state)
            }
            _ => {
                let state = [tasks, branches, workit.worktrees_version()?];
                let rest = (started.elapsed() * REST).min(LONGEST_REST);
                self.looked = Some((state, Instant::now() + rest));
                Ok(state)
            }
        }
    }

    pub fn review(&mut self, workit: &Workit, state: State) -> Arc<Reviewed> {
        match &self.review {
            Some((seen, review)) if *seen == state && review.review.is_ok() => review.clone(),
            _ => {
                tracing::debug!("the board reviews the branches");
                self.review.insert((state, Arc::new(Reviewed::read(workit)))).1.clone()
            }
        }
    }

    pub fn morning(&mut self, workit: &Workit, state: State, days: usize) -> Result<Arc<Morning>> {
        let key = (state, minute(workit), days);
        Ok(match &self.morning {
            Some((seen, morning)) if *seen == key => morning.clone(),
            _ => self.morning.insert((key, Arc::new(Morning::read(workit, days)?))).1.clone(),
        })
    }
}
