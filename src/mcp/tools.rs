//! The five tools. Their list is sent with every request to a model, so its words are few.

use git_workit::{
    ClaimOptions, Close, Environment, EventId, NewDecision, NewTask, NewTurn, Note, Query, Report,
    ReviewOptions, Target, Task, TurnEnd, Workit,
};
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::failure::{Failure, Result};
use crate::render::branch::{problems, remarks, state};

const MOST_ROWS: usize = 50;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Status {
    /// Id, id prefix or branch. Default: this checkout's task
    task: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Find {
    /// Full-text search
    words: Option<String>,
    /// Only tasks that can be taken up now
    ready: bool,
    /// Include closed tasks
    all: bool,
    mine: bool,
    labels: Vec<String>,
    parent: Option<String>,
    /// Default 20, at most 50
    limit: Option<usize>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum Action {
    Start,
    Add,
    Note,
    Decide,
    Finding,
    Resolve,
    Evidence,
    TurnStart,
    TurnFinish,
    Pause,
    Resume,
    Submit,
    Close,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Record {
    action: Action,
    /// The title, note, decision, finding, reason, request or summary
    text: Option<String>,
    /// Default: this checkout's task. For start and add: the parent
    task: Option<String>,
    /// start, add: the body. decide: the reason
    detail: Option<String>,
    /// note: the next step
    next: Option<String>,
    /// note: replaces the blockers
    blockers: Option<Vec<String>>,
    /// resolve: the finding's id. evidence: its name. turn_start: a UUID. turn_finish: the turn's ref, required
    #[serde(rename = "ref")]
    reference: Option<String>,
    /// resolve: fixed|dismissed|deferred. evidence: passed|failed. turn_finish: completed|failed|needs_input. close: none|limited|stopped
    result: Option<String>,
    /// A UUID that makes a retry write nothing
    #[schemars(with = "Option<String>")]
    event_id: Option<EventId>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Claim {
    /// Default: the top ready task
    task: Option<String>,
    /// With no task: only one with these labels
    labels: Vec<String>,
    /// Default 60; your writes renew it
    minutes: Option<u32>,
    /// Give the claim up instead
    release: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Review {
    /// Default: every worktree
    revisions: Vec<String>,
}

fn tool<Arguments: JsonSchema>(
    name: &'static str,
    description: &'static str,
    reads_only: bool,
) -> Tool {
    let mut schema = schemars::schema_for!(Arguments).as_object().cloned().unwrap_or_default();
    schema.retain(|key, _| !matches!(key.as_str(), "$schema" | "title"));
    schema["properties"]["cwd"] =
        json!({ "type": "string", "description": "The worktree, if not the server's" });
    Tool::new(name, description, schema)
        .annotate(ToolAnnotations::new().read_only(reads_only).destructive(false))
}

pub fn list() -> Vec<Tool> {
    vec![
        tool::<Status>(
            "status",
            "Where a task stands: progress, next step, blockers, decisions, findings, and whether its evidence still holds.",
            true,
        ),
        tool::<Find>("find", "List or search tasks.", true),
        tool::<Record>(
            "record",
            "Write to a task's log. `start` opens a task on this checkout and `add` one for later. `evidence` is marked as reported, not observed.",
            false,
        ),
        tool::<Claim>(
            "claim",
            "Take a lease on a task, so that no other agent here starts it.",
            false,
        ),
        tool::<Review>(
            "review",
            "Which branches can land, in which order, and what is in the way of the others.",
            true,
        ),
    ]
}

/// `None` for a tool that there is not.
pub fn call(
    name: &str,
    mut arguments: JsonObject,
    environment: &Environment,
) -> Option<Result<Value>> {
    let run: fn(&Workit, Value) -> Result<Value> = match name {
        "status" => |workit, arguments| status(workit, parse(arguments)?),
        "find" => |workit, arguments| find(workit, parse(arguments)?),
        "record" => |workit, arguments| record(workit, parse(arguments)?).map(written),
        "claim" => |workit, arguments| claim(workit, parse(arguments)?).map(written),
        "review" => |workit, arguments| review(workit, parse(arguments)?),
        _ => return None,
    };
    let dir = parse::<Option<String>>(arguments.remove("cwd").unwrap_or_default());
    Some(dir.and_then(|dir| {
        run(
            &Workit::open_with(dir.as_deref().unwrap_or("."), environment.clone())?,
            arguments.into(),
        )
    }))
}

fn parse<T: DeserializeOwned>(value: Value) -> Result<T> {
    serde_json::from_value(value)
        .map_err(|error| Failure::invalid(error.to_string(), "see the tool's input schema"))
}

fn written(task: Task) -> Value {
    json!({ "task": task.abridge(1) })
}

fn status(workit: &Workit, Status { task }: Status) -> Result<Value> {
    let mut status = workit.status()?;
    status.task = task
        .map(|name| workit.show(Some(&name)))
        .transpose()?
        .or(status.task)
        .map(|task| task.abridge(5));
    Ok(json!(status))
}

fn find(workit: &Workit, find: Find) -> Result<Value> {
    let mut query = Query::default();
    (query.all, query.mine, query.labels, query.parent) =
        (find.all, find.mine, find.labels, find.parent);
    query.limit = Some(find.limit.unwrap_or(20).clamp(1, MOST_ROWS));
    let listing = match (find.words, find.ready) {
        (Some(_), true) => {
            return Err(Failure::invalid(
                "`words` and `ready` do not go together",
                "give one of them",
            ));
        }
        (Some(words), _) => workit.search(&words, &query)?,
        (None, true) => workit.ready(&query)?,
        (None, false) => workit.list(&query)?,
    };
    let row = |task: &git_workit::Summary| json!({ "id": task.id, "title": task.title, "status": task.status, "priority": task.priority, "branch": task.branch, "labels": task.labels });
    Ok(
        json!({ "tasks": listing.tasks.iter().map(row).collect::<Vec<_>>(), "total": listing.total }),
    )
}

fn record(workit: &Workit, record: Record) -> Result<Task> {
    let mut target = Target::current();
    (target.task, target.event_id) = (record.task, record.event_id);
    let text = record.text.as_deref().unwrap_or_default();
    let missing = |name| {
        Failure::invalid(format!("this action needs `{name}`"), "see the tool's input schema")
    };
    let reference = record.reference.as_deref().ok_or_else(|| missing("ref"));
    let result = record.result.clone().map(Value::from).ok_or_else(|| missing("result"));
    Ok(match record.action {
        action @ (Action::Start | Action::Add) => {
            let mut new = NewTask::new(text);
            (new.body, new.parent, new.event_id) =
                (record.detail.unwrap_or_default(), target.task, record.event_id);
            if matches!(action, Action::Start) { workit.start(&new) } else { workit.add(&new) }
        }
        Action::Note => {
            let mut note = Note::new(text);
            (note.next, note.unblock, note.blockers) =
                (record.next, record.blockers.is_some(), record.blockers.unwrap_or_default());
            workit.note(&target, &note)
        }
        Action::Decide => {
            let mut decision = NewDecision::new(text);
            decision.why = record.detail;
            workit.decide(&target, &decision)
        }
        Action::Finding => workit.add_finding(&target, text),
        Action::Resolve => workit.resolve_finding(&target, reference?, parse(result?)?, text),
        Action::Evidence => workit.report(&target, &Report::new(reference?, parse(result?)?, text)),
        Action::TurnStart => {
            let mut turn = NewTurn::default();
            (turn.reference, turn.request) = (record.reference, record.text);
            workit.start_turn(&target, &turn)
        }
        // Always by ref: calls can arrive out of order, and a late result must not end the next turn.
        Action::TurnFinish => {
            let reference = Some(reference?.to_owned());
            let mut end = TurnEnd::new(parse(result?)?, text);
            end.reference = reference;
            workit.finish_turn(&target, &end)
        }
        Action::Pause => workit.pause(&target),
        Action::Resume => workit.resume(&target),
        Action::Submit => workit.submit(&target).map(|report| report.task),
        Action::Close => {
            let mut close = Close::default();
            (close.outcome, close.summary) =
                (result.ok().filter(|word| word != "none").map(parse).transpose()?, record.text);
            workit.close(&target, &close)
        }
    }?)
}

fn claim(workit: &Workit, claim: Claim) -> Result<Task> {
    let target = claim.task.as_ref().map_or_else(Target::current, Target::task);
    if claim.release {
        return Ok(workit.release(&target, false)?);
    }
    let (mut options, mut query) = (ClaimOptions::default(), Query::default());
    query.labels = claim.labels;
    options.next = claim.task.is_none().then_some(query);
    options.ttl =
        claim.minutes.map_or(options.ttl, |minutes| std::time::Duration::from_mins(minutes.into()));
    Ok(workit.claim(&target, &options)?)
}

fn review(workit: &Workit, Review { revisions }: Review) -> Result<Value> {
    let mut options = ReviewOptions::default();
    options.revisions = revisions;
    let review = workit.review(&options)?;
    let row = |row: &git_workit::BranchReview| {
        json!({
            "branch": row.name(), "state": state(row).text, "ahead": row.ahead, "behind": row.behind, "merge": row.merge,
            "task": row.task.as_ref().map(|task| json!({ "id": task.id, "title": task.title })),
            "problems": problems(row), "notes": remarks(&review, row), "files": row.files.len(),
            "specs": row.ops.iter().map(|op| format!("{} {}", op.op, op.node)).collect::<Vec<_>>(),
            "overlaps": row.overlaps.iter().map(|other| other.name()).collect::<Vec<_>>(),
        })
    };
    Ok(
        json!({ "main": review.main_name, "total": review.worktrees.len(), "worktrees": review.worktrees.iter().map(row).collect::<Vec<_>>(), "branches": review.branches().iter().map(row).collect::<Vec<_>>(), "order": review.order() }),
    )
}
