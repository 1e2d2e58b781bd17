//! The rounds of a landing. Each one lands some branches or refuses one, until none is left.

mod admission;
mod delivery;
mod search;

use std::collections::HashMap;
use std::fs::File;

use super::batch::{Batch, Step};
use super::queue::{Entry, Ticket};
use super::tester::{Failure, Test, Tester};
use super::{Land, LandReport, LandedBranch, RefusedBranch, record};
use crate::git::{Composer, Oid};
use crate::land::queue::teams_tests;
use crate::land::queue::tickets;
use crate::land::queue::tips_of;
use crate::land::record::send_back;
use crate::land::trunk::remote_of_main;
use crate::model::CommitId;
use crate::model::obstacle::Obstacle;
use crate::model::text::some_of;
use crate::rules::Rules;
use crate::store::Waiter;
use crate::sync::{Direction, SyncOptions, SyncReport};
use crate::tasks::Trunk;
use crate::tasks::{Tasks, Version};
use crate::{Code, Result};

struct Lander<'a> {
    tasks: &'a Tasks,
    options: &'a Land<'a>,
    say: &'a dyn Fn(&str),
    /// One process at a time lands in a clone. A dry run needs no turn.
    lock: Option<File>,
    remote: Option<String>,
    queue: Vec<Ticket>,
    tester: Tester<'a>,
    /// By tree, so that a batch that is built again is not bisected again.
    failures: HashMap<Oid, Box<Failure>>,
    /// The commits at each address of a submodule, or why they are not known.
    published: HashMap<String, Result<Vec<Oid>, String>>,
    /// Main's tip before each attempt to move it that did not go through.
    lost_races: Vec<Oid>,
    report: LandReport,
}

/// What one round goes by.
struct Round<'a> {
    trunk: Trunk,
    rules: Rules<'a>,
    teams_tests: Vec<Test>,
    /// The state of the tasks before the gate was asked.
    tasks: Version,
    runs_before: usize,
}

pub fn land(tasks: &Tasks, options: &Land) -> Result<LandReport> {
    let say = options.progress.unwrap_or(&|_| {});
    let remote = options.push.then(|| remote_of_main(tasks)).transpose()?;
    let report = LandReport {
        unpushed: false,
        main: CommitId::new(tasks.trunk(None)?.base),
        landed: Vec::new(),
        refused: Vec::new(),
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
        queue: Vec::new(),
        tester: Tester::new(tasks, say),
        failures: HashMap::new(),
        published: HashMap::new(),
        lost_races: Vec::new(),
        report,
    };
    let outcome = lander.run();
    lander.finish(outcome)
}

impl<'a> Lander<'a> {
    fn run(&mut self) -> Result<()> {
        let tasks = self.tasks;
        let author = tasks.store.identity().author_or_fail()?;
        self.catch_up()?;
        self.queue = tickets(tasks, self.options, &self.trunk()?.main)?;
        let composer = || tasks.repo().composer(&author.0, &author.1);
        if self.remote.is_some() && !self.options.dry_run {
            self.publish_earlier_landings(&composer()?)?;
        }
        while !self.queue.is_empty() {
            self.round(&composer()?)?;
            // A dry run goes on from commits that only its own round has.
            if self.options.dry_run {
                break;
            }
        }
        Ok(())
    }

    fn finish(mut self, outcome: Result<()>) -> Result<LandReport> {
        let has_news = !self.report.landed.is_empty() || !self.report.refused.is_empty();
        if self.remote.is_some() && !self.options.dry_run {
            if outcome.is_ok() {
                let followed = self.follow_remote();
                self.warn_if_failed("the local main was not updated", followed)?;
            }
            if has_news && self.tasks.shares_tasks() {
                (self.say)("Syncing tasks");
                self.sync_tasks(Direction::Both, "the tasks were not synced")?;
            }
        }
        self.report.runs = self.tester.runs;
        match outcome {
            Err(error) if !has_news => Err(error),
            outcome => Ok(LandReport { failure: outcome.err(), ..self.report }),
        }
    }

