//! Running checks on commits, and none twice on the same content.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::scratch::{ScratchWorktree, Unready};
use crate::checks::{
    Check, Imports, Job, NewEvidence, Place, Run, RunKey, Snapshot, earlier_pass, run, run_log,
};
use crate::gate::CheckRule;
use crate::git::Oid;
use crate::model::check_failure::{CheckFailure, Hindrance};
use crate::model::obstacle::Obstacle;
use crate::model::{EventId, secrets};
use crate::os::{self, OrLog as _};
use crate::rules::Rules;
use crate::store::{RunLog, Waiter};
use crate::tasks::Tasks;
use crate::{Code, Result};

/// A check that hangs would otherwise hold up every branch for ever.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);
/// How much of a failure's output goes into an answer and a finding.
const OUTPUT_LINES: usize = 30;
const OUTPUT_CHARS: usize = 3000;
/// A program may remove what it was writing, and so leave no other sign of a full disk.
const FULL_DISK: [&str; 2] = ["no space left on device", "disk quota exceeded"];
/// How a shell ends that cannot find a program, or cannot run it.
const NOT_STARTED: [i32; 2] = [127, 126];

/// A check that `land` can run.
#[derive(Clone)]
pub struct Test {
    pub name: String,
    command: Vec<String>,
    rule: CheckRule,
    /// Whether main must pass it too, unlike one that only a task asks for.
    pub is_teams: bool,
}

impl PartialEq for Test {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.command) == (&other.name, &other.command)
    }
}

impl Test {
    /// `None` if the check has no command.
    pub fn new(name: &str, rule: &CheckRule, is_teams: bool) -> Option<Self> {
        Some(Self {
            name: name.into(),
            command: rule.command.clone()?,
            rule: rule.clone(),
            is_teams,
        })
    }

    /// The checks that every commit of main must pass.
    pub fn of_team(rules: &Rules) -> Result<Vec<Self>> {
        let test = |name: String| Ok(Self::new(&name, &rules.check(&name, None)?, true));
        rules.for_landing().into_iter().map(test).filter_map(Result::transpose).collect()
    }

    pub fn add_new(tests: &mut Vec<Self>, mut more: Vec<Self>) {
        more.retain(|test| !tests.contains(test));
        tests.extend(more);
    }
}

#[derive(Clone)]
pub struct Pass {
    pub test: Test,
    commit: Oid,
    pub key: RunKey,
    pub evidence: NewEvidence,
}

#[derive(Clone)]
pub struct Failure {
    /// The check that was to be run, unless there was only the set-up.
    pub test: Option<Test>,
    /// `None` if the check ran, and failed.
    pub hindrance: Option<Hindrance>,
    pub told: CheckFailure,
    pub evidence: Option<NewEvidence>,
}

pub type Outcome<T = Vec<Pass>> = Result<Result<T, Box<Failure>>>;

pub struct Tester<'a> {
    tasks: &'a Tasks,
    say: &'a dyn Fn(&str),
    /// The commits that could be set up.
    set_up: HashSet<Oid>,
    /// By [`RunKey::id`]. A pass on a second try is only here, since it is never reused later.
    passes: HashMap<String, Pass>,
    /// Whether the latest run began with anything from an earlier one.
    found_caches: bool,
    pub runs: usize,
    /// The evidence of the latest run that passed.
    pub last_pass: Option<NewEvidence>,
}

impl<'a> Tester<'a> {
    pub fn new(tasks: &'a Tasks, say: &'a dyn Fn(&str)) -> Self {
        Self {
            tasks,
            say,
            set_up: HashSet::new(),
            passes: HashMap::new(),
            found_caches: false,
            runs: 0,
            last_pass: None,
        }
    }

    /// Stops at the first that fails. `what` is the commit's name for people.
    pub fn test(&mut self, rules: &Rules, commit: Oid, what: &str, tests: &[Test]) -> Outcome {
        let mut passes = Vec::new();
        for test in tests {
            match self.test_once(rules, commit, what, test, true)? {
                Ok(pass) => passes.push(pass),
                Err(failure) => return Ok(Err(failure)),
            }
        }
        // With no check to run, a commit could still break the set-up, or lack a submodule.
        if !self.set_up.contains(&commit) && ScratchWorktree::has_set_up(self.tasks, rules, commit)?
        {
            return Ok(self.test_afresh(rules, commit, what, None)?.map(|()| passes));
        }
        Ok(Ok(passes))
    }

