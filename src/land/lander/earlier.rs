//! Pushing what a `land` without `--push` has left on the local main, or else taking that back.

use super::{Lander, Round};
use crate::Result;
use crate::gate::Step;
use crate::git::{Composer, Oid};
use crate::land::batch::Batch;
use crate::land::queue::Request;
use crate::land::tester::Test;
use crate::land::trunk::{Swap, move_local_main};
use crate::land::{RefusedBranch, record};
use crate::model::lifecycle::Outcome;
use crate::model::obstacle::Obstacle;
use crate::model::stage::{BRANCH_TRAILER, LandStrategy, Stage, TASK_TRAILER};
use crate::model::{CommitId, TaskId};
use crate::review::{BranchReview, Locator};
use crate::settings::TeamFile;

/// What the local main has beyond the remote's, if `land` put all of it there.
struct Earlier {
    local: Oid,
    tasks: Vec<TaskId>,
    /// Those that had no task.
    branches: Vec<String>,
}

impl Lander<'_> {
    pub(super) fn publish_earlier_landings(&mut self, composer: &Composer) -> Result<()> {
        loop {
            let round = self.begin_round()?;
            let Some(earlier) = self.earlier(&round)? else { return Ok(()) };
            let rows = self.ask_again(&round, &earlier)?;
            let asks_more = round.rules.approvals() > round.rules.at(earlier.local)?.approvals();
            if rows.iter().any(|row| row.landed || is_held(row))
                || (asks_more && !earlier.branches.is_empty())
            {
                return self.take_back(&round, earlier, &rows);
            }
            let (trunk, repo) = (&round.trunk, self.tasks.repo());
            let batch =
                Batch::new(repo, composer, LandStrategy::Merge, &trunk.main.name, trunk.base);
            let commit = match repo.is_ancestor(trunk.base, earlier.local) {
                true => Ok(earlier.local),
                false => batch.reunite(earlier.local, &trunk.main.branch)?,
            };
            let is_refused = match commit {
                Ok(commit) => !self.publish(&round, commit)?,
                Err(_) => true,
            };
            if is_refused {
                return self.take_back(&round, earlier, &rows);
            }
        }
    }

    fn earlier(&self, Round { trunk, .. }: &Round) -> Result<Option<Earlier>> {
        let (repo, Some(local)) =
            (self.tasks.repo(), trunk.local.filter(|_| trunk.main.is_local_set_aside))
        else {
            return Ok(None);
        };
        let mut earlier = Earlier { local, tasks: Vec::new(), branches: Vec::new() };
        for commit in repo.commits_between(&[trunk.base], local, "--first-parent")? {
            let commit = repo.objects.commit(commit)?;
            let [tasks, branches] =
                [TASK_TRAILER, BRANCH_TRAILER].map(|name| commit.trailers(name));
            if tasks.is_empty() && branches.is_empty() {
                return Ok(None);
            }
            earlier.tasks.extend(tasks.iter().filter_map(|id| id.trim().parse::<TaskId>().ok()));
            earlier.branches.extend(branches);
        }
        earlier.tasks.dedup();
        earlier.branches.dedup();
        Ok(Some(earlier))
    }

    /// The gate's answer for what each task landed, by the remote's main and today's tasks.
    fn ask_again(&self, round: &Round, earlier: &Earlier) -> Result<Vec<BranchReview>> {
        let locator = Locator::new(&self.tasks.store)?;
        let branches = self.tasks.store.index(|index| {
            let tasks = earlier.tasks.iter().filter_map(|&task| index.load_outline(task).ok());
            tasks
                .filter_map(|task| locator.landing_of(index, &task).transpose())
                .collect::<Result<Vec<_>>>()
        })?;

        self.tasks.ask_gate_to_record(&round.trunk.main, branches)
    }

    /// False if something refuses it. After a lost race it is worth another try.
    fn publish(&mut self, round: &Round, commit: Oid) -> Result<bool> {
        let mut tests = round.teams_tests.clone();
        match self.tests_by(round, Some(&TeamFile::at(self.tasks.repo(), commit)?))? {
            Ok(more) => Test::add_new(&mut tests, more),
            Err(_) => return Ok(false),
        }
        if self.tester.test(&round.rules, commit, "earlier landings", &tests)?.is_err() {
            return Ok(false);
        }
        if self.has_news(round)? {
            return Ok(true);
        }
        match self.swap(&round.trunk, commit)? {
            Some(obstacles) => Ok(obstacles.is_empty()),
            None => self.track(&round.trunk, commit).map(|()| true),
        }
    }

    /// Each goes through the queue again, where it lands or gets its own refusal.
    fn take_back(&mut self, round: &Round, earlier: Earlier, rows: &[BranchReview]) -> Result<()> {
        let (trunk, lock) = (&round.trunk, self.lock.as_ref().expect("a dry run moves nothing"));
        for row in rows {
            record::take_back(self.tasks, row)?;
        }
        let moved = move_local_main(self.tasks, trunk, trunk.base, lock)?;
        self.has_written = true;
        let (branch, was) = (trunk.main.branch.clone(), CommitId::new(earlier.local));
        match moved {
            Swap::Made { .. } => self.warn(format!(
                "what was landed on the local {branch} could not be pushed as it was, and is taken back; {branch} was at {}",
                was.short()
            )),
            Swap::Raced(error) | Swap::Failed(error) => return Err(error),
            Swap::Refused(obstacle) => self.report.refused.push(RefusedBranch { branch, task: None, obstacles: vec![obstacle] }),
        }
        let tasks = rows.iter().filter(|row| !row.landed).filter_map(BranchReview::task_id);
        let again = tasks.map(|task| Request::of_task(task, self.onto.clone()));
        let branches =
            earlier.branches.iter().map(|name| Request::of_branch(name, self.onto.clone()));
        let mut again = Vec::from_iter(again.chain(branches));
        again.retain(|new| {
            !self.queue.iter().any(|it| it == new || (new.task.is_some() && it.task == new.task))
        });
        self.queue.splice(..0, again);
        Ok(())
    }
}

fn is_held(row: &BranchReview) -> bool {
    let closure = row.inner.task.as_ref().and_then(|it| it.state.brief.closure.as_ref());
    let mut obstacles = match closure.is_some_and(|end| end.outcome == Outcome::Limited) {
        true => [row.against(Step::LandWithWaiver), row.against(Step::Close)].concat(),
        false => row.against(Step::Land),
    };
    // It may start from a landing before it, or need one to mend the rules. Those go with it.
    use Obstacle::{BrokenRules, HeldBase, UnpushedBase};
    obstacles
        .retain(|it| !matches!(it, UnpushedBase { .. } | HeldBase { .. } | BrokenRules { .. }));
    !obstacles.is_empty()
        || row.inner.task.as_ref().is_some_and(|it| it.state.brief.stage != Some(Stage::Landed))
}
