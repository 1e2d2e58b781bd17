//! Answers for `--brief`: what an agent needs for its next step, and no more.

use git_workit::text::clip;
use git_workit::{
    Activity, BranchReview, Inbox, InboxItem, LandReport, Listing, LogEntry, RefusedBranch, Review,
    Summary, Task, TiedTask, TreeRow, Why,
};
use serde_json::{Map, Value, json};

use super::finding_text;

/// The most that a write answers with, its newline included.
pub const WRITE_BYTES: usize = 400;
const TEXT_CHARS: usize = 200;
const MOST_ITEMS: usize = 5;

/// Keys whose text is for reading, and so can be cut. An id or a path would only become wrong.
const PROSE: [&str; 7] = ["title", "message", "hint", "summary", "reason", "output", "text"];

/// A task in a list, or after a write.
pub fn summary(task: &Summary) -> Value {
    json!({
        "id": task.id, "title": clip(&task.title, TEXT_CHARS), "status": task.status,
        "stage": task.stage, "outcome": task.outcome, "waiting": task.waiting(), "held": task.held,
        "branch": task.branch, "pull_request": task.pull_request,
    })
}

/// After a write. `extra` is an object with what it made, such as a finding's id.
pub fn written(task: &Task, mut extra: Value) -> Value {
    extra["task"] = summary(task);
    extra["task"]["revision"] = task.revision.short().into();
    extra
}

/// Where a task stands.
pub fn task(task: &Task) -> Value {
    let texts = |items: &mut dyn Iterator<Item = String>| -> Value {
        items.take(MOST_ITEMS).map(|text| clip(&text, TEXT_CHARS).into_owned()).collect()
    };
    let mut answer = summary(task);
    answer["revision"] = task.revision.short().into();
    answer["next"] = task.progress.next.as_deref().map(|next| clip(next, TEXT_CHARS)).into();
    answer["blockers"] = texts(&mut task.progress.blockers.iter().cloned());
    answer["unmet"] = texts(&mut task.unmet.iter().map(ToString::to_string));
    let findings = task.open_findings().take(MOST_ITEMS);
    answer["findings"] = findings
        .map(|it| json!({ "id": it.id, "text": clip(&finding_text(it), TEXT_CHARS) }))
        .collect();
    answer
}

pub fn listing(listing: &Listing) -> Value {
    json!({ "tasks": Vec::from_iter(listing.tasks.iter().map(summary)), "total": listing.total })
}

fn event(it: &LogEntry) -> Value {
    json!({ "id": it.id, "kind": it.kind, "at": it.at, "text": clip(&it.description, TEXT_CHARS) })
}

pub fn log(events: &[LogEntry]) -> Value {
    json!({ "events": Vec::from_iter(events.iter().map(event)) })
}

pub fn activity(events: &[Activity]) -> Value {
    let with_task = |it: &Activity| {
        let mut answer = event(&it.event);
        answer["task"] = it.task.short().into();
        answer
    };
    json!({ "events": Vec::from_iter(events.iter().map(with_task)) })
}

pub fn tree(listing: &Listing<TreeRow>) -> Value {
    let row = |it: &TreeRow| {
        let mut answer = summary(&it.task);
        (answer["depth"], answer["waiting_on"]) = (it.depth.into(), json!(it.waiting_on));
        answer
    };
    json!({ "tasks": Vec::from_iter(listing.tasks.iter().map(row)), "total": listing.total })
}

pub fn inbox_item(it: &InboxItem) -> Value {
    let detail = it.detail.as_deref().map(|text| clip(text, TEXT_CHARS));
    json!({ "reason": it.reason, "title": clip(&it.task.title, TEXT_CHARS), "detail": detail, "command": it.command })
}

pub fn inbox(inbox: &Inbox) -> Value {
    json!({ "items": Vec::from_iter(inbox.items.iter().map(inbox_item)), "total": inbox.total })
}

