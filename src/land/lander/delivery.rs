//! Moving main to what has passed, and making sure that the tasks learn of it.

use super::{Lander, Round};
use crate::Result;
use crate::checks::point_runs_at;
use crate::git::{Composer, Oid};
use crate::land::batch::{Batch, Step};
use crate::land::queue::{Entry, Ticket};
use crate::land::record::journal;
use crate::land::record::record_arrivals;
use crate::land::record::unrecorded_arrivals;
use crate::land::record::write_journal;
use crate::land::record::{self, Arrival, Journal};
use crate::land::tester::{Pass, Test};
use crate::land::trunk::Swap;
use crate::land::trunk::fetch_code;
use crate::land::trunk::move_local_main;
use crate::land::trunk::swap_main;
use crate::land::trunk::unpushed_landings;
use crate::land::{LandedBranch, RefusedBranch};
use crate::model::CommitId;
use crate::model::obstacle::Obstacle;
use crate::model::stage::{LandStrategy, Landed};
use crate::os::OrLog as _;
use crate::settings::TeamFile;
use crate::sync::{Direction, STILL_ROUNDS};
use crate::tasks::Trunk;

/// Every race has a winner, so this many landers can race.
const MOST_RACES: usize = 100;

impl Lander<'_> {
    /// Fetches, and records a landing that was cut short after main had moved.
    pub(super) fn catch_up(&mut self) -> Result<()> {
        if self.options.dry_run {
            return Ok(());
        }
        let journal = journal(self.tasks);
        if let Some(remote) =
            self.remote.clone().or(journal.as_ref().and_then(|it| it.remote.clone()))
        {
            (self.say)(&format!("Fetching from {remote}"));
            self.fetch_tasks()?;
            fetch_code(self.tasks, &remote)?;
        }
        match journal {
            Some(journal) => self.record(unrecorded_arrivals(self.tasks, journal)?),
            None => Ok(()),
        }
    }

    pub(super) fn fetch_tasks(&mut self) -> Result<()> {
        if self.remote.is_none() {
            return Ok(());
        }
        let what = "the tasks were not fetched, so a new finding may have been missed";
        self.sync_tasks(Direction::Fetch, what)
    }

    pub(super) fn deliver(&mut self, round: &Round, batch: &Batch, passes: &[Pass]) -> Result<()> {
        let Some(last) = batch.steps.last() else { return Ok(()) };
        let arrival = |step| self.arrival(step, last, passes);
        let journal = Journal {
            commit: CommitId::new(last.commit),
            remote: self.remote.clone(),
            arrivals: batch.steps.iter().map(arrival).collect(),
        };
        write_journal(self.tasks, Some(&journal));
        match self.swap(&round.trunk, last.commit)? {
            None => {
                let task =
                    journal.arrivals.iter().find_map(|arrival| arrival.tasks.first().copied());
                self.record(journal.arrivals)?;
                task.into_iter().for_each(|task| {
                    point_runs_at(
                        self.tasks,
                        task,
                        passes.iter().map(|it| (&it.test.name, &it.key)),
                    )
                });
                batch.steps.iter().for_each(|step| self.mention_notices(step.entry));
                self.mention_fixups(batch)?;
                self.track(&round.trunk, last.commit)?;
                let Trunk { main, local, .. } = &round.trunk;
                if main.is_local_set_aside
                    && local.is_some_and(|it| self.tasks.repo().is_ancestor(it, last.commit))
                {
                    self.warn(format!(
                        "a branch was built on unpushed commits of {}, which went with it",
                        main.branch
                    ));
                }
            }
            Some(obstacles) if obstacles.is_empty() => {}
            Some(obstacles) => {
                batch.steps.iter().for_each(|step| self.refuse(step.entry, obstacles.clone()));
            }
        }
        Ok(())
    }

    /// `None` if main has moved to `new`. Else what refused that, which is nothing after a lost race.
    fn swap(&mut self, trunk: &Trunk, new: Oid) -> Result<Option<Vec<Obstacle>>> {
        let lock = self.lock.as_ref().expect("a dry run moves nothing");
        trunk.remote.iter().for_each(|remote| (self.say)(&format!("Pushing to {remote}")));
        let swap = swap_main(self.tasks, trunk, new, lock)?;
        if let Swap::Made { output } = &swap {
            self.report.main = CommitId::new(new);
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
    fn track(&self, trunk: &Trunk, pushed: Oid) -> Result<()> {
        match &trunk.remote {
            Some(remote) if self.tasks.trunk(Some(remote))?.tip() != pushed => {
                fetch_code(self.tasks, remote)
            }
            _ => Ok(()),
        }
    }

    fn show(&mut self, output: &str) {
        let all = &mut self.report.output;
        all.extend((!all.is_empty() && !output.is_empty()).then_some('\n'));
        all.push_str(output);
    }

    fn arrival(&self, step: &Step, last: &Step, passes: &[Pass]) -> Arrival {
        let (entry, waiver) = (step.entry, self.options.waive.as_ref());
        let tests = &step.own_tests;
        let passes = passes.iter().filter(|pass| tests.contains(&pass.test));
        let is_merge_new =
            !self.tasks.repo().objects.commit(step.head).is_ok_and(|it| it.tree == last.tree);
        let by_hand =
            entry.row.checks.iter().filter(|check| tests.iter().all(|it| it.name != check.name));
        let doubts = by_hand.filter(|check| is_merge_new || !check.observed);
        let doubts = doubts
            .map(|check| format!("{} has no command, so it was not run on the merge", check.name));
        Arrival {
            branch: entry.row.name(),
            tasks: entry.tasks.iter().map(|task| task.id).collect(),
            landed: Landed {
                commit: CommitId::new(step.commit),
                head: Some(CommitId::new(step.head)),
                tested: (!tests.is_empty()).then(|| CommitId::new(last.commit)),
            },
            evidence: passes.map(|pass| pass.evidence.clone().at(last.commit)).collect(),
            closed: match waiver {
                Some(why) => record::waived(why, &entry.row.obstacles),
                None => record::earned(
                    !entry.row.checks.is_empty() || !tests.is_empty(),
                    doubts.collect(),
                ),
            },
        }
    }

    /// Writes arrivals into their tasks and into the report.
    pub(super) fn record(&mut self, arrivals: Vec<Arrival>) -> Result<()> {
        for Arrival { branch, tasks, landed, .. } in &arrivals {
            (self.say)(&format!("Landed {branch}"));
            let is_its = |ticket: &Ticket| match ticket {
                Ticket::Branch(name) => name == branch,
                Ticket::Task(task) => tasks.contains(task),
            };
            self.queue.retain(|ticket| !is_its(ticket));
            let (task, commit) = (tasks.first().copied(), Some(landed.commit.clone()));
            self.report.landed.push(LandedBranch { branch: branch.clone(), task, commit });
        }
        if !self.options.dry_run {
            self.report.warnings.extend(record_arrivals(self.tasks, &arrivals)?);
            write_journal(self.tasks, None);
        }
        Ok(())
    }

    fn mention_notices(&mut self, entry: &Entry) {
        for notice in &entry.row.notices {
            self.warn(format!("{}: {notice}", entry.row.name()));
        }
    }

    /// Pushes what an earlier `land` without `--push` has left on the local main.
    pub(super) fn publish_earlier_landings(&mut self, composer: &Composer) -> Result<()> {
        let tasks = self.tasks;
        loop {
            let round = self.begin_round()?;
            let (trunk, main) = (&round.trunk, &round.trunk.main);
            let Some(local) = unpushed_landings(tasks, trunk)? else { return Ok(()) };
            let batch =
                Batch::new(tasks.repo(), composer, LandStrategy::Merge, &main.name, trunk.base);
            let commit = match tasks.repo().is_ancestor(trunk.base, local) {
                true => Ok(local),
                false => batch.reunite(local, &main.branch)?,
            };
            let obstacles = match commit {
                Ok(commit) => self.publish(&round, commit)?,
                Err(obstacle) => vec![*obstacle],
            };
            if !obstacles.is_empty() {
                self.report.refused.push(RefusedBranch {
                    branch: main.branch.clone(),
                    task: None,
                    obstacles,
                });
                return Ok(());
            }
        }
    }

    /// Returns what refused it, which is nothing after a lost race too.
    fn publish(&mut self, round: &Round, commit: Oid) -> Result<Vec<Obstacle>> {
        let mut tests = round.teams_tests.clone();
        match self.tests_by(round, Some(&TeamFile::at(self.tasks.repo(), commit)?))? {
            Ok(more) => Test::add_new(&mut tests, more),
            Err(obstacle) => return Ok(vec![*obstacle]),
        }
        Ok(match self.tester.test(&round.rules, commit, "earlier landings", &tests)? {
            Ok(_) => match self.swap(&round.trunk, commit)? {
                Some(obstacles) => obstacles,
                None => self.track(&round.trunk, commit).map(|()| Vec::new())?,
            },
            Err(failure) => {
                let on_main = self.trouble_on_main(round, failure.test.as_ref())?;
                vec![on_main.unwrap_or_else(|| failure.on_branch())]
            }
        })
    }

    /// Brings the local main up to the remote's, as `git merge --ff-only` would.
    pub(super) fn follow_remote(&mut self) -> Result<()> {
        let trunk = self.trunk()?;
        let Trunk { main, local, .. } = &trunk;
        let lock = self.lock.as_ref().expect("a dry run moves nothing");
        if main.is_local_set_aside {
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
