//! The five tools. Their list is sent with every request to a model, so its words are few.

use git_workit::{
    ClaimOptions, Close, Environment, EventId, NewDecision, NewTask, NewTurn, Note, Preparation,
    Query, Report, ReviewOptions, Target, Task, TurnEnd, Workit,
};
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::failure::{Failure, Result};
use crate::render::branch::{problems, remarks};
use crate::render::brief;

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
    /// Only tasks that wait for a person
    waiting: bool,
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
    Ask,
    Submit,
    Approve,
    Close,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Record {
    action: Action,
    /// The title, note, decision, finding, question, reason, request or summary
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
    /// start, add: 0, the most urgent, to 4
    priority: Option<u32>,
    /// start, add
    #[serde(default)]
    labels: Vec<String>,
    /// start, add: tasks that must close first
    #[serde(default)]
    needs: Vec<String>,
    /// Answer in 400 bytes
    #[serde(default)]
    brief: bool,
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
    /// Make it a branch and a worktree. Run the answer's `setup` commands there yourself
    worktree: bool,
    /// Answer in 400 bytes
    brief: bool,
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
    schema["properties"]["cwd"] = json!({ "type": "string", "description": "Your worktree. A write needs it if there are several" });
    Tool::new(name, description, schema)
        .annotate(ToolAnnotations::new().read_only(reads_only).destructive(false).open_world(false))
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
            "Write to a task's log. `start` opens a task on this checkout and `add` one for later. `ask` waits for a person. `submit` offers the branch for landing. `evidence` is marked as reported, not observed.",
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
    let run: fn(&Site, Value) -> Result<Value> = match name {
        "status" => |site, arguments| status(&site.for_reading()?, parse(arguments)?),
        "find" => |site, arguments| find(&site.as_given()?, parse(arguments)?),
        "record" => |site, arguments| record(site, parse(arguments)?),
        "claim" => |site, arguments| claim(site, parse(arguments)?),
        "review" => |site, arguments| review(&site.as_given()?, parse(arguments)?),
        _ => return None,
    };
    let dir = parse::<Option<String>>(arguments.remove("cwd").unwrap_or_default());
    Some(dir.and_then(|dir| run(&Site { dir, environment }, arguments.into())))
}

/// Where a call is made. A host leaves its server behind when the agent enters a worktree.
struct Site<'a> {
    dir: Option<String>,
    environment: &'a Environment,
}

impl Site<'_> {
    fn as_given(&self) -> Result<Workit> {
        Ok(Workit::open_with(self.dir.as_deref().unwrap_or("."), self.environment.clone())?)
    }

    /// For a write that depends on the checkout.
    fn for_certain(&self) -> Result<Workit> {
        let workit = self.as_given()?;
        match self.dir {
            Some(_) => Ok(workit),
            None => Ok(Workit::open_with(workit.session_checkout()?, self.environment.clone())?),
        }
    }

    fn for_reading(&self) -> Result<Workit> {
        self.for_certain().or_else(|_| self.as_given())
    }
}

fn parse<T: DeserializeOwned>(value: Value) -> Result<T> {
    serde_json::from_value(value)
        .map_err(|error| Failure::invalid(error.to_string(), "see the tool's input schema"))
}

/// `extra` is an object with the answer's other keys.
fn written(task: Task, mut extra: Value, is_brief: bool) -> Value {
    if is_brief {
        let mut answer = brief::written(&task, extra);
        brief::prune(&mut answer);
        brief::fit(&mut answer);
        return answer;
    }
    extra["task"] = json!(task.abridge(1));
    extra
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
    query.waiting = find.waiting;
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
    let row = |task: &git_workit::Summary| json!({ "id": task.id, "title": task.title, "status": task.status, "priority": task.priority, "branch": task.branch, "labels": task.labels, "stage": task.stage, "waiting": task.waiting() });
    Ok(
        json!({ "tasks": listing.tasks.iter().map(row).collect::<Vec<_>>(), "total": listing.total }),
    )
}

fn record(site: &Site, record: Record) -> Result<Value> {
    let workit = match (record.action, &record.task) {
        (Action::Add, _) => site.for_reading()?,
        // These bind a checkout, or read its files.
        (Action::Start | Action::Evidence, _) | (_, None) => site.for_certain()?,
        (_, Some(_)) => site.for_reading()?,
    };
    let (action, is_brief) = (record.action, record.brief);
    let mut extra = json!({});
    let task = write(&workit, record, &mut extra)?;
    match action {
        Action::Finding => extra["finding"] = json!(task.findings.last().map(|it| it.id)),
        Action::TurnStart => extra["turn"] = json!(task.turn.as_ref().map(|it| &it.reference)),
        _ => {}
    }
    Ok(written(task, extra, is_brief))
}

fn write(workit: &Workit, record: Record, extra: &mut Value) -> Result<Task> {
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
            (new.labels, new.needs) = (record.labels, record.needs);
            new.priority = record.priority.map(|level| parse(level.into())).transpose()?;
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
        Action::Ask => workit.ask(&target, text),
        Action::Submit => workit.submit(&target).map(|report| {
            extra["obstacles"] = report.obstacles.iter().map(ToString::to_string).collect();
            if report.left_to_run {
                extra["left_to_run"] = true.into();
            }
            report.task
        }),
        Action::Approve => workit.approve(&target),
        Action::Close => {
            let mut close = Close::default();
            (close.outcome, close.summary) =
                (result.ok().filter(|word| word != "none").map(parse).transpose()?, record.text);
            workit.close(&target, &close)
        }
    }?)
}

fn claim(site: &Site, claim: Claim) -> Result<Value> {
    let needs_no_checkout = claim.worktree && !claim.release;
    let workit = if needs_no_checkout { site.as_given()? } else { site.for_certain()? };
    let target = claim.task.as_ref().map_or_else(Target::current, Target::task);
    if claim.release {
        return Ok(written(workit.release(&target, false)?, json!({}), claim.brief));
    }
    let (mut options, mut query) = (ClaimOptions::default(), Query::default());
    query.labels = claim.labels;
    options.next = claim.task.is_none().then_some(query);
    options.ttl =
        claim.minutes.map_or(options.ttl, |minutes| std::time::Duration::from_mins(minutes.into()));
    if claim.worktree {
        let hand_out = workit.claim_in_worktree(&target, &options, Preparation::Name)?;
        let (mut extra, mut missing) =
            (json!(hand_out.place), workit.earlier_work(&hand_out.task)?);
        missing.retain(|work| work.only_with.is_some());
        if !missing.is_empty() {
            extra["earlier_work"] = json!(missing);
        }
        return Ok(written(hand_out.task, extra, claim.brief));
    }
    let task = workit.claim(&target, &options)?;
    let earlier = Some(workit.earlier_work(&task)?).filter(|work| !work.is_empty());
    Ok(written(
        task,
        earlier.map_or(json!({}), |work| json!({ "earlier_work": work })),
        claim.brief,
    ))
}

fn review(workit: &Workit, Review { revisions }: Review) -> Result<Value> {
    let mut options = ReviewOptions::default();
    options.revisions = revisions;
    let review = workit.review(&options)?;
    let row = |row: &git_workit::BranchReview| {
        json!({
            "branch": row.name(), "state": crate::render::in_words(row.state), "ahead": row.ahead, "behind": row.behind, "merge": row.merge,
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