    /// `what` begins the warning, if the sync fails or leaves a task out.
    fn sync_tasks(&mut self, direction: Direction, what: &str) -> Result<()> {
        let synced = self.tasks.sync(&SyncOptions { direction, ..SyncOptions::default() });
        if let Ok(SyncReport { rejected, .. }) = &synced
            && let Some(first) = rejected.first()
        {
            let tasks = Vec::from_iter(rejected.iter().map(|it| it.task.short()));
            self.warn(format!("{what}: {}: {}", some_of(&tasks, 3), first.reason));
        }
        self.warn_if_failed(what, synced.map(drop))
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
        let trunk = self.tasks.trunk(self.remote.as_deref())?;
        self.report.main = CommitId::new(trunk.base);
        Ok(trunk)
    }

    fn begin_round(&mut self) -> Result<Round<'a>> {
        let (tasks, trunk) = (self.tasks, self.trunk()?);
        let rules = Rules::of(&tasks.store, Some(&trunk.main))?;
        let (teams_tests, tasks) = (teams_tests(&rules)?, tasks.tasks_version()?);
        Ok(Round { trunk, rules, teams_tests, tasks, runs_before: self.tester.runs })
    }

    fn round(&mut self, composer: &Composer) -> Result<()> {
        let (tasks, round) = (self.tasks, self.begin_round()?);
        let entries = self.admit(&round)?;
        let (main, base) = (&round.trunk.main, round.trunk.base);
        let name = if base == main.commit { &main.name } else { &main.branch };
        let strategy = self.options.strategy.map_or_else(|| round.rules.strategy(), Ok)?;
        let mut batch = Batch::new(tasks.repo(), composer, strategy, name, base);
        self.fill(&round, &mut batch, &entries)?;
        if self.options.dry_run {
            let landed = |step: &Step| LandedBranch {
                branch: step.entry.row.name(),
                task: step.entry.task(),
                commit: None,
            };
            self.report.landed.extend(batch.steps.iter().map(landed));
            return self.mention_fixups(&batch);
        }
        if batch.steps.is_empty() {
            return Ok(());
        }
        let tips = entries.iter().map(|entry| Ok((entry.ticket.clone(), tips_of(tasks, entry)?)));
        let tips: Vec<_> = tips.collect::<Result<_>>()?;
        let Some((batch, passes)) = self.find_what_passes(&round, batch, &entries)? else {
            return Ok(());
        };
        for step in &batch.steps {
            if !tips.contains(&(step.entry.ticket.clone(), tips_of(tasks, step.entry)?)) {
                self.refuse(step.entry, vec![Obstacle::Moved]);
                return Ok(());
            }
        }
        if self.is_still_admitted(&round, &batch)? {
            self.deliver(&round, &batch, &passes)?;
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

    fn refuse(&mut self, entry: &Entry, obstacles: Vec<Obstacle>) {
        self.queue.retain(|ticket| *ticket != entry.ticket);
        self.report.refused.push(RefusedBranch {
            branch: entry.row.name(),
            task: entry.task(),
            obstacles,
        });
    }

    fn send_back(
        &mut self,
        entry: &Entry,
        obstacle: Obstacle,
        failure: Option<&Failure>,
    ) -> Result<()> {
        // The others can be mended with no new commit, and a finding would stay in the way.
        use Obstacle::{BadRules, Conflict, Failed};
        if !self.options.dry_run
            && matches!(obstacle, Conflict { .. } | Failed(_) | BadRules { .. })
        {
            let told =
                send_back(self.tasks, entry, &obstacle, failure.and_then(|it| it.evidence.clone()));
            self.warn_if_failed(&format!("the task of {} got no finding", entry.row.name()), told)?;
        }
        self.refuse(entry, vec![obstacle]);
        Ok(())
    }
}
