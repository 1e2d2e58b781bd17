//! What a branch's own task puts in its way.

use super::{Commits, Facts, Holding, Kind, Offer, Verdict};
use crate::model::approval::Reviewer;
use crate::model::evidence::Dropped;
use crate::model::finding::{Finding, Resolution};
use crate::model::lifecycle::{Closure, Halt, Outcome};
use crate::model::notice::Notice;
use crate::model::obstacle::Obstacle;
use crate::model::stage::Stage;
use crate::model::{CommitId, EventId, Record, State, TaskId, Waiting};

/// The checks that a task asks for beyond the rules of the day.
pub fn requirements(record: &Record) -> impl Iterator<Item = &String> {
    let dodged = record.dropped.iter().filter(|(_, how)| **how == Dropped::Dodged);
    let all = record.requirements.iter().chain(dodged.map(|(name, _)| name));
    all.filter(|name| !record.required_by_rules.contains(*name))
}

pub fn judge(facts: &Facts, verdict: &mut Verdict) {
    let approval = approvals(facts, verdict);
    let Some((task, state)) = &facts.task else { return };
    let (task, Verdict { obstacles, notices, .. }) = (*task, verdict);
    let record = &state.record;
    if record.deleted {
        return obstacles
            .extend(record.deleted_findings.as_ref().map(|_| Obstacle::Deleted { task }));
    }
    let deleted = facts.parents.iter().filter(|(_, it)| it.record.deleted);
    obstacles.extend(deleted.map(|&(task, _)| Obstacle::Deleted { task }));
    // Nobody can resolve a deleted finding, so an approval does.
    obstacles.retain(|it| !(approval.is_some() && matches!(it, Obstacle::Deleted { .. })));
    let doubts = [
        (record.is_abridged, "is too large to read whole"),
        (record.needs_newer_reader, "needs a newer git workit"),
    ];
    for (_, why) in doubts.into_iter().filter(|(is_so, _)| *is_so) {
        obstacles.push(Obstacle::Unknown { reason: format!("task {} {why}", task.short()) });
    }
    match facts.offer.clone() {
        Offer::NotPushed(commit) => {
            // Its page may know that somebody has pushed over it.
            obstacles.extend(wants(state, Some(&commit)));
            obstacles.push(Obstacle::NotPushed { task, commit })
        }
        Offer::Withdrawn(commit) => obstacles.push(Obstacle::Withdrawn { task, commit }),
        Offer::Submitted { has_gone_on } if has_gone_on || !facts.uncommitted.is_empty() => {
            notices.extend(facts.head.clone().map(|submitted| Notice::Moved { task, submitted }))
        }
        Offer::None if state.brief.stage == Some(Stage::Submitted) => {
            let other = record.submission.iter().filter(|it| Some(&it.head) != facts.head.as_ref());
            notices.extend(other.map(|it| Notice::Moved { task, submitted: it.head.clone() }))
        }
        _ => {}
    }
    if let (Offer::Submitted { .. }, true) = (&facts.offer, state.brief.is_handed_in()) {
        let offered = record.submission.as_ref().and_then(|it| it.onto.as_ref());
        let onto = facts.onto.clone().filter(|it| Some(it) != offered);
        obstacles.extend(onto.map(|onto| Obstacle::Retargeted { task, onto }));
    }
    if (state.brief.stage, facts.kind, facts.commits)
        == (Some(Stage::Landed), Kind::Branch, Commits::Own)
    {
        let other = record.landed.iter().filter(|it| it.head != facts.head);
        let other = other.filter_map(|it| it.head.clone());
        obstacles.extend(other.map(|commit| Obstacle::AfterLanding { task, commit }));
    }
    obstacles.extend(
        record.findings.iter().filter_map(|it| finding(facts, (task, state), it, approval)),
    );
    obstacles.extend(redacted(task, state));
    obstacles.extend(waits(task, state));
    if !matches!(facts.offer, Offer::NotPushed(_)) {
        obstacles.extend(wants(state, facts.head.as_ref()));
    }
    let tasks = [(task, state)].into_iter().chain(facts.parents.iter().map(|(id, it)| (*id, it)));
    obstacles.extend(tasks.filter_map(|(task, state)| halt(task, state)));

    let is_base = |need: &&TaskId| {
        facts.links.iter().any(|it| it.task == **need && it.holding != Holding::Files)
    };
    let reverted = facts.reverted_needs.iter().filter(|_| facts.commits == Commits::Own);
    obstacles.extend(
        reverted
            .filter(|(_, need)| !facts.links.iter().any(|it| it.task == *need && it.waits()))
            .map(|&(task, need)| Obstacle::NeedReverted {
                task,
                need,
                is_base: record.work.builds_on.iter().any(|it| it.task == need),
            }),
    );
    let is_told = |need: &&TaskId| is_base(need) || facts.reverted_needs.contains(&(task, **need));
    notices.extend(
        facts.needs.iter().filter(|need| !is_told(need)).map(|&need| Notice::Needs { task, need }),
    );
    let waiver = limited(state).map(|end| end.summary.clone().unwrap_or_default());
    notices.extend(waiver.map(|summary| Notice::Waived { task, summary }));
    notices.extend(record.dropped.keys().map(|name| Notice::Dropped { task, name: name.clone() }));
    let set_aside = record.findings.iter().filter(|it| {
        it.resolved_by_author && !it.awaits_reviewer && it.resolution != Some(Resolution::Fixed)
    });
    notices.extend(set_aside.map(|it| {
        let (text, why) = (it.text.clone(), it.why.clone().unwrap_or_default());
        Notice::SetAside { task, id: it.id, text, why }
    }));
}

