//! What the tasks that a branch builds on put in its way.

use super::{Commits, Facts, Holding, Kind, Link, Offer, Verdict};
use crate::model::TaskId;
use crate::model::lifecycle::Outcome;
use crate::model::obstacle::Obstacle;
use crate::model::stage::Stage;

pub fn judge(facts: &Facts, link: &Link, base: Option<(&Facts, &Verdict)>, verdict: &mut Verdict) {
    let (task, name) = (link.task, || link.name.clone());
    let changed = match link.holding {
        Holding::Outdated => Some(Obstacle::BaseChanged { task, base: name() }),
        Holding::Partial => Some(Obstacle::UndoesBase { task, base: name() }),
        Holding::Current | Holding::Files => None,
    };
    let is_meant = facts.commits == Commits::Own || facts.offer != Offer::None;
    let theirs = base.map_or(&[][..], |(_, verdict)| &verdict.obstacles);
    let mut inherited = Vec::from_iter(theirs.iter().filter_map(|it| inherit(it, &link.name)));
    // A task that was released is a base of the branch that it has left, and has that one's name.
    for obstacle in &mut inherited {
        if let Obstacle::Approval { base, .. } | Obstacle::Protected { base, .. } = obstacle {
            base.take_if(|it| *it == facts.name);
        }
    }
    if link.has_landed || base.is_some_and(|(it, _)| matches!(it.commits, Commits::Landed { .. })) {
        let of_task = base.iter().flat_map(|(it, _)| &it.task);
        inherited.extend(of_task.flat_map(|(_, state)| super::task::disputes(task, state)));
        inherited.retain(|_| link.is_elsewhere && !link.has_landed);
        return add(verdict, inherited.into_iter().chain(changed.filter(|_| is_meant)));
    }
    if link.holding == Holding::Files {
        inherited.retain(|it| it.finding().is_some() || matches!(it, Obstacle::Deleted { .. }));
        return add(verdict, inherited);
    }
    verdict.bases.push((task, name()));
    let is_stopped = inherited.iter().any(|it| matches!(it, Obstacle::Stopped { .. }));
    let is_unfinished = base.is_some_and(|(base, _)| !is_offered(base));
    verdict.finished_bases.extend((!is_stopped && !is_unfinished).then_some(task));
    let waiting = match base {
        _ if is_stopped => None,
        // Nobody lands a detached commit, so it waits for nothing.
        _ if facts.kind == Kind::Detached => changed,
        _ if facts.commits != Commits::Own => changed.filter(|_| is_meant),
        _ if is_unfinished => Some(Obstacle::UnfinishedBase { task, base: name() }),
        _ if changed.is_some() => changed,
        Some((_, theirs)) if !holds_back(theirs) => None,
        _ => Some(Obstacle::HeldBase { task, base: name() }),
    };
    add(verdict, inherited.into_iter().chain(waiting));
}

/// For two tasks that each hold the other's work. Whoever cuts the link must see what it holds back.
pub fn judge_mutual(task: TaskId, link: &Link, other: &Facts, verdict: &mut Verdict) {
    let mut theirs = Verdict::default();
    super::task::judge(other, &mut theirs);
    let entangled = Obstacle::Entangled { task, other: link.task, base: link.name.clone() };
    let inherited = theirs.obstacles.iter().filter_map(|it| inherit(it, &link.name));
    add(verdict, inherited.chain([entangled]));
}

/// What holds back the work that a branch would carry to main.
pub fn judge_carried(facts: &Facts, verdict: &mut Verdict) {
    for (task, state) in &facts.carried {
        let name = state.record.branch_or_id(*task);
        let theirs = super::task::holds(*task, state);
        add(verdict, theirs.filter_map(|it| inherit(&it, &name)));
    }
}

/// To close a task is to say that it is finished, too.
fn is_offered(base: &Facts) -> bool {
    let Some((_, state)) = &base.task else { return false };
    let is_finished =
        state.brief.closure.as_ref().is_some_and(|end| end.outcome != Outcome::Stopped);
    let is_submitted = state.brief.stage == Some(Stage::Submitted);
    let has_landed_here = matches!(base.offer, Offer::Submitted { .. }) && is_finished;
    is_submitted || has_landed_here || base.is_named || (is_finished && state.brief.stage.is_none())
}

/// Whether something that is not inherited keeps the base from landing.
fn holds_back(base: &Verdict) -> bool {
    let is_tried_again = |it: &Obstacle| match it {
        Obstacle::PullRequest { want, .. } => want.passes(),
        _ => matches!(it, Obstacle::MainRed(_) | Obstacle::MainProtected { .. }),
    };
    base.foreseen().iter().any(|it| inherit(it, "").is_none() && !is_tried_again(it))
}

/// An obstacle of the base `name`, if it is one of whatever builds on that too.
fn inherit(obstacle: &Obstacle, name: &str) -> Option<Obstacle> {
    use Obstacle::*;
    let mut obstacle = obstacle.clone();
    match &mut obstacle {
        Finding { from: base, .. }
        | Stopped { base, .. }
        | Approval { base, .. }
        | Protected { base, .. } => {
            base.get_or_insert_with(|| name.into());
        }
        Unfixed { .. } | Disputed { .. } | Deleted { .. } => {}
        Blocked { .. } | Paused { .. } | NeedsInput { .. } | TurnFailed { .. } => {}
        _ => return None,
    }
    Some(obstacle)
}

/// A branch may build on one task both directly and through another.
fn add(verdict: &mut Verdict, obstacles: impl IntoIterator<Item = Obstacle>) {
    for obstacle in obstacles {
        if !verdict.obstacles.contains(&obstacle) {
            verdict.obstacles.push(obstacle);
        }
    }
}
