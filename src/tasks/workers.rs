//! Who did a task's work, or builds on it. What holds that work back is not theirs to end.

use std::collections::BTreeSet;

use super::Tasks;
use super::write::{Step, Target};
use crate::Result;
use crate::git::{Oid, refs};
use crate::model::obstacle::Obstacle;
use crate::model::stage::Stage;
use crate::model::trail::Trail;
use crate::model::work::Worked;
use crate::model::{Actor, Change, CommitId, EventId, Refusal, State, TaskId};
use crate::review::{Branch, BranchReview};
use crate::store::index::{Index, Link};
use crate::store::{Draft, LoadedTask};

impl Tasks {
    /// Whether this checkout or session did any of a task's work, or wrote any of what its `row` lands.
    pub(super) fn has_worked_on(&self, state: &State, row: &BranchReview) -> Result<bool> {
        // The task may not know: a worktree that is removed and added again has a new id.
        let has_committed = |branch| {
            let reflog = self.repo().refs.reflog(format!("refs/heads/{branch}").as_bytes())?;
            Ok::<_, crate::Error>(reflog.iter().any(|entry| entry.made_commit().is_some()))
        };
        Ok(state.record.trail.is_worker(&self.store.identity().reader())
            || row.branch.iter().find(|_| self.is_here(row)).map_or(Ok(false), has_committed)?
            || self.has_written_for(state, self.lands_as_own(row))?)
    }

    /// Whether a row is this checkout's.
    pub(super) fn is_here(&self, row: &BranchReview) -> bool {
        row.path.as_ref().map(|it| it.as_bytes()) == self.top().map(crate::os::bytes_of)
    }

    /// A row's own commits, and those of deleted tasks that come along.
    fn lands_as_own(&self, row: &BranchReview) -> Vec<Oid> {
        let record = row.inner.task.iter().map(|it| &it.state.record.work);
        let deleted = record
            .flat_map(|it| it.builds_on.iter().chain(&it.left))
            .filter(|link| row.obstacles.contains(&Obstacle::Deleted { task: link.task }))
            .filter_map(|link| self.store.commit(link.commit.as_ref()?));
        row.inner.work.own.iter().map(|it| it.0).chain(deleted).collect()
    }

    /// Whether the caller did any of a task's work, from any checkout, or works on what builds on it.
    pub(super) fn has_stake_in(&self, task: &LoadedTask) -> Result<bool> {
        let (me, above) =
            (self.store.identity().reader(), self.workers_above(&Target::task(task.id))?);
        let mut trails = above.iter().chain([&task.state.record.trail]);
        Ok(trails.any(|it| it.is_author(&me)) || self.has_written_for(&task.state, Vec::new())?)
    }

    /// Whether this checkout wrote one of a task's commits, or of `more`. Plain git tells no task.
    fn has_written_for(&self, state: &State, more: Vec<Oid>) -> Result<bool> {
        let commits = &state.record.work.commits;
        if (commits.is_empty() && more.is_empty()) || self.store.is_standalone() {
            return Ok(false);
        }
        let here = self.written_on("HEAD")?;
        if here.iter().any(|it| commits.contains_key(&CommitId::new(it)) || more.contains(it)) {
            return Ok(true);
        }
        // Nothing has recorded what it has added to that branch since.
        let name = state.record.trail.last_stay().and_then(|it| it.binding.key.branch());
        let name = name.map(|it| format!("refs/heads/{it}"));
        let name = name.filter(|it| refs::is_valid_name(it.as_bytes()));
        let seen = state.record.work.head.as_ref();
        let seen = seen.and_then(|it| self.store.commit(it));
        let Some((name, seen)) = name.zip(seen) else { return Ok(false) };
        Ok(self.written_on(&name)?.intersection(&here).any(|&it| self.repo().is_ancestor(seen, it)))
    }

    fn written_on(&self, name: &str) -> Result<BTreeSet<Oid>> {
        let reflog = self.repo().refs.reflog(name.as_bytes())?;
        Ok(reflog.iter().filter_map(|it| it.written_commit()).collect())
    }

