//! Writing into the tasks that their work has landed, or why it was sent back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::unpushed;
use crate::Result;
use crate::checks::NewEvidence;
use crate::gate::{self, Offer};
use crate::git::{Oid, parse_oid};
use crate::model::binding::Bound;
use crate::model::finding::Found;
use crate::model::lifecycle::{Closed, Halt, Outcome, Paused, Reopened, Unmet};
use crate::model::obstacle::Obstacle;
use crate::model::stage::{Landed, Stage, Submitted};
use crate::model::work::Worked;
use crate::model::{CommitId, State, TaskId};
use crate::os::OrLog as _;
use crate::review::{BranchReview, is_ours};
use crate::store::Draft;
use crate::store::index::Link;
use crate::tasks::Tasks;
use crate::tasks::write::{Fallback, Step, Target};

const JOURNAL: &str = "landing";
pub const LOCK: &str = "land";

/// What is to be recorded of one branch.
#[derive(Clone, Serialize, Deserialize)]
pub struct Arrival {
    pub branch: String,
    pub onto: String,
    pub task: Option<TaskId>,
    /// For work that nobody had submitted.
    pub submitted: Option<(Option<Worked>, Submitted)>,
    /// Where the local main was, if it lands only on that.
    pub local_from: Option<CommitId>,
    /// Whether it was found on a main, which may be only the local one.
    #[serde(default)]
    pub was_found: bool,
    /// Whether a person named it.
    #[serde(default)]
    pub is_vouched_for: bool,
    pub landed: Landed,
    pub evidence: Vec<NewEvidence>,
    pub closed: Closed,
}

/// Kept from before main moves until the tasks say so, for the next run if this one is killed.
#[derive(Serialize, Deserialize)]
pub struct Journal {
    /// The commit that main is moved to.
    pub commit: CommitId,
    pub remote: Option<String>,
    pub onto: Option<String>,
    pub arrivals: Vec<Arrival>,
}

impl Arrival {
    /// For a submission that reached main some other way. Its own evidence decides the outcome.
    pub fn found_on_main(tasks: &Tasks, row: &BranchReview) -> Option<Self> {
        let task = row.inner.task.as_ref().filter(|task| task.state.brief.is_handed_in())?;
        let doubts =
            row.checks.iter().filter_map(|it| Some(format!("{} {}", it.name, it.shortfall?)));
        // Of a pull request, the content that the host has made is what counts.
        let tree = |commit: Option<Oid>| Some(tasks.repo().objects.commit(commit?).ok()?.tree);
        let is_new = task.state.brief.pull_request.is_some()
            && tree(row.inner.landed_at) != tree(row.commit());
        let untested = row
            .checks
            .iter()
            .filter(|_| is_new)
            .map(|it| format!("{} has not passed on its merge", it.name));
        let is_observed = !row.checks.is_empty() && row.checks.iter().all(|check| check.observed);
        Some(Self {
            branch: row.name(),
            onto: row.onto.clone(),
            task: Some(task.id),
            submitted: None,
            local_from: None,
            was_found: true,
            is_vouched_for: false,
            landed: Landed {
                commit: CommitId::new(row.inner.landed_at?),
                head: row.head.clone(),
                tested: None,
            },
            evidence: Vec::new(),
            closed: Closed::earned(is_observed, doubts.chain(untested).collect()),
        })
    }
}

/// The close of work that was let past `obstacles`.
pub fn waived(why: &str, obstacles: &[Obstacle]) -> Closed {
    let unmet = |obstacle: &Obstacle| match obstacle {
        Obstacle::Check { name, reason, .. } => {
            Some(Unmet::Requirement { name: name.clone(), reason: (*reason).into() })
        }
        _ => obstacle.finding().map(|id| Unmet::Finding { id }),
    };
    let others = obstacles.iter().filter(|it| unmet(it).is_none());
    Closed {
        waived: obstacles.iter().filter_map(unmet).collect(),
        unverified: others.map(Obstacle::to_string).collect(),
        ..Closed::new(Outcome::Limited, Some(why.into()))
    }
}

pub fn journal(tasks: &Tasks) -> Option<Journal> {
    let text = Some(tasks.store.local().read(JOURNAL)).filter(|text| !text.is_empty())?;
    serde_json::from_str(&text).or_log("reading the journal of a landing")
}

pub fn write_journal(tasks: &Tasks, journal: Option<&Journal>) {
    let text = journal.map(|it| serde_json::to_string(it).expect("all keys are strings"));
    tasks.store.local().write(JOURNAL, &text.unwrap_or_default());
}