/// What holds back the work of a task that has no submission to judge, and was not waived.
pub fn holds(task: TaskId, state: &State) -> impl Iterator<Item = Obstacle> {
    let findings = state.record.open_findings().filter(|it| !it.from_landing);
    let findings = findings.map(move |it| open(task, state, it.id, &it.text, Some(it)));
    let was_waived = |it: &Obstacle| {
        let waiver = limited(state).zip(it.finding());
        waiver.is_some_and(|(end, id)| end.waives_finding(id))
    };
    findings
        .chain(disputes(task, state))
        .chain(redacted(task, state))
        .filter(move |it| !was_waived(it))
        .chain(halt(task, state))
        .chain(waits(task, state))
}

pub fn disputes(task: TaskId, state: &State) -> impl Iterator<Item = Obstacle> {
    state.record.disputed_findings().map(move |it| disputed(task, it))
}

/// The findings whose text is gone, and that no reviewer has ended.
fn redacted(task: TaskId, state: &State) -> impl Iterator<Item = Obstacle> {
    const TEXT: &str = "(redacted)";
    let unanswered = state.record.redacted_findings.iter();
    let answered = state.record.redacted_replies().map(move |id| {
        let why = "only a reviewer can end a finding that is redacted".into();
        Obstacle::Disputed { task, id, text: TEXT.into(), why }
    });
    unanswered.map(move |&id| open(task, state, id, TEXT, None)).chain(answered)
}

/// Adds the approvals that are lacking, and returns the last one that counts.
fn approvals(facts: &Facts, verdict: &mut Verdict) -> Option<EventId> {
    let standing = facts.task.iter().flat_map(|(_, State { record, .. })| {
        record.approvals.iter().filter(|it| !it.revoked && !record.trail.is_worker(&it.actor))
    });
    let fitting = standing
        .clone()
        .filter(|it| facts.change.as_ref().is_some_and(|now| it.change.is_same_as(now)))
        .filter(|it| !facts.void_approvals.contains(&it.id));
    if !facts.protected.is_empty()
        && !facts.is_vouched_for
        && !fitting.clone().any(|it| it.actor.is_person())
    {
        let task = facts.task.as_ref().filter(|(_, it)| !it.record.deleted).map(|it| it.0);
        verdict.obstacles.push(Obstacle::Protected {
            base: None,
            files: facts.protected.clone(),
            name: task.map_or_else(|| facts.name.clone(), |it| it.short()),
            may_be_approved: (!facts.is_asked_by_agent).then_some(task.is_some()),
        });
    }
    let last = fitting.clone().next_back().map(|it| it.id);
    let have = Reviewer::count(fitting.map(|it| it.reviewer()));
    verdict.approvals = have;
    let all = Reviewer::count(standing.map(|it| it.reviewer()));
    let (task, need) = (facts.task.as_ref().map(|(task, _)| *task), facts.terms.approvals);
    if have < need && facts.commits == Commits::Own {
        verdict.obstacles.push(Obstacle::Approval {
            task,
            base: None,
            have,
            need,
            outdated: all - have,
        });
    }
    last
}

