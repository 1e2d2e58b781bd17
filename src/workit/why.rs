//! From a line or a commit to its task.

use serde::Serialize;

use super::Workit;
use crate::git::{self, Oid};
use crate::model::{CommitId, Task, TaskId};
use crate::review::provenance::{self, Tie};
use crate::review::{CLOCK_SKEW, reverted_by, reverts_on};
use crate::store::index::Link;
use crate::{Code, Error, Result};

/// Where a line or a commit came from.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Why {
    /// The commit. `None` for a line that is not committed.
    pub commit: Option<CommitId>,
    /// Its subject.
    pub subject: Option<String>,
    /// Whether main has it.
    pub on_main: bool,
    /// Its tasks, with their decisions and evidence. There is seldom more than one.
    pub tasks: Vec<TiedTask>,
    /// If there is none, why not.
    pub unknown: Option<String>,
}

/// A task that a commit belongs to.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TiedTask {
    /// How that is known.
    pub by: Tie,
    /// A commit of main that has reverted its work since.
    pub reverted_by: Option<CommitId>,
    /// The task.
    #[serde(flatten)]
    pub task: Task,
}

impl Workit {
    /// The task behind `FILE:LINE`, as that file is in this checkout, or behind a revision.
    ///
    /// ```
    /// use git_workit::{NewTask, Target};
    ///
    /// # let (workit, sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// sh("git switch -qc greeting && echo hi > hello && git add hello && git commit -qm Greet");
    /// workit.start(&NewTask::new("Greet"))?;
    /// workit.submit(&Target::current())?;
    /// sh("git switch -q - && git merge -q --squash greeting && git commit -qm Squashed");
    /// assert_eq!(workit.why("hello:1")?.tasks[0].task.title, "Greet");
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn why(&self, place: &str) -> Result<Why> {
        let Some(id) = self.commit_at(place)? else {
            return Ok(Why {
                unknown: Some("that line is not committed".into()),
                ..Why::default()
            });
        };
        let main = self.tasks.main()?;
        let (commit, ties, is_cut_off) = self.tasks.store.index(|index| {
            let is_cut_off = index.view.shallow_boundary().any(|edge| edge == id);
            let mut ties = match is_cut_off {
                true => Vec::new(),
                false => provenance::tasks_of(&self.tasks.store, index, main.as_ref(), id)?,
            };
            if let Some(main) = main.as_ref().filter(|_| ties.is_empty() && !is_cut_off) {
                let reverted = reverted_by(&self.tasks.store, index, main, id)?;
                ties.extend(reverted.into_iter().map(|task| (task, Tie::Revert)));
            }
            Ok((index.view.commit(id)?, ties, is_cut_off))
        })?;
        let (mut tasks, mut missing) = (Vec::new(), None::<TaskId>);
        for (task, by) in ties {
            match self.tasks.show(Some(&task.to_string())) {
                Ok(task) => tasks.push(TiedTask { by, reverted_by: self.revert_of(&task)?, task }),
                Err(error) if error.code() == Code::NotFound => missing = Some(task),
                Err(error) => return Err(error),
            }
        }
        let unknown = tasks.is_empty().then(|| match missing {
            Some(task) => format!("it names task {task}, which is deleted or not here; `git workit fetch` may bring it"),
            None if is_cut_off => "this shallow clone's history ends there; `git fetch --unshallow` brings the rest".into(),
            None => "no task here is known to have made it: it had none, or was rewritten beyond recognition, or the task has not been fetched".into(),
        });
        let mut mains = main.iter().flat_map(|main| [main.commit].into_iter().chain(main.local));
        Ok(Why {
            commit: Some(CommitId::new(id)),
            subject: Some(commit.subject()),
            on_main: mains.any(|main| self.tasks.repo().is_ancestor(id, main)),
            tasks,
            unknown,
        })
    }

    fn revert_of(&self, task: &Task) -> Result<Option<CommitId>> {
        let store = &self.tasks.store;
        let Some(landed) = &task.landed else { return Ok(None) };
        let Ok(main) = store.main_branch().onto(store.raw(), task.onto.as_deref()) else {
            return Ok(None);
        };
        store.index(|index| {
            for row in index.linked(Link::Reverts, "")? {
                let record = index.snapshot(row.id)?.state.record;
                let is_its = record
                    .reverts
                    .is_some_and(|it| it.of.landing == landed.commit && it.of.task == task.id);
                if let Some(revert) = record.landed.filter(|_| is_its) {
                    return Ok(Some(revert.commit));
                }
            }
            let since = task.created_at.plus_millis(-CLOCK_SKEW);
            Ok(reverts_on(store, index, &main, since)?.get(&task.id).map(CommitId::new))
        })
    }

    fn commit_at(&self, place: &str) -> Result<Option<Oid>> {
        const HINT: &str = "give FILE:LINE for a file that git tracks, or a commit";
        let line = place.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?)));
        let Some((file, line)) = line else {
            let found = self
                .tasks
                .repo()
                .interpreted(|view| self.tasks.repo().resolve_commits(view, &[place]))?[0];
            return match found {
                None if self.tasks.dir.join(place).exists() => {
                    Err(Error::invalid(format!("{place} has no line number"), HINT))
                }
                None => Err(Error::unknown("revision", place)),
                found => Ok(found),
            };
        };
        let path = self.tasks.paths_from_top(&[file.into()])?.pop().unwrap_or_default();
        let is_on_disk = self.tasks.top().is_some_and(|top| top.join(&path).is_file());
        let at = if is_on_disk { None } else { self.tasks.main()?.map(|main| main.commit) };
        self.tasks.repo().blame(&path, line, at).map_err(|error| match error {
            git::Error::Command { stderr, .. } => {
                Error::invalid(stderr.trim_start_matches("fatal: "), HINT)
            }
            error => error.into(),
        })
    }
}
