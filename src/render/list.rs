//! Lists of tasks and of events.

use git_workit::text::headline;
use git_workit::{
    Across, Activity, Listing, LogEntry, Summary, TaskFinding, TaskId, Timestamp, TreeRow,
};

use super::page::{BAD, BOLD, BRANCH, DIM, ID, Overflow, PLAIN, Page, Span, WARN, plain, span};
use super::task::finding_row;
use super::{in_words, relative, some_of, standing};

/// A plan that is deeper than this is not indented further.
const DEEPEST: usize = 12;

pub fn state(task: &Summary) -> Span {
    task.waiting().map_or_else(|| standing(task), |why| span(WARN, in_words(why)))
}

/// Who has it, or else whom it is meant for.
pub fn holder(task: &Summary) -> Option<String> {
    let claimed = task.claim.as_ref().map(|claim| headline(&format!("by {}", claim.holder), 28));
    claimed.or(task.planning.assignee.as_ref().map(|name| headline(&format!("for {name}"), 28)))
}

/// Its title, with its type, labels and due date.
fn caption(task: &Summary, now: Timestamp) -> String {
    let mut tags = Vec::from_iter(task.planning.task_type.iter().chain(&task.labels).cloned());
    let due = task.planning.due_at.filter(|_| task.outcome.is_none());
    tags.extend(due.map(|due| format!("due {}", relative(due, now))));
    if tags.is_empty() {
        task.title.clone()
    } else {
        format!("{}  [{}]", task.title, tags.join(", "))
    }
}

fn footer(page: &mut Page, shown: usize, total: u64, if_none: &str) {
    if shown == 0 {
        page.paragraph(DIM, if_none);
    } else if total > shown as u64 {
        page.line([span(DIM, format!("{shown} of {total}; `--limit 0` shows all"))]);
    }
}

fn task_row(task: &Summary, now: Timestamp) -> Vec<Span> {
    let urgency = if u8::from(task.priority) < 2 { BAD } else { DIM };
    vec![
        span(ID, task.id.short()),
        span(urgency, task.priority),
        state(task),
        span(DIM, relative(task.updated_at, now)),
        span(BRANCH, task.branch.clone().or(task.lapsed_on.clone()).unwrap_or_default()),
        span(DIM, holder(task).unwrap_or_default()),
        plain(caption(task, now)),
    ]
}

pub fn tasks(page: &mut Page, listing: &Listing, now: Timestamp, if_none: &str) {
    page.table("", listing.tasks.iter().map(|it| task_row(it, now)).collect(), Overflow::Clip);
    footer(page, listing.tasks.len(), listing.total, if_none);
}

pub fn across(page: &mut Page, all: &Across<Summary>, now: Timestamp) {
    let rows =
        all.rows.iter().map(|it| [vec![span(BOLD, &it.project.name)], task_row(&it.row, now)]);
    page.table("", rows.map(|it| it.concat()).collect(), Overflow::Clip);
    footer(page, all.rows.len(), all.total, "No task fits, in any project that could be read.");
}

pub fn tree(page: &mut Page, listing: &Listing<TreeRow>, now: Timestamp, if_none: &str) {
    let row = |row: &TreeRow| {
        let TreeRow { task, depth, parts, waiting_on, .. } = row;
        let needs = Vec::from_iter(waiting_on.iter().map(TaskId::short));
        let note = match (&needs[..], holder(task)) {
            ([], holder) => holder.or(task.branch.clone()).unwrap_or_default(),
            (needs, None) => format!("needs {}", some_of(needs, 2)),
            (needs, Some(holder)) => format!("{holder}, needs {}", some_of(needs, 2)),
        };
        let progress =
            if *parts > 0 { format!("{}/{parts}", row.parts_done()) } else { String::new() };
        let style = if task.outcome.is_some() {
            DIM
        } else if *parts > 0 {
            BOLD
        } else {
            PLAIN
        };
        let title = format!("{}{}", "  ".repeat(DEEPEST.min(*depth)), caption(task, now));
        vec![
            span(ID, task.id.short()),
            state(task),
            plain(progress),
            span(DIM, note),
            span(style, title),
        ]
    };
    page.table("", listing.tasks.iter().map(row).collect(), Overflow::Clip);
    footer(page, listing.tasks.len(), listing.total, if_none);
}

pub fn activity(page: &mut Page, events: &[Activity], now: Timestamp) {
    let row = |Activity { task, title, event, .. }: &Activity| {
        let mut row = log_row(event, now);
        row.splice(2..2, [span(ID, task.short()), plain(headline(title, 28))]);
        row.last_mut().into_iter().for_each(|words| words.text = words.text.replace('\n', "; "));
        row
    };
    page.table("", events.iter().map(row).collect(), Overflow::Clip);
    if events.is_empty() {
        page.paragraph(
            DIM,
            "Nothing has happened in that time. `git workit fetch` brings the team's news.",
        );
    }
}

pub fn findings(page: &mut Page, findings: &[TaskFinding]) {
    let row = |TaskFinding { task, finding, .. }: &TaskFinding| {
        let mut row = finding_row(finding, str::to_owned);
        row.insert(1, span(DIM, format!("on {}", task.short())));
        row
    };
    page.table("", findings.iter().map(row).collect(), Overflow::Wrap);
    if findings.is_empty() {
        page.paragraph(DIM, "No findings.");
    }
}

pub fn log(page: &mut Page, entries: &[LogEntry], now: Timestamp) {
    page.table("", entries.iter().map(|entry| log_row(entry, now)).collect(), Overflow::Wrap);
}

fn log_row(entry: &LogEntry, now: Timestamp) -> Vec<Span> {
    let kind =
        if entry.replaced { format!("{} (replaced)", entry.kind) } else { entry.kind.clone() };
    vec![
        span(ID, entry.id.short()),
        span(DIM, relative(entry.at, now)),
        span(DIM, &entry.actor),
        span(if entry.replaced { WARN } else { BOLD }, kind),
        span(if entry.data.is_null() { DIM } else { PLAIN }, &entry.description),
    ]
}
