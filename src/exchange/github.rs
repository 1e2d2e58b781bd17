//! GitHub's issues: the JSON of `gh issue list`, or of the REST API.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use serde_json::{Map, Value};

use super::lines::{Flaw, parse};
use super::source::{SourceTask, Unstated, actor, task_id};
use crate::model::lifecycle::{Closed, Outcome, Status};
use crate::model::{Actor, Timestamp, limits};

const SYSTEM: &str = "github";
/// The keys that are taken whole. The others stay in the attachment.
const MAPPED: [&str; 4] = ["title", "body", "comments", "labels"];

/// `gh issue list` gives no more than this many comments of an issue, and does not say so.
const GH_COMMENTS: usize = 100;
/// Each with its keys in the output of `gh` and of the API.
const OPTIONAL: [(Unstated, [&str; 2]); 9] = [
    (Unstated::Assignee, ["assignees", "assignee"]),
    (Unstated::Body, ["body", "body"]),
    (Unstated::Due, ["milestone", "milestone"]),
    (Unstated::Labels, ["labels", "labels"]),
    (Unstated::Outcome, ["stateReason", "state_reason"]),
    (Unstated::Parent, ["parent", "parent_issue_url"]),
    (Unstated::Status, ["state", "state"]),
    (Unstated::Type, ["issueType", "type"]),
    (Unstated::Needs, ["blockedBy", "blockedBy"]),
];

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
                || value["url"].as_str().is_some_and(|url| url.rsplit('/').nth(1) == Some("pull"));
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
    let mut lacks = [0; 5];
    let read = |(place, value): (String, Value)| {
        let name = name_in(&value["html_url"]).or(name_in(&value["url"]));
        let apart =
            name.as_ref().and_then(|name| comments.get(name)).map_or(&[][..], Vec::as_slice);
        let has_more_comments = value["comments"].as_u64().is_some_and(|n| n > apart.len() as u64);
        let is_cut = list(&value, "comments").len() == GH_COMMENTS && apart.is_empty();
        let is_lacking = [
            name.is_none(),
            !value["state"].is_string(),
            has_more_comments,
            is_cut,
            has_unlisted_blockers(&value),
        ];
        lacks.iter_mut().zip(is_lacking).for_each(|(count, is)| *count += usize::from(is));
        (place, issue(&value, name, apart))
    };
    let mut tasks: Vec<_> = issues.into_iter().map(read).collect();
    // On GitHub any close unblocks, and here one that gives the work up does not.
    let all = tasks.iter().filter_map(|(_, it)| it.as_ref().ok());
    let (here, given_up): (HashSet<_>, Vec<_>) = all
        .map(|it| {
            (
                it.task,
                it.closure
                    .as_ref()
                    .filter(|(_, end)| end.outcome == Outcome::Stopped)
                    .map(|_| it.task),
            )
        })
        .unzip();
    let given_up = HashSet::<_>::from_iter(given_up.into_iter().flatten());
    for task in tasks.iter_mut().filter_map(|(_, it)| it.as_mut().ok()) {
        let SourceTask { needs, open_needs, .. } = task;
        open_needs.retain(|it| !given_up.contains(it));
        needs.retain(|it| open_needs.contains(it) || (here.contains(it) && !given_up.contains(it)));
    }
    let warnings = [
        (lacks[0], "issues with no `url`, whose numbers could be another repository's too"),
        (lacks[1], "issues with no `state`, which are open if they are new"),
        (
            lacks[2],
            "issues whose comments are not in the file; add the output of `gh api --paginate repos/OWNER/REPO/issues/comments` to it",
        ),
        (
            lacks[3],
            "issues with 100 comments, where `gh issue list` stops; add the output of `gh api --paginate repos/OWNER/REPO/issues/comments` to it",
        ),
        (
            lacks[4],
            "issues whose blockers are not all listed, which are paused; `gh issue list --json blockedBy` lists them",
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

/// For a deleted user, `gh` gives a comment an empty login, and an issue the login `app/`.
fn author(value: &Value) -> Actor {
    actor(SYSTEM, Some(login(value)).filter(|it| !["", "app/"].contains(it)).unwrap_or("ghost"))
}

/// `jq` may have taken them out of their `nodes`.
fn blockers(value: &Value) -> &[Value] {
    value["blockedBy"].as_array().map_or(list(&value["blockedBy"], "nodes"), Vec::as_slice)
}

/// The API only counts them.
fn has_unlisted_blockers(value: &Value) -> bool {
    let listed = blockers(value).len() as u64;
    let all = value["blockedBy"]["totalCount"].as_u64();
    all.or(value["issue_dependencies_summary"]["blocked_by"].as_u64())
        .is_some_and(|all| all > listed)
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
    let unstated =
        OPTIONAL.iter().filter(|(_, keys)| keys.iter().all(|key| value.get(key).is_none()));
    task.unstated = unstated.map(|(field, _)| *field).collect();
    task.author = author(value);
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

    for blocker in blockers(value) {
        let name = name_in(&blocker["url"]).filter(|_| !task.old_id.starts_with('#'));
        let need = task_id(SYSTEM, &name.unwrap_or_else(|| format!("#{}", blocker["number"])));
        task.needs.insert(need);
        task.open_needs.extend((blocker["state"] != "CLOSED").then_some(need));
    }
    if value["issue_dependencies_summary"]["blocked_by"] == 0 {
        task.unstated.retain(|it| *it != Unstated::Needs);
    }

    let word = |keys| either(value, keys).as_str().unwrap_or_default().trim().to_lowercase();
    match word(["state", "state"]).as_str() {
        "open" | "" if has_unlisted_blockers(value) => task.status = Status::Paused,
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
    let mut seen = HashSet::new();
    for comment in list(value, "comments").iter().chain(apart) {
        let at = time(comment, ["createdAt", "created_at"])?.unwrap_or(task.created_at);
        let (who, text) = (login(comment), comment["body"].as_str().unwrap_or_default());
        // `gh` and the API spell a bot and a deleted user differently, and the file may have both.
        if seen.insert((at.millis(), text)) {
            task.add_comment(at, author(comment), &Some(who.into()), text);
        }
    }
    let unmapped =
        value.as_object().into_iter().flatten().filter(|(key, _)| !MAPPED.contains(&key.as_str()));
    task.rest
        .extend(unmapped.map(|(key, value)| (key.clone(), value.clone())).collect::<Map<_, _>>());
    Ok(task)
}
