//! Finding how much of a batch passes, and who is to blame for the rest.

use super::{Lander, Round};
use crate::Result;
use crate::error::Fault;
use crate::land::batch::{Batch, Step};
use crate::land::record;
use crate::land::tester::{Pass, Test};
use crate::model::check_failure::Hindrance;
use crate::model::obstacle::Obstacle;
use crate::model::text::some_of;
use crate::review::BranchReview;
use crate::settings::TEAM_FILE;

impl Lander<'_> {
    /// The longest start of the batch that passes. If there is none, some branch leaves the queue.
    pub(super) fn find_what_passes<'b>(
        &mut self,
        round: &Round,
        mut batch: Batch<'b>,
        rows: &'b [BranchReview],
    ) -> Result<Option<(Batch<'b>, Vec<Pass>)>> {
        batch.keep()?;
        // The first `good` steps pass, and the first `bad` do not.
        let mut bad = batch
            .steps
            .iter()
            .position(|step| self.has_failed(step))
            .map_or(batch.steps.len() + 1, |n| n + 1);
        let (mut good, mut passes) = (0, Vec::new());
        while bad - good > 1 {
            let count =
                if bad > batch.steps.len() { batch.steps.len() } else { good.midpoint(bad) };
            match self.test(round, &batch.steps[..count])? {
                Some(passed) => (good, passes) = (count, passed),
                None => bad = count,
            }
        }
        batch.steps.truncate(good.max(1));
        if good > 0 {
            return Ok(Some((batch, passes)));
        }

        let (step, name) = (&batch.steps[0], batch.steps[0].row.name());
        let first = self.failures.remove(&step.tree).expect("the first step has failed");
        let test = first.test.as_ref();
        let Err(failure) = self.tester.test_again(&round.rules, step.commit, &name, test)? else {
            let (check, how) = (&first.told.name, &first.told.summary);
            self.warn(match first.hindrance {
                None => {
                    format!("{check} is flaky: it failed with {name}, and passed on a second try")
                }
                Some(_) => format!("{check} needed a second try with {name}: {how}"),
            });
            let runs = first.evidence.clone().zip(self.tester.last_pass.clone());
            if let Some(runs) = runs.filter(|_| first.hindrance.is_none()) {
                let noted = record::note_flake(self.tasks, step.row, runs.into());
                self.warn_if_failed("the flaky run was not recorded", noted)?;
            }
            return Ok(self.test(round, &batch.steps)?.map(|passes| (batch, passes)));
        };
        match self.trouble_on_main(round, test)? {
            Some(trouble) => self.find_a_mend(round, &batch, rows, &trouble),
            None => self.send_back(step.row, failure.on_branch(), Some(&failure)).map(|()| None),
        }
    }

    pub(super) fn has_failed(&self, step: &Step) -> bool {
        let failure = self.failures.get(&step.tree);
        failure.is_some_and(|it| it.test.iter().all(|test| step.tests.contains(test)))
    }

    /// What keeps main alone from passing, after `test` has failed with a branch.
    fn trouble_on_main(&mut self, round: &Round, test: Option<&Test>) -> Result<Option<Obstacle>> {
        // Main need not pass a check that only a task asks for, but it must be able to run one.
        let test = test.filter(|test| test.is_teams).or(round.teams_tests.first());
        match self.tester.test_afresh(&round.rules, round.trunk.base, "main itself", test)? {
            Err(failure) if failure.hindrance == Some(Hindrance::FullDisk) => {
                Err(Fault::DiskFull(failure.told.name).into())
            }
            Err(mut failure) => {
                if failure.hindrance.is_none()
                    && let Some(filter) = self.tasks.repo().missing_filter(round.trunk.base)?
                {
                    failure.hindrance = Some(Hindrance::Filter);
                    failure.told.summary = filter;
                }
                Ok(Some(failure.on_main()))
            }
            Ok(()) => Ok(None),
        }
    }

    /// `None` if the last of `steps` fails.
    fn test(&mut self, round: &Round, steps: &[Step]) -> Result<Option<Vec<Pass>>> {
        let Some(last) = steps.last() else { return Ok(None) };
        let names: Vec<_> = steps.iter().map(|step| step.row.name()).collect();
        let what = format!("main with {}", some_of(&names, 3));
        Ok(match self.tester.test(&round.rules, last.commit, &what, &last.tests)? {
            Ok(passes) => Some(passes),
            Err(failure) => {
                self.failures.insert(last.tree, failure);
                None
            }
        })
    }

    /// Main does not pass, and the branch of `tried` leaves it so. Tries each of the others alone.
    fn find_a_mend<'b>(
        &mut self,
        round: &Round,
        tried: &Batch<'b>,
        rows: &'b [BranchReview],
        trouble: &Obstacle,
    ) -> Result<Option<(Batch<'b>, Vec<Pass>)>> {
        let waiting: Vec<_> = rows
            .iter()
            .filter(|row| self.queue.iter().any(|it| it.is_for(row.task_id(), &row.name())))
            .collect();
        for &row in &waiting {
            // The fault may be in main's command, and then only another command can mend it.
            let is_only_rules =
                matches!(&row.files[..], [it] if it.path.as_bytes() == TEAM_FILE.as_bytes());
            let is_tried = (std::ptr::eq(row, tried.steps[0].row) && !is_only_rules)
                || !tried.anew().has_bases_of(row);
            let (mut batch, Some(head)) = (tried.anew(), row.commit().filter(|_| !is_tried)) else {
                continue;
            };
            let mut tests = self.tests_of(round, row);
            tests.retain(|test| !(is_only_rules && test.is_teams));
            if self.add(round, &mut batch, row, head, tests)?.is_ok()
                && (batch.changes_rules() || !is_only_rules)
            {
                batch.keep()?;
                if let Some(passes) = self.test(round, &batch.steps)? {
                    return Ok(Some((batch, passes)));
                }
            }
        }
        waiting.into_iter().for_each(|row| self.refuse(row, vec![trouble.clone()]));
        Ok(None)
    }
}
