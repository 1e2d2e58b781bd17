//! Moving main to what has passed, and making sure that the tasks learn of it.

use super::{Lander, Round};
use crate::Result;
use crate::checks::point_runs_at;
use crate::error::Fault;
use crate::git::Oid;
use crate::land::LandedBranch;
use crate::land::batch::{Batch, Step};
use crate::land::record::{
    self, Arrival, Journal, journal, record_arrivals, unrecorded_arrivals, write_journal,
};
use crate::land::tester::{Pass, Test};
use crate::land::trunk::{Swap, move_local_main, swap_main};
use crate::model::CommitId;
use crate::model::lifecycle::Closed;
use crate::model::notice::Notice;
use crate::model::obstacle::Obstacle;
use crate::model::stage::Landed;
use crate::os::OrLog as _;
use crate::review::BranchReview;
use crate::sync::{Direction, STILL_ROUNDS};
use crate::tasks::Trunk;

/// Every race has a winner, so this many landers can race.
pub(super) const MOST_RACES: usize = 100;

impl Lander<'_> {
    /// Fetches, and records a landing that was cut short after main had moved.
    pub(super) fn catch_up(&mut self) -> Result<()> {
        if self.options.dry_run {
            return Ok(());
        }
        let journal = journal(self.tasks);
        match journal.as_ref().and_then(|it| it.remote.as_ref()).filter(|_| self.remote.is_none()) {
            Some(remote) => self.tasks.fetch_code(remote)?,
            None => self.fetch()?,
        }
        match journal {
            Some(journal) => self.record(unrecorded_arrivals(self.tasks, journal)?),
            None => Ok(()),
        }
    }

    /// Tasks that cannot be fetched may hold a finding, so nothing lands without them.
    pub(super) fn fetch(&mut self) -> Result<()> {
        let Some(remote) = &self.remote else { return Ok(()) };
        if self.hosted.waiting_since.is_none() {
            (self.say)(&format!("Fetching from {remote}"));
        }
        if let Some(left_out) = self.tasks.sync_all(Direction::Fetch)? {
            return Err(Fault::TasksUnfetched(left_out).into());
        }
        self.tasks.fetch_code(remote)?;
        self.hear()
    }

    pub(super) fn deliver(&mut self, round: &Round, batch: &Batch, passes: &[Pass]) -> Result<()> {
        let Some(last) = batch.steps.last() else { return Ok(()) };
        let arrival = |step: &Step| Arrival {
            local_from: self.remote.is_none().then(|| CommitId::new(step.from)),
            ..self.arrival(step.row, &step.own_tests, (step.commit, last.commit), passes)
        };
        let journal = Journal {
            commit: CommitId::new(last.commit),
            remote: self.remote.clone(),
            onto: self.onto.clone(),
            arrivals: batch.steps.iter().map(arrival).collect(),
        };
        write_journal(self.tasks, Some(&journal));
        match self.swap(&round.trunk, last.commit)? {
            None => {
                self.record_passes(journal.arrivals, passes)?;
                batch.steps.iter().for_each(|step| self.mention_notices(step.row));
                self.mention_fixups(batch)?;
                self.track(&round.trunk, last.commit)?;
            }
            Some(obstacles) if obstacles.is_empty() => {}
            Some(obstacles) => {
                batch.steps.iter().for_each(|step| self.refuse(step.row, obstacles.clone()));
            }
        }
        Ok(())
    }

    /// `None` if main has moved to `new`. Else what refused that, which is nothing after a lost race.
    pub(super) fn swap(&mut self, trunk: &Trunk, new: Oid) -> Result<Option<Vec<Obstacle>>> {
        let lock = self.lock.as_ref().expect("a dry run moves nothing");
        trunk.remote.iter().for_each(|remote| (self.say)(&format!("Pushing to {remote}")));
        let swap = swap_main(self.tasks, trunk, new, lock)?;
        if let Swap::Made { output } = &swap {
            self.note_main(new);
            self.show(output);
            return Ok(None);
        }
        // The journal tells whether it went through after all. Each host has its own words for a
        // lost race, so that is told by where main is now.
        let caught_up = self.catch_up();
        let tip = self.trunk()?.tip();
        let has_moved = tip != trunk.tip();
        self.lost_races.push(trunk.tip());
        let still = self.lost_races.iter().filter(|&&it| it == trunk.tip()).count();
        // With several addresses to push to, one may take what another refuses.
        if has_moved && self.tasks.repo().is_ancestor(new, tip) {
            match &swap {
                Swap::Refused(obstacle) => {
                    self.show(obstacle.output());
                    self.warn(format!("main has moved, and yet {obstacle}"));
                }
                Swap::Failed(error) => self.warn(format!("main has moved, and yet: {error}")),
                Swap::Raced(_) | Swap::Made { .. } => {}
            }
        }
        match swap {
            _ if has_moved && self.lost_races.len() < MOST_RACES => caught_up?,
            Swap::Raced(_) if still < STILL_ROUNDS && !has_moved => caught_up?,
            Swap::Raced(error) | Swap::Failed(error) => return Err(error),
            Swap::Refused(obstacle) => {
                caught_up.or_log("fetching after a refusal");
                return Ok(Some(vec![obstacle]));
            }
            Swap::Made { .. } => {}
        }
        std::thread::sleep(std::time::Duration::from_millis(50) * still as u32);
        Ok(Some(Vec::new()))
    }

    /// Git updates the tracking ref only where the remote is set to have one.
    pub(super) fn track(&self, trunk: &Trunk, pushed: Oid) -> Result<()> {
        match &trunk.remote {
            Some(remote)
                if self.tasks.trunk(Some(remote), self.onto.as_deref())?.tip() != pushed =>
            {
                self.tasks.fetch_code(remote)
            }
            _ => Ok(()),
        }
    }

    fn show(&mut self, output: &str) {
        let all = &mut self.report.output;
        all.extend((!all.is_empty() && !output.is_empty()).then_some('\n'));
        all.push_str(output);
    }

    /// `commit` has brought the row in, and its `tests` have passed on the commit `tested`.
    pub(super) fn arrival(
        &self,
        row: &BranchReview,
        tests: &[Test],
        (commit, tested): (Oid, Oid),
        passes: &[Pass],
    ) -> Arrival {
        let passes = passes.iter().filter(|pass| tests.contains(&pass.test));
        let tree = |commit: Oid| self.tasks.repo().objects.commit(commit).ok().map(|it| it.tree);
        let is_merge_new = row.commit().and_then(tree).is_none_or(|it| Some(it) != tree(tested));
        let by_hand =
            row.checks.iter().filter(|check| tests.iter().all(|it| it.name != check.name));
        let doubts = by_hand.filter(|check| is_merge_new || !check.observed);
        let doubts = doubts
            .map(|check| format!("{} has no command, so it was not run on the merge", check.name));
        Arrival {
            branch: row.name(),
            onto: row.onto.clone(),
            task: row.task_id(),
            submitted: record::on_the_spot(self.tasks, row),
            local_from: None,
            was_found: false,
            is_vouched_for: row.inner.is_vouched_for,
            landed: Landed {
                commit: CommitId::new(commit),
                head: row.head.clone(),
                tested: (!tests.is_empty()).then(|| CommitId::new(tested)),
            },
            evidence: passes.map(|pass| pass.evidence.clone().at(tested)).collect(),
            closed: match &self.options.waive {
                Some(why) => record::waived(why, &row.obstacles),
                None => {
                    Closed::earned(!row.checks.is_empty() || !tests.is_empty(), doubts.collect())
                }
            },
        }
    }

    /// As [`Self::record`], so that the passes can be reused.
    pub(super) fn record_passes(&mut self, arrivals: Vec<Arrival>, passes: &[Pass]) -> Result<()> {
        let task = arrivals.iter().find_map(|it| it.task);
        self.record(arrivals)?;
        let runs = || passes.iter().map(|it| (&it.test.name, &it.key));
        task.into_iter().for_each(|task| point_runs_at(self.tasks, task, runs()));
        Ok(())
    }

    /// Writes arrivals into their tasks and into the report.
    pub(super) fn record(&mut self, arrivals: Vec<Arrival>) -> Result<()> {
        for Arrival { branch, onto, task, landed, .. } in arrivals.clone() {
            (self.say)(&format!("Landed {branch}"));
            self.queue.retain(|it| !it.is_for(task, &branch));
            self.report.landed.push(LandedBranch {
                branch,
                task,
                onto,
                commit: Some(landed.commit),
            });
        }
        if !self.options.dry_run {
            self.report.warnings.extend(record_arrivals(self.tasks, &arrivals)?);
            write_journal(self.tasks, None);
        }
        Ok(())
    }

    pub(super) fn mention_notices(&mut self, row: &BranchReview) {
        // A pull request lands only if all that its branch has besides is updates.
        let is_moot = |it: &Notice| {
            let is_hosted = self.hosted.pulls.is_some() && row.path.is_none();
            it.is_doubt() || (matches!(it, Notice::Moved { .. }) && is_hosted)
        };
        for notice in Vec::from_iter(row.notices.iter().filter(|it| !is_moot(it))) {
            self.warn(format!("{}: {notice}", row.name()));
        }
    }

    /// Brings the local main up to the remote's, as `git merge --ff-only` would.
    pub(super) fn follow_remote(&mut self) -> Result<()> {
        let trunk = self.trunk()?;
        let Trunk { main, local, .. } = &trunk;
        let lock = self.lock.as_ref().expect("a dry run moves nothing");
        if main.is_local_set_aside && self.has_held_landing {
            return Ok(());
        } else if main.is_local_set_aside {
            self.warn(format!(
                "the local {} has commits that were not pushed; `git pull`, and then `git push` if they are meant for the team",
                main.branch
            ));
        } else if local.is_some_and(|local| local != main.commit) {
            match move_local_main(self.tasks, &trunk, main.commit, lock)? {
                Swap::Made { output } => self.show(&output),
                Swap::Raced(error) | Swap::Failed(error) => return Err(error),
                Swap::Refused(obstacle) => self.warn(format!("the local {obstacle}")),
            }
        }
        Ok(())
    }
}
