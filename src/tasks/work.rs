//! Writing down which commits are a task's, and whose work they build on.

use super::Tasks;
use super::write::{Fallback, Target};
use crate::git::parse_oid;
use crate::model::work::{Aimed, Unlinked};
use crate::model::{CommitId, Refusal, State, Task, TaskId};
use crate::os::{self, OrLog as _};
use crate::review::{self, Branch, Locator};
use crate::store::index::Link;
use crate::store::{Draft, LoadedTask};
use crate::{Error, Result};

impl Tasks {
    /// Records what is new of the branch of a task that was just written to. A failure loses
    /// nothing for good, since `submit` looks again.
    pub fn noting_work(&self, task: Task) -> Task {
        match self.note_work(task.id).or_log("recording the task's commits").flatten() {
            Some(noted) => Task {
                opened_after: task.opened_after,
                changed_nothing: task.changed_nothing,
                ..noted
            },
            None => task,
        }
    }

    /// Before a task comes to this checkout: what is committed so far belongs to the one before it.
    pub fn note_predecessor(&self) {
        self.note_work_here(|_| true);
    }

    /// Before the team hears of this checkout's task: they may act on the commits that it has.
    pub fn note_new_commits(&self) {
        self.follow_branch().or_log("moving a claim to its branch");
        let head = self.repo().head().ok().and_then(|it| it.commit).map(CommitId::new);
        self.note_work_here(|state| state.record.work.head != head);
    }

    /// A task that was claimed on main takes the branch that its holder has made since.
    fn follow_branch(&self) -> Result<()> {
        let (bindings, here) = (self.store.bindings(), self.store.bindings().here()?);
        let task = self.store.index(|index| {
            bindings.current_task(index, &here)?.map(|it| index.snapshot(it)).transpose()
        })?;
        task.map_or(Ok(()), |it| self.bring_claim_here(it, &Target::current()).map(drop))
    }

    fn note_work_here(&self, is_due: impl Fn(&State) -> bool) {
        let note = || {
            let (bindings, checkout) = (self.store.bindings(), self.store.bindings().here()?);
            let last = self.store.index(|index| {
                bindings.latest_task(index, &checkout)?.map(|it| index.snapshot(it)).transpose()
            })?;
            match last.filter(|it| it.state.brief.closure.is_none() && is_due(&it.state)) {
                Some(last) if review::is_ours(&self.store, &last.state)? => self.note_work(last.id),
                _ => Ok(None),
            }
        };
        note().or_log("recording the commits of the checkout's task");
    }

    /// `None` if nothing is new.
    pub fn note_work(&self, id: TaskId) -> Result<Option<Task>> {
        let task = self.store.index(|index| index.snapshot(id))?;
        let Some(branch) = self.branch_to_note(&task)? else { return Ok(None) };
        let onto = self.store.index(|index| review::onto_of(index, &task.state))?;
        let news = self.read_history(|view| {
            let main = self.store.main_branch().onto(view, onto.as_deref())?;
            let is_fresh = |head| {
                let is_on_main = branch.place.as_ref().is_some_and(|it| it.is_main());
                (is_on_main || task.state.record.work.is_empty())
                    && self.repo().is_ancestor(head, main.commit)
            };
            match branch.head.is_none_or(is_fresh) {
                true => Ok(None),
                false => review::news_of(&self.store, view, &main, &branch),
            }
        })?;
        let drafts =
            Vec::from_iter(inherited(&task, onto).into_iter().chain(news.map(Draft::from)));
        let noted = (!drafts.is_empty())
            .then(|| self.write(&Target::task(id), Fallback::Fail, |_| Ok(drafts.clone())));
        let noted = noted.transpose()?;
        if let Some((git_dir, _)) = branch.checkout() {
            os::remove_if_present(&review::restack_files(git_dir)[1])
                .or_log("removing a restack's receipt");
        }
        Ok(noted)
    }

    fn branch_to_note(&self, task: &LoadedTask) -> Result<Option<Branch>> {
        let has_stayed = task.state.record.trail.last_stay().is_some();
        if self.store.is_standalone() || task.state.is_full() || !has_stayed {
            return Ok(None);
        }
        let (locator, here) = (Locator::new(&self.store)?, self.store.bindings().here()?);
        self.store.index(|index| {
            let mut branch = locator.tip_of(index, task)?;
            // Whoever works on it here may have taken it over.
            if self.store.bindings().latest_task(index, &here)? == Some(task.id)
                && let Some(branch) = &mut branch
                && let Some(worktree) = &branch.worktree
            {
                branch.head = worktree.head.commit;
            } else if let Some(seen) = &task.state.record.work.head
                && !review::is_ours(&self.store, &task.state)?
            {
                // What the remote has under that name may be another task's by now.
                let seen = parse_oid(self.repo().hash(), seen.as_str());
                branch.take_if(|it| {
                    it.head
                        .zip(seen)
                        .is_none_or(|(head, seen)| !self.repo().is_ancestor(seen, head))
                });
            }
            Ok(branch)
        })
    }

    pub fn unlink(&self, target: &Target, base: &str, why: &str) -> Result<Task> {
        let (task, target) = self.pin(&target.writing(&["unlinked"]), Fallback::LastClosed)?;
        let base =
            self.store.index(|index| index.snapshot(self.store.lookup(index).task(base)?))?;
        if self.has_stake_in(&task)? || self.has_stake_in(&base)? {
            return Err(Refusal::OwnWork { action: "unlink" }.into());
        }
        let was_cut = task.state.record.work.unlinked.iter().any(|(it, _)| *it == base.id);
        let row = self.review_offer_of(&task, "unlink")?;
        let links = row.inner.work.builds_on.iter().filter(|link| link.task == base.id);
        let shared = row.inner.work.shared.iter().filter(|(it, _)| *it == base.id);
        let commits = links.filter_map(|link| link.commit.clone());
        let commits = Vec::from_iter(commits.chain(shared.map(|(_, it)| it.clone())));
        if commits.is_empty() && !was_cut {
            let message = format!("{} does not build on task {}", row.name(), base.id.short());
            return Err(Error::invalid(
                message,
                "`git workit review` shows what each branch builds on",
            ));
        }
        let cut = Unlinked { task: base.id, commits, why: why.into() };
        self.write(&target, Fallback::Fail, |_| {
            Ok(Vec::from_iter((!cut.commits.is_empty()).then(|| cut.clone().into())))
        })
    }

    /// The branch that `name` gives, without a remote's name.
    pub fn branch_to_land_on(&self, name: &str) -> Result<String> {
        Ok(self.store.main_branch().onto(self.store.raw(), Some(name))?.branch)
    }

    /// Has the unclosed tasks below `parent` land on `new`, unless they name another than its `old`.
    pub(super) fn pass_onto_down(
        &self,
        parent: TaskId,
        old: &Option<String>,
        new: &str,
    ) -> Result<()> {
        for child in self.store.index(|index| index.linked_ids(Link::Parent, parent, true))? {
            let onto = self.store.index(|index| index.snapshot(child))?.state.record.onto;
            if onto.as_deref() != Some(new) && (onto.is_none() || onto == *old) {
                self.write(&Target::task(child), Fallback::Fail, |_| {
                    Ok(vec![Aimed { onto: new.into() }.into()])
                })?;
                self.pass_onto_down(child, old, new)?;
            }
        }
        Ok(())
    }
}

/// A version that knows nothing of other branches must find that event in the task itself.
pub fn inherited(task: &LoadedTask, onto: Option<String>) -> Option<Draft> {
    onto.filter(|_| task.state.record.onto.is_none()).map(|onto| Aimed { onto }.into())
}
