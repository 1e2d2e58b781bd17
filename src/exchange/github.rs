//! GitHub's issues: the JSON of `gh issue list`, or of the REST API.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::lines::{Flaw, parse};
use super::source::{SourceTask, actor, task_id};
use crate::model::lifecycle::{Closed, Outcome, Status};
use crate::model::{Timestamp, limits};

const SYSTEM: &str = "github";
/// The keys that are taken whole. The others stay in the attachment.
const MAPPED: [&str; 4] = ["title", "body", "comments", "labels"];

type Placed<T> = Vec<(String, Result<T, Flaw>)>;

/// `records` are the file's values, each with its place.
pub fn read(records: Placed<&str>, warn: &mut impl FnMut(String)) -> Placed<SourceTask> {
    let (mut issues, mut flawed) = (Vec::new(), Vec::new());
    let (mut comments, mut pull_requests) = (HashMap::<_, Vec<_>>::new(), 0);
    for (place, json) in records {
        let mut pending = match json.and_then(parse::<Value>) {
            Ok(value) => vec![value],
            Err(flaw) => {
                flawed.push((place, Err(flaw)));
                continue;
            }
        };
        // `gh api --paginate` gives a list for each page, and a search puts its list under `items`.
        while let Some(mut value) = pending.pop() {
            let is_pull_request = value.get("pull_request").is_some_and(Value::is_object)
                || value["url"].as_str().is_some_and(|url| url.contains("/pull/"));
            match value {
                Value::Array(items) => pending.extend(items.into_iter().rev()),
                _ if value["items"].is_array() => pending.push(value["items"].take()),
                _ if is_pull_request => pull_requests += 1,
                _ if value.get("number").is_none()
                    && let Some(issue) = name_in(&value["issue_url"]) =>
                {
                    comments.entry(issue).or_default().push(value)
                }
                _ => issues.push((place.clone(), value)),
            }
        }
    }
    let mut lacks = [0; 3];
    let read = |(place, value): (String, Value)| {
        let name = name_in(&value["html_url"]).or(name_in(&value["url"]));
        let apart =
            name.as_ref().and_then(|name| comments.get(name)).map_or(&[][..], Vec::as_slice);
        let has_more_comments = value["comments"].as_u64().is_some_and(|n| n > apart.len() as u64);
        let is_lacking = [name.is_none(), !value["state"].is_string(), has_more_comments];
        lacks.iter_mut().zip(is_lacking).for_each(|(count, is)| *count += usize::from(is));
        (place, issue(&value, name, apart))
    };
    let tasks: Vec<_> = issues.into_iter().map(read).collect();
    let warnings = [
        (lacks[0], "issues with no `url`, whose numbers could be another repository's too"),
        (lacks[1], "issues with no `state`, which read as open"),
        (
            lacks[2],
            "issues whose comments are not in the file; add the output of `gh api --paginate repos/OWNER/REPO/issues/comments` to it",
        ),
        (pull_requests, "pull requests, which were not imported"),
    ];
    warnings.iter().filter(|(n, _)| *n > 0).for_each(|(n, what)| warn(format!("{what}: {n}")));
    flawed.into_iter().chain(tasks).collect()
}

/// `owner/repository#number`, from the end of an issue's address on the web or in the API.
fn name_in(url: &Value) -> Option<String> {
    match url.as_str()?.rsplitn(5, '/').collect::<Vec<_>>()[..] {
        [number, "issues", repository, owner, _] => Some(format!("{owner}/{repository}#{number}")),
        _ => None,
    }
}

/// The first of `keys` that has a value. `gh` and the API spell them differently.
fn either<'a>(value: &'a Value, keys: [&str; 2]) -> &'a Value {
    keys.into_iter().map(|key| &value[key]).find(|it| !it.is_null()).unwrap_or(&Value::Null)
}

fn time(value: &Value, keys: [&str; 2]) -> Result<Option<Timestamp>, Flaw> {
    let time = Option::<Timestamp>::deserialize(either(value, keys));
    // `gh` writes the year 1 for none.
    Ok(time.map_err(|error| format!("{}: {error}", keys[0]))?.filter(|time| time.millis() >= 0))
}

fn login(value: &Value) -> &str {
    either(value, ["author", "user"])["login"].as_str().unwrap_or("ghost")
}

fn list<'a>(value: &'a Value, key: &str) -> &'a [Value] {
    value[key].as_array().map_or(&[], Vec::as_slice)
}

fn issue(value: &Value, name: Option<String>, apart: &[Value]) -> Result<SourceTask, Flaw> {
    let (Some(number), Some(title)) = (value["number"].as_u64(), value["title"].as_str()) else {
        return Err(match value["message"].as_str() {
            Some(message) => format!("it is an error from GitHub: {message}").into(),
            None => "it lacks a `number` or a `title`".into(),
        });
    };
    let name = name.unwrap_or_else(|| format!("#{number}"));
    limits::check_name("address", &name)?;
    let created_at = time(value, ["createdAt", "created_at"])?;
    let closed_at = time(value, ["closedAt", "closed_at"])?;
    let updated_at = time(value, ["updatedAt", "updated_at"])?.max(closed_at).or(created_at);
    let updated_at = updated_at.ok_or("it has no time; add createdAt and updatedAt to `--json`")?;
    let mut task = SourceTask::new(SYSTEM, name, created_at.unwrap_or(updated_at), updated_at);
    task.has_no_creation = created_at.is_none();
    task.is_partial = ["body", "labels", "assignees"].iter().any(|key| value.get(key).is_none());
    task.author = actor(SYSTEM, login(value));
    task.describe(title, value["body"].as_str().unwrap_or_default());
    task.set_labels(
        list(value, "labels").iter().filter_map(|it| it.as_str().or(it["name"].as_str())),
    );

    let assignee = list(value, "assignees").first().unwrap_or(&value["assignee"]);
    task.planning.assignee = assignee["login"].as_str().and_then(|name| task.fit_name(name));
    let task_type = either(value, ["issueType", "type"])["name"].as_str();
    task.planning.task_type = task_type.and_then(|name| task.fit_name(name));
    task.planning.due_at = time(&value["milestone"], ["dueOn", "due_on"])?;
    let parent = name_in(&value["parent_issue_url"]).or(name_in(&value["parent"]["url"]));
    task.parent = parent.map(|name| task_id(SYSTEM, &name));

    let word = |keys| either(value, keys).as_str().unwrap_or_default().trim().to_lowercase();
    match word(["state", "state"]).as_str() {
        "open" | "" => {}
        "closed" => {
            let is_given_up =
                ["not_planned", "duplicate"].contains(&&*word(["stateReason", "state_reason"]));
            let outcome = if is_given_up { Outcome::Stopped } else { Outcome::Done };
            task.status = Status::Closed;
            task.closure = Some((closed_at.unwrap_or(updated_at), Closed::new(outcome, None)));
        }
        other => return Err(format!("its state is {other:?}").into()),
    }
    for comment in list(value, "comments").iter().chain(apart) {
        let at = time(comment, ["createdAt", "created_at"])?.unwrap_or(task.created_at);
        let (who, text) = (login(comment), comment["body"].as_str().unwrap_or_default());
        task.add_comment(at, actor(SYSTEM, who), &Some(who.into()), text);
    }
    let unmapped =
        value.as_object().into_iter().flatten().filter(|(key, _)| !MAPPED.contains(&key.as_str()));
    task.rest
        .extend(unmapped.map(|(key, value)| (key.clone(), value.clone())).collect::<Map<_, _>>());
    Ok(task)
}