fn finding(
    facts: &Facts,
    (task, state): (TaskId, &State),
    finding: &Finding,
    approval: Option<EventId>,
) -> Option<Obstacle> {
    let (id, text) = (finding.id, finding.text.clone());
    let is_same_commit = finding.commit.is_some() && finding.commit == facts.head;
    let is_same_change = facts.change.as_ref().is_some_and(|now| {
        finding.change.iter().chain(&finding.later_change).any(|it| *it == now.digest)
    });
    match finding.resolution {
        // It ends with the next submission, but a conflict has to be mended first.
        None if finding.from_landing => {
            let has_conflict =
                facts.troubles.iter().any(|it| matches!(it, Obstacle::Conflict { .. }));
            let has_landed = matches!(facts.commits, Commits::Landed { .. });
            ((is_same_commit || has_conflict) && !has_landed)
                .then(|| open(task, state, id, &text, Some(finding)))
        }
        None => Some(open(task, state, id, &text, Some(finding))),
        Some(Resolution::Fixed) if !finding.from_landing => {
            let fix = finding.resolved_commit.clone();
            let is_before_fix = is_same_commit && fix.is_some() && fix != facts.head;
            let before = state.record.approvals_before.get(&id).copied().unwrap_or(0);
            let is_approved =
                state.record.approvals.iter().skip(before).any(|it| Some(it.id) == approval);
            let lacks_fix = !is_approved && (is_before_fix || facts.lost_fixes.contains(&id));
            let is_as_found =
                state.record.faulted_by(finding).any(|it| Some(it) == facts.head.as_ref())
                    || finding.content.as_ref().is_some_and(|it| Some(it) == facts.content.whole());
            let is_unchanged = finding.awaits_reviewer && (is_same_change || is_as_found);
            (lacks_fix || is_unchanged).then_some(Obstacle::Unfixed { task, id, text, fix })
        }
        _ if !finding.awaits_reviewer => None,
        Some(_) => Some(disputed(task, finding)),
    }
}

fn disputed(task: TaskId, Finding { id, text, why, .. }: &Finding) -> Obstacle {
    Obstacle::Disputed { task, id: *id, text: text.clone(), why: why.clone().unwrap_or_default() }
}

fn open(task: TaskId, state: &State, id: EventId, text: &str, place: Option<&Finding>) -> Obstacle {
    let waiver = limited(state).filter(|end| end.waives_finding(id));
    Obstacle::Finding {
        task,
        id,
        text: text.into(),
        file: place.and_then(|it| it.file.clone()),
        line: place.and_then(|it| it.line),
        from: None,
        waived: waiver.and_then(|end| end.summary.clone()),
    }
}

/// A close ends those that it knew of.
fn waits(task: TaskId, State { brief, record, .. }: &State) -> Vec<Obstacle> {
    let result = brief.turn.as_ref().and_then(|turn| turn.result.as_ref());
    let text = result.map(|result| result.summary.clone()).unwrap_or_default();
    match brief.held_up_by().filter(|_| brief.closure.is_none() || !record.waits_in.is_empty()) {
        Some(Waiting::Blocked) => {
            let blockers = brief.progress.blockers.iter().cloned();
            blockers.map(|text| Obstacle::Blocked { task, text }).collect()
        }
        Some(Waiting::NeedsInput) => vec![Obstacle::NeedsInput { task, text }],
        Some(Waiting::TurnFailed) => vec![Obstacle::TurnFailed { task, text }],
        _ => Vec::new(),
    }
}

fn halt(task: TaskId, state: &State) -> Option<Obstacle> {
    let summary = state.brief.closure.as_ref().and_then(|end| end.summary.clone());
    Some(match state.halt()? {
        Halt::Stopped => Obstacle::Stopped { task, summary, base: None },
        Halt::Paused => Obstacle::Paused { task },
    })
}

fn limited(state: &State) -> Option<&Closure> {
    state.brief.closure.as_deref().filter(|end| end.outcome == Outcome::Limited)
}

/// The words with which a close waived the check `name`.
pub fn waiver_of(state: &State, name: &str) -> Option<String> {
    limited(state).filter(|_| state.record.requirements.contains(name))?.summary.clone()
}

/// What its pull request was last seen to lack, at the commit `head`.
fn wants(state: &State, head: Option<&CommitId>) -> Vec<Obstacle> {
    let Some(request) = &state.brief.pull_request else { return Vec::new() };
    let wants = state.wants_of(head).iter().cloned();
    wants.map(|want| Obstacle::PullRequest { url: request.url.clone(), want }).collect()
}
