//! Which piece of work gets the next free slot.

use std::collections::{BTreeMap, BTreeSet};

use super::{Refusal, Supervisor};
use crate::Result;
use crate::model::Summary;
use crate::model::stage::Stage;
use crate::run::choice;
use crate::run::lander::Lacks;
use crate::run::stacking::Stacking;
use crate::run::worker::{self, Assignment};
use crate::store::LoadedTask;
use crate::store::index::Row;
use crate::tasks::Trunk;
use crate::worktrees::{best_to_hand_out, claimed_scopes};

/// One look at the run's tasks.
pub struct Survey {
    pub tasks: Vec<(Row, Summary)>,
    pub trunk: Trunk,
    /// Whether something is due that cannot be begun yet, and needs no person.
    pub is_pending: bool,
}

pub enum Work {
    Attempt(Assignment),
    Review(LoadedTask),
}

impl Supervisor<'_, '_> {
    /// Reviews first, then begun work, then new work, and last what can only be stacked. A task on
    /// which the agent has just failed at once waits until no other is left.
    pub(super) fn next_work(&self, survey: &mut Survey) -> Result<Option<Work>> {
        for is_retry in [false, true] {
            let is_free = |(row, summary): &&(Row, Summary)| {
                let is_suspect = self.health.iter().any(|it| it.suspects(row.id));
                let is_offered =
                    self.landing.as_ref().is_some_and(|it| it.offered.contains_key(&row.id));
                is_suspect == is_retry
                    && !is_offered
                    && !self.running.contains_key(&row.id)
                    && !choice::is_held(row, summary)
            };
            let free = Vec::from_iter(survey.tasks.iter().filter(is_free));
            let mut is_pending = false;
            let work = self.choose(survey, &free, &mut is_pending)?;
            survey.is_pending |= is_pending;
            if work.is_some() {
                return Ok(work);
            }
        }
        Ok(None)
    }

    fn choose(
        &self,
        survey: &Survey,
        free: &[&(Row, Summary)],
        is_pending: &mut bool,
    ) -> Result<Option<Work>> {
        let (tasks, crew) = (&self.tasks, self.crew);
        let load = |row: &Row| tasks.store.index(|index| index.snapshot(row.id));
        let trouble = |task: &LoadedTask| match self
            .refusals
            .get(&task.id)
            .filter(|it| it.revision == task.tip)
        {
            Some(Refusal { kind: Lacks::Work(trouble), .. }) => trouble.clone(),
            _ => Vec::new(),
        };
        let mut may_begin = |task: &LoadedTask| -> Result<bool> {
            if choice::is_halted(tasks, &task.state)? {
                return Ok(false);
            }
            let waits = !self.errors.get(&task.id).is_none_or(|it| it.is_over())
                || choice::is_anothers(tasks, crew, task)?;
            *is_pending |= waits;
            Ok(!waits)
        };
        for (row, _) in free.iter().filter(|(row, _)| row.brief.stage == Some(Stage::Submitted)) {
            let task = load(row)?;
            let trouble = trouble(&task);
            let needs_work = choice::needs_work(tasks, crew, &task, !trouble.is_empty())?;
            let needs_review = self.needs_review(&task);
            // Another run may have yet to push it.
            let is_due = needs_work || needs_review || worker::unfinished(&task.state).is_some();
            match is_due && may_begin(&task)? {
                true if needs_work => {
                    return Ok(Some(Work::Attempt(Assignment { task, base: None, trouble })));
                }
                true if needs_review => return Ok(Some(Work::Review(task))),
                _ => {}
            }
        }
        let mut suits = |task: &LoadedTask| {
            Ok(choice::needs_work(tasks, crew, task, false)?
                && may_begin(task)?
                && !choice::is_in_persons_worktree(tasks, task)?)
        };
        let unsubmitted = free.iter().filter(|(row, _)| row.brief.stage != Some(Stage::Submitted));
        let (ready, held): (Vec<_>, Vec<_>) =
            unsubmitted.partition(|(_, summary)| summary.held.is_none());
        let mut busy = tasks.store.index(|index| claimed_scopes(tasks, index))?;
        for &task in self.running.keys() {
            busy.extend(
                tasks.store.index(|index| index.snapshot(task)).map(|it| it.state.record.scope),
            );
        }
        let ready = ready.into_iter().map(|(row, _): &&(Row, Summary)| row);
        if let Some(task) =
            best_to_hand_out(tasks, ready, &survey.trunk, &busy, &mut suits, &mut BTreeMap::new())?
        {
            return Ok(Some(Work::Attempt(Assignment { task, base: None, trouble: Vec::new() })));
        }
        let is_base = |row: &&Row| self.refusal_of(row) == Some(&Lacks::Approval);
        let bases = BTreeSet::from_iter(
            survey.tasks.iter().map(|(row, _)| row).filter(is_base).map(|it| it.id),
        );
        let held = if bases.is_empty() { &[] } else { &held[..] };
        let mut stacking = Stacking::on(tasks, bases);
        for (row, _) in held {
            let task = load(row)?;
            if let Some(base) = stacking.base_for(&task.state)?
                && suits(&task)?
            {
                return Ok(Some(Work::Attempt(Assignment {
                    task,
                    base: Some(base),
                    trouble: Vec::new(),
                })));
            }
        }
        Ok(None)
    }

    pub(super) fn needs_review(&self, task: &LoadedTask) -> bool {
        let (record, known) = (&task.state.record, self.approved.get(&task.id));
        let is_known = record.submission.as_ref().is_some_and(|it| Some(&it.head) == known);
        self.crew.reviewer.is_some() && !is_known && !choice::is_approved(record)
    }
}
