//! Which branches of the queue go into a batch.

use super::{Lander, Round};
use crate::Result;
use crate::git::{self, Gitlink, Oid};
use crate::land::batch::{Batch, Step};
use crate::land::queue;
use crate::land::queue::entries;
use crate::land::queue::missing_bases;
use crate::land::queue::teams_tests;
use crate::land::queue::unfinished_base;
use crate::land::queue::{Entry, Ticket};
use crate::land::record::{self, Arrival};
use crate::land::tester::Test;
use crate::land::trunk::remote_of_main;
use crate::land::trunk::uncommitted_on_main;
use crate::model::obstacle::Obstacle;
use crate::model::secrets;
use crate::model::text::some_of;
use crate::rules::Rules;
use crate::settings::TeamFile;

impl Lander<'_> {
    /// Asks the gate, and returns the branches that it lets through. The others leave the queue.
    pub(super) fn admit(&mut self, round: &Round) -> Result<Vec<Entry>> {
        let (tasks, trunk) = (self.tasks, &round.trunk);
        let mut entries = queue::entries(tasks, trunk, &self.queue)?;
        let mut bases = missing_bases(tasks, &entries)?;
        bases.retain(|base| {
            !self.report.refused.iter().any(|it| it.task.map(Ticket::Task).as_ref() == Some(base))
        });
        if !bases.is_empty() && self.options.waive.is_none() {
            self.queue.extend(bases);
            entries = queue::entries(tasks, trunk, &self.queue)?;
        }
        self.queue = entries.iter().map(|entry| entry.ticket.clone()).collect();
        let uncommitted = trunk
            .remote
            .is_none()
            .then(|| uncommitted_on_main(tasks, trunk))
            .transpose()?
            .flatten();
        let (mut admitted, mut arrivals, mut refused) = (Vec::new(), Vec::new(), Vec::new());
        for entry in entries {
            if entry.row.landed {
                arrivals.extend(self.settle(&entry));
                continue;
            }
            let mut obstacles = self.obstacles(&entry);
            match unfinished_base(tasks, &entry)? {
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
                refused.push((entry, obstacles));
            }
        }
        // While main's rules are broken, only a mend is admitted. The rest are judged after it.
        if round.rules.flaw().is_none() || admitted.is_empty() || self.options.dry_run {
            refused.into_iter().for_each(|(entry, obstacles)| self.refuse(&entry, obstacles));
        }
        if !arrivals.is_empty() {
            self.record(arrivals)?;
        }
        Ok(admitted)
    }

    fn obstacles(&self, entry: &Entry) -> Vec<Obstacle> {
        let mut obstacles = entry.obstacles();
        if self.options.waive.is_some() {
            use Obstacle::{BrokenRules, Error, NoChanges};
            obstacles.retain(|it| matches!(it, Error { .. } | NoChanges | BrokenRules { .. }));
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
            match self.add(round, batch, entry, head, self.tests_of(round, entry))? {
                Err(obstacle) => {
                    if let Some(words) = batch.drivers_said() {
                        self.warn(format!("a merge driver said: {}", secrets::mask(&words)));
                    }
                    left_out.push(entry);
                    if batch.steps.is_empty() || self.options.dry_run {
                        self.send_back(entry, *obstacle, None)?;
                    }
                }
                // Those after it are judged by the rules that it brings.
                Ok(()) if batch.changes_rules() && !self.options.dry_run => break,
                Ok(()) => {}
            }
        }
        Ok(())
    }

    pub(super) fn tests_of(&self, round: &Round, entry: &Entry) -> Vec<Test> {
        entry.tests(&round.teams_tests, self.options.waive.is_some())
    }

    /// Adds a branch to a batch, unless it cannot be merged or would leave main unusable.
    pub(super) fn add<'b>(
        &mut self,
        round: &Round,
        batch: &mut Batch<'b>,
        entry: &'b Entry,
        head: Oid,
        tests: Vec<Test>,
    ) -> Result<Result<(), Box<Obstacle>>> {
        let mut step = match batch.next_step(entry, head)? {
            Ok(step) => step,
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        for link in &step.gitlinks {
            if let Some(reason) = self.why_unfetchable(link)? {
                return Ok(Err(Obstacle::Submodule { reason: secrets::mask(&reason) }.into()));
            }
        }
        Ok(self.tests_by(round, step.rules.as_ref())?.map(|more| {
            step.own_tests = tests;
            Test::add_new(&mut step.own_tests, more);
            Test::add_new(&mut step.tests, step.own_tests.clone());
            batch.steps.push(step);
        }))
    }

    fn why_unfetchable(
        &mut self,
        Gitlink { path, address, commit }: &Gitlink,
    ) -> Result<Option<String>> {
        let Some(address) = address else {
            return Ok(Some(format!("{path} is a repository that .gitmodules does not name")));
        };
        if self.options.dry_run {
            return Ok(None);
        }
        if !self.published.contains_key(address) {
            (self.say)(&format!("Looking for the commits of {path}"));
            let (remote, is_attended) =
                (remote_of_main(self.tasks).ok(), self.tasks.environment().interactive);
            let found = match self.tasks.repo().published_commits(
                address,
                remote.as_deref(),
                is_attended,
            ) {
                Err(error @ git::Error::Cancelled) => return Err(error.into()),
                found => found.map_err(|error| error.to_string()),
            };
            self.published.insert(address.clone(), found);
        }
        Ok(match &self.published[address] {
            Ok(commits) if commits.contains(commit) => None,
            Ok(_) => Some(format!("no branch or tag at {address} has commit {commit} of {path}")),
            Err(reason) => Some(format!("{path}: {reason}")),
        })
    }

    /// What main must also pass, if it is given another `.gitworkit`.
    pub(super) fn tests_by(
        &self,
        round: &Round,
        file: Option<&TeamFile>,
    ) -> Result<Result<Vec<Test>, Box<Obstacle>>> {
        let Some(file) = file else {
            let broken = |reason: &str| Err(Obstacle::BrokenRules { reason: reason.into() }.into());
            return Ok(round.rules.flaw().map_or(Ok(Vec::new()), broken));
        };
        if let Some(reason) = round.rules.clone().and(file.clone()).flaw() {
            return Ok(Err(Obstacle::BadRules { reason: reason.into() }.into()));
        }
        let mut tests = teams_tests(&Rules::by(&self.tasks.store, file.clone()))?;
        tests.iter_mut().for_each(|test| test.is_teams = false);
        Ok(Ok(tests))
    }

    /// Checks take long, and a reviewer may have spoken meanwhile.
    pub(super) fn is_still_admitted(&mut self, round: &Round, batch: &Batch) -> Result<bool> {
        if self.tester.runs > round.runs_before {
            self.fetch_tasks()?;
        }
        if self.tasks.tasks_version()? == round.tasks {
            return Ok(true);
        }
        let tickets: Vec<_> = batch.steps.iter().map(|step| step.entry.ticket.clone()).collect();
        let now = entries(self.tasks, &round.trunk, &tickets)?;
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
