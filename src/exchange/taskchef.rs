//! taskchef's `tasks.jsonl`, schemas 4 to 10: a task's whole state on each line.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::lines::{Flaw, or_default, parse};
use super::source::SourceTask;
use crate::model::lifecycle::{Closed, Outcome, Status};
use crate::model::turn::{TurnFinished, TurnStarted, TurnStatus, normalise};
use crate::model::{Actor, Timestamp, limits};

const SYSTEM: &str = "taskchef";
const SCHEMAS: std::ops::RangeInclusive<u64> = 4..=10;
/// How the lines begin that taskchef adds to an instruction.
const BOILERPLATE: [&str; 4] = [
    "<!-- taskchef_id=",
    "# taskchef_id=",
    "Use $taskchef-executor to ",
    "Report this task and its follow-ups to my local TaskChef",
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    id: String,
    title: String,
    #[serde(default, deserialize_with = "or_default")]
    instruction: String,
    thread_id: Option<String>,
    created_at: Timestamp,
    updated_at: Timestamp,
    status: Stage,
    summary: Option<String>,
    turn_id: Option<String>,
    last_result: Option<TurnResult>,
    results: Option<Vec<TurnResult>>,
    turns: Option<Vec<Turn>>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stage {
    Working,
    NeedsInput,
    Completed,
    Failed,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Turn {
    turn_ref: Option<String>,
    turn_id: Option<String>,
    request_summary: Option<String>,
    started_at: Timestamp,
    result: Option<TurnResult>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TurnResult {
    status: TurnStatus,
    summary: String,
    turn_id: Option<String>,
    updated_at: Timestamp,
}

impl Record {
    /// Before schema 7 there are only results. Each is a turn that began when it ended.
    fn take_turns(&mut self, schema: u64) -> Vec<Turn> {
        let turn = |turn_id, started_at, result| Turn {
            turn_ref: None,
            turn_id,
            request_summary: None,
            started_at,
            result,
            rest: Map::new(),
        };
        let status = match self.status {
            Stage::Working => None,
            Stage::NeedsInput => Some(TurnStatus::NeedsInput),
            Stage::Completed => Some(TurnStatus::Completed),
            Stage::Failed => Some(TurnStatus::Failed),
        };
        let own = |status| TurnResult {
            status,
            summary: self.summary.clone().unwrap_or_default(),
            turn_id: self.turn_id.clone(),
            updated_at: self.updated_at,
        };
        let results = match schema {
            4 => status.map(own).into_iter().collect(),
            5 => self.last_result.take().into_iter().collect(),
            6 => self.results.take().unwrap_or_default(),
            _ => return self.turns.take().unwrap_or_default(),
        };
        let open = (status.is_none() && self.turn_id.is_some())
            .then(|| turn(self.turn_id.clone(), self.updated_at, None));
        results
            .into_iter()
            .map(|result| turn(result.turn_id.clone(), result.updated_at, Some(result)))
            .chain(open)
            .collect()
    }
}

/// `None` for a task of another project than the one with this name or path.
pub fn read(json: &str, project: Option<&str>) -> Result<Option<SourceTask>, Flaw> {
    let value: Value = parse(json)?;
    let schema = match value["schemaVersion"]
        .as_u64()
        .or_else(|| value["schemaVersion"].as_str()?.parse().ok())
    {
        Some(schema) if SCHEMAS.contains(&schema) => schema,
        Some(schema) if schema > *SCHEMAS.end() => {
            return Err(Flaw::Newer(format!("taskchef schema {schema}")));
        }
        _ => {
            return Err(format!(
                "its schemaVersion is {}, and not one of 4 to 10",
                value["schemaVersion"]
            )
            .into());
        }
    };
    let [name, path] =
        ["name", "path"].map(|key| value["project"][key].as_str().unwrap_or_default().to_owned());
    if project.is_some_and(|project| project != name && project.trim_end_matches('/') != path) {
        return Ok(None);
    }
    let mut record: Record = serde_json::from_value(value)?;
    limits::check_name("id", &record.id)?;
    let turns = record.take_turns(schema);
    let mut task = SourceTask::new(SYSTEM, record.id, record.created_at, record.updated_at);
    task.rest = record.rest;
    task.author.session = record.thread_id;
    let label =
        (!name.is_empty()).then(|| task.fit_to(&format!("project:{name}"), limits::NAME_CHARS));
    task.labels.extend(label);

    let (boilerplate, body): (Vec<_>, Vec<_>) = record
        .instruction
        .split('\n')
        .partition(|line| BOILERPLATE.iter().any(|start| line.starts_with(start)));
    let body = if boilerplate.is_empty() {
        record.instruction.clone()
    } else {
        body.join("\n").trim_matches(['\r', '\n']).to_owned()
    };
    task.describe(&record.title, &body);
    task.rest.insert("boilerplate".into(), json!(boilerplate));
    task.rest.insert(
        "turns".into(),
        turns.iter().map(|turn| Value::Object(turn.rest.clone())).collect(),
    );
    task.status = if record.status == Stage::Completed { Status::Closed } else { Status::Active };
    if record.status == Stage::Completed {
        let summary = record.summary.map(|summary| task.fit(&summary));
        task.closure = Some((record.updated_at, Closed::new(Outcome::Done, summary)));
    }
    let mut references = Vec::new();
    for turn in turns {
        add_turn(&mut task, turn, &mut references);
    }
    Ok(Some(task))
}

fn add_turn(task: &mut SourceTask, turn: Turn, references: &mut Vec<String>) {
    let (actor, native_id): (Actor, _) =
        (task.author.clone(), turn.turn_id.as_deref().map(normalise));
    // The ids leave the ref out: taskchef invents a random one when it upgrades a turn that has none.
    let start_id = task.event_id(turn.started_at, &("start", &native_id, &turn.request_summary));
    let mut reference = turn
        .turn_ref
        .as_deref()
        .map(normalise)
        .or(native_id.clone())
        .unwrap_or_else(|| start_id.to_string());
    // taskchef lets a task's last turn repeat the ref before it. Here a ref names one turn.
    if references.contains(&reference) {
        reference = task.event_id(turn.started_at, &("repeat", &reference)).to_string();
    }
    references.push(reference.clone());
    let request = turn.request_summary.map(|request| task.fit_to(&request, limits::REQUEST_CHARS));
    task.add(
        start_id,
        turn.started_at,
        actor.clone(),
        TurnStarted {
            reference: reference.clone(),
            native_id: native_id.clone(),
            request,
            role: None,
        },
    );
    if let Some(TurnResult { status, summary, updated_at: at, .. }) = turn.result {
        let summary = task.fit_to(
            if summary.trim().is_empty() { "(no summary)" } else { &summary },
            limits::SUMMARY_CHARS,
        );
        task.add(
            task.event_id(at, &("finish", &native_id, status, &summary)),
            at,
            actor,
            TurnFinished { reference, status, summary },
        );
    }
}
