//! Pushing what a `land` without `--push` has left on the local main, or else taking that back.

use super::{Lander, Round};
use crate::Result;
use crate::gate::Step;
use crate::git::{Composer, Oid};
use crate::land::batch::Batch;
use crate::land::queue::Request;
use crate::land::tester::Test;
use crate::land::trunk::{Swap, move_local_main};
use crate::land::unpushed::{self, Landing};
use crate::land::{RefusedBranch, record};
use crate::model::lifecycle::Outcome;
use crate::model::obstacle::Obstacle;
use crate::model::stage::{LandStrategy, Stage};
use crate::model::text::some_of;
use crate::review::{BranchReview, Locator};
use crate::settings::TeamFile;
use crate::tasks::Trunk;

impl Lander<'_> {
    pub(super) fn publish_earlier_landings(&mut self, composer: &Composer) -> Result<()> {
        loop {
            let (tasks, round) = (self.tasks, self.begin_round()?);
            let Round { trunk, rules, .. } = &round;
            let mut all = unpushed::all(tasks);
            all.retain(|it| it.onto == trunk.main.branch);
            let all = unpushed::lacking(tasks, &all, trunk.base);
            if all.is_empty() {
                return Ok(());
            }
            let rows = unpushed::ask(tasks, &trunk.main, &all)?;
            let is_held = |landing: &Landing| {
                let row = landing.row_in(&rows);
                if landing.task.is_none() {
                    return landing.task_in(&rows).is_some() || row.is_some_and(has_obstacles);
                }
                // Another clone may have landed a later submission.
                let last = all.iter().rfind(|it| it.task == landing.task).map(|it| &it.head);
                row.is_none_or(|row| {
                    let stage = row.inner.task.as_ref().and_then(|it| it.state.brief.stage);
                    row.landed
                        || row.head.as_ref() != last
                        || stage != Some(Stage::Landed)
                        || has_obstacles(row)
                })
            };
            let (lowest, above) = all.split_at(self.count_unmixed(trunk, &all));
            let top = lowest.last().and_then(|it| tasks.store.commit(&it.commit));
            // What goes through pull requests is not pushed, even by somebody who could.
            let is_pushed = self.hosted.pulls.is_none() && !lowest.iter().any(is_held);
            if let Some(top) = top.filter(|_| is_pushed) {
                let lacks_approvals = rules.approvals()? > rules.at(top)?.approvals()?
                    && lowest.iter().any(|it| it.task.is_none());
                let (repo, name) = (tasks.repo(), &trunk.main.name);
                let commit = match repo.is_ancestor(trunk.base, top) {
                    true => Ok(top),
                    false => Batch::new(repo, composer, LandStrategy::Merge, name, trunk.base)
                        .reunite(top, &trunk.main.branch)?,
                };
                if let (Ok(commit), false) = (commit, lacks_approvals)
                    && self.publish(&round, commit)?
                {
                    let names = Vec::from_iter(lowest.iter().map(|it| &it.branch));
                    if self.trunk()?.base == commit {
                        (self.say)(&format!(
                            "Pushed the earlier landing of {}",
                            some_of(&names, 3)
                        ));
                    }
                    self.has_written = true;
                    continue;
                }
            }
            let is_queued =
                |it: &Landing| self.queue.iter().any(|asked| asked.is_for(it.task, &it.branch));
            let left = above.iter().filter(|it| !is_held(it) && !is_queued(it));
            let left = Vec::from_iter(left.map(|it| &it.branch));
            if !left.is_empty() {
                self.warn(format!(
                    "the landing of {} was not pushed, since commits were made by hand below it; \
                     name it to `git workit land --push` to land it alone",
                    some_of(&left, 3)
                ));
            }
            let back = lowest.iter().chain(above.iter().filter(|it| is_held(it)));
            let back = Vec::from_iter(back.cloned());
            return self.take_back(trunk, &back, &rows, top.is_some() && top == trunk.local);
        }
    }

    /// How many of them lie on the remote's main with nothing in between that was made by hand.
    fn count_unmixed(&self, trunk: &Trunk, all: &[Landing]) -> usize {
        let follows = |(n, landing): &(usize, &Landing)| {
            landing.from.as_ref().is_some_and(|from| match n {
                0 => unpushed::is_below(self.tasks, from, trunk.base),
                _ => *from == all[n - 1].commit,
            })
        };
        all.iter().enumerate().take_while(follows).count()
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

    /// Each goes through the queue again, where it lands or gets its own refusal. The local main
    /// goes back only if it has nothing else.
    fn take_back(
        &mut self,
        trunk: &Trunk,
        landings: &[Landing],
        rows: &[BranchReview],
        is_all: bool,
    ) -> Result<()> {
        let (tasks, mut again, mut names) = (self.tasks, Vec::<Request>::new(), Vec::new());
        for landing in landings {
            let (row, task) = (landing.row_in(rows), landing.task_in(rows));
            match (row.filter(|_| landing.task.is_some()), tasks.store.commit(&landing.head)) {
                (Some(row), _) => record::take_back(tasks, row)?,
                // `prune` may have removed the branch, which is about to hold the only copy again.
                (None, Some(head))
                    if Locator::new(&tasks.store)?.named(&landing.branch)?.head.is_none() =>
                {
                    tasks.repo().create_branch(&landing.branch, head)?
                }
                (None, _) => {}
            }
            if row.is_some_and(|row| row.landed) {
                continue;
            }
            names.push(&landing.branch);
            let is_queued = |it: &Request| it.is_for(task, &landing.branch);
            if !self.queue.iter().chain(&again).any(is_queued) {
                again.extend(match task {
                    Some(task) => row
                        .filter(|it| it.onto == trunk.main.branch)
                        .map(|_| Request::of_task(task, self.onto.clone())),
                    None => Some(Request::of_branch(&landing.branch, self.onto.clone())),
                });
            }
        }
        self.queue.splice(..0, again);
        self.has_written |= !landings.is_empty();
        let (branch, lock) =
            (&trunk.main.branch, self.lock.as_ref().expect("a dry run moves nothing"));
        let Some(was) = landings.last().map(|it| it.commit.short()).filter(|_| is_all) else {
            self.has_held_landing = !names.is_empty();
            if self.has_held_landing {
                self.warn(format!(
                    "the landing of {} is taken back, and the local {branch} still has it among commits made by hand; do not push {branch} as it is",
                    some_of(&names, 3)
                ));
            }
            return Ok(());
        };
        match move_local_main(tasks, trunk, trunk.base, lock)? {
            Swap::Made { .. } => {
                unpushed::forget(tasks, landings);
                self.warn(format!(
                    "what was landed on the local {branch} could not be pushed as it was, and is taken back; {branch} was at {was}"
                ))
            }
            Swap::Raced(error) | Swap::Failed(error) => return Err(error),
            Swap::Refused(obstacle) => {
                let refused =
                    RefusedBranch::new(branch.clone(), &Default::default(), vec![obstacle]);
                self.report.refused.push(refused)
            }
        }
        Ok(())
    }
}

fn has_obstacles(row: &BranchReview) -> bool {
    let closure = row.inner.task.as_ref().and_then(|it| it.state.brief.closure.as_ref());
    let mut obstacles = match closure.filter(|end| end.outcome == Outcome::Limited) {
        Some(end) => {
            let is_new = |it: &Obstacle| it.finding().is_none_or(|id| !end.waives_finding(id));
            let new = row.against(Step::Close).into_iter().filter(is_new);
            new.chain(row.against(Step::LandWithWaiver)).collect()
        }
        None => row.against(Step::Land),
    };
    // It may start from a landing before it, or need one to mend the rules. Those go with it.
    use Obstacle::{BrokenRules, HeldBase, UnpushedBase};
    obstacles
        .retain(|it| !matches!(it, UnpushedBase { .. } | HeldBase { .. } | BrokenRules { .. }));
    !obstacles.is_empty()
}
