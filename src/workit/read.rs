//! Reading tasks.

use serde_json::value::RawValue;

use super::Workit;
use crate::Result;
use crate::model::{FormerTask, Summary, Task, TaskId, Timestamp};
use crate::tasks::{Activity, CheckoutStatus, Listing, LogEntry, Names, Query, Version};

impl Workit {
    /// Unclosed tasks unless the query says otherwise, the latest first.
    pub fn list(&self, query: &Query) -> Result<Listing> {
        self.tasks.list(query)
    }

    /// As [`Self::list`], with each task as the JSON of its [`Summary`]. With no limit, this
    /// is about twice as quick as listing thousands of tasks and serializing them.
    pub fn list_as_json(&self, query: &Query) -> Result<Listing<Box<RawValue>>> {
        self.tasks.list_as_json(query)
    }

    /// The tasks that can be started, the most urgent first: open and unclaimed, with no blocker,
    /// open question or unclosed child, and with every need closed other than as stopped. A task
    /// below one that is paused, stopped or waiting on a need is left out too.
    pub fn ready(&self, query: &Query) -> Result<Listing> {
        self.tasks.ready(query)
    }

    /// As [`Self::list`], for tasks whose title, body, notes, decisions or findings hold a word
    /// that starts with each of `words`.
    ///
    /// ```
    /// use git_workit::{NewDecision, NewTask, Query, Target};
    ///
    /// # let (workit, _sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// workit.start(&NewTask::new("Cache lookups"))?;
    /// workit.decide(&Target::current(), &NewDecision::new("Entries expire hourly"))?;
    /// assert_eq!(workit.search("cache expir", &Query::default())?.total, 1);
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn search(&self, words: &str, query: &Query) -> Result<Listing> {
        self.tasks.search(words, query)
    }

    /// The tasks that `text` names, as it would for [`Self::show`], and then those that
    /// [`Self::search`] finds by it: a title before other text, and unclosed before closed. Old ids
    /// and labels match in any case. With no text, as [`Self::list`].
    pub fn find(&self, text: &str, query: &Query) -> Result<Listing> {
        self.tasks.find(text, query)
    }

    /// Why a search found a task: the passage that has the first of `words` that its title lacks.
    pub fn mention(&self, words: &str, task: &Summary) -> Result<Option<String>> {
        self.tasks.mention(words, task)
    }

    /// The labels and assignees that are in use.
    pub fn names(&self) -> Result<Names> {
        self.tasks.names()
    }

    /// The summaries of those of `tasks` that are here.
    pub fn summaries(&self, tasks: &[TaskId]) -> Result<Vec<Summary>> {
        self.tasks.summaries(tasks)
    }

    /// A task's events, oldest first: all of them, or the newest `limit`.
    pub fn log(&self, name: Option<&str>, limit: Option<usize>) -> Result<Vec<LogEntry>> {
        self.tasks.log(name, limit)
    }

    /// As [`Self::log`], of only the events that are no older than `since`.
    pub fn log_since(
        &self,
        name: Option<&str>,
        since: Option<Timestamp>,
        limit: Option<usize>,
    ) -> Result<Vec<LogEntry>> {
        self.tasks.log_since(name, since, limit)
    }

    /// The events of all tasks that are no older than `since`, oldest first: all of them, or the
    /// newest `limit`.
    ///
    /// ```
    /// use git_workit::NewTask;
    ///
    /// # let (workit, _sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// workit.add(&NewTask::new("Cache lookups"))?;
    /// assert_eq!(workit.activity(None, Some(50))?[0].title, "Cache lookups");
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn activity(
        &self,
        since: Option<Timestamp>,
        limit: Option<usize>,
    ) -> Result<Vec<Activity>> {
        self.tasks.activity(since, limit)
    }

    /// The task that `name` finds. With none, the checkout's current task, or the one it closed last.
    pub fn show(&self, name: Option<&str>) -> Result<Task> {
        self.tasks.show(name)
    }

    /// A task as it was at one of its revisions, which may also be given by its event's id.
    pub fn show_at(&self, name: Option<&str>, revision: &str) -> Result<Task> {
        self.tasks.show_at(name, revision)
    }

    /// Where this checkout stands.
    pub fn status(&self) -> Result<CheckoutStatus> {
        self.tasks.status()
    }

    /// The task that a write with no task named would go to, if it exists yet.
    pub fn current_task(&self) -> Result<Option<TaskId>> {
        self.tasks.current_task()
    }

    /// The task that this checkout had last and has no more.
    pub fn former_task(&self) -> Result<Option<FormerTask>> {
        self.tasks.former_task()
    }

    /// Changes when any task does, by a write, a sync, plain git or the lapse of a claim. It starts
    /// no process, and costs no more with many tasks. Take it before the reads that it stands for.
    ///
    /// ```
    /// use git_workit::NewTask;
    ///
    /// # let (workit, _sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// let seen = workit.tasks_version()?;
    /// assert_eq!(workit.tasks_version()?, seen);
    /// workit.add(&NewTask::new("Cache lookups"))?;
    /// assert_ne!(workit.tasks_version()?, seen);
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn tasks_version(&self) -> Result<Version> {
        self.tasks.tasks_version()
    }

    /// Changes when a local or remote branch moves, or a worktree comes, goes or switches branches.
    /// It does not see uncommitted edits; [`Self::worktrees_version`] does.
    pub fn branches_version(&self) -> Result<Version> {
        self.tasks.branches_version()
    }

    /// Changes when a file in any worktree does, a setting, or what `land` has found out. It costs
    /// about a `git status` for each worktree. While all three versions stay the same, so does a review.
    pub fn worktrees_version(&self) -> Result<Version> {
        self.tasks.worktrees_version()
    }
}
