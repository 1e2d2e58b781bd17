//! What finished work leaves for a person: parents to close, dead ends, reverts, and flaky checks.

use std::collections::BTreeMap;

use super::{InboxItem, Reason};
use crate::Result;
use crate::model::stage::Stage;
use crate::model::{CommitId, Held, Summary, Timestamp, text};
use crate::review::reverts_on;
use crate::store::index::{Index, Link, Row};
use crate::tasks::Tasks;

const DAY: i64 = 24 * 3600 * 1000;
const FLAKY_DAYS: i64 = 7;
const REVERT_DAYS: i64 = 90;

/// The parents whose children are all closed, and on which nobody is at work.
pub fn finished_parents(tasks: &Tasks, index: &Index) -> Result<Vec<InboxItem>> {
    let mut rows = index.parents_out_of_step()?;
    rows.retain(|Row { brief, .. }| {
        let has_branch = brief.bindings().any(|it| it.key.own_branch().is_some());
        let is_begun = brief.started && has_branch && brief.stage != Some(Stage::Landed);
        brief.closure.is_none() && !brief.paused && brief.claim.is_none() && !is_begun
    });
    let mut items = Vec::new();
    for task in
        tasks.summarise(index, rows)?.into_iter().filter(|it| it.held != Some(Held::Deferred))
    {
        let (state, id) = (index.snapshot(task.id)?.state, task.id.short());
        let mut unmet = tasks.unmet(task.id, &state, &[])?;
        tasks.spare_parent(&state, &mut unmet)?;
        let (detail, words) = match (unmet.first(), index.stopped_children(task.id)?) {
            (Some(unmet), _) => (format!(", and {unmet}"), format!("claim {id} --worktree")),
            (None, 0) => (String::new(), format!("close {id}")),
            (None, stopped) => (format!(", {stopped} of them given up"), format!("close {id}")),
        };
        let detail = format!("its tasks are all closed{detail}");
        let children = index.linked(Link::Parent, &task.id.to_string())?;
        let since = children.iter().filter_map(closed_at).max().unwrap_or(task.updated_at);
        items.push(item(Reason::ToClose, since, detail, &words, task));
    }
    Ok(items)
}

/// The tasks that can never be ready, since they need one that was given up.
pub fn orphans(tasks: &Tasks, index: &Index) -> Result<Vec<InboxItem>> {
    let mut items = Vec::new();
    for need in index.stopped()? {
        for id in index.linked_ids(Link::Need, need, true)? {
            let Some(stopped) = index.row(need)? else { continue };
            let (since, title) = (closed_at(&stopped).unwrap_or_default(), &stopped.brief.title);
            let row = index.row(id)?.filter(|it| !it.brief.paused);
            let title = text::headline(title, 80);
            let detail = format!("it needs {}, which was given up: “{title}”", need.short());
            let words = format!("dep rm {} -t {}", need.short(), id.short());
            let task = tasks.summarise(index, row)?.pop();
            items.extend(task.map(|task| item(Reason::Blocked, since, detail, &words, task)));
        }
    }
    Ok(items)
}

/// The landed tasks whose work somebody has taken out of main with plain git.
pub fn reverts(tasks: &Tasks, index: &Index) -> Result<Vec<InboxItem>> {
    let main = (index.closed_count()? > 0).then(|| tasks.main()).transpose()?.flatten();
    let Some(main) = main else { return Ok(Vec::new()) };
    let (since, mut items) = (tasks.now().plus_millis(-REVERT_DAYS * DAY), Vec::new());
    for (task, id) in reverts_on(&tasks.store, index, &main, since)? {
        let (commit, words) =
            (index.view.commit(id)?, format!("revert {} --why WHY", task.short()));
        let at = Timestamp::from_millis(commit.time().saturating_mul(1000));
        let subject = text::headline(&commit.subject(), 100);
        let detail = format!("commit {} reverts work of it: {subject}", CommitId::new(id).short());
        let task = tasks
            .summarise(index, index.row(task)?)?
            .pop()
            .filter(|it| it.stage == Some(Stage::Landed));
        items.extend(task.map(|task| item(Reason::Reverted, at, detail, &words, task)));
    }
    Ok(items)
}

/// One item for each check, with the task in which it was last flaky.
pub fn flaky_checks(tasks: &Tasks, index: &Index) -> Result<Vec<InboxItem>> {
    let since = tasks.now().plus_millis(-FLAKY_DAYS * DAY);
    let mut checks = BTreeMap::<_, Vec<_>>::new();
    for row in index.flaky_since(since)? {
        let record = index.load_outline(row.id)?.state.record;
        for failure in record.flaky_failures().into_iter().filter(|it| it.at >= since) {
            checks.entry(failure.name.clone()).or_default().push((failure.at, failure.id, row.id));
        }
    }
    let mut items = Vec::new();
    for (name, failures) in checks {
        let Some(&(at, evidence, task)) = failures.iter().max() else { continue };
        let times =
            if failures.len() == 1 { "once".into() } else { format!("{} times", failures.len()) };
        let detail = format!(
            "{name} failed and then passed on the same files, {times} in {FLAKY_DAYS} days"
        );
        let (task, words) = (
            tasks.summarise(index, index.row(task)?)?.pop(),
            format!("evidence show {}", evidence.short()),
        );
        items.extend(task.map(|task| item(Reason::Flaky, at, detail, &words, task)));
    }
    Ok(items)
}

fn closed_at(row: &Row) -> Option<Timestamp> {
    row.brief.closure.as_ref().map(|it| it.at)
}

fn item(reason: Reason, since: Timestamp, detail: String, words: &str, task: Summary) -> InboxItem {
    InboxItem { reason, since, detail: Some(detail), command: format!("git workit {words}"), task }
}
