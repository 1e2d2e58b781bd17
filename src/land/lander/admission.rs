//! Which branches of the queue go into a batch.

use std::collections::BTreeSet;

use super::{Lander, Round};
use crate::Result;
use crate::gate::{self, Offer};
use crate::git::{self, Gitlink, Oid};
use crate::land::batch::{Batch, Step};
use crate::land::queue::{self, Request};
use crate::land::record::{self, Arrival};
use crate::land::tester::Test;
use crate::land::trunk::uncommitted_on_main;
use crate::model::notice::Notice;
use crate::model::obstacle::Obstacle;
use crate::model::stage::TASK_TRAILER;
use crate::model::text::some_of;
use crate::model::{TaskId, secrets};
use crate::review::{BranchReview, onto_of};
use crate::rules::Rules;
use crate::settings::TeamFile;

impl Lander<'_> {
    /// Asks the gate, and returns the branches that it lets through. The others leave the queue.
    pub(super) fn admit(&mut self, round: &Round) -> Result<Vec<BranchReview>> {
        let (trunk, asked) = (&round.trunk, self.ask_with_bases(round)?);
        let uncommitted = trunk.remote.is_none().then(|| uncommitted_on_main(self.tasks, trunk));
        let uncommitted = uncommitted.transpose()?.flatten();
        let (mut admitted, mut arrivals, mut refused) =
            (Vec::<BranchReview>::new(), Vec::new(), Vec::new());
        for (request, row) in asked {
            if row.landed {
                arrivals.extend(self.settle(&row));
                continue;
            }
            let mut obstacles = self.obstacles(round, &request, &row);
            if obstacles.is_empty() && self.postpone(&request, &row) {
                continue;
            }
            let is_missing = |(task, _): &&(TaskId, String)| {
                admitted.iter().all(|it| it.task_id() != Some(*task))
            };
            if let (Some((task, base)), []) =
                (row.inner.verdict.bases.iter().find(is_missing).cloned(), &obstacles[..])
            {
                obstacles.push(Obstacle::HeldBase { task, base });
            }
            if let Some((checkout, files)) = &uncommitted {
                let files = row.changed_among(files);
                let reason = format!(
                    "{} has uncommitted changes to {}",
                    checkout.top.display(),
                    some_of(&files, 3)
                );
                obstacles.extend((!files.is_empty()).then_some(Obstacle::MainInUse { reason }));
            }
            if obstacles.is_empty() {
                admitted.push(row);
            } else {
                refused.push((row, obstacles));
            }
        }
        // While main's rules are broken, only a mend is admitted. The rest are judged after it.
        if round.rules.flaw().is_none() || admitted.is_empty() || self.options.dry_run {
            refused.into_iter().for_each(|(row, obstacles)| self.refuse(&row, obstacles));
        }
        if !arrivals.is_empty() {
            self.record(arrivals)?;
        }
        Ok(admitted)
    }

    /// The front of the queue, which gains the finished bases that nobody named.
    fn ask_with_bases(&mut self, round: &Round) -> Result<Vec<(Request, BranchReview)>> {
        let mut front = Vec::from_iter(self.queue.drain(..self.window.min(self.queue.len())));
        loop {
            let asked = queue::ask(self.tasks, &round.trunk.main, &front)?;
            let is_known = |task: &TaskId| {
                let later = self.later.iter().flat_map(|(queue, _)| queue);
                let known = front.iter().chain(&self.queue).chain(later).map(|it| it.task);
                known
                    .chain(self.report.refused.iter().map(|it| it.task))
                    .chain(self.report.queued.iter().map(|it| it.task))
                    .chain(
                        self.report
                            .landed
                            .iter()
                            .filter(|_| self.options.dry_run)
                            .map(|it| it.task),
                    )
                    .any(|it| it == Some(*task))
            };
            let finished =
                asked.iter().flat_map(|(_, row)| row.inner.verdict.finished_bases.clone());
            let bases = BTreeSet::from_iter(
                finished.filter(|it| !is_known(it) && self.options.waive.is_none()),
            );
            if bases.is_empty() {
                self.queue.splice(..0, asked.iter().map(|(request, _)| request.clone()));
                return Ok(asked);
            }
            for task in bases {
                let onto =
                    self.tasks.store.index(|index| onto_of(index, &index.snapshot(task)?.state))?;
                let main = self.tasks.trunk(None, None)?.main.branch;
                let request = Request::of_task(task, onto.filter(|it| *it != main));
                match request.onto == self.onto {
                    true => front.push(request),
                    false => self.later.push_back((vec![request.clone()], request.onto)),
                }
            }
        }
    }

    /// Puts a request behind a base that has yet to land on another branch, once.
    fn postpone(&mut self, request: &Request, row: &BranchReview) -> bool {
        let mut later = self.later.iter().flat_map(|(queue, _)| queue);
        let waits = later.any(|it| row.bases().any(|base| it.task == Some(base)));
        let is_postponed = waits && !self.options.dry_run && self.postponed.insert(request.task);
        if is_postponed {
            self.queue.retain(|it| it != request);
            self.later.push_back((vec![request.clone()], self.onto.clone()));
        }
        is_postponed
    }

    fn obstacles(&self, round: &Round, request: &Request, row: &BranchReview) -> Vec<Obstacle> {
        let step = if self.options.waive.is_some() {
            gate::Step::LandWithWaiver
        } else {
            gate::Step::Land
        };
        let mut obstacles = row.against(step);
        // A dry run asks no host, and so goes by what was last heard from it.
        let heard = row.obstacles.iter().filter(|it| matches!(it, Obstacle::PullRequest { .. }));
        obstacles.extend(Vec::from_iter(
            heard.filter(|it| self.options.dry_run && !obstacles.contains(it)).cloned(),
        ));
        let needs = row
            .notices
            .iter()
            .filter(|it| self.options.waits_for_needs && matches!(it, Notice::Needs { .. }));
        obstacles.extend(needs.map(|it| Obstacle::Unknown { reason: it.to_string() }));
        if self.options.needs_approval && row.inner.verdict.approvals == 0 && obstacles.is_empty() {
            let task = row.task_id();
            obstacles.push(Obstacle::Approval { task, base: None, have: 0, need: 1, outdated: 0 });
        }
        let is_closed = row.inner.task.as_ref().is_some_and(|it| it.state.brief.closure.is_some());
        let is_offered =
            (request.is_named || row.submitted || is_closed) && row.onto == round.trunk.main.branch;
        if !row.has_work_to_land() && row.error.is_none() || row.inner.is_main {
            obstacles.push(Obstacle::NoChanges);
        } else if obstacles.is_empty() && !is_offered {
            obstacles.push(Obstacle::Moved);
        }
        obstacles
    }

    /// For a branch that is on main already: what is still to be recorded of it.
    fn settle(&mut self, row: &BranchReview) -> Option<Arrival> {
        // Whoever landed it has the record, which may be on its way.
        let at =
            row.inner.landed_at.and_then(|commit| self.tasks.repo().objects.commit(commit).ok());
        let is_landers = at.is_some_and(|it| !it.trailers(TASK_TRAILER).is_empty());
        let (objections, mut arrival) = (
            row.against(gate::Step::Close),
            Arrival::found_on_main(self.tasks, row).filter(|_| !is_landers),
        );
        match (&mut arrival, &self.options.waive) {
            (None, _) => self.report.already_landed.push(row.name()),
            (Some(arrival), Some(why)) => arrival.closed = record::waived(why, &objections),
            _ if objections.is_empty() => {}
            _ => {
                self.refuse(row, objections);
                return None;
            }
        }
        self.queue.retain(|it| !it.is_for(row.task_id(), &row.name()));
        arrival
    }

    /// A branch that conflicts with an earlier one waits for the next round, since that one may fail.
    pub(super) fn fill<'b>(
        &mut self,
        round: &Round,
        batch: &mut Batch<'b>,
        rows: &'b [BranchReview],
    ) -> Result<()> {
        for row in rows {
            let Some(head) = row.commit() else { continue };
            if let Some((task, base)) =
                row.inner.verdict.bases.last().cloned().filter(|_| !batch.has_bases_of(row))
            {
                if self.options.dry_run {
                    self.refuse(row, vec![Obstacle::HeldBase { task, base }]);
                }
                continue;
            }
            // A merge of one that built on its reverted landing gives main those commits, emptied.
            let mut links = batch.steps.iter().flat_map(|step| &step.row.inner.work.builds_on);
            if !self.options.dry_run && links.any(|link| Some(link.task) == row.task_id()) {
                continue;
            }
            match self.add(round, batch, row, head, self.tests_of(round, row))? {
                Err(obstacle) => {
                    if let Some(words) = batch.drivers_said() {
                        self.warn(format!("a merge driver said: {}", secrets::mask(&words)));
                    }
                    if batch.steps.is_empty() || self.options.dry_run {
                        self.send_back(row, *obstacle, None)?;
                    }
                }
                // Those after it are judged by the rules that it brings.
                Ok(()) if batch.changes_rules() && !self.options.dry_run => break,
                Ok(()) if bears_on_later(row) && !self.options.dry_run => break,
                // What has failed before will fail again.
                Ok(()) if batch.steps.last().is_some_and(|step| self.has_failed(step)) => break,
                Ok(()) => {}
            }
        }
        Ok(())
    }

    /// The checks that `land` runs for a branch: the team's, and unless it is waived, its task's.
    pub(super) fn tests_of(&self, round: &Round, row: &BranchReview) -> Vec<Test> {
        self.tests_beside(&round.teams_tests, row)
    }

    pub(super) fn tests_beside(&self, teams: &[Test], row: &BranchReview) -> Vec<Test> {
        let own = row.inner.rules.iter().filter(|(name, _)| {
            self.options.waive.is_none() && teams.iter().all(|it| it.name != **name)
        });
        teams
            .iter()
            .cloned()
            .chain(own.filter_map(|(name, rule)| Test::new(name, rule, false)))
            .collect()
    }

    /// Adds a branch to a batch, unless it cannot be merged or would leave main unusable.
    pub(super) fn add<'b>(
        &mut self,
        round: &Round,
        batch: &mut Batch<'b>,
        row: &'b BranchReview,
        head: Oid,
        tests: Vec<Test>,
    ) -> Result<Result<(), Box<Obstacle>>> {
        let mut step = match batch.next_step(row, head)? {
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
                (self.tasks.remote_of_main().ok(), self.tasks.environment().interactive);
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
        let mut tests = Test::of_team(&Rules::by(&self.tasks.store, file.clone()))?;
        tests.iter_mut().for_each(|test| test.is_teams = false);
        Ok(Ok(tests))
    }

    /// Asks the gate once more, if anything has changed since the round began.
    pub(super) fn is_still_admitted(&mut self, round: &Round, batch: &Batch) -> Result<bool> {
        if !self.has_news(round)? {
            return Ok(true);
        }
        let is_in_batch = |it: &&Request| {
            batch.steps.iter().any(|step| it.is_for(step.row.task_id(), &step.row.name()))
        };
        let requests = Vec::from_iter(self.queue.iter().filter(is_in_batch).cloned());
        let now = queue::ask(self.tasks, &round.trunk.main, &requests)?;
        for Step { row: old, .. } in &batch.steps {
            let Some((request, row)) =
                now.iter().find(|(it, _)| it.is_for(old.task_id(), &old.name()))
            else {
                return Ok(false);
            };
            if row.head != old.head && row.inner.offer == Offer::OnTheSpot {
                self.refuse(old, vec![Obstacle::Moved]);
            }
            let is_same = (&row.head, &row.inner.work.borrowed)
                == (&old.head, &old.inner.work.borrowed)
                && row.inner.rules.keys().eq(old.inner.rules.keys());
            if !is_same
                || !batch.has_bases_of(row)
                || !self.obstacles(round, request, row).is_empty()
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Those after it may need what it reverts, or edit a file that it moves to a protected path.
fn bears_on_later(row: &BranchReview) -> bool {
    row.inner.changes_protected
        || row.inner.task.as_ref().is_some_and(|it| it.state.record.reverts.is_some())
}
