//! From a workit task record to our terms. Three generations of it share one schema version, so
//! only the parts that all of them have are required.

use serde::Deserialize;
use serde_json::Value;

use super::replay::{PastProgress, Replayed};
use crate::exchange::lines::{Flaw, or_default};
use crate::exchange::source::{SourceTask, actor};
use crate::model::binding::Key;
use crate::model::decision::{Decided, Revoked};
use crate::model::evidence::{Recorded, Verdict};
use crate::model::finding::{Found, Resolution, Resolved};
use crate::model::lifecycle::{Closed, Outcome, Status};
use crate::model::progress::Note;
use crate::model::{Actor, CommitId, EventId, Timestamp, limits};

const SYSTEM: &str = "workit";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    id: crate::model::TaskId,
    created_at: Timestamp,
    updated_at: Timestamp,
    intent: Entry,
    status: Status,
    closure: Option<Closure>,
    #[serde(default, deserialize_with = "or_default")]
    evidence: Vec<Entry>,
    #[serde(default, deserialize_with = "or_default")]
    decisions: Vec<Entry>,
    #[serde(default, deserialize_with = "or_default")]
    findings: Vec<Entry>,
    #[serde(default, deserialize_with = "or_default")]
    workers: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    id: EventId,
    recorded_at: Timestamp,
    #[serde(default)]
    provenance: Value,
    /// Its shape drifts from one generation to the next.
    data: Value,
}

#[derive(Deserialize)]
struct Closure {
    outcome: String,
    at: Timestamp,
    summary: Option<String>,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn time(value: &Value) -> Option<Timestamp> {
    Timestamp::deserialize(value).ok()
}

/// The parts that are not blank, joined; or else `fallback`.
fn joined<'a>(parts: impl IntoIterator<Item = &'a str>, separator: &str, fallback: &str) -> String {
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.trim().is_empty()).collect();
    if parts.is_empty() { fallback.into() } else { parts.join(separator) }
}

/// From an entry's provenance, or a log line's actor.
fn author(who: &Value) -> Actor {
    let optional =
        |values: [&Value; 2]| values.into_iter().find_map(Value::as_str).map(String::from);
    Actor {
        host: who["host"].as_str().map(String::from),
        session: optional([&who["session"]["handle"], &who["session"]]),
        agent: optional([&who["workerId"], &who["agentId"]]),
        ..actor(SYSTEM, text(&who["host"]))
    }
}

pub fn convert(Replayed { record: raw, key, notes, log }: Replayed) -> Result<SourceTask, Flaw> {
    if raw["schemaVersion"].as_u64().is_some_and(|version| version > 1) {
        return Err(Flaw::Newer(format!("workit schema {}", raw["schemaVersion"])));
    }
    let record = Record::deserialize(&raw)?;
    // A binding changes the log and not the record's own time.
    let bound_at = time(&key["boundAt"]).unwrap_or(record.created_at);
    let rebound = log
        .iter()
        .filter(|line| line["data"].get("key").is_some() && line["data"].get("record").is_none());
    let updated_at = rebound
        .filter_map(|line| time(&line["at"]))
        .chain([record.updated_at, bound_at])
        .max()
        .unwrap_or_default();
    let mut task = SourceTask::new(SYSTEM, record.id.to_string(), record.created_at, updated_at);
    task.author = author(&record.intent.provenance);
    describe(&mut task, &record, text(&raw["pauseReason"]));
    task.binding = match (text(&key["kind"]), text(&key["key"])) {
        (_, "") => None,
        ("branch", branch) => Some((bound_at, Key::for_branch(branch))),
        (_, folder) => Some((bound_at, Key::for_imported_folder(folder))),
    };
    task.status = record.status;
    if record.status == Status::Closed {
        let Closure { outcome, at, summary } =
            record.closure.ok_or("it is closed, and has no closure")?;
        let outcome = match outcome.as_str() {
            "verified" => Outcome::Verified,
            "accepted_limitations" => Outcome::Limited,
            "stopped" => Outcome::Stopped,
            _ => Outcome::Done,
        };
        task.closure = Some((at, Closed::new(outcome, summary.map(|summary| task.fit(&summary)))));
    }
    add_notes(&mut task, &notes);
    record.evidence.iter().for_each(|entry| add_evidence(&mut task, entry));
    record.decisions.iter().for_each(|entry| add_decision(&mut task, entry));
    record.findings.iter().for_each(|entry| add_finding(&mut task, entry));
    task.rest.extend([("record".into(), raw), ("log".into(), log.into())]);
    Ok(task)
}

