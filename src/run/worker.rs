//! One attempt at a task, from its claim to its submission or its release.

use super::brief;
use super::crew::{Crew, LEASE};
use super::hand_in::{HandIn, Outcome};
use super::job::{Attempted, Job};
use super::leavings::set_litter_aside;
use super::news::RunEventKind;
use super::transcript::Folder;
use crate::git::Oid;
use crate::model::attempt::{Exit, Role};
use crate::model::claim::Released;
use crate::model::pull_request::Want;
use crate::model::stage::Stage;
use crate::model::turn::TurnStatus;
use crate::model::{State, Waiting};
use crate::os::{self, OrLog as _};
use crate::store::LoadedTask;
use crate::tasks::write::{Fallback, Target};
use crate::tasks::{ClaimOptions, Tasks};
use crate::worktrees::{self, Preparation};
use crate::{Code, Result};

const KILLED: &str = "Its run was killed in the middle of its last attempt.";

/// What the supervisor has chosen.
pub struct Assignment {
    /// As it was then.
    pub task: LoadedTask,
    /// The submission of another task that a new branch begins at.
    pub base: Option<Oid>,
    /// What the lander has found in the way of its submission.
    pub trouble: Vec<String>,
}

/// The turn of an attempt whose agent did its part, and that no run has seen through.
pub fn unfinished(state: &State) -> Option<&str> {
    let (turn, attempt) = state.record.attempts(Role::Worker).next_back()?;
    (turn.result.is_none() && attempt.exit == Some(Exit::Normal)).then_some(&turn.reference)
}

fn is_spent(state: &State, crew: &Crew) -> bool {
    state.record.attempts_used(Role::Worker) >= crew.attempts
}

/// Whether the next step may start one, and so cost money.
pub fn needs_agent(state: &State, crew: &Crew) -> bool {
    unfinished(state).is_none() && !is_spent(state, crew)
}

pub fn work(job: &Job, assignment: Assignment) -> Result<()> {
    let (home, task) = (job.open()?, &assignment.task);

    // Only the claim of a run that has ended can be left.
    if let Some(claim) = &task.state.brief.claim {
        let unchanged = Target { expect: Some(task.tip.to_string()), ..job.target() };
        home.write(&unchanged, Fallback::Fail, |_| Ok(vec![Released { claim: claim.id }.into()]))?;
    }
    match (unfinished(&task.state), task.state.brief.stage) {
        (Some(_), _) => {}
        // The lander has yet to say what it lacks, if anything.
        (None, Some(Stage::Submitted)) if assignment.trouble.is_empty() => return Ok(()),
        (None, Some(Stage::Submitted)) => {}
        (None, _) if is_spent(&task.state, job.crew) => return give_up(job, &home, &[]),
        (None, _) => {}
    }
    let events = task.state.record.event_count + u64::from(task.state.brief.claim.is_some());
    let options = ClaimOptions {
        ttl: LEASE,
        remote: job.crew.remote.clone(),
        after: Some(events),
        ..ClaimOptions::default()
    };
    job.step("making its worktree");
    let handed_out = worktrees::hand_out_from(
        &home,
        &job.load(&home)?,
        &options,
        assignment.base,
        Preparation::Run(&|_| {}),
    )?;
    let top = os::path_from_bytes(handed_out.place.worktree.as_bytes());
    let (there, branch) = (home.at(top)?, handed_out.task.branch.clone());
    drop(home);
    let outcome = Worker { job, there: &there, branch }.work(assignment);
    // Its worktree may be gone.
    let settled = job.open_for_good(top).or_else(|_| job.open_for_good(&there.repo().home()));
    let released = settled.and_then(|tasks| release(job, &tasks));
    outcome.and(released)
}

fn release(job: &Job, tasks: &Tasks) -> Result<()> {
    let claim = job.load(tasks)?.state.brief.claim;
    let is_ours = claim.is_some_and(|it| it.holder.run() == Some(&job.crew.name));
    is_ours.then(|| tasks.release(&job.target(), true)).transpose().map(drop)
}