pub fn why(why: &Why) -> Value {
    let tied = |it: &TiedTask| {
        let standing = it.task.decisions.iter().filter(|decision| !decision.revoked);
        let mut answer = summary(&it.task);
        (answer["by"], answer["reverted_by"]) = (json!(it.by), json!(it.reverted_by));
        answer["decisions"] =
            standing.rev().take(MOST_ITEMS).map(|it| clip(&it.text, TEXT_CHARS)).collect();
        answer
    };
    json!({ "commit": why.commit, "tasks": Vec::from_iter(why.tasks.iter().map(tied)), "unknown": why.unknown })
}

pub fn review(review: &Review) -> Value {
    let row = |row: &BranchReview| {
        let obstacles = row.obstacles.iter().take(MOST_ITEMS);
        json!({
            "branch": row.name(), "state": row.state, "task": row.task.as_ref().map(|task| task.id.short()),
            "obstacles": Vec::from_iter(obstacles.map(|it| clip(&it.to_string(), TEXT_CHARS).into_owned())),
            "notices": Vec::from_iter(row.notices.iter().take(MOST_ITEMS).map(ToString::to_string)),
            "conflicts_with": row.conflicts_with, "stacked_on": row.stacked_on,
        })
    };
    json!({
        "worktrees": Vec::from_iter(review.worktrees.iter().map(row)),
        "branches": Vec::from_iter(review.branches().iter().map(row)), "order": review.order(),
    })
}

pub fn landing(report: &LandReport) -> Value {
    let refused = |it: &RefusedBranch| json!({ "branch": it.branch, "reason": it.obstacles.first().map(ToString::to_string) });
    let mut answer = json!({
        "main": report.main.short(), "refused": Vec::from_iter(report.refused.iter().map(refused)),
        "landed": Vec::from_iter(report.landed.iter().map(|it| &it.branch)),
    });
    if !report.queued.is_empty() {
        answer["queued"] = report.queued.iter().map(|it| it.branch.clone()).collect();
    }
    answer
}

/// Drops what is null or empty, below the answer's own keys.
pub fn prune(answer: &mut Value) {
    fn within(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(within),
            Value::Object(members) => {
                members.values_mut().for_each(within);
                members.retain(|_, it| {
                    !it.is_null() && *it != json!([]) && *it != json!({}) && *it != ""
                });
            }
            _ => {}
        }
    }
    answer.as_object_mut().into_iter().flat_map(Map::values_mut).for_each(within);
}

/// Cuts the answer to a write down to [`WRITE_BYTES`]: first its prose and lists, then what the
/// caller can look up. A list that is cut has its length beside it.
pub fn fit(answer: &mut Value) {
    let fits =
        |answer: &Value| git_workit::text::defuse_json(&answer.to_string()).len() < WRITE_BYTES;
    for (chars, items) in [(120, 5), (60, 3), (60, 1), (60, 0), (30, 0), (10, 0)] {
        if !fits(answer) {
            shorten(answer, chars, items);
        }
    }
    for key in ["title", "branch", "hint", "message"] {
        if !fits(answer) {
            let parts = answer.as_object_mut().into_iter().flat_map(Map::values_mut);
            parts.filter_map(Value::as_object_mut).for_each(|part| drop(part.remove(key)));
        }
    }
    while !fits(answer)
        && let Some(members) = answer.as_object_mut()
    {
        let spare = members
            .iter()
            .filter(|(key, _)| !["task", "error", "truncated"].contains(&key.as_str()));
        let Some((key, _)) = spare.max_by_key(|(key, it)| key.len() + it.to_string().len()) else {
            break;
        };
        members.remove(&key.clone());
        members.insert("truncated".into(), true.into());
    }
}

fn shorten(value: &mut Value, chars: usize, items: usize) {
    let Value::Object(members) = value else { return };
    members.remove("facts");
    let mut lengths = Vec::new();
    for (key, member) in members.iter_mut() {
        match member {
            Value::String(text) if PROSE.contains(&key.as_str()) => {
                *text = clip(text, chars).into()
            }
            Value::Array(list) => {
                lengths.extend((list.len() > items).then(|| (format!("{key}_count"), list.len())));
                list.truncate(items);
                list.iter_mut().for_each(|item| shorten(item, chars, items));
            }
            other => shorten(other, chars, items),
        }
    }
    for (key, length) in lengths {
        members.entry(key).or_insert(length.into());
    }
}