    /// Runs it whatever is known, or with none, only the set-up.
    pub fn test_afresh(
        &mut self,
        rules: &Rules,
        commit: Oid,
        what: &str,
        test: Option<&Test>,
    ) -> Outcome<()> {
        match test {
            Some(test) => Ok(self.test_once(rules, commit, what, test, false)?.map(drop)),
            None => {
                (self.say)(&format!("Setting up {what}"));
                Ok(self.prepare(rules, commit, None)?.map(drop))
            }
        }
    }

    /// For what has just failed. A pass must not rest on what the failed run left in a kept folder.
    pub fn test_again(
        &mut self,
        rules: &Rules,
        commit: Oid,
        what: &str,
        test: Option<&Test>,
    ) -> Outcome<()> {
        match self.test_afresh(rules, commit, &format!("{what}, a second time"), test)? {
            Ok(()) if self.found_caches => {
                ScratchWorktree::remove(self.tasks)?;
                self.test_afresh(rules, commit, &format!("{what}, with no caches"), test)
            }
            outcome => Ok(outcome),
        }
    }

    fn test_once(
        &mut self,
        rules: &Rules,
        commit: Oid,
        what: &str,
        test: &Test,
        may_reuse: bool,
    ) -> Outcome<Pass> {
        let (tasks, say, name) = (self.tasks, self.say, &test.name);
        let snapshot = Snapshot::of_commit(tasks.repo(), commit, &test.rule.scope)?;
        let set_up = ScratchWorktree::set_up(rules, commit)?;
        let key = RunKey::new(&test.command, "", &test.rule, snapshot.seeing())
            .on_clean_checkout(&set_up);
        let (content, log) = (snapshot.fingerprint(tasks.repo())?, run_log(tasks, &key));
        let evidence = |run: &Run, reused_from: Option<EventId>| {
            NewEvidence::observed(name, &snapshot, run, Some(&test.command), Some(content.clone()))
                .under(&key, reused_from)
        };
        let on_wait = || say(&format!("Waiting for another check, before {name}"));
        let waiter = Waiter { on_wait: Some(&on_wait), cancel: None };
        if may_reuse {
            log.iter().try_for_each(|log| log.wait_for_turn(waiter))?;
            let is_its = |pass: &&Pass| pass.test.name == *name && pass.key.clean() == key.clean();
            // A scope that matches nothing is the same in every commit.
            let is_blind = snapshot.check_covers_files().is_err();
            let earlier = match self.passes.get(&key.id()).filter(is_its) {
                Some(pass) if pass.commit == commit || !is_blind => Some(pass.evidence.clone()),
                _ if is_blind => None,
                _ => earlier_pass(tasks, name, &key, log.as_ref(), rules.trusts_team())?
                    .ok()
                    .map(|first| evidence(&Run::reused(&test.command, first), first)),
            };
            if let Some(evidence) = earlier {
                return Ok(Ok(Pass { test: test.clone(), commit, key, evidence }));
            }
        }
        let job = Job::wait_for_one(&tasks.store, rules, waiter)?;
        say(&format!("Running {name} on {what}"));
        let scratch = match self.prepare(rules, commit, Some(test))? {
            Ok(scratch) => scratch,
            Err(failure) => return Ok(Err(failure)),
        };
        let (run, hindrance) = self.run(test, &job, &scratch)?;
        if !run.has_passed() {
            let mut failure = self.failure(Some(test), name, hindrance, &run);
            if matches!(failure.hindrance, None | Some(Hindrance::Program)) {
                log.iter().for_each(RunLog::note_failure);
                self.passes.remove(&key.id());
                failure.evidence = Some(evidence(&run, None));
            }
            return Ok(Err(failure));
        }
        log.iter().for_each(|log| log.note_pass(key.clean(), None));
        let pass = Pass { test: test.clone(), commit, evidence: evidence(&run, None), key };
        self.passes.insert(pass.key.id(), pass.clone());
        self.last_pass = Some(pass.evidence.clone());
        Ok(Ok(pass))
    }