fn give_up(job: &Job, tasks: &Tasks, trouble: &[String]) -> Result<()> {
    let record = job.load(tasks)?.state.record;
    let last = record.attempts(Role::Worker).rfind(|(_, it)| it.counts());
    let result = last.and_then(|(turn, _)| turn.result.as_ref());
    let failure = result.filter(|it| it.status == TurnStatus::Failed).map(|it| &it.summary);
    let why = failure.or(record.open_findings().last().map(|it| &it.text)).or(trouble.first());
    let why = why.or(result.map(|it| &it.summary));
    job.give_up(tasks, why.map_or(KILLED, |it| it))
}

struct Worker<'a> {
    job: &'a Job<'a>,
    there: &'a Tasks,
    branch: Option<String>,
}

impl Worker<'_> {
    fn work(&self, Assignment { task, mut trouble, .. }: Assignment) -> Result<()> {
        let (job, there) = (self.job, self.there);
        let is_submitted = task.state.brief.stage == Some(Stage::Submitted);
        let last = task.state.record.attempts(Role::Worker).next_back();
        if last.is_some_and(|(_, it)| it.exit != Some(Exit::Normal))
            || task.state.brief.claim.is_some()
        {
            there.repo().unlock_checkout().or_log("clearing up after a killed git");
        }
        set_litter_aside(there, &Folder::of(there, job.task, job.role)?.litter())?;
        if let Some(reference) = unfinished(&task.state) {
            // Main may have been mended meanwhile.
            if !is_submitted {
                self.restack()?;
            }
            let (reference, said) = (reference.into(), String::new());
            let attempted = Attempted { reference, exit: Exit::Normal, has_changed: false, said };
            return self.see_through(&attempted, &task);
        }
        let is_sound = is_submitted && self.hand_in(&task, false).is_all_submitted()?;
        let has_pulled = match self.take_pushed(&task.state)? {
            Err(why) => return job.give_up(there, &why),
            Ok(has_pulled) => has_pulled,
        };
        let has_moved =
            (last.is_some() || task.state.brief.is_handed_in()) && self.restack()? || has_pulled;
        let conflicts = self.conflicts()?;
        // Its base has landed or changed, and no agent may be needed.
        if is_sound && has_moved {
            match self.hand_in(&task, false).run()? {
                Outcome::Failed(why) => trouble = vec![why],
                _ => return Ok(()),
            }
        }
        let task = job.load(there)?;
        if is_spent(&task.state, job.crew) {
            return give_up(job, there, &trouble);
        }
        let brief = brief::for_worker(there, &task, &conflicts, &trouble)?;
        let attempted = job.attempt(&job.crew.worker, there, &task, brief)?;
        self.see_through(&attempted, &task)
    }

    /// Goes on from what somebody has pushed to the task's pull request, and says whether there was
    /// any. The inner error is for a person, since neither side's commits may be lost.
    fn take_pushed(&self, state: &State) -> Result<Result<bool, String>> {
        let (repo, submitted) =
            (self.there.repo(), state.record.submission.as_ref().map(|it| &it.head));
        let Some(Want::Submission { commit }) = state.wants_of(submitted).first() else {
            return Ok(Ok(false));
        };
        let Some((pushed, head)) = self.there.store.commit(commit).zip(repo.head()?.commit) else {
            return Ok(Ok(false));
        };
        // A restack has moved it on from there.
        let reflog = repo.refs.reflog(b"HEAD")?;
        if head != pushed && reflog.iter().any(|it| it.new == Some(pushed)) {
            return Ok(Ok(false));
        }
        Ok(match repo.fast_forward(pushed, "workit run", &self.job.lock)?.code {
            0 => Ok(true),
            _ => Err(format!(
                "Somebody has pushed {} to its pull request, and its branch here has other work. Bring the two together, and submit that.",
                commit.short()
            )),
        })
    }

    /// Says whether the branch has moved. A conflict is left for the agent, and any other refusal
    /// for `submit` to explain.
    fn restack(&self) -> Result<bool> {
        self.job.step("restacking");
        match worktrees::restack(self.there, None) {
            Ok(report) => Ok(!report.restacked.is_empty()),
            Err(error) if error.code() == Code::Cancelled => Err(error),
            Err(_) => Ok(false),
        }
    }

    fn conflicts(&self) -> Result<Vec<String>> {
        Ok(self.there.repo().unmerged_files()?.iter().map(ToString::to_string).collect())
    }

    fn hand_in<'a>(&'a self, briefed: &'a LoadedTask, has_changed: bool) -> HandIn<'a> {
        HandIn {
            job: self.job,
            there: self.there,
            branch: self.branch.as_deref(),
            briefed,
            has_changed,
        }
    }

    /// `briefed` is the task as the agent was told of it.
    fn see_through(&self, attempted: &Attempted, briefed: &LoadedTask) -> Result<()> {
        let (job, Attempted { reference, exit, has_changed, said }) = (self.job, attempted);
        let Ok(there) = &job.open_for_good(&self.there.dir) else {
            let (home, why) =
                (job.open_for_good(&self.there.repo().home())?, "It removed its worktree.");
            job.tell(RunEventKind::Failed, why);
            return job.end_turn(&home, reference, TurnStatus::Failed, why);
        };
        // Agents like to make a branch before they begin.
        self.branch.iter().try_for_each(|it| there.repo().return_to(it)).or_log("switching back");
        let State { brief, record, .. } = job.load(there)?.state;
        let fail = |why: &str| {
            job.end_turn(there, reference, TurnStatus::Failed, why)?;
            job.tell(RunEventKind::Failed, why);
            Ok(())
        };
        let turn = record.turns.iter().rfind(|it| it.reference == *reference);
        let own_end = turn.and_then(|it| it.result.as_ref());
        let question = own_end.filter(|it| it.status == TurnStatus::NeedsInput);
        match brief.held_up_by() {
            _ if brief.closure.is_some() => job.end_turn(
                there,
                reference,
                TurnStatus::Completed,
                "The task was closed meanwhile.",
            ),
            Some(Waiting::Blocked) => {
                let why = format!("It is blocked: {}", brief.progress.blockers.join("; "));
                job.tell(RunEventKind::Waits, &why);
                job.end_turn(there, reference, TurnStatus::Completed, &why)
            }
            Some(Waiting::NeedsInput) => {
                let asked =
                    brief.turn.and_then(|it| it.result).map(|it| it.summary).unwrap_or_default();
                job.tell(RunEventKind::Waits, format!("It asks: {asked}"));
                job.end_turn(there, reference, TurnStatus::Completed, "It asked a question.")
            }
            Some(_) => {
                fail(&brief.turn.and_then(|it| it.result).map(|it| it.summary).unwrap_or_default())
            }
            // The answer has come already, and the agent has not heard it.
            None if question.is_some() => Ok(()),
            None if *exit != Exit::Normal => fail(said),

            None => match self.hand_in(briefed, *has_changed).run()? {
                Outcome::Submitted => {
                    let words = said.lines().rfind(|it| !it.trim().is_empty());
                    job.end_turn(
                        there,
                        reference,
                        TurnStatus::Completed,
                        words.unwrap_or("It was submitted."),
                    )
                }
                Outcome::Failed(why) if *has_changed || said.is_empty() => fail(&why),
                Outcome::Failed(why) => fail(&format!("{why}\nThe agent said: {said}")),
                // The turn stays open, so that its work is handed in once main is mended.
                Outcome::MainRed => Ok(()),
                Outcome::Bypassed(why) => fail(&why).and_then(|()| job.give_up(there, &why)),
            },
        }
    }
}