/// The arrivals of a journal, if main did move.
pub fn unrecorded_arrivals(tasks: &Tasks, journal: Journal) -> Result<Vec<Arrival>> {
    let tip = tasks.trunk(journal.remote.as_deref(), journal.onto.as_deref())?.tip();
    let commit = parse_oid(tasks.repo().hash(), journal.commit.as_str());
    let has_moved = commit.is_some_and(|commit: Oid| tasks.repo().is_ancestor(commit, tip));
    Ok(if has_moved { journal.arrivals } else { Vec::new() })
}

/// Returns a line about each task that would not take its events, such as one that is full.
pub fn record_arrivals(tasks: &Tasks, arrivals: &[Arrival]) -> Result<Vec<String>> {
    if arrivals.is_empty() {
        return Ok(Vec::new());
    }
    unpushed::note(tasks, arrivals);
    let of_task: BTreeMap<_, _> = arrivals.iter().filter_map(|it| Some((it.task?, it))).collect();
    let ids = Vec::from_iter(of_task.keys().copied());
    let failures = tasks
        .transaction()?
        .append_to_each(&ids, |step| arrive(tasks, step, of_task[&step.task]))?;
    let tell = |(task, error): (TaskId, _)| {
        format!("task {} has landed, and could not be told so: {error}", task.short())
    };
    let unsettled = tasks
        .settle()
        .err()
        .map(|error| format!("a heading or a reverted task was not told: {error}"));
    Ok(failures.into_iter().map(tell).chain(unsettled).collect())
}

/// What has to be recorded of a branch that is landed without a submission, to make that one.
pub fn on_the_spot(tasks: &Tasks, row: &BranchReview) -> Option<(Option<Worked>, Submitted)> {
    let is_new = !matches!(row.inner.offer, Offer::Submitted { .. }) && row.inner.task.is_some();
    Some((row.inner.news.clone(), is_new.then(|| tasks.submission_of(row))??))
}

fn drafts_of(submitted: &Option<(Option<Worked>, Submitted)>) -> Vec<Draft> {
    let each = |(news, submitted): (Option<Worked>, Submitted)| {
        news.map(Draft::from).into_iter().chain([submitted.into()])
    };
    submitted.clone().into_iter().flat_map(each).collect()
}

/// Puts a row's commit on the remote as its task's submission, unless it is a teammate's to push.
pub fn submit_and_push(tasks: &Tasks, remote: &str, row: &BranchReview) -> Result<()> {
    let Some(id) = row.task_id() else { return Ok(()) };
    let drafts = drafts_of(&on_the_spot(tasks, row));
    tasks.write(&Target::task(id), Fallback::Fail, |_| Ok(drafts.clone()))?;
    let task = tasks.store.index(|index| index.snapshot(id))?;
    is_ours(&tasks.store, &task.state)?
        .then(|| tasks.push_submission(remote, &task))
        .transpose()
        .map(drop)
}

/// Gives the branch's task a finding that holds the conflict or the output.
pub fn send_back(
    tasks: &Tasks,
    row: &BranchReview,
    obstacle: &Obstacle,
    evidence: Option<NewEvidence>,
) -> Result<()> {
    let Some(task) = row.task_id() else { return Ok(()) };
    let (mut text, mut file) = (format!("It could not land: {obstacle}"), None);
    match obstacle {
        Obstacle::Failed(failure) if !failure.output.is_empty() => {
            text += &format!("\n{}", failure.output)
        }
        Obstacle::Conflict { files, .. } => file = files.first().map(ToString::to_string),
        _ => {}
    }
    let found =
        Found { text, file, commit: row.head.clone(), from_landing: true, ..Found::default() };
    let submitted = on_the_spot(tasks, row);
    let write = tasks.write(&Target::task(task), Fallback::Fail, |step| {
        if step.state.record.open_findings().any(|it| it.from_landing && it.commit == row.head) {
            return Ok(Vec::new());
        }
        let evidence = evidence.clone().map(|evidence| evidence.off_history().into());
        Ok(drafts_of(&submitted)
            .into_iter()
            .chain(evidence)
            .chain([found.clone().into()])
            .collect())
    });
    write.map(drop)
}

/// Keeps a failure, and the pass that its second try gave, where the inbox finds them.
pub fn note_flake(tasks: &Tasks, row: &BranchReview, runs: [NewEvidence; 2]) -> Result<()> {
    let Some(task) = row.task_id() else { return Ok(()) };
    let drafts = Vec::from(runs.map(|it| Draft::from(it.off_history())));
    tasks.write(&Target::task(task), Fallback::Fail, |_| Ok(drafts.clone())).map(drop)
}

