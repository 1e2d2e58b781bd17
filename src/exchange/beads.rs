//! beads: `.beads/issues.jsonl` or the output of `bd export`, an issue a line.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Map, Value};

use super::lines::{Flaw, or_default, parse};
use super::source::{SourceTask, actor, task_id};
use crate::model::lifecycle::{Closed, Outcome, Status};
use crate::model::{TaskId, Timestamp, limits};

const SYSTEM: &str = "beads";

/// The types that `bd ready` leaves out.
const NOT_WORK: [&str; 7] =
    ["merge-request", "gate", "molecule", "message", "agent", "role", "rig"];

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
    let has_no_creation = issue.created_at.or(spelled("createdAt")).is_none();
    let mut task = SourceTask::new(SYSTEM, issue.id, created_at, updated_at);
    task.has_no_creation = has_no_creation;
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
    task.set_labels(issue.labels.iter().map(String::as_str));
    plan(&mut task)?;
    // Some versions of beads left a priority of 0 out, and beads still reads it so.
    let priority =
        task.rest.get("priority").filter(|it| !it.is_null()).cloned().unwrap_or(0.into());
    let text = priority.as_str().map_or_else(|| priority.to_string(), String::from);
    task.priority = text
        .trim()
        .trim_end_matches(".0")
        .parse()
        .map_err(|error| format!("{error}, not {priority}"))?;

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
        let who = actor(SYSTEM, author.as_deref().unwrap_or_default());
        task.add_comment(at.unwrap_or(created_at), who, &author, &text);
        comment_rests.push(Value::Object(rest));
    }
    task.rest
        .extend((!comment_rests.is_empty()).then(|| ("comments".into(), comment_rests.into())));
    Ok(Some(task))
}

fn plan(task: &mut SourceTask) -> Result<(), Flaw> {
    let text = |key| task.rest.get(key).and_then(Value::as_str).unwrap_or_default().to_owned();
    let date = |key| match task.rest.get(key).filter(|value| !value.is_null() && *value != "") {
        Some(value) => {
            Timestamp::deserialize(value).map(Some).map_err(|error| format!("{key}: {error}"))
        }
        None => Ok(None),
    };
    let (assignee, task_type) = (text("assignee"), text("issue_type"));
    (task.planning.due_at, task.planning.defer_until) = (date("due_at")?, date("defer_until")?);
    task.planning.assignee = task.fit_name(&assignee);
    task.planning.task_type = task.fit_name(&task_type);
    Ok(())
}

/// The issue's own links to others, each with its type.
fn dependencies(task: &SourceTask) -> Vec<(String, TaskId, Value)> {
    let all = task.rest.get("dependencies").and_then(Value::as_array).into_iter().flatten();
    let read = |dependency: &Value| {
        let text = |keys: [&str; 2]| keys.into_iter().find_map(|key| dependency[key].as_str());
        let other = task_id(SYSTEM, text(["depends_on_id", "id"])?);
        let is_own = dependency["issue_id"].as_str().is_none_or(|own| own == task.old_id);
        let kind = text(["type", "dependency_type"]).filter(|_| is_own && other != task.task)?;
        Some((kind.to_owned(), other, dependency.clone()))
    };
    all.filter_map(read).collect()
}

fn link(task: &mut SourceTask) {
    for (kind, other, dependency) in dependencies(task) {
        match kind.as_str() {
            "blocks" | "conditional-blocks" => task.needs.extend([other]),
            "parent-child" => task.parent = task.parent.or(Some(other)),
            _ => continue,
        }
        // Adding a link does not always touch the issue's own time.
        task.updated_at = task
            .updated_at
            .max(dependency["created_at"].as_str().and_then(Timestamp::parse).unwrap_or_default());
    }
}

/// Holds back what `bd ready` does, where that depends on the other issues of the file.
pub fn hold_back(tasks: &mut [(String, SourceTask)]) {
    let mut children: BTreeMap<TaskId, Vec<(TaskId, bool)>> = BTreeMap::new();
    let mut pinned = BTreeSet::new();
    for (_, task) in tasks.iter() {
        let is_pinned = task.rest.get("status").is_some_and(|status| status == "pinned");
        pinned.extend(is_pinned.then_some(task.task));
        if let Some(parent) = task.parent.filter(|_| !is_pinned) {
            children.entry(parent).or_default().push((task.task, task.closure.is_some()));
        }
    }
    for (_, task) in tasks {
        for (_, other, dependency) in
            dependencies(task).iter().filter(|(kind, ..)| kind == "waits-for")
        {
            let awaited = children.get(other).map_or(&[][..], Vec::as_slice);
            let takes_any = dependency["metadata"].to_string().contains("any-children");
            if !(takes_any && awaited.iter().any(|(_, is_closed)| *is_closed)) {
                let own = task.task;
                task.needs.extend(awaited.iter().map(|(child, _)| *child).filter(|&it| it != own));
            }
        }
        task.needs.retain(|need| !pinned.contains(need));
        let is_set =
            |key| task.rest.get(key).is_some_and(|it| *it == true || *it == 1 || it == "true");
        let is_no_work = is_set("ephemeral")
            || is_set("pinned")
            || task.planning.task_type.as_deref().is_some_and(|name| NOT_WORK.contains(&name));
        // Pausing it would hold back its children too, and they hold it back as it is.
        let has_work_below = children.get(&task.task).is_some_and(|all| all.iter().any(|it| !it.1));
        if is_no_work && task.status == Status::Open && !has_work_below {
            task.status = Status::Paused;
        }
    }
}
