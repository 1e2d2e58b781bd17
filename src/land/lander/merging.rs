//! Merging a batch that has passed through the host, and making sure of what comes out.

use std::rc::Rc;
use std::time::Instant;

use super::delivery::MOST_RACES;
use super::hosted::{LAG, MOMENT, merged_tree, obstacles};
use super::{Lander, Round};
use crate::Result;
use crate::error::Fault;
use crate::forge::{Merging, Page, Status};
use crate::git::{Composer, Oid};
use crate::land::batch::{Batch, Step};
use crate::land::record::Arrival;
use crate::land::tester::{Pass, Test};
use crate::land::{RefusedBranch, message};
use crate::model::CommitId;
use crate::model::lifecycle::Closed;
use crate::model::pull_request::{PullRequestState, Want};
use crate::model::stage::LandStrategy;
use crate::pulls::{Job, Merge, Pulls, Turn};
use crate::review::BranchReview;
use crate::rules::Rules;
use crate::sync::Direction;
use crate::tasks::trunk::failed_at;

enum Attempt {
    /// With the host's commit.
    Merged(Oid),
    Queued(Box<Page>),
    Refused(Box<Page>, Vec<Want>),
    /// Main or the request is no longer what was tested.
    Overtaken,
}

/// A branch that is on main, with the host's commit and the checks that are its own.
type Merged<'b> = (&'b BranchReview, Oid, &'b [Test]);

impl<'a> Lander<'a> {
    /// Brings in what has happened on the pages, if main's rules name a forge.
    pub(super) fn hear(&mut self) -> Result<()> {
        if self.hosted.pulls.is_none() {
            self.hosted.pulls = Pulls::of(self.tasks)?.map(Rc::new);
        }
        let Some(pulls) = self.hosted.pulls.clone() else { return Ok(()) };
        self.hosted.runs_at_hearing = self.tester.runs;
        let merges;
        (self.hosted.pages, merges) = pulls.hear(&|_| true)?;
        if merges.is_empty() {
            return Ok(());
        } else if self.hosted.turn.is_none() {
            // A lander that is still at work records its own.
            return self.in_turn(&pulls, Self::fetch);
        }
        self.record_found(&pulls, &merges)?;
        pulls.hear_again(&merges)
    }

    fn record_found(&mut self, pulls: &Pulls, merges: &[Merge]) -> Result<()> {
        if !self.hosted.doubts_main {
            return merges.iter().try_for_each(|it| pulls.record(it));
        }
        for same in merges.chunk_by(|a, b| a.row.onto == b.row.onto) {
            let main = self.tasks.trunk(self.remote.as_deref(), Some(&same[0].row.onto))?.main;
            let rules = Rules::of(&self.tasks.store, Some(&main))?;
            let teams = Test::of_team(&rules)?;
            let tests = Vec::from_iter(same.iter().map(|it| self.tests_beside(&teams, &it.row)));
            let found = same
                .iter()
                .zip(&tests)
                .filter_map(|(it, tests)| Some((&it.row, it.row.commit()?, &tests[..])));
            let mut arrivals = self.test_outcome(&rules, main.commit, &Vec::from_iter(found))?;
            for ((arrival, merge), tests) in arrivals.iter_mut().zip(same).zip(&tests) {
                (arrival.landed.head, arrival.submitted) = (merge.landed.head.clone(), None);
                // A failure is in its close already.
                if arrival.landed.tested.is_some() || tests.is_empty() {
                    arrival.closed =
                        merge.closed(&Vec::from_iter(tests.iter().map(|it| it.name.as_str())));
                }
            }
            self.record(arrivals)?;
        }
        self.hosted.doubts_main = false;
        Ok(())
    }

    /// The turn is given back once the team has the record, and never while main is in doubt.
    fn in_turn(
        &mut self,
        pulls: &Pulls<'a>,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let turn =
            Turn::take(pulls, Job::Landing, &|| (self.say)("Waiting for another clone's merges"))?;
        self.hosted.doubts_main = turn.was_abandoned;
        self.hosted.turn = Some(turn);
        let outcome = work(self);
        let (turn, synced) = (self.hosted.turn.take(), self.tasks.sync_all(Direction::Both));
        if synced.is_ok() && (outcome.is_ok() || !self.hosted.doubts_main) {
            turn.into_iter().for_each(Turn::release);
        }
        outcome.and(synced.map(drop))
    }

