//! The one answer to "can this branch land, and if not, why?". Nothing here does I/O or reads a
//! clock: `review` gathers the [`Facts`], and [`judge`] weighs them.

mod bases;
pub mod checks;
mod facts;
mod state;
mod task;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

pub use checks::{CheckResult, CheckRule, Content, Digests, Runs};
pub use facts::{Commits, Facts, Holding, Kind, Link, Offer};
pub use state::ReviewState;
pub use task::{holds, requirements};

use crate::model::TaskId;
use crate::model::notice::Notice;
use crate::model::obstacle::{Obstacle, Shortfall};
use crate::model::pull_request::Want;
use crate::model::stage::Stage;

#[derive(Clone, Debug, Default)]
pub struct Verdict {
    /// The gravest first.
    pub obstacles: Vec<Obstacle>,
    pub notices: Vec<Notice>,
    pub checks: Vec<CheckResult>,
    pub merge_checked: bool,
    /// How many reviewers have approved its change.
    pub approvals: usize,
    /// The tasks that must land first, each with the name of its branch.
    pub bases: Vec<(TaskId, String)>,
    /// Those of them that are finished, and so land along with it.
    pub finished_bases: Vec<TaskId>,
}

/// What somebody wants to do with a branch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Submit,
    Land,
    LandWithWaiver,
    /// Close the task of a branch that has reached main some other way.
    Close,
}

/// The verdict on each of some branches, among which are the bases of all.
pub fn judge(all: &[Facts]) -> Vec<Verdict> {
    let tasks = all.iter().enumerate();
    let of_task = tasks.filter_map(|(n, facts)| Some((facts.task.as_ref()?.0, n))).collect();
    let (mut verdicts, mut begun) = (vec![None; all.len()], vec![false; all.len()]);
    (0..all.len()).for_each(|n| settle(n, all, &of_task, &mut verdicts, &mut begun));
    verdicts.into_iter().flatten().collect()
}

/// Bases first. In a circle of tasks, one finds its base with no verdict, and waits.
fn settle(
    n: usize,
    all: &[Facts],
    of_task: &HashMap<TaskId, usize>,
    verdicts: &mut [Option<Verdict>],
    begun: &mut [bool],
) {
    if std::mem::replace(&mut begun[n], true) {
        return;
    }
    let links = all[n].links.iter().filter(|link| !link.has_landed);
    for &base in links.filter_map(|link| of_task.get(&link.task)) {
        settle(base, all, of_task, verdicts, begun);
    }
    let base = |task| of_task.get(&task).and_then(|&n| Some((&all[n], verdicts[n].as_ref()?)));
    let own = all[n].task.as_ref().map(|(task, _)| *task);
    let partner = |task| {
        let base = &all[*of_task.get(&task)?];
        base.links.iter().any(|it| Some(it.task) == own && it.waits()).then_some(base)
    };
    verdicts[n] = Some(judge_one(&all[n], base, partner));
}

fn judge_one<'a>(
    facts: &Facts,
    base: impl Fn(TaskId) -> Option<(&'a Facts, &'a Verdict)>,
    partner: impl Fn(TaskId) -> Option<&'a Facts>,
) -> Verdict {
    let mut verdict = Verdict { obstacles: facts.troubles.clone(), ..Verdict::default() };
    for link in &facts.links {
        match partner(link.task).filter(|_| link.waits()).zip(facts.task.as_ref()) {
            Some((other, (task, _))) => bases::judge_mutual(*task, link, other, &mut verdict),
            _ => bases::judge(facts, link, base(link.task), &mut verdict),
        }
    }
    bases::judge_carried(facts, &mut verdict);
    // A base that shares a commit with it has its findings too.
    let own = facts.task.as_ref().map(|(task, _)| *task);
    verdict.obstacles.retain(
        |it| !matches!(it, Obstacle::Finding { task, from: Some(_), .. } if Some(*task) == own),
    );

    task::judge(facts, &mut verdict);
    judge_checks(facts, &mut verdict);
    judge_drift(facts, &mut verdict);
    let Verdict { obstacles, notices, bases, finished_bases, .. } = &mut verdict;
    notices.extend(facts.changes_rules.then_some(Notice::RulesChanged));
    if let Commits::Landed { is_pushed } = facts.commits {
        // A merge into the local main is not yet the team's word on the branch.
        let is_recorded =
            |(_, state): &(_, crate::model::State)| state.brief.stage == Some(Stage::Landed);
        let is_recorded = facts.task.as_ref().is_some_and(is_recorded);
        obstacles.retain(|obstacle| outlasts_landing(obstacle, is_pushed, is_recorded));
        notices.clear();
        bases.clear();
        finished_bases.clear();
    }
    if !facts.uncommitted.is_empty() && !matches!(facts.offer, Offer::Submitted { .. }) {
        obstacles.push(Obstacle::Dirty { files: facts.uncommitted.clone() });
    }
    obstacles.sort_by_key(ReviewState::with);
    verdict
}

