//! Running checks on commits, and none twice on the same content.

use std::collections::HashMap;
use std::time::Duration;

use super::scratch::ScratchWorktree;
use crate::git::Oid;
use crate::model::obstacle::CheckFailure;
use crate::model::text::some_of;
use crate::model::{EventId, secrets};
use crate::store::{CheckRule, Rules, RunLog, Waiter};
use crate::workit::check::{Job, NewEvidence, Place, Run, RunKey, Snapshot, run};
use crate::workit::{Check, Workit};
use crate::{Code, Result};

/// A check that hangs would otherwise hold up every branch for ever.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);
/// How much of a failure's output goes into an answer and a finding.
const OUTPUT_LINES: usize = 30;
const OUTPUT_CHARS: usize = 3000;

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
}

#[derive(Clone)]
pub struct Pass {
    pub test: Test,
    pub key: RunKey,
    pub evidence: NewEvidence,
}

#[derive(Clone)]
pub struct Failure {
    /// The check that failed, or that the worktree could not be set up for.
    pub test: Test,
    pub told: CheckFailure,
    /// Unless it was the setting up that failed.
    pub evidence: Option<NewEvidence>,
}

pub type Outcome<T = Vec<Pass>> = Result<Result<T, Box<Failure>>>;

pub struct Tester<'a> {
    workit: &'a Workit,
    say: &'a dyn Fn(&str),
    scratch: Option<ScratchWorktree>,
    /// The commit that the scratch worktree is set up for, unless a check has left anything in it.
    ready_for: Option<Oid>,
    /// By [`RunKey::id`]. A pass on a second try is only here, since it is never reused later.
    passes: HashMap<String, Pass>,
    pub runs: usize,
}

impl<'a> Tester<'a> {
    pub fn new(workit: &'a Workit, say: &'a dyn Fn(&str)) -> Self {
        Self { workit, say, scratch: None, ready_for: None, passes: HashMap::new(), runs: 0 }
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
        Ok(Ok(passes))
    }

    /// Runs it whatever is known.
    pub fn test_afresh(
        &mut self,
        rules: &Rules,
        commit: Oid,
        what: &str,
        test: &Test,
    ) -> Outcome<Pass> {
        self.test_once(rules, commit, what, test, false)
    }

    fn test_once(
        &mut self,
        rules: &Rules,
        commit: Oid,
        what: &str,
        test: &Test,
        may_reuse: bool,
    ) -> Outcome<Pass> {
        let (workit, say, name) = (self.workit, self.say, &test.name);
        let snapshot = Snapshot::of_commit(workit.repo(), commit, &test.rule.scope)?;
        let key = RunKey::new(&test.command, "", &test.rule, snapshot.seeing());
        let (content, log) = (snapshot.fingerprint(workit.repo())?, workit.run_log(&key));
        let evidence = |run: &Run, reused_from: Option<EventId>| {
            NewEvidence::observed(name, &snapshot, run, Some(&test.command), Some(content.clone()))
                .under(&key, reused_from)
        };
        let on_wait = || say(&format!("Waiting for another check, before {name}"));
        let waiter = Waiter { on_wait: Some(&on_wait), cancel: None };
        if may_reuse {
            log.iter().try_for_each(|log| log.wait_for_turn(waiter))?;
            // A scope that matches nothing is the same in every commit.
            let earlier = match self.passes.get(&key.id()) {
                _ if snapshot.check_covers_files().is_err() => None,
                Some(pass) if pass.test.name == *name => Some(pass.evidence.clone()),
                _ => workit
                    .earlier_pass(name, &key, log.as_ref(), rules.trusts_team())?
                    .ok()
                    .map(|first| evidence(&Run::reused(&test.command, first), first)),
            };
            if let Some(evidence) = earlier {
                return Ok(Ok(Pass { test: test.clone(), key, evidence }));
            }
        }
        let job = Job::wait_for_one(&workit.store, rules, waiter)?;
        say(&format!("Running {name} on {what}"));
        let limits =
            Check { timeout: test.rule.timeout.or(Some(DEFAULT_TIMEOUT)), ..Check::default() };
        if let Err(run) = self.prepare(rules, commit, &limits)? {
            return Ok(Err(Box::new(Failure {
                test: test.clone(),
                told: tell(CheckFailure::SETUP, &run),
                evidence: None,
            })));
        }
        let run = self.run(test, &job, &limits)?;
        if !run.has_passed() {
            let told = tell(name, &run);
            log.iter().for_each(RunLog::note_failure);
            self.passes.remove(&key.id());
            return Ok(Err(Box::new(Failure {
                test: test.clone(),
                told,
                evidence: Some(evidence(&run, None)),
            })));
        }
        log.iter().for_each(|log| log.note_pass(None));
        let pass = Pass { test: test.clone(), evidence: evidence(&run, None), key };
        self.passes.insert(pass.key.id(), pass.clone());
        Ok(Ok(pass))
    }

    /// A commit may be to blame if it cannot be checked out or set up, so that fails like a check.
    fn prepare(&mut self, rules: &Rules, commit: Oid, limits: &Check) -> Result<Result<(), Run>> {
        if self.ready_for.take() == Some(commit) {
            return Ok(Ok(()));
        }
        let workit = self.workit;
        let mut attempt = || {
            let scratch = ScratchWorktree::at(workit, rules, self.scratch.take(), commit)?;
            let ScratchWorktree { repo, top, files } = self.scratch.insert(scratch);
            workit.set_up(repo, top, rules, |path| files.contains_key(path), limits)
        };
        match attempt() {
            Ok(failed) => Ok(failed.map_or(Ok(()), Err)),
            Err(error) if error.code() == Code::Storage => {
                Ok(Err(Run::failed(&[], &error.to_string())))
            }
            Err(error) => Err(error),
        }
    }

    fn run(&mut self, test: &Test, job: &Job, limits: &Check) -> Result<Run> {
        let scratch = self.scratch.as_ref().expect("it was prepared");
        self.runs += 1;
        let mut run = match run(
            &test.command,
            Place::Elsewhere(&scratch.top),
            job,
            limits,
            self.workit.environment(),
        ) {
            // The commit may have removed the program.
            Err(error) if error.code() == Code::InvalidInput => {
                Run::failed(&test.command, &error.to_string())
            }
            run => run?,
        };
        if !run.has_passed() {
            return Ok(run);
        }
        // New files are cleared away. With an old one changed, it was not this commit that passed.
        match scratch.changes() {
            Ok((changed, has_leftovers)) if changed.is_empty() => {
                self.ready_for = scratch
                    .repo
                    .refs
                    .head()
                    .ok()
                    .and_then(|it| it.commit)
                    .filter(|_| !has_leftovers);
            }
            Ok((changed, _)) => {
                run.overrule(&format!("{} changed while it ran", some_of(&changed, 3)))
            }
            Err(error) => run.overrule(&format!("it left its worktree unreadable: {error}")),
        }
        Ok(run)
    }
}

fn tell(name: &str, run: &Run) -> CheckFailure {
    let output = run.tail.last_lines(OUTPUT_LINES, OUTPUT_CHARS).trim_start().into();
    CheckFailure { name: name.into(), summary: secrets::mask(&run.summary), output }
}

impl Failure {
    pub fn speaks_of_full_disk(&self) -> bool {
        let CheckFailure { summary, output, .. } = &self.told;
        [summary, output].iter().any(|text| text.contains("No space left on device"))
    }
}
