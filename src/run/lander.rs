//! The run's one lander: a batch at a time, and then the worktrees that are done with.

use std::sync::mpsc::Sender;

use super::crew::Crew;
use super::job::Message;
use crate::Result;
use crate::git::Oid;
use crate::land::{self, Land, LandReport};
use crate::model::TaskId;
use crate::model::obstacle::Obstacle;
use crate::model::pull_request::Want;
use crate::os::{Cancellation, OrLog as _};
use crate::tasks::Tasks;
use crate::worktrees::{self, KeptBecause};

pub struct Landing {
    /// Without `land`, what would land.
    pub report: LandReport,
    /// If main was to be tested: its commit, and what is wrong with that.
    pub main: Option<(Oid, Option<Obstacle>)>,
}

pub fn land(
    crew: &Crew,
    among: Vec<TaskId>,
    tests_main: bool,
    cancellation: Cancellation,
    messages: &Sender<Message>,
) -> Result<Landing> {
    let tasks = &crew.open_with(crew.own_environment(cancellation))?;
    crew.expect_same_settings(tasks)?;
    let say = |step: &str| drop(messages.send(Message::Step(None, step.into())));
    let options = Land {
        all: true,
        among: Some(among),
        needs_approval: crew.reviewer.is_some(),
        waits_for_needs: true,
        push: crew.remote.is_some(),
        dry_run: !crew.lands,
        progress: Some(&say),
        ..Land::default()
    };
    let mut report = land::land(tasks, &options)?;
    if crew.lands {
        say("Pruning");
        let landed = report.landed.iter().map(|it| it.branch.clone()).collect();
        report.warnings.extend(prune(tasks, landed).or_log("pruning").into_iter().flatten());
    }
    let trunk = tests_main.then(|| tasks.trunk(crew.remote.as_deref(), None)).transpose()?;
    let test = |trunk: crate::tasks::Trunk| {
        Ok::<_, crate::Error>((trunk.base, land::trouble_on_main(tasks, &trunk, &say)?))
    };
    Ok(Landing { report, main: trunk.map(test).transpose()? })
}

/// Removes `branches`, and those of the runs' worktrees whose tasks anybody has landed. Returns a
/// line for each that could not be removed.
pub fn prune(tasks: &Tasks, mut branches: Vec<String>) -> Result<Vec<String>> {
    for (task, worktree) in worktrees::reserved(tasks)? {
        let row = tasks.store.index(|index| index.row(task))?;
        let is_closed = row.is_some_and(|it| it.brief.closure.is_some());
        let is_idle = !tasks.store.runs().is_at(task);
        branches
            .extend(worktree.head.branch.filter(|_| is_closed && is_idle).map(|it| it.to_string()));
    }
    if branches.is_empty() {
        return Ok(Vec::new());
    }
    let kept = worktrees::prune(tasks, Vec::new(), Some(&branches), false)?.kept.into_iter();
    let failed = kept.filter(|it| it.reason == KeptBecause::Error);
    Ok(failed.map(|it| format!("{} was not pruned: {}", it.branch.branch, it.message)).collect())
}

/// At a run's end. A worktree stays if it holds anything that its branch does not.
pub fn clear_away(tasks: &Tasks) -> Result<()> {
    prune(tasks, Vec::new())?;
    for (task, worktree) in worktrees::reserved(tasks)? {
        let row = tasks.store.index(|index| index.row(task))?;
        let is_claimed = row.is_some_and(|it| it.brief.claim_at(tasks.now()).is_some());
        if let Some(_lock) = tasks.store.runs().try_take(task)?.filter(|_| !is_claimed) {
            worktrees::give_up(tasks, task, &worktree).or_log("removing a worktree");
        }
    }
    Ok(())
}

/// What a submission lacks, by the lander's refusal.
#[derive(Clone, Debug, PartialEq)]
pub enum Lacks {
    /// Other tasks can build on it meanwhile.
    Approval,
    /// Its agent has more to do, for these reasons.
    Work(Vec<String>),
    /// It waits for another task, or has been sent back.
    Time,
    /// The host is still at its own checks, or has it in its queue.
    Host,
    /// Main cannot be moved, which may pass with no trace in the repository.
    Main,
    Person,
}

impl Lacks {
    pub fn by(refusal: &land::RefusedBranch) -> Self {
        use Obstacle::*;
        let is_authors = |it: &Obstacle| {
            matches!(
                it,
                BaseChanged { .. }
                    | UndoesBase { .. }
                    | Withdrawn { .. }
                    | Retargeted { .. }
                    | Unfixed { .. }
                    | Check { command: Some(_), .. }
                    | TurnFailed { .. }
                    | LossyMerge { .. }
                    | Drift(_)
                    | PartlyMerged { .. }
                    | AmendsMain { .. }
                    | Reverted { .. }
                    | NotLinear
                    | Submodule { .. }
                    | PullRequest { want: Want::Submission { .. }, .. }
            )
        };
        let passes = |it: &Obstacle| {
            matches!(
                it,
                Conflict { .. }
                    | Failed(_)
                    | BadRules { .. }
                    | Finding { .. }
                    | HeldBase { .. }
                    | UnfinishedBase { .. }
                    | MainRed(_)
                    | Moved
                    | NotPushed { .. }
            )
        };
        let work = refusal.advice.iter().filter(|it| is_authors(&it.obstacle));
        let work = Vec::from_iter(work.map(|it| format!("{}; {}", it.message, it.hint)));
        let all = |is_so: &dyn Fn(&Obstacle) -> bool| refusal.obstacles.iter().all(is_so);
        let is_hosts = |it: &Obstacle| matches!(it, PullRequest { want, .. } if want.passes());
        let is_reviewers =
            |it: &Obstacle| matches!(it, PullRequest { want, .. } if want.is_reviewers());
        if !work.is_empty() {
            Self::Work(work)
        } else if refusal.obstacles.iter().any(is_hosts) {
            Self::Host
        } else if all(&passes) {
            Self::Time
        } else if all(&|it| matches!(it, Approval { .. } | HeldBase { .. }) || is_reviewers(it)) {
            Self::Approval
        } else if all(&|it| {
            matches!(it, MainInUse { .. } | MainProtected { .. } | PushFailed { .. })
        }) {
            Self::Main
        } else {
            Self::Person
        }
    }
}