fn judge_checks(facts: &Facts, verdict: &mut Verdict) {
    let own = facts.task.as_ref().map(|(task, state)| (*task, &state.record));
    let (runs, mut rules) = (Runs::on(&facts.content, own), facts.terms.checks.clone());
    // A failure on this very content is in the way even if nobody asked for that check.
    for name in runs.failing().into_iter().filter(|_| facts.commits != Commits::None) {
        rules.entry(name.into()).or_default();
    }
    for (name, rule) in rules {
        let result = runs.judge(&name, &rule);
        verdict.notices.extend(result.flaky.then(|| Notice::Flaky { name: name.clone() }));
        // Main itself has nothing to land, and so nothing to show.
        let is_idle = (facts.kind, facts.commits) == (Kind::Main, Commits::None);
        match result.shortfall {
            Some(_) if facts.is_checked_by_land && rule.command.is_some() && !result.is_current => {
            }
            Some(reason) if is_idle && reason != Shortfall::Failed => {}
            Some(reason) => {
                let state = facts.task.as_ref().map(|(_, state)| state);
                verdict.obstacles.push(Obstacle::Check {
                    waived: state.and_then(|state| task::waiver_of(state, &name)),
                    dropped: own.is_some_and(|(_, record)| record.dropped.contains_key(&name)),
                    name,
                    reason,
                    evidence: result.evidence,
                    command: rule.command,
                })
            }
            None => verdict.notices.extend((!result.observed).then_some(Notice::Reported { name })),
        }
        verdict.checks.push(result);
    }
    let checks = &facts.terms.checks;
    verdict.merge_checked = facts.merged.as_ref().is_some_and(|merged| {
        let has_passed = |(name, rule): (&String, _)| {
            Runs::on(merged, own).judge(name, rule).shortfall.is_none()
        };
        !checks.is_empty() && checks.iter().all(has_passed)
    });
}

fn judge_drift(facts: &Facts, Verdict { obstacles, notices, .. }: &mut Verdict) {
    let specs = facts.left_behind.iter().cloned();
    let doubts = facts.drift_doubts.iter().map(|why| Notice::DriftUnknown { reason: why.clone() });
    if facts.terms.forbids_drift {
        obstacles.extend(specs.map(Obstacle::Drift));
        obstacles.extend(doubts.map(|doubt| Obstacle::Unknown { reason: doubt.to_string() }));
    } else {
        notices.extend(specs.map(Notice::Drift).chain(doubts));
    }
}

/// What is known to be wrong stays wrong on main. What was only not shown to be right is moot.
fn outlasts_landing(obstacle: &Obstacle, is_pushed: bool, is_recorded: bool) -> bool {
    let is_settled = is_pushed || is_recorded;
    match obstacle {
        Obstacle::Unfixed { .. }
        | Obstacle::Disputed { .. }
        | Obstacle::Paused { .. }
        | Obstacle::Stopped { .. } => !is_recorded,
        Obstacle::Finding { waived, .. }
        | Obstacle::Check { reason: Shortfall::Failed, waived, .. } => {
            waived.is_none() || !is_settled
        }
        Obstacle::Check { .. } | Obstacle::Deleted { .. } => !is_settled,
        Obstacle::Error { .. } => true,
        _ => false,
    }
}

