//! Work that is not on main yet, and that a checkout goes on with or takes over.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Tasks;
use crate::Result;
use crate::git::{Oid, parse_oid};
use crate::model::attempt::Role;
use crate::model::binding::Binding;
use crate::model::lifecycle::Outcome;
use crate::model::stage::Stage;
use crate::model::{CommitId, State, Task, TaskId};
use crate::review::{landing_of, parents_of};
use crate::store::index::{Index, Link};
use crate::store::{CheckoutBinding, LoadedTask, Main};

/// A branch that whoever takes a task up should know of.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct EarlierWork {
    /// The task itself, or one of its needs.
    pub task: TaskId,
    /// The branch that it was worked on.
    pub branch: String,
    /// If this clone lacks its last commit: the email address of whoever has that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only_with: Option<String>,
}

/// The tasks whose work one builds on: its needs and its parents', with all that are below those.
pub fn needed_work(index: &Index, state: &State) -> Result<BTreeSet<TaskId>> {
    let parents = parents_of(index, state)?;
    let lineage = parents.iter().map(|(_, it)| it).chain([state]);
    let (mut all, mut next) =
        (BTreeSet::new(), Vec::from_iter(lineage.flat_map(|it| it.brief.needs.clone())));
    while let Some(task) = next.pop() {
        if all.insert(task) {
            next.extend(index.linked_ids(Link::Parent, task, false)?);
        }
    }
    Ok(all)
}

impl Tasks {
    pub fn earlier_work(&self, task: &Task) -> Result<Vec<EarlierWork>> {
        let checkout = self.store.bindings().here()?;
        let (own, needs) = self.store.index(|index| {
            let own = index.snapshot(task.id)?;
            let needs = needed_work(index, &own.state)?.into_iter();
            let needs = needs.filter_map(|need| index.snapshot(need).ok());
            Ok((
                own,
                Vec::from_iter(needs.filter(|it| {
                    it.state.brief.closure.is_some() && !task.waiting_on.contains(&it.id)
                })),
            ))
        })?;
        let mut bindings: Vec<_> =
            own.state.record.trail.stays.values().map(|stay| &stay.binding).collect();
        bindings.sort_by_key(|binding| std::cmp::Reverse(binding.since));
        let work = &own.state.record.work;
        let is_missing = work
            .head
            .as_ref()
            .and_then(|it| self.oid(it))
            .is_some_and(|it| !self.repo().objects.contains(it));
        let earlier = bindings.into_iter().filter(|it| !checkout.holds(it));
        let describe = |binding: &Binding| {
            let only_with = is_missing.then(|| binding.by.clone());
            Some(EarlierWork { task: task.id, branch: binding.key.own_branch()?.into(), only_with })
        };
        let mut found = Vec::from_iter(earlier.filter_map(describe));
        let elsewhere = needs.iter().filter_map(|need| {
            let stay =
                need.state.record.trail.last_stay().filter(|it| !checkout.holds(&it.binding))?;
            Some((need, stay.binding.key.own_branch()?))
        });
        let elsewhere = Vec::from_iter(elsewhere);
        let main = if elsewhere.is_empty() { None } else { self.main()? };
        for (need, branch) in elsewhere {
            if self.is_unlanded(need, main.as_ref())? {
                found.push(EarlierWork { task: need.id, branch: branch.into(), only_with: None });
            }
        }
        Ok(found)
    }

    /// From `remote`, or from main's if this clone lacks the task's last commit.
    pub fn fetch_earlier_work(&self, task: &LoadedTask, remote: Option<String>) -> Result<()> {
        let record = &task.state.record;
        let is_missing =
            record.work.head.as_ref().is_some_and(|it| self.store.commit(it).is_none());
        let remote = remote.or_else(|| is_missing.then(|| self.remote_of_main().ok())?);
        match remote.filter(|it| self.store.remotes().names().contains(it)) {
            Some(remote) if record.trail.last_stay().is_some() => {
                self.fetch_code_of(&remote, std::slice::from_ref(task))
            }
            _ => Ok(()),
        }
    }

    pub fn is_unlanded(&self, task: &LoadedTask, main: Option<&Main>) -> Result<bool> {
        let State { brief, record, .. } = &task.state;
        // It may have landed on a main that is not fetched yet.
        let landed = record.landed.as_ref().filter(|_| brief.stage == Some(Stage::Landed));
        let head = match landed {
            Some(landed) => self.oid(&landed.commit),
            None => self.work_of(task)?.and_then(|work| work.head),
        };
        let other = record
            .onto
            .as_deref()
            .and_then(|it| self.store.main_branch().onto(self.store.raw(), Some(it)).ok());
        match head.or_else(|| self.oid(record.last_commit()?)) {
            Some(head) => Ok(!self.has_landed(head, other.as_ref().or(main))?),
            None => Ok(false),
        }
    }

    fn oid(&self, commit: &CommitId) -> Option<Oid> {
        parse_oid(self.repo().hash(), commit.as_str())
    }

    fn has_landed(&self, commit: Oid, main: Option<&Main>) -> Result<bool> {
        let Some(main) = main else { return Ok(true) };
        Ok(self.repo().interpreted(|view| landing_of(&self.store, view, main, commit))?.is_some())
    }

    /// The task that a write with no task named goes to: the checkout's own, else the one whose
    /// claim has lapsed here, or that was closed here and has had a finding since, else the
    /// session's only claim.
    pub fn task_here(&self, index: &Index, checkout: &CheckoutBinding) -> Result<Option<TaskId>> {
        let bindings = self.store.bindings();
        // A reviewer's checkout has no task of its own.
        let reviewed = self.environment().mark().filter(|it| it.role == Role::Reviewer);
        if let Some(task) =
            reviewed.and_then(|it| it.task).or(bindings.current_task(index, checkout)?)
        {
            return Ok(Some(task));
        }
        if let Some(task) = bindings.lapsed_or_closed_task(index, checkout)?
            && self.is_unfinished(&index.load_outline(task)?.state)?
        {
            return Ok(Some(task));
        }
        bindings.claim_elsewhere(index, checkout)
    }

    fn is_unfinished(&self, State { brief, record, .. }: &State) -> Result<bool> {
        let Some(end) = &brief.closure else { return Ok(true) };
        if end.outcome == Outcome::Stopped || brief.stage == Some(Stage::Landed) {
            return Ok(false);
        }
        if record.open_findings().any(|finding| !end.waives_finding(finding.id)) {
            return Ok(true);
        }
        // The mend has yet to be checked, and to land.
        let Some(finding) = record.findings.iter().rfind(|finding| finding.at > end.at) else {
            return Ok(false);
        };
        let commit = finding.resolved_commit.as_ref().or(finding.commit.as_ref());
        commit
            .and_then(|commit| self.oid(commit))
            .map_or(Ok(false), |commit| Ok(!self.has_landed(commit, self.main()?.as_ref())?))
    }
}