/// Workers are listed in the body: they were part of this task's work, and no tasks of their own.
fn describe(task: &mut SourceTask, record: &Record, pause_reason: &str) {
    let objective = text(&record.intent.data["objective"]).trim();
    let title = objective.lines().next().unwrap_or_default();
    let worker = |Entry { data, .. }: &Entry| {
        let (job, report) = (&data["assignment"], &data["report"]);
        let state = joined([text(&data["state"]), text(&report["outcome"])], ", ", "");
        format!(
            "- {} ({state}): {}",
            text(&job["role"]),
            joined([text(&job["objective"]), text(&report["summary"])], " → ", "")
        )
    };
    let section = |heading, body: &str| {
        if body.is_empty() { String::new() } else { format!("## {heading}\n\n{body}") }
    };
    let workers =
        section("Workers", &record.workers.iter().map(worker).collect::<Vec<_>>().join("\n"));
    let body = [
        if objective == title { "" } else { objective },
        &section("Paused because", pause_reason),
        &workers,
    ];
    task.describe(title, &joined(body, "\n\n", ""));
    let paths = record.intent.data["scope"]["paths"].as_array().into_iter().flatten().map(text);
    let paths: Vec<_> =
        paths.map(|path| path.trim_start_matches("./").trim_end_matches('/').to_owned()).collect();
    task.scope =
        if paths.iter().any(|path| path.is_empty() || path == ".") { Vec::new() } else { paths };
}

fn add_notes(task: &mut SourceTask, notes: &[PastProgress]) {
    let blockers = |progress: &Value| -> Vec<String> {
        let reasons = progress["blockers"].as_array().into_iter().flatten();
        reasons.map(|blocker| joined([text(&blocker["reason"])], "", "blocked")).collect()
    };
    let mut before = &Value::Null;
    for PastProgress { progress, line, record_time } in notes {
        let (next, were_blockers) = (text(&progress["nextAction"]), !blockers(before).is_empty());
        let note = Note {
            text: task.fit(text(&progress["summary"])),
            next: (next != text(&before["nextAction"])).then(|| task.fit(next)),
            blockers: blockers(progress),
            unblock: were_blockers,
        };
        before = progress;
        if (Note { text: note.text.trim().into(), ..note.clone() }) == Note::default() {
            continue;
        }
        // A checkpoint is dated when it was compacted, so a record's progress takes the record's time.
        let record_time = time(record_time).unwrap_or(task.created_at);
        let (at, actor) = line
            .as_ref()
            .map_or((record_time, task.author.clone()), |(at, who)| (*at, author(who)));
        let content = (text(&progress["summary"]), next, blockers(progress));
        task.add(task.event_id(at, &content), at, actor, note);
        task.items.last_mut().expect("one was just added").is_recap = line.is_none();
    }
}

/// We cannot recompute workit's fingerprints, so its evidence is of unknown freshness.
fn add_evidence(task: &mut SourceTask, Entry { id, recorded_at, provenance, data }: &Entry) {
    let observation = &data["observation"];
    let name = [&observation["name"], &data["claim"], &data["kind"]]
        .map(text)
        .into_iter()
        .find(|name| !name.trim().is_empty());
    let (result, summary) = match (text(&data["result"]), text(&data["summary"])) {
        ("passed", summary) => (Verdict::Passed, summary.into()),
        ("failed", summary) => (Verdict::Failed, summary.into()),
        (other, summary) => (Verdict::Failed, format!("{other}: {summary}")),
    };
    let recorded = Recorded {
        observed: observation.is_object(),
        command: Vec::deserialize(&observation["argv"]).unwrap_or_default(),
        exit_code: Option::deserialize(&data["exitCode"]).unwrap_or_default(),
        head: observation["head"].as_str().map(CommitId::new),
        ..Recorded::reported(
            &task.fit_to(name.unwrap_or("evidence"), limits::NAME_CHARS),
            result,
            &task.fit(&summary),
        )
    };
    task.add(*id, *recorded_at, author(provenance), recorded);
}

fn add_decision(task: &mut SourceTask, Entry { id, recorded_at, provenance, data }: &Entry) {
    let binding = &data["binding"];
    let said = joined(
        [&binding["presented"], &binding["approvedContent"], &binding["statedChoice"]["text"]]
            .map(text),
        " ",
        "(no text)",
    );
    let said = if data["response"] == "rejected" { format!("Rejected: {said}") } else { said };
    let decided = Decided {
        text: task.fit(&said),
        why: Some(joined([text(&data["purpose"]), text(&data["response"])], ", ", "")),
    };
    task.add(*id, *recorded_at, author(provenance), decided);
    if let Some(at) = time(&data["revoked"]["at"]).map(|at| at.max(*recorded_at)) {
        let revoked =
            Revoked { decision: *id, why: Some(task.fit(text(&data["revoked"]["reason"]))) };
        task.add(task.event_id(at, &revoked), at, author(provenance), revoked);
    }
}

fn add_finding(task: &mut SourceTask, Entry { id, recorded_at, provenance, data }: &Entry) {
    let found = Found {
        text: task.fit(&joined(
            [text(&data["claim"]), text(&data["consequence"])],
            "\n",
            "(no text)",
        )),
        ..Found::default()
    };
    task.add(*id, *recorded_at, author(provenance), found);
    // The record does not say when it was resolved.
    if let Ok(resolution) = Resolution::deserialize(&data["disposition"]) {
        let resolved = Resolved {
            finding: *id,
            on_page: None,
            resolution,
            why: task.fit(&joined([text(&data["resolution"]["reason"])], "", "(no reason)")),
            commit: None,
        };
        task.add(
            task.event_id(*recorded_at, &resolved),
            *recorded_at,
            author(provenance),
            resolved,
        );
    }
}