impl Verdict {
    /// The obstacles that refuse `step`.
    pub fn against(&self, step: Step) -> Vec<Obstacle> {
        self.obstacles.iter().filter(|it| self.refused_by(it).contains(&step)).cloned().collect()
    }

    /// What `land` would refuse it for: before it tries, or as far as can be told, once it has.
    pub fn foreseen(&self) -> Vec<Obstacle> {
        let is_run_by_land = |it: &&Obstacle| {
            matches!(it, Obstacle::Check { .. }) && !self.refused_by(it).contains(&Step::Land)
        };
        self.obstacles.iter().filter(|it| !is_run_by_land(it)).cloned().collect()
    }

    fn refused_by(&self, obstacle: &Obstacle) -> &'static [Step] {
        use Obstacle::*;
        use Step::*;
        let has_failed_here =
            |name: &String| self.checks.iter().any(|it| it.name == *name && it.is_current);
        match obstacle {
            // `land` tries these itself, and sends the task back or says that nothing has changed.
            Conflict { .. } | MainRed(_) | MainProtected { .. } => &[],
            PullRequest { want: Want::Reopening | Want::Submission { .. }, .. } => {
                &[Land, LandWithWaiver]
            }
            // It asks the host afresh.
            PullRequest { .. } => &[],
            BadRules { .. } => &[Submit],
            Check { name, reason: Shortfall::Failed, .. } if has_failed_here(name) => {
                &[Submit, Land]
            }
            Check { command: Some(_), .. } => &[Submit],
            // With any of these, what would land is not what its author offered.
            Error { .. } | NotPushed { .. } | Reverted { .. } => &[Submit, Land, LandWithWaiver],
            PartlyMerged { .. } | AmendsMain { .. } => &[Submit, Land, LandWithWaiver],
            Protected { .. } => &[Land, LandWithWaiver],
            Withdrawn { .. } | BrokenRules { .. } | Entangled { .. } => &[Land, LandWithWaiver],
            UnfinishedBase { .. } | HeldBase { .. } | AfterLanding { .. } => {
                &[Land, LandWithWaiver]
            }
            BaseChanged { .. } | UndoesBase { .. } | Retargeted { .. } => &[Land, LandWithWaiver],
            Finding { from: Some(_), .. } => &[Land],
            Finding { waived: None, .. } => &[Submit, Land, Close],
            Unfixed { task, .. } | Disputed { task, .. }
                if self.bases.iter().any(|(base, _)| base == task) =>
            {
                &[Land]
            }
            Unfixed { .. } => &[Submit, Land, Close],
            Disputed { .. } | Paused { .. } | Stopped { .. } => &[Land, Close],
            Unknown { .. } | Check { .. } | Finding { .. } | LossyMerge { .. } => &[Submit, Land],
            Drift(_) | Dirty { .. } | OtherBranch { .. } | UnpushedBase { .. } => &[Submit, Land],
            _ => &[Land],
        }
    }

    pub fn state(&self, facts: &Facts) -> ReviewState {
        let clear = match facts.commits {
            Commits::Landed { .. } if facts.uncommitted.is_empty() => ReviewState::Landed,
            Commits::Own => ReviewState::Ready,
            Commits::Borrowed if facts.kind == Kind::Detached => ReviewState::Ready,
            _ => ReviewState::NoChanges,
        };
        // A new branch is not to blame for what the local main has yet to pass.
        let is_new = facts.commits == Commits::None && facts.task.is_none();
        let own =
            self.obstacles.iter().filter(|it| !(is_new && matches!(it, Obstacle::Check { .. })));
        own.map(ReviewState::with).fold(clear, ReviewState::min)
    }
}
