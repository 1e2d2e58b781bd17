//! The record of the work: turns, requirements and decisions.

use super::Workit;
use crate::Result;
use crate::model::Task;
use crate::model::turn::NewTurn;
use crate::tasks::{NewDecision, Target, TurnEnd};

impl Workit {
    /// Opens a turn in this session, which ends an open one as interrupted. Repeating the open
    /// turn's start writes nothing. Secrets in the request are masked.
    ///
    /// ```
    /// use git_workit::{NewTurn, Query, Target, TurnEnd, TurnStatus};
    ///
    /// # let (workit, _sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// let mut turn = NewTurn::default();
    /// turn.request = Some("Add the cache".into());
    /// workit.start_turn(&Target::current(), &turn)?;
    /// workit.finish_turn(&Target::current(), &TurnEnd::new(TurnStatus::NeedsInput, "How large?"))?;
    ///
    /// let mut query = Query::default();
    /// query.waiting = true;
    /// assert_eq!(workit.list(&query)?.total, 1);
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn start_turn(&self, target: &Target, turn: &NewTurn) -> Result<Task> {
        self.tasks.start_turn(target, turn)
    }

    /// Ends this session's open turn. Repeating the latest result writes nothing.
    pub fn finish_turn(&self, target: &Target, end: &TurnEnd) -> Result<Task> {
        crate::sessions::record_hosts_turn(&self.tasks)?;
        self.tasks.finish_turn(target, end)
    }

    /// Asks a person something, which makes the task wait until somebody else writes a note or a
    /// decision. It ends this session's open turn, or else is a turn of its own.
    pub fn ask(&self, target: &Target, question: &str) -> Result<Task> {
        crate::sessions::record_hosts_turn(&self.tasks)?;
        self.tasks.ask(target, question)
    }

    /// Makes closing need fresh passing evidence of this name.
    pub fn require(&self, target: &Target, name: &str) -> Result<Task> {
        self.tasks.require(target, name)
    }

    /// As [`Self::require`], for several names in one write.
    pub fn require_all(&self, target: &Target, names: &[&str]) -> Result<Task> {
        self.tasks.require_all(target, names)
    }

    /// Drops requirements. The gate still asks for one that main has, or that those who do the work
    /// drop although somebody else added it.
    pub fn drop_requirements(&self, target: &Target, names: &[&str]) -> Result<Task> {
        self.tasks.drop_requirements(target, names)
    }

    /// Records a decision, takes one back, or both.
    pub fn decide(&self, target: &Target, decision: &NewDecision) -> Result<Task> {
        self.tasks.decide(target, decision)
    }
}