/// For a landing that only this clone's main has, and is about to lose. If the remote's has the
/// work by another landing, the task gets that one's commit. Else it is submitted again.
pub fn take_back(tasks: &Tasks, row: &BranchReview) -> Result<()> {
    let (Some(task), Some(head)) = (row.task_id(), row.commit()) else { return Ok(()) };
    // `prune` may have removed the branch, which is about to hold the only copy again.
    let (repo, name) = (tasks.repo(), row.name());
    let was_ours =
        row.inner.task.as_ref().is_some_and(|it| is_ours(&tasks.store, &it.state).unwrap_or(true));
    let is_pruned =
        was_ours && !row.landed && repo.refs.find(format!("refs/heads/{name}"))?.is_none();
    if is_pruned {
        repo.create_branch(&name, head)?;
    }
    let write = tasks.write(&Target::task(task), Fallback::Fail, |step| {
        let State { brief, record, .. } = step.state;
        let Some(old) = record.landed.clone().filter(|_| brief.stage == Some(Stage::Landed)) else {
            return Ok(Vec::new());
        };
        if let Some(commit) = row.inner.landed_at.map(CommitId::new) {
            return Ok(Vec::from_iter(
                (commit != old.commit).then(|| Landed { commit, tested: None, ..old }.into()),
            ));
        }
        let again = record.resubmission().filter(|it| Some(&it.head) == row.head.as_ref());
        let mut drafts = vec![Draft::from(Reopened::default())];
        drafts.extend(
            brief.binding.as_ref().filter(|_| is_pruned).map(|it| Bound::keeping(it).into()),
        );
        drafts.extend(again.or(row.inner.submission.clone()).map(Draft::from));
        drafts.extend(step.state.halt().map(|halt| {
            match halt {
                Halt::Paused => Draft::from(Paused {}),
                Halt::Stopped => {
                    Closed::new(Outcome::Stopped, brief.closure.clone().and_then(|it| it.summary))
                        .into()
                }
            }
        }));
        Ok(drafts)
    });
    write.map(|task| drop(tasks.settling(task)))
}

/// Closes each submitted task whose branch is on main, unless it has an open finding.
pub fn close_landed_tasks(tasks: &Tasks, dry_run: bool) -> Result<Vec<TaskId>> {
    let mut arrivals = Vec::new();
    // If another process has the lock, the journal is its own.
    if !dry_run && let Some(_lock) = tasks.store.locks().try_take(LOCK)? {
        if let Some(journal) = journal(tasks) {
            arrivals = unrecorded_arrivals(tasks, journal)?;
            record_arrivals(tasks, &arrivals)?;
            // With none, a push may have gone through that has yet to be fetched.
            if !arrivals.is_empty() {
                write_journal(tasks, None);
            }
        }
        unpushed::reconcile(tasks)?;
    }
    let rows = tasks.ask_gate_of(&[Stage::Submitted, Stage::Returned])?;
    let settled = rows.iter().filter(|row| row.against(gate::Step::Close).is_empty());
    let found: Vec<_> = settled.filter_map(|row| Arrival::found_on_main(tasks, row)).collect();
    if !dry_run {
        record_arrivals(tasks, &found)?;
        tasks.settle()?;
    }
    Ok(arrivals.into_iter().chain(found).flat_map(|arrival| arrival.task).collect())
}

/// Nothing, if the task knows of this landing already.
fn arrive(tasks: &Tasks, step: &Step, arrival: &Arrival) -> Result<Vec<Draft>> {
    let (brief, record) = (&step.state.brief, &step.state.record);
    let oid = |commit: &CommitId| parse_oid(tasks.repo().hash(), commit.as_str());
    // A record that main does not bear out is of a landing that another clone never pushed.
    let stands = |first: &Landed| {
        let commits = oid(&first.commit).zip(oid(&arrival.landed.commit));
        first.head == arrival.landed.head
            && commits.is_some_and(|(first, ours)| {
                tasks.repo().is_ancestor(first, ours) || tasks.repo().is_ancestor(ours, first)
            })
    };
    // A journal may be read again after the task has gone on.
    let is_known = record.landed.as_ref() == Some(&arrival.landed)
        && record.submission.as_ref().map(|it| &it.head) != arrival.landed.head.as_ref();
    if is_known || brief.stage == Some(Stage::Landed) && record.landed.as_ref().is_some_and(stands)
    {
        return Ok(Vec::new());
    }
    let mut drafts = drafts_of(&arrival.submitted);
    drafts.extend(arrival.evidence.iter().cloned().map(Draft::from));
    // A waiver is the lander's word against a stop.
    let overrules =
        arrival.closed.outcome == Outcome::Limited && step.state.halt() == Some(Halt::Stopped);
    drafts.splice(..0, overrules.then(|| Reopened::default().into()));
    // A parent stays open for its children.
    if (overrules || brief.closure.is_none())
        && step.index.linked_ids(Link::Parent, step.task, true)?.is_empty()
    {
        drafts.push(arrival.closed.clone().into());
    }
    drafts.push(arrival.landed.clone().into());
    Ok(drafts)
}