    /// `drafts`, for a write that may end a finding or a requirement. It is refused to those who
    /// work `above` the task, and a worker that the task does not know of says so first.
    pub fn ending_holds(
        &self,
        step: &Step,
        above: &[Trail],
        drafts: Vec<Draft>,
    ) -> Result<Vec<Draft>> {
        let (record, me) = (&step.state.record, self.store.identity().reader());
        let is_known = record.trail.is_worker(&me);
        let mut ends_any = false;
        for draft in &drafts {
            match &draft.change {
                Change::Resolved(it) => self.expect_reviewer_of(step, it.finding, above)?,
                Change::Unrequired(it) => {
                    let is_above = !is_known && above.iter().any(|it| it.is_worker(&me));
                    if is_above && record.is_asked_by_another(&it.name, &me) {
                        return Err(Refusal::OnBase { what: "requirement", task: step.task }.into());
                    }
                }
                _ => continue,
            }
            ends_any = true;
        }
        let joins = ends_any && !is_known && self.has_written_for(step.state, Vec::new())?;
        let joining = record.work.head.clone().filter(|_| joins).map(Worked::by_writer);
        Ok(joining.into_iter().map(Draft::from).chain(drafts).collect())
    }

    /// Refuses to let those who work `above` a task have the last word on one of its findings.
    pub(super) fn expect_reviewer_of(
        &self,
        step: &Step,
        finding: EventId,
        above: &[Trail],
    ) -> Result<()> {
        let (record, me) = (&step.state.record, self.store.identity().reader());
        let only_replies =
            |trail: &Trail| record.finder_of(finding).is_some_and(|it| trail.only_replies(it, &me));
        match above.iter().any(only_replies) && !only_replies(&record.trail) {
            true => Err(Refusal::OnBase { what: "finding", task: step.task }.into()),
            false => Ok(()),
        }
    }

    /// One for each unclosed task, or branch of the caller's, that waits for what `target` names.
    pub fn workers_above(&self, target: &Target) -> Result<Vec<Trail>> {
        let Some(name) = &target.task else { return Ok(Vec::new()) };
        let found = self.store.index(|index| {
            let base = self.store.lookup(index).task(name).and_then(|it| index.snapshot(it));
            // The write says what is wrong with the name.
            let base = base.ok().filter(|it| it.state.record.trail.last_stay().is_some());
            let Some(base) = base.filter(|it| it.state.brief.stage != Some(Stage::Landed)) else {
                return Ok(None);
            };
            let linked = index.linked_tasks(Link::Base, &base.id.to_string())?;
            let unrecorded = self.own_branches(index, &[&linked[..], &[base.id]].concat())?;
            let linked =
                linked.into_iter().map(|it| index.snapshot(it)).collect::<Result<Vec<_>>>()?;
            Ok(Some((base.id, linked, unrecorded)))
        })?;
        let Some((base, linked, unrecorded)) = found else { return Ok(Vec::new()) };
        let open = linked.into_iter().filter(|it| it.state.brief.closure.is_none());
        let mut above = Vec::from_iter(open.map(|it| it.state.record.trail));
        if !unrecorded.is_empty()
            && let Some(main) =
                self.read_history(|view| self.store.main_branch().find_if_any(view))?
        {
            // A checkout gets its id at its first write, which may be the one that is to come.
            let me = match self.store.identity().reader() {
                Actor { checkout: None, .. } => self.store.writer()?.actor()?,
                me => me,
            };
            let rows = self.ask_gate(&main, unrecorded)?.into_iter();
            above.extend(rows.filter(|row| row.bases().any(|it| it == base)).map(|row| {
                match row.inner.task {
                    Some(task) => task.state.record.trail,
                    None => Trail::of(&me),
                }
            }));
        }
        Ok(above)
    }

    /// The caller's unfinished branches, but for those of the tasks in `except`.
    fn own_branches(&self, index: &Index, except: &[TaskId]) -> Result<Vec<Branch>> {
        let (bindings, me) = (self.store.bindings(), self.store.identity().reader());
        let (written, mut own) = (self.written_on("HEAD")?, Vec::new());
        for (name, target) in self.repo().refs.list("refs/heads/")? {
            let place = bindings.of_branch(name.as_bytes())?;
            match bindings.latest_task(index, &place)? {
                _ if place.is_main() => {}
                Some(task) if except.contains(&task) => {}
                Some(task) => {
                    let task = index.snapshot(task)?;
                    if task.state.brief.closure.is_none() && task.state.record.trail.is_author(&me)
                    {
                        own.extend(self.work_in(index, &task)?);
                    }
                }
                None => {
                    let tip = target.id().filter(|it| written.contains(it));
                    own.extend(tip.map(|tip| Branch::of_revision(&name, Some(tip))));
                }
            }
        }
        Ok(own)
    }
}
