//! Opening, changing and closing tasks.

use super::Workit;
use crate::Result;
use crate::model::Task;
use crate::model::progress::Note;
use crate::tasks::{Close, Edit, NewTask, Target};

impl Workit {
    /// Ends a task. A plain close is refused while a requirement lacks fresh passing evidence, or
    /// a finding or a child is open. It gives `verified` only on evidence that main's rules accept.
    pub fn close(&self, target: &Target, close: &Close) -> Result<Task> {
        self.tasks.close(target, close)
    }

    /// Opens an active task and binds it to this checkout. The task that was bound here stays unclosed.
    pub fn start(&self, new: &NewTask) -> Result<Task> {
        self.tasks.start(new)
    }

    /// Opens a task that is bound to no checkout.
    pub fn add(&self, new: &NewTask) -> Result<Task> {
        self.tasks.add(new)
    }

    /// Records progress. The checkout's task is created if it has none.
    ///
    /// ```
    /// use git_workit::{Code, Note, Target};
    ///
    /// # let (workit, _sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// let task = workit.note(&Target::current(), &Note::new("The parser is in"))?;
    ///
    /// // A write from an old view of the task can ask to be refused.
    /// let mut target = Target::task(task.id);
    /// target.expect = Some(task.revision.to_string());
    /// workit.note(&target, &Note::new("The printer is in"))?;
    /// let late = workit.note(&target, &Note::new("Only the parser is in")).unwrap_err();
    /// assert_eq!(late.code(), Code::RevisionConflict);
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn note(&self, target: &Target, note: &Note) -> Result<Task> {
        self.tasks.note(target, note)
    }

    /// Changes a task's details. What already has the value is not written again.
    pub fn edit(&self, target: &Target, edit: &Edit) -> Result<Task> {
        self.tasks.edit(target, edit)
    }

    /// Makes the task need `other`. A cycle is refused.
    pub fn add_need(&self, target: &Target, other: &str) -> Result<Task> {
        self.tasks.add_need(target, other)
    }

    /// Makes the task no longer need `other`, which may be a task that is not here.
    pub fn remove_need(&self, target: &Target, other: &str) -> Result<Task> {
        self.tasks.remove_need(target, other)
    }

    /// Binds a task to this checkout. With `force`, a task that is bound here already gives way.
    pub fn adopt(&self, target: &Target, force: bool) -> Result<Task> {
        self.tasks.adopt(target, force)
    }

    /// Sets an open or active task aside.
    pub fn pause(&self, target: &Target) -> Result<Task> {
        self.tasks.pause(target)
    }

    /// Makes a paused task active.
    pub fn resume(&self, target: &Target) -> Result<Task> {
        self.tasks.resume(target)
    }

    /// Opens a closed task again. It keeps its checkout, unless another task has taken that since.
    pub fn reopen(&self, target: &Target) -> Result<Task> {
        self.tasks.reopen(target)
    }
}
