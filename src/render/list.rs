//! Lists of tasks and of events.

use git_workit::{Listing, LogEntry, Summary, TaskFinding, Timestamp};

use super::page::{BAD, BOLD, BRANCH, DIM, ID, Overflow, PLAIN, Page, Span, WARN, plain, span};
use super::task::finding_row;
use super::{in_words, relative, standing};

pub fn tasks(page: &mut Page, listing: &Listing, now: Timestamp, if_none: &str) {
    let row = |task: &Summary| {
        let labels = if task.labels.is_empty() {
            String::new()
        } else {
            format!("  [{}]", task.labels.join(", "))
        };
        let urgency = if u8::from(task.priority) < 2 { BAD } else { DIM };
        let holder = task.claim.as_ref().map(|claim| format!("by {}", claim.holder));
        vec![
            span(ID, task.id.short()),
            span(urgency, task.priority),
            task.waiting().map_or_else(|| standing(task), |why| span(WARN, in_words(why))),
            span(DIM, relative(task.updated_at, now)),
            span(
                BRANCH,
                task.branch.clone().or(holder).or(task.lapsed_on.clone()).unwrap_or_default(),
            ),
            plain(format!("{}{labels}", task.title)),
        ]
    };
    page.table("", listing.tasks.iter().map(row).collect(), Overflow::Clip);
    if listing.tasks.is_empty() {
        page.paragraph(DIM, if_none);
    } else if listing.total > listing.tasks.len() as u64 {
        page.line([span(
            DIM,
            format!("{} of {}; `--limit 0` shows all", listing.tasks.len(), listing.total),
        )]);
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
    let row = |entry: &LogEntry| -> Vec<Span> {
        let kind =
            if entry.replaced { format!("{} (replaced)", entry.kind) } else { entry.kind.clone() };
        vec![
            span(ID, entry.id.short()),
            span(DIM, relative(entry.at, now)),
            span(DIM, &entry.actor),
            span(if entry.replaced { WARN } else { BOLD }, kind),
            span(if entry.data.is_null() { DIM } else { PLAIN }, &entry.description),
        ]
    };
    page.table("", entries.iter().map(row).collect(), Overflow::Wrap);
}
