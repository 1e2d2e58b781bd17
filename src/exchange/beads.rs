//! beads: `.beads/issues.jsonl` or the output of `bd export`, an issue a line.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::lines::{Flaw, or_default, parse};
use super::source::{SourceTask, actor, task_id};
use crate::model::lifecycle::{Closed, Outcome, Status};
use crate::model::progress::Note;
use crate::model::{Timestamp, limits};

const SYSTEM: &str = "beads";

#[derive(Deserialize)]
struct Issue {
    id: String,
    title: String,
    created_at: Option<Timestamp>,
    updated_at: Option<Timestamp>,
    closed_at: Option<Timestamp>,
    created_by: Option<String>,
    description: Option<String>,
    design: Option<String>,
    acceptance_criteria: Option<String>,
    notes: Option<String>,
    close_reason: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    labels: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    comments: Vec<Comment>,
    /// Status, priority and dependencies stay here too, since ours say less than theirs.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Deserialize)]
struct Comment {
    author: Option<String>,
    #[serde(default, alias = "body", deserialize_with = "or_default")]
    text: String,
    created_at: Option<Timestamp>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

/// `None` for a line that is of another type than an issue.
pub fn read(json: &str, warn: &mut impl FnMut(String)) -> Result<Option<SourceTask>, Flaw> {
    let issue: Issue = match parse(json) {
        Ok(issue) => issue,
        Err(flaw) => match parse::<Value>(json)?["_type"].as_str() {
            Some(kind) if kind != "issue" => {
                warn(format!("a line of type {kind:?} is no issue, and was not imported"));
                return Ok(None);
            }
            _ => return Err(flaw),
        },
    };
    limits::check_name("id", &issue.id)?;
    // Files that were edited by hand have other spellings, or no time at all.
    let spelled = |key| issue.rest.get(key).and_then(Value::as_str).and_then(Timestamp::parse);
    let changed_at = issue.updated_at.or(spelled("updatedAt")).max(issue.closed_at);
    let created_at =
        issue.created_at.or(spelled("createdAt")).or(changed_at).unwrap_or_else(|| {
            warn("it has no time, and is dated 1970".into());
            Timestamp::default()
        });
    let updated_at = changed_at.unwrap_or(created_at);
    let mut task = SourceTask::new(SYSTEM, issue.id, created_at, updated_at);
    task.author = actor(SYSTEM, &issue.created_by.unwrap_or_default());
    task.rest = issue.rest;

    let sections = [
        ("", issue.description),
        ("## Design\n\n", issue.design),
        ("## Acceptance criteria\n\n", issue.acceptance_criteria),
        ("## Notes\n\n", issue.notes),
    ];
    let sections = sections.into_iter().filter_map(|(heading, text)| {
        Some(format!("{heading}{}", text.filter(|text| !text.trim().is_empty())?))
    });
    task.describe(&issue.title, &sections.collect::<Vec<_>>().join("\n\n"));
    task.labels = issue
        .labels
        .iter()
        .filter(|label| !label.trim().is_empty())
        .map(|label| task.fit_to(label, limits::NAME_CHARS))
        .collect();
    if let Some(priority) = task.rest.get("priority").filter(|priority| !priority.is_null()) {
        let text = priority.as_str().map_or_else(|| priority.to_string(), String::from);
        task.priority = text
            .trim()
            .trim_end_matches(".0")
            .parse()
            .map_err(|error| format!("{error}, not {priority}"))?;
    }

    let status =
        task.rest.get("status").and_then(Value::as_str).unwrap_or("open").trim().to_lowercase();
    let outcome = match status.as_str() {
        "closed" => Some(Outcome::Done),
        "tombstone" => Some(Outcome::Stopped),
        _ => None,
    };
    task.status = match status.as_str() {
        _ if outcome.is_some() => Status::Closed,
        "in_progress" | "hooked" => Status::Active,
        "blocked" | "deferred" | "pinned" => Status::Paused,
        "open" | "" => Status::Open,
        custom => {
            warn(format!("the status {custom:?} reads as open"));
            Status::Open
        }
    };
    match (outcome, issue.close_reason) {
        (Some(outcome), reason) => {
            let summary =
                reason.filter(|reason| !reason.is_empty()).map(|reason| task.fit(&reason));
            task.closure =
                Some((issue.closed_at.unwrap_or(updated_at), Closed::new(outcome, summary)));
        }
        (None, reason) => {
            task.rest.extend(reason.map(|reason| ("close_reason".into(), reason.into())))
        }
    }
    link(&mut task);
    let mut comment_rests = Vec::new();
    for Comment { author, text, created_at: at, rest } in issue.comments {
        let (at, note) = (at.unwrap_or(created_at), Note::new(task.fit(&text)));
        if !text.trim().is_empty() {
            // Not by its id: beads numbers comments anew in each clone's database.
            task.add(
                task.event_id(at, &(&author, &text)),
                at,
                actor(SYSTEM, &author.unwrap_or_default()),
                note,
            );
        }
        comment_rests.push(Value::Object(rest));
    }
    task.rest
        .extend((!comment_rests.is_empty()).then(|| ("comments".into(), comment_rests.into())));
    Ok(Some(task))
}

fn link(task: &mut SourceTask) {
    for dependency in task.rest.get("dependencies").and_then(Value::as_array).into_iter().flatten()
    {
        let text = |keys: [&str; 2]| keys.into_iter().find_map(|key| dependency[key].as_str());
        let Some(other) = text(["depends_on_id", "id"]).map(|id| task_id(SYSTEM, id)) else {
            continue;
        };
        if other == task.task
            || dependency["issue_id"].as_str().is_some_and(|own| own != task.old_id)
        {
            continue;
        }
        match text(["type", "dependency_type"]) {
            Some("blocks") => task.needs.extend([other]),
            Some("parent-child") => task.parent = task.parent.or(Some(other)),
            _ => continue,
        }
        // Adding a link does not always touch the issue's own time.
        task.updated_at = task
            .updated_at
            .max(dependency["created_at"].as_str().and_then(Timestamp::parse).unwrap_or_default());
    }
}
