//! Finding how much of a batch passes, and who is to blame for the rest.

use super::{Lander, Round};
use crate::Result;
use crate::error::Fault;
use crate::model::obstacle::Obstacle;
use crate::model::text::some_of;
use crate::workit::land::batch::{Batch, Step};
use crate::workit::land::queue::Entry;
use crate::workit::land::tester::{Failure, Pass};

impl Lander<'_> {
    /// The longest start of the batch that passes. If there is none, some branch leaves the queue.
    pub(super) fn find_what_passes<'b>(
        &mut self,
        round: &Round,
        mut batch: Batch<'b>,
        entries: &'b [Entry],
    ) -> Result<Option<(Batch<'b>, Vec<Pass>)>> {
        batch.keep()?;
        let has_failed = |step: &Step| {
            self.failures.get(&step.tree).is_some_and(|it| step.tests.contains(&it.test))
        };
        // The first `good` steps pass, and the first `bad` do not.
        let mut bad =
            batch.steps.iter().position(has_failed).map_or(batch.steps.len() + 1, |n| n + 1);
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

        let (step, base) = (&batch.steps[0], round.trunk.base);
        let test = self.failures.remove(&step.tree).expect("the first step has failed").test;
        let again = format!("{}, a second time", step.entry.row.name());
        let Err(failure) = self.tester.test_afresh(&round.rules, step.commit, &again, &test)?
        else {
            self.warn(format!(
                "{} is flaky: it failed with {}, and passed on a second try",
                test.name,
                step.entry.row.name()
            ));
            return Ok(self.test(round, &batch.steps)?.map(|passes| (batch, passes)));
        };
        // Main need not pass a check that only a task asks for, but it must be able to run one.
        let on_main = if test.is_teams { Some(&test) } else { round.teams_tests.first() };
        let on_main =
            on_main.map(|test| self.tester.test_afresh(&round.rules, base, "main itself", test));
        match on_main.transpose()? {
            Some(Err(on_main)) if on_main.speaks_of_full_disk() => {
                Err(Fault::DiskFull(test.name).into())
            }
            Some(Err(on_main)) => self.find_a_mend(round, &batch, entries, &on_main),
            _ if failure.speaks_of_full_disk() => {
                let reason =
                    format!("{} failed, and says that the disk is full", failure.told.name);
                self.refuse(step.entry, vec![Obstacle::Unknown { reason }]);
                Ok(None)
            }
            _ => self
                .send_back(step.entry, Obstacle::Failed(failure.told.clone()), Some(&failure))
                .map(|()| None),
        }
    }

    /// `None` if the last of `steps` fails.
    fn test(&mut self, round: &Round, steps: &[Step]) -> Result<Option<Vec<Pass>>> {
        let Some(last) = steps.last() else { return Ok(None) };
        let names: Vec<_> = steps.iter().map(|step| step.entry.row.name()).collect();
        let what = format!("main with {}", some_of(&names, 3));
        Ok(match self.tester.test(&round.rules, last.commit, &what, &last.tests)? {
            Ok(passes) => Some(passes),
            Err(failure) => {
                self.failures.insert(last.tree, failure);
                None
            }
        })
    }

    /// Main is red, and the branch of `tried` leaves it so. Tries each of the others alone.
    fn find_a_mend<'b>(
        &mut self,
        round: &Round,
        tried: &Batch<'b>,
        entries: &'b [Entry],
        red: &Failure,
    ) -> Result<Option<(Batch<'b>, Vec<Pass>)>> {
        let waiting: Vec<_> =
            entries.iter().filter(|entry| self.queue.contains(&entry.ticket)).collect();
        for &entry in waiting.iter().filter(|it| it.ticket != tried.steps[0].entry.ticket) {
            let (mut batch, Some(head)) = (tried.anew(), entry.head()) else { continue };
            if batch.add(entry, head, entry.tests(&round.teams_tests, false))?.is_ok() {
                batch.keep()?;
                if let Some(passes) = self.test(round, &batch.steps)? {
                    return Ok(Some((batch, passes)));
                }
            }
        }
        waiting
            .into_iter()
            .for_each(|entry| self.refuse(entry, vec![Obstacle::MainRed(red.told.clone())]));
        Ok(None)
    }
}