    fn prepare(
        &mut self,
        rules: &Rules,
        commit: Oid,
        test: Option<&Test>,
    ) -> Outcome<ScratchWorktree> {
        match ScratchWorktree::at(self.tasks, rules, commit, &limits(None)) {
            Ok(scratch) => {
                self.set_up.insert(commit);
                self.found_caches = scratch.has_caches;
                Ok(Ok(scratch))
            }
            Err(Unready::Hindered(hindrance, run)) => {
                Ok(Err(self.failure(test, CheckFailure::SETUP, Some(hindrance), &run)))
            }
            Err(Unready::Error(error)) => Err(error),
        }
    }

    /// With what kept it from giving a result, if anything did.
    fn run(
        &mut self,
        test: &Test,
        job: &Job,
        scratch: &ScratchWorktree,
    ) -> Result<(Run, Option<Hindrance>)> {
        self.runs += 1;
        let (repo, store) = (self.tasks.repo(), &self.tasks.store);
        let (checkouts, imports) =
            (&repo.tops()?, Imports::begin(&scratch.repo, &scratch.top, repo)?);
        let place = Place::Elsewhere { top: &scratch.top, checkouts, imports: Some(&imports) };
        let mut run = match run(&test.command, place, job, &limits(test.rule.timeout), store) {
            Err(error) if error.code() == Code::InvalidInput => {
                Run::failed(&test.command, &error.to_string())
            }
            run => run?,
        };
        repo.move_hooks_out_of(&scratch.top)?;
        if run.was_interrupted() {
            return Ok((run, Some(Hindrance::Interrupted)));
        }
        if let Some(file) = imports.stray() {
            run.overrule(&format!("{} imported {}", test.name, file.display()));
            return Ok((run, Some(Hindrance::OtherCopy)));
        }
        if let Some(what) = run.has_passed().then(|| scratch.alteration()).flatten() {
            run.overrule(&what);
        }
        let hindrance = NOT_STARTED.contains(&run.exit_code).then_some(Hindrance::Program);
        Ok((run, hindrance))
    }

    /// Also clears the scratch worktree away if what is in it may be the cause.
    fn failure(
        &self,
        test: Option<&Test>,
        name: &str,
        mut hindrance: Option<Hindrance>,
        run: &Run,
    ) -> Box<Failure> {
        let output = run.tail.last_lines(OUTPUT_LINES, OUTPUT_CHARS).trim_start().to_owned();
        let told = CheckFailure { name: name.into(), summary: secrets::mask(&run.summary), output };
        let said = format!("{} {}", told.summary, told.output).to_lowercase();
        let scratch = self.tasks.repo().scratch_worktree().ok().flatten();
        if FULL_DISK.iter().any(|words| said.contains(words))
            || scratch.is_some_and(|it| os::is_full(&it.top))
        {
            hindrance = Some(Hindrance::FullDisk);
        }
        if matches!(hindrance, Some(Hindrance::FullDisk | Hindrance::Setup)) {
            ScratchWorktree::remove(self.tasks).or_log("clearing the scratch worktree");
        }
        Box::new(Failure { test: test.cloned(), hindrance, told, evidence: None })
    }
}

fn limits(timeout: Option<Duration>) -> Check<'static> {
    Check { timeout: timeout.or(Some(DEFAULT_TIMEOUT)), ..Check::default() }
}

impl Failure {
    /// For a failure on main itself, which is nobody's fault.
    pub fn on_main(&self) -> Obstacle {
        match self.hindrance {
            None => Obstacle::MainRed(self.told.clone()),
            Some(cause) => Obstacle::CannotTest { cause, failure: self.told.clone() },
        }
    }

    /// For a failure with a branch, where main alone passes.
    pub fn on_branch(&self) -> Obstacle {
        let runs_on_main = self.test.as_ref().is_some_and(|test| test.is_teams);
        match self.hindrance {
            None | Some(Hindrance::Setup) => Obstacle::Failed(self.told.clone()),
            Some(Hindrance::Program) if runs_on_main => Obstacle::Failed(self.told.clone()),
            Some(Hindrance::Submodules) => {
                Obstacle::Submodule { reason: self.told.summary.clone() }
            }
            Some(cause) => Obstacle::CannotTest { cause, failure: self.told.clone() },
        }
    }
}