    pub(super) fn merge_on_host(
        &mut self,
        pulls: &Pulls<'a>,
        (round, composer, method): (&Round, &Composer, LandStrategy),
        (batch, passes): (&Batch, &[Pass]),
    ) -> Result<()> {
        self.in_turn(pulls, |it| {
            let mut merged = Vec::new();
            let outcome = match it.is_still_admitted(round, batch)? {
                true => it.merge_each(pulls, (round, composer, method), batch, &mut merged),
                false => Ok(()),
            };
            it.record_batch(round, (batch, passes), &merged)?;
            outcome?;
            // It hears of a merge whose answer was lost.
            it.fetch()
        })
    }

    /// It stops at the first that does not go as it was built.
    fn merge_each<'b>(
        &mut self,
        pulls: &Pulls,
        (round, composer, method): (&Round, &Composer, LandStrategy),
        batch: &'b Batch,
        merged: &mut Vec<Merged<'b>>,
    ) -> Result<()> {
        let mut expected = round.trunk.base;
        self.hosted.admitted_at = Some(self.tasks.tasks_version()?);
        for step in &batch.steps {
            match self.merge_one(pulls, (composer, method), step, expected)? {
                Attempt::Merged(commit) => {
                    merged.push((step.row, commit, &step.own_tests));
                    self.mention_notices(step.row);
                    if self.tasks.repo().objects.commit(commit)?.tree != step.tree {
                        break;
                    }
                    expected = commit;
                }
                Attempt::Queued(page) => self.note_queued(step.row, &page),
                Attempt::Refused(page, wants) => {
                    // The next round waits for it, or says what it waits for.
                    if !wants.iter().all(|it| matches!(it, Want::Ci { .. })) {
                        self.refuse(step.row, obstacles(&page, wants));
                    }
                    break;
                }
                Attempt::Overtaken if self.lost_races.len() >= MOST_RACES => {
                    return Err(
                        Fault::Busy(format!("{} keeps moving", round.trunk.main.branch)).into()
                    );
                }
                Attempt::Overtaken => {
                    self.lost_races.push(expected);
                    break;
                }
            }
        }
        Ok(())
    }

    fn merge_one(
        &mut self,
        pulls: &Pulls,
        (composer, method): (&Composer, LandStrategy),
        step: &Step,
        expected: Oid,
    ) -> Result<Attempt> {
        let (tasks, row, forge) = (self.tasks, step.row, pulls.forge()?);
        let known = row.task_id().and_then(|task| self.hosted.pages.get(&task));
        let Some((number, remarks)) = known.map(|it| (it.number, it.remarks_of_writers())) else {
            return Ok(Attempt::Overtaken);
        };
        let message = message::for_host(row, method, &composer.read(step.commit)?);
        let (began, patience) = (Instant::now(), tasks.store.settings().silence_limit()?);
        // The head that it has given a green status, and when.
        let mut greened = None::<(CommitId, Instant)>;
        (self.say)(&format!("Merging {}, as pull request {number}", row.name()));
        loop {
            let page = pulls.page(number)?;
            if page.state != PullRequestState::Open
                || page.remarks_of_writers() > remarks
                || self.is_faulted_since(&page)?
            {
                return Ok(Attempt::Overtaken);
            }
            // In a queue of the host's, main does not have the steps before it yet.
            let alone = page.has_queue.then(|| merged_tree(composer, expected, row)).transpose()?;
            let tree = alone.flatten().unwrap_or(step.tree);
            let mut wants = self.wants(pulls, composer, (row, &page), (expected, tree))?;
            let is_lagging =
                greened.as_ref().is_some_and(|(head, at)| *head == page.head && at.elapsed() < LAG);
            if wants.is_empty()
                && !page.is_gate_green()
                && !is_lagging
                && began.elapsed() < patience
            {
                forge.set_status(&page.head, &Status::green())?;
                greened = Some((page.head, Instant::now()));
                continue;
            } else if wants.is_empty()
                && (page.objection == Some(Want::Time) || !page.is_gate_green())
            {
                wants.push(Want::Time);
            } else if wants.is_empty() {
                tasks.fetch_code(pulls.remote())?;
                if self.trunk()?.base != expected && !page.has_queue {
                    return Ok(Attempt::Overtaken);
                }
                self.hosted.turn.iter().try_for_each(Turn::keep)?;
                self.hosted.doubts_main |= !page.has_queue;
                match forge.merge(&page, method, &message)? {
                    Merging::Merged => {
                        return self.commit_of_merge(pulls, number).map(Attempt::Merged);
                    }
                    Merging::Queued => return Ok(Attempt::Queued(page.into())),
                    Merging::Refused(_) if !pulls.page(number)?.state.is_open() => {
                        return Ok(Attempt::Overtaken);
                    }
                    Merging::Refused(want) => wants.push(want),
                }
            }
            match wants[..] {
                [Want::Time] if began.elapsed() < patience => {}
                [Want::Other { .. }] if is_lagging => {}
                [Want::Update] => match self.update(composer, row, &page, (expected, tree))? {
                    Ok(()) => continue,
                    Err(want) => return Ok(Attempt::Refused(page.into(), vec![want])),
                },
                _ => return Ok(Attempt::Refused(page.into(), wants)),
            }
            self.hosted.turn.iter().try_for_each(Turn::keep)?;
            tasks.environment().cancellation.sleep(MOMENT);
        }
    }

    /// A status that is not green may be for what `land` has seen to, such as a check that lacked
    /// evidence. Or it is another clone's news, which that has pushed first.
    fn is_faulted_since(&self, page: &Page) -> Result<bool> {
        if page.is_gate_green() || page.gates.iter().all(|(_, status)| status.is_none()) {
            return Ok(false);
        }
        let left_out = self.tasks.sync_all(Direction::Fetch)?;
        Ok(left_out.is_some() || Some(self.tasks.tasks_version()?) != self.hosted.admitted_at)
    }

    /// A host may take a moment to show a merge to git.
    fn commit_of_merge(&mut self, pulls: &Pulls, number: u64) -> Result<Oid> {
        let (began, patience) = (Instant::now(), self.tasks.store.settings().silence_limit()?);
        loop {
            self.tasks.fetch_code(pulls.remote())?;
            let (page, tip) = (pulls.page(number)?, self.trunk()?.base);
            let commit = page.merge_commit.and_then(|it| self.tasks.store.commit(&it));
            match commit.filter(|&it| self.tasks.repo().is_ancestor(it, tip)) {
                Some(commit) => return Ok(commit),
                None if began.elapsed() < patience => {
                    self.tasks.environment().cancellation.sleep(MOMENT)
                }
                None => {
                    return Err(failed_at(
                        pulls.remote(),
                        &format!("{} is merged, and git does not show that", page.url),
                    ));
                }
            }
        }
    }

    fn record_batch(
        &mut self,
        round: &Round,
        (batch, passes): (&Batch, &[Pass]),
        merged: &[Merged],
    ) -> Result<()> {
        let (Some(&(_, last, _)), Some(built)) = (merged.last(), batch.steps.last()) else {
            return Ok(());
        };
        self.hosted.waiting_since = None;
        if self.tasks.repo().objects.commit(last)?.tree != built.tree {
            let arrivals = self.test_outcome(&round.rules, last, merged)?;
            return self.record(arrivals);
        }
        let arrival =
            |&(row, commit, tests): &Merged| self.arrival(row, tests, (commit, last), passes);
        self.record_passes(merged.iter().map(arrival).collect(), passes)
    }

    /// For a main that is not at content that was built and tested here.
    fn test_outcome(&mut self, rules: &Rules, tip: Oid, merged: &[Merged]) -> Result<Vec<Arrival>> {
        let mut tests = Vec::new();
        merged.iter().for_each(|(.., own)| Test::add_new(&mut tests, own.to_vec()));
        let outcome = self.tester.test(rules, tip, "main, as the merges have left it", &tests)?;
        let passes = outcome.as_deref().unwrap_or_default();
        let arrival =
            |&(row, commit, tests): &Merged| self.arrival(row, tests, (commit, tip), passes);
        let mut arrivals = Vec::from_iter(merged.iter().map(arrival));
        let at = CommitId::new(tip);
        let result = match outcome {
            Ok(_) => "passes".into(),
            Err(failure) => {
                let obstacle = failure.on_main();
                for arrival in &mut arrivals {
                    (arrival.landed.tested, arrival.closed) =
                        (None, Closed::earned(false, vec![obstacle.to_string()]));
                }
                self.hosted.red_main = Some((tip, obstacle));
                format!("fails {}", failure.told.name)
            }
        };
        self.warn(format!(
            "the merges did not end as they were tested, so {} was tested afterwards: it {result}",
            at.short()
        ));
        Ok(arrivals)
    }

    /// Tells the pages what the landing has come to.
    pub(super) fn finish_on_host(&mut self, is_host_well: bool) -> Result<()> {
        let Some(pulls) = self.hosted.pulls.clone() else { return Ok(()) };
        if is_host_well {
            self.warn_if_failed("the pull requests are not up to date", pulls.follow(&|_| true))?;
        }
        for problem in pulls.take_report().problems {
            self.warn(problem.to_string());
        }
        self.has_written = true;
        let main = self.tasks.trunk(self.remote.as_deref(), None)?.main;
        if let Some((_, obstacle)) = self.hosted.red_main.take().filter(|it| it.0 == main.commit) {
            self.report.refused.push(RefusedBranch::new(
                main.branch,
                &Default::default(),
                vec![obstacle],
            ));
        }
        Ok(())
    }
}
