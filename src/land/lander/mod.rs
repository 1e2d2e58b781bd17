//! The rounds of a landing. Each one lands some branches or refuses one, until none is left.

mod admission;
mod delivery;
mod earlier;
mod hosted;
mod merging;
mod search;

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::fs::File;

use super::batch::{Batch, Step};
use super::queue::{self, Request};
use super::tester::{Failure, Test, Tester};
use super::{Land, LandReport, LandedBranch, RefusedBranch, record, unpushed};
use crate::git::{Composer, Oid};
use crate::model::obstacle::Obstacle;
use crate::model::text::some_of;
use crate::model::{CommitId, TaskId};
use crate::review::{BranchReview, Refusals};
use crate::rules::Rules;
use crate::store::Waiter;
use crate::sync::Direction;
use crate::tasks::{Tasks, Trunk, Version};
use crate::{Code, Result};

/// After a failure a round takes only this many branches, and then twice as many each time. To build
/// the whole queue again each time would cost its square.
const LEAST_WINDOW: usize = 16;

struct Lander<'a> {
    tasks: &'a Tasks,
    options: &'a Land<'a>,
    say: &'a dyn Fn(&str),
    /// One process at a time lands in a clone. A dry run needs no turn.
    lock: Option<File>,
    remote: Option<String>,
    /// The branch that is being landed on, unless that is main.
    onto: Option<String>,
    queue: Vec<Request>,
    /// The queues of the other branches that are landed on.
    later: VecDeque<(Vec<Request>, Option<String>)>,
    /// The tasks that have been put behind one of those.
    postponed: BTreeSet<Option<TaskId>>,
    /// How many of the queue the next round takes.
    window: usize,
    /// Whether tasks have news for the team, beside what the report tells.
    has_written: bool,
    /// Whether the local main has a landing that must not be pushed.
    has_held_landing: bool,
    tester: Tester<'a>,
    /// By tree, so that a batch that is built again is not bisected again.
    failures: HashMap<Oid, Box<Failure>>,
    /// The commits at each address of a submodule, or why they are not known.
    published: HashMap<String, Result<Vec<Oid>, String>>,
    /// Main's tip before each attempt to move it that did not go through.
    lost_races: Vec<Oid>,
    hosted: hosted::Hosted<'a>,
    report: LandReport,
}

/// What one round goes by.
struct Round<'a> {
    trunk: Trunk,
    rules: Rules<'a>,
    teams_tests: Vec<Test>,
    /// The state of the tasks and of the branches before the gate was asked.
    versions: [Version; 2],
    runs_before: usize,
}

pub fn land(tasks: &Tasks, options: &Land) -> Result<LandReport> {
    let say = options.progress.unwrap_or(&|_| {});
    if !options.push && !options.dry_run {
        crate::pulls::expect_none(tasks, "give `--push`")?;
    }
    let remote = options.push.then(|| tasks.remote_of_main()).transpose()?;
    let report = LandReport {
        unpushed: false,
        main: CommitId::new(tasks.trunk(None, None)?.base),
        landed: Vec::new(),
        refused: Vec::new(),
        queued: Vec::new(),
        already_landed: Vec::new(),
        runs: 0,
        warnings: Vec::new(),
        output: String::new(),
        failure: None,
    };
    let waiter =
        Waiter { on_wait: Some(&|| say("Waiting for another `land` in this clone")), cancel: None };
    let lock =
        (!options.dry_run).then(|| tasks.store.locks().take(record::LOCK, waiter)).transpose()?;
    let mut lander = Lander {
        tasks,
        options,
        say,
        lock,
        remote,
        onto: None,
        queue: Vec::new(),
        later: VecDeque::new(),
        postponed: BTreeSet::new(),
        window: usize::MAX,
        has_written: false,
        has_held_landing: false,
        tester: Tester::new(tasks, say),
        failures: HashMap::new(),
        published: HashMap::new(),
        lost_races: Vec::new(),
        hosted: Default::default(),
        report,
    };
    let outcome = lander.run();
    lander.finish(outcome)
}

