//! How each answer reads for people, on a terminal, in a comment or on the board.

pub mod branch;
pub mod brief;
pub mod diff;
pub mod drift;
pub mod inbox;
pub mod land;
pub mod list;
pub mod markdown;
pub mod page;
pub mod review;
pub mod run;
pub mod task;

pub use git_workit::text::some_of;
use git_workit::{
    Evidence, Finding, Freshness, Held, Lack, Outcome, Stage, Status, Summary, Task, TaskId,
    Timestamp, Verdict,
};

use page::{BAD, DIM, GOOD, PLAIN, Span, WARN, span};

/// `3m ago`, or `in 2h`.
pub fn relative(time: Timestamp, now: Timestamp) -> String {
    let seconds = (now.millis() - time.millis()) / 1000;
    let units = [(365 * 86_400, "y"), (30 * 86_400, "mo"), (86_400, "d"), (3600, "h"), (60, "m")];
    // What lies ahead is rounded up, so that a new lease of an hour does not read as 59m.
    let length = if seconds < 0 { -seconds + 30 } else { seconds };
    match units.iter().find(|(unit, _)| length >= *unit) {
        Some((unit, name)) if seconds < 0 => format!("in {}{name}", length / unit),
        Some((unit, name)) => format!("{}{name} ago", length / unit),
        None if seconds < 0 => format!("in {}s", -seconds),
        None => "just now".into(),
    }
}

/// In the machine's time zone.
pub fn local_time(time: Timestamp) -> String {
    let local = jiff::Timestamp::from_millisecond(time.millis())
        .map(|it| it.to_zoned_datetime(jiff::tz::TimeZone::system()));
    local.map_or_else(|_| time.to_string(), |it| it.strftime("%a %Y-%m-%d %H:%M").to_string())
}

/// `1 task`, `2 tasks`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// An enum's name in JSON, with spaces for its underscores.
pub fn in_words(name: impl ToString) -> String {
    name.to_string().replace('_', " ")
}

/// As [`some_of`], of tasks, by their short ids.
pub fn some_tasks(tasks: &[TaskId], most: usize) -> String {
    some_of(&tasks.iter().map(TaskId::short).collect::<Vec<_>>(), most)
}

/// The outcome of a closed task, else that it is paused, else its stage, else its status.
pub fn standing(task: &Summary) -> Span {
    match (task.status, task.outcome) {
        (_, Some(outcome @ (Outcome::Limited | Outcome::Stopped))) => span(WARN.dimmed(), outcome),
        (_, Some(outcome)) => span(DIM, outcome),
        (Status::Paused, _) => span(WARN, task.status),
        _ if task.stage == Some(Stage::Returned) => span(WARN, Stage::Returned),
        _ if let Some(stage) = task.stage => span(GOOD, stage),
        (Status::Open, _) if task.held == Some(Held::Deferred) => span(DIM, "deferred"),
        (Status::Open, _) if task.held.is_some() => span(DIM, "waits"),
        (Status::Open, _) if task.lapsed_on.is_some() => span(WARN, "lapsed"),
        (Status::Active, _) => span(GOOD, task.status),
        _ => span(PLAIN, task.status),
    }
}

/// A mark for a task's latest evidence, and the words that go with it.
pub fn verdict(task: &Task, evidence: &Evidence) -> (Span, String) {
    let is_other = task.lack(&evidence.name) == Some(Lack::OtherCommand);
    match own_verdict(evidence) {
        (_, words) if is_other && evidence.shortfall.is_none() => {
            (span(WARN, "!"), format!("{words}; not the configured command"))
        }
        verdict => verdict,
    }
}

/// As far as the evidence itself tells.
pub fn own_verdict(evidence: &Evidence) -> (Span, String) {
    let mark = match (evidence.result, evidence.freshness) {
        (Verdict::Passed, _) if evidence.shortfall.is_some() => span(WARN, "!"),
        (Verdict::Passed, Freshness::Fresh) => span(GOOD, "✓"),
        (Verdict::Passed, Freshness::Stale) => span(WARN, "!"),
        (Verdict::Passed, _) => span(DIM, "?"),
        _ => span(BAD, "✗"),
    };
    let how = if evidence.observed { "" } else { " (reported)" };
    let freshness = match evidence.freshness {
        Freshness::Unknown => "freshness unknown".into(),
        known => known.to_string(),
    };
    let mut reasons = Vec::new();
    if let Some(stale) = &evidence.stale {
        let when = if stale.changed_during_run { " during the run" } else { "" };
        reasons.extend(
            (!stale.files.is_empty())
                .then(|| format!("{} changed{when}", some_of(&stale.files, 3))),
        );
        reasons.extend(
            stale
                .commits
                .filter(|&commits| commits > 0)
                .map(|commits| format!("{} not seen", count(commits, "commit"))),
        );
    }
    let why = if reasons.is_empty() { String::new() } else { format!(": {}", reasons.join("; ")) };
    let flaky = if evidence.flaky { ", flaky" } else { "" };
    let shortfall =
        evidence.shortfall.map(|it| format!("; it will not count on main, since it {it}"));
    (
        mark,
        format!(
            "{}{how}, {freshness}{flaky}{why}{}",
            evidence.result,
            shortfall.unwrap_or_default()
        ),
    )
}

/// A finding's text, after its place if it has one.
pub fn finding_text(finding: &Finding) -> String {
    let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
    let place = finding.file.as_ref().map(|file| format!("{file}{line}: ")).unwrap_or_default();
    format!("{place}{}", finding.text)
}
