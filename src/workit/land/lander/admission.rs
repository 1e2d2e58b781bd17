//! Which branches of the queue go into a batch.

use super::{Lander, Round, configured_strategy};
use crate::Result;
use crate::model::obstacle::Obstacle;
use crate::model::text::some_of;
use crate::store::{Rules, TEAM_FILE};
use crate::workit::land::batch::{Batch, Step};
use crate::workit::land::queue::{Entry, Ticket};
use crate::workit::land::record::{self, Arrival};

impl Lander<'_> {
    /// Asks the gate, and returns the branches that it lets through. The others leave the queue.
    pub(super) fn admit(&mut self, round: &Round) -> Result<Vec<Entry>> {
        let (workit, trunk) = (self.workit, &round.trunk);
        let mut entries = workit.entries(trunk, &self.queue)?;
        let mut bases = workit.missing_bases(&entries)?;
        bases.retain(|base| {
            !self.report.refused.iter().any(|it| it.task.map(Ticket::Task).as_ref() == Some(base))
        });
        if !bases.is_empty() && self.options.waive.is_none() {
            self.queue.extend(bases);
            entries = workit.entries(trunk, &self.queue)?;
        }
        self.queue = entries.iter().map(|entry| entry.ticket.clone()).collect();
        let uncommitted = trunk
            .remote
            .is_none()
            .then(|| workit.uncommitted_on_main(trunk))
            .transpose()?
            .flatten();
        let (mut admitted, mut arrivals) = (Vec::new(), Vec::new());
        for entry in entries {
            if entry.row.landed {
                arrivals.extend(self.settle(&entry));
                continue;
            }
            let mut obstacles = self.obstacles(&entry);
            match workit.unfinished_base(&entry)? {
                Some(base) if self.options.all => obstacles.push(Obstacle::UnfinishedBase { base }),
                Some(base) if !self.queue.contains(&Ticket::Branch(base.clone())) => {
                    self.warn(format!(
                        "{} holds work of {base}, which is not submitted",
                        entry.row.name()
                    ));
                }
                _ => {}
            }
            if let Some((checkout, files)) = &uncommitted {
                let touched = |path: &&_| {
                    entry
                        .row
                        .files
                        .iter()
                        .any(|it| it.path == **path || it.from.as_ref() == Some(*path))
                };
                let files: Vec<_> = files.iter().filter(touched).collect();
                let reason = format!(
                    "{} has uncommitted changes to {}",
                    checkout.top.display(),
                    some_of(&files, 3)
                );
                obstacles.extend((!files.is_empty()).then_some(Obstacle::MainInUse { reason }));
            }
            if obstacles.is_empty() {
                admitted.push(entry);
            } else {
                self.refuse(&entry, obstacles);
            }
        }
        if !arrivals.is_empty() {
            self.record(arrivals)?;
        }
        Ok(admitted)
    }

    fn obstacles(&self, entry: &Entry) -> Vec<Obstacle> {
        let mut obstacles = entry.obstacles();
        if self.options.waive.is_some() {
            obstacles.retain(|it| matches!(it, Obstacle::Error { .. } | Obstacle::NoChanges));
        }
        obstacles
    }

    /// For a branch that is on main already: what is still to be recorded of it.
    fn settle(&mut self, entry: &Entry) -> Option<Arrival> {
        let (objections, mut arrival) = (entry.objections_on_main(), Arrival::found_on_main(entry));
        match (&mut arrival, &self.options.waive) {
            (None, _) => self.report.already_landed.push(entry.row.name()),
            (Some(arrival), Some(why)) => arrival.closed = record::waived(why, &objections),
            _ if objections.is_empty() => {}
            _ => {
                self.refuse(entry, objections);
                return None;
            }
        }
        self.queue.retain(|ticket| *ticket != entry.ticket);
        arrival
    }

    /// A branch that conflicts with an earlier one waits for the next round, since that one may fail.
    pub(super) fn fill<'b>(
        &mut self,
        round: &Round,
        batch: &mut Batch<'b>,
        entries: &'b [Entry],
    ) -> Result<()> {
        let mut left_out: Vec<&Entry> = Vec::new();
        for entry in entries {
            let Some(head) = entry.head() else { continue };
            let is_waiting = left_out.iter().any(|base| entry.builds_on(base));
            if is_waiting && !self.options.dry_run {
                left_out.push(entry);
                continue;
            }
            let tests = entry.tests(&round.teams_tests, self.options.waive.is_some());
            let mut added = batch.add(entry, head, tests)?;
            if added.is_ok() && changes_rules(entry) {
                added = self.add_proposed_tests(batch)?;
            }
            match added {
                Err(obstacle) => {
                    left_out.push(entry);
                    if batch.steps.is_empty() || self.options.dry_run {
                        self.send_back(entry, *obstacle, None)?;
                    }
                }
                // Those after it are judged by the rules that it brings.
                Ok(()) if changes_rules(entry) && !self.options.dry_run => break,
                Ok(()) => {}
            }
        }
        Ok(())
    }

    /// Main must also pass the rules that the last step gives it. If they make no sense, that step
    /// is taken out again.
    fn add_proposed_tests(&self, batch: &mut Batch) -> Result<Result<(), Box<Obstacle>>> {
        let tests = Rules::proposed(&self.workit.store, &batch.team_file()?).and_then(|rules| {
            configured_strategy(&rules)?;
            self.workit.teams_tests(&rules)
        });
        let mut step = batch.steps.pop().expect("it was just added");
        let mut tests = match tests {
            Ok(tests) => tests,
            Err(error) => return Ok(Err(Obstacle::BadRules { reason: error.to_string() }.into())),
        };
        tests.retain(|test| !step.tests.contains(test));
        tests.iter_mut().for_each(|test| test.is_teams = false);
        step.tests.extend(tests);
        batch.steps.push(step);
        Ok(Ok(()))
    }

    /// Checks take long, and a reviewer may have spoken meanwhile.
    pub(super) fn is_still_admitted(&mut self, round: &Round, batch: &Batch) -> Result<bool> {
        if self.tester.runs > round.runs_before {
            self.fetch_tasks()?;
        }
        if self.workit.tasks_version()? == round.tasks {
            return Ok(true);
        }
        let tickets: Vec<_> = batch.steps.iter().map(|step| step.entry.ticket.clone()).collect();
        let now = self.workit.entries(&round.trunk, &tickets)?;
        let names = |entry: &Entry| {
            Vec::from_iter(entry.row.inner.rules.iter().map(|(name, _)| name.clone()))
        };
        let is_same = |step: &Step| {
            let its = now.iter().find(|entry| entry.ticket == step.entry.ticket);
            its.is_some_and(|it| {
                it.head() == Some(step.head)
                    && names(it) == names(step.entry)
                    && self.obstacles(it).is_empty()
            })
        };
        Ok(batch.steps.iter().all(is_same))
    }
}

fn changes_rules(entry: &Entry) -> bool {
    entry.row.files.iter().any(|file| file.path.as_bytes() == TEAM_FILE.as_bytes())
}