impl<'a> Lander<'a> {
    fn run(&mut self) -> Result<()> {
        let before = (self.remote.is_some() && !self.options.names.is_empty()).then(|| {
            let named = self
                .tasks
                .trunk(None, None)
                .and_then(|it| queue::requests(self.tasks, self.options, &it.main));
            named.unwrap_or_default()
        });
        self.catch_up()?;
        if !self.options.dry_run {
            let discarded = unpushed::reconcile(self.tasks)?;
            self.has_written |= !discarded.is_empty();
            self.report.warnings.extend(discarded);
        }
        let main = self.trunk()?.main;
        let mut requests = queue::requests(self.tasks, self.options, &main)?;
        before.iter().for_each(|before| queue::keep_vouches_of(before, &mut requests));
        let mut targets = BTreeSet::from_iter(requests.iter().map(|it| it.onto.clone()));
        let earlier = unpushed::all(self.tasks).into_iter().map(|it| it.onto);
        targets.extend(earlier.filter(|onto| *onto != main.branch).map(Some).chain([None]));
        let of = |onto: &Option<String>| {
            Vec::from_iter(requests.iter().filter(|it| it.onto == *onto).cloned())
        };
        self.later = targets.into_iter().map(|onto| (of(&onto), onto)).collect();
        while let Some(next) = self.later.pop_front() {
            ((self.queue, self.onto), self.window) = (next, usize::MAX);
            match self.trunk() {
                Ok(_) => self.land_queue()?,
                Err(error) if self.onto.is_some() => self.refuse_queue(&error)?,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn land_queue(&mut self) -> Result<()> {
        let (tasks, pushes) = (self.tasks, self.remote.is_some() && !self.options.dry_run);
        let author = tasks.store.identity().author_or_fail()?;
        let composer = || tasks.repo().composer(&author.0, &author.1);
        if pushes {
            self.publish_earlier_landings(&composer()?)?;
        }
        while !self.queue.is_empty() {
            self.round(&composer()?)?;
            // A dry run goes on from commits that only its own round has.
            if self.options.dry_run {
                break;
            }
        }
        let followed = if pushes { self.follow_remote() } else { Ok(()) };
        self.warn_if_failed("the local main was not updated", followed)
    }

    /// For a branch to land on that is gone.
    fn refuse_queue(&mut self, error: &crate::Error) -> Result<()> {
        for (_, row) in queue::ask(self.tasks, &self.tasks.trunk(None, None)?.main, &self.queue)? {
            self.refuse(&row, vec![Obstacle::Error { reason: error.to_string() }]);
        }
        Ok(())
    }

    fn finish(mut self, outcome: Result<()>) -> Result<LandReport> {
        self.finish_on_host(outcome.is_ok())?;
        let LandReport { landed, refused, queued, .. } = &self.report;
        let has_news = landed.len() + refused.len() + queued.len() > 0;
        let pushes = self.remote.is_some() && !self.options.dry_run;
        if pushes && (has_news || self.has_written) && self.tasks.shares_tasks() {
            (self.say)("Syncing tasks");
            let synced = self.tasks.sync_all(Direction::Both);
            let what = "the tasks were not synced";
            let left_out = synced.as_ref().ok().cloned().flatten();
            left_out.into_iter().for_each(|why| self.warn(format!("{what}: {why}")));
            self.warn_if_failed(what, synced.map(drop))?;
        }
        self.report.runs = self.tester.runs;
        match outcome {
            Err(error) if !has_news => Err(error),
            outcome => Ok(LandReport { failure: outcome.err(), ..self.report }),
        }
    }

    fn warn(&mut self, warning: String) {
        if !self.report.warnings.contains(&warning) {
            self.report.warnings.push(warning);
        }
    }

    fn warn_if_failed(&mut self, what: &str, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(error) if error.code() != Code::Cancelled => self.warn(format!("{what}: {error}")),
            outcome => outcome?,
        }
        Ok(())
    }

    fn trunk(&mut self) -> Result<Trunk> {
        let trunk = self.tasks.trunk(self.remote.as_deref(), self.onto.as_deref())?;
        self.note_main(trunk.base);
        Ok(trunk)
    }

    fn note_main(&mut self, tip: Oid) {
        if self.onto.is_none() {
            self.report.main = CommitId::new(tip);
        }
    }

    fn versions(&self) -> Result<[Version; 2]> {
        Ok([self.tasks.tasks_version()?, self.tasks.branches_version()?])
    }

    /// Checks take long, and a reviewer may have spoken meanwhile, or an author taken something back.
    fn has_news(&mut self, round: &Round) -> Result<bool> {
        if self.tester.runs > round.runs_before || self.hosted.turn.is_some() {
            self.fetch()?;
        }
        Ok(self.versions()? != round.versions)
    }

    fn begin_round(&mut self) -> Result<Round<'a>> {
        let (tasks, trunk) = (self.tasks, self.trunk()?);
        let rules = Rules::of(&tasks.store, Some(&trunk.main))?;
        let (teams_tests, versions) = (Test::of_team(&rules)?, self.versions()?);
        Ok(Round { trunk, rules, teams_tests, versions, runs_before: self.tester.runs })
    }

    fn round(&mut self, composer: &Composer) -> Result<()> {
        // A round whose checks have failed has not looked at the pages since.
        if self.hosted.pulls.is_some() && self.tester.runs > self.hosted.runs_at_hearing {
            self.fetch()?;
        }
        let (tasks, round) = (self.tasks, self.begin_round()?);
        let mut rows = self.admit(&round)?;
        let (main, base) = (&round.trunk.main, round.trunk.base);
        let name = if base == main.commit { &main.name } else { &main.branch };
        let mut strategy = self.options.strategy.map_or_else(|| round.rules.strategy(), Ok)?;
        let pulls = self.hosted.pulls.clone().filter(|_| !rows.is_empty());
        if let Some(pulls) = &pulls {
            strategy = self.method(pulls, &main.branch, strategy)?;
            rows = self.admit_on_host(pulls, (&round, composer, strategy), rows)?;
        }
        let mut batch = Batch::new(tasks.repo(), composer, strategy, name, base);
        self.fill(&round, &mut batch, &rows)?;
        if self.options.dry_run {
            let landed = |step: &Step| LandedBranch {
                branch: step.row.name(),
                task: step.row.task_id(),
                onto: step.row.onto.clone(),
                commit: None,
            };
            self.report.landed.extend(batch.steps.iter().map(landed));
            return self.mention_fixups(&batch);
        }
        if batch.steps.is_empty() {
            return Ok(());
        }
        let built = batch.steps.len();
        let found = self.find_what_passes(&round, batch, &rows)?;
        let has_passed = found.as_ref().is_some_and(|(batch, _)| batch.steps.len() == built);
        self.window = if has_passed { self.window.saturating_mul(2) } else { LEAST_WINDOW };
        let Some((batch, passes)) = found else { return Ok(()) };
        let landed = self.report.landed.len();
        if let Some(pulls) = &pulls {
            self.merge_on_host(pulls, (&round, composer, strategy), (&batch, &passes))?;
        } else if self.is_still_admitted(&round, &batch)? {
            self.deliver(&round, &batch, &passes)?;
        }
        if self.report.landed.len() > landed {
            Refusals::note_green(&tasks.store, main);
        }
        Ok(())
    }

    fn mention_fixups(&mut self, batch: &Batch) -> Result<()> {
        let subjects = batch.fixups()?;
        if !subjects.is_empty() {
            self.warn(format!(
                "main gains commits that `git rebase --autosquash` or a squash would have folded: {}",
                some_of(&subjects, 10)
            ));
        }
        Ok(())
    }

    fn refuse(&mut self, row: &BranchReview, obstacles: Vec<Obstacle>) {
        self.queue.retain(|it| !it.is_for(row.task_id(), &row.name()));
        if let (Some(head), Ok(trunk), false) = (&row.head, self.trunk(), self.options.dry_run) {
            // A task has a finding for that.
            let is_told = |it: &&_| matches!(it, Obstacle::Failed(_)) && row.task_id().is_some();
            for obstacle in obstacles.iter().filter(|it| !is_told(it)) {
                Refusals::note(&self.tasks.store, &trunk.main, trunk.base, Some(head), obstacle);
            }
        }
        self.report.refused.push(RefusedBranch::new(row.name(), &row.inner.site, obstacles));
    }

    fn send_back(
        &mut self,
        row: &BranchReview,
        obstacle: Obstacle,
        failure: Option<&Failure>,
    ) -> Result<()> {
        // The others can be mended with no new commit, and a finding would stay in the way.
        use Obstacle::{BadRules, Conflict, Failed};
        if !self.options.dry_run
            && matches!(obstacle, Conflict { .. } | Failed(_) | BadRules { .. })
        {
            let told = record::send_back(
                self.tasks,
                row,
                &obstacle,
                failure.and_then(|it| it.evidence.clone()),
            );
            self.warn_if_failed(&format!("the task of {} got no finding", row.name()), told)?;
        }
        self.refuse(row, vec![obstacle]);
        Ok(())
    }
}
