//! What needs a person, and where a line came from.

use git_workit::text::{gist, headline};
use git_workit::{Across, Inbox, InboxItem, Reason, Tie, Timestamp, Why};

use super::page::{BAD, BOLD, DIM, GOOD, ID, Overflow, PLAIN, Page, Span, WARN, plain, span};
use super::task::{Depth, TaskView};
use super::{in_words, relative};

pub fn reason(InboxItem { reason, detail, .. }: &InboxItem) -> Span {
    let style = match reason {
        Reason::Stuck | Reason::Failed | Reason::Failing | Reason::Dead => BAD,
        Reason::ToLand if detail.is_none() => GOOD,
        _ => WARN,
    };
    span(style, in_words(reason))
}

pub fn inbox(page: &mut Page, inbox: &Inbox, now: Timestamp) {
    let items = Vec::from_iter(inbox.items.iter().map(|item| ("", item)));
    table(page, &items, inbox.total as u64, inbox.unreadable.is_empty(), now);
}

pub fn across(page: &mut Page, all: &Across<InboxItem>, now: Timestamp) {
    let items = Vec::from_iter(all.rows.iter().map(|it| (&*it.project.name, &it.row)));
    table(page, &items, all.total, all.unreadable.is_empty() && all.missing.is_empty(), now);
}

/// Each item comes after the name of its project, if there are several.
fn table(
    page: &mut Page,
    items: &[(&str, &InboxItem)],
    total: u64,
    is_whole: bool,
    now: Timestamp,
) {
    let rows = |(project, item): &(&str, &InboxItem)| {
        let InboxItem { since, detail, command, task, .. } = item;
        let detail = detail.as_ref().map(|text| format!(": {}", gist(text, 200)));
        let words = format!("{}{}", headline(&task.title, 50), detail.unwrap_or_default());
        let blank = Span::default;
        [
            vec![
                span(BOLD, project),
                reason(item),
                span(DIM, relative(*since, now)),
                span(ID, task.id.short()),
                plain(words),
            ],
            vec![blank(), blank(), blank(), blank(), span(DIM, command)],
        ]
    };
    page.table("", items.iter().flat_map(rows).collect(), Overflow::Wrap);
    if items.is_empty() && is_whole {
        page.paragraph(DIM, "Nothing needs you. `git workit fetch` brings the team's news.");
    } else if total > items.len() as u64 {
        page.line([span(DIM, format!("{} of {total}; `--limit 0` shows all", items.len()))]);
    }
}

pub fn why(page: &mut Page, why: &Why, now: Timestamp) {
    if let (Some(commit), Some(subject)) = (&why.commit, &why.subject) {
        let place = if why.on_main { "" } else { "  (not on main)" };
        page.line([span(ID, commit.short()), span(BOLD, format!(" {subject}")), span(DIM, place)]);
    }
    why.unknown.iter().for_each(|reason| page.paragraph(WARN, format!("Unknown: {reason}.")));
    for tied in &why.tasks {
        let (style, words) = match tied.by {
            Tie::Trailer => (PLAIN, "It was landed for this task:"),
            Tie::Commit => (PLAIN, "It is a commit of this task:"),
            Tie::Change => (PLAIN, "It makes the same change as this task's branch:"),
            Tie::Revert => (WARN, "It reverts work of this task:"),
            _ => (WARN, "It is probably this task's, whose holder wrote it at the time:"),
        };
        if let Some(commit) = tied.reverted_by.as_ref().filter(|_| tied.by != Tie::Revert) {
            page.paragraph(
                BAD,
                format!("Commit {} has reverted work of its task.", commit.short()),
            );
        }
        page.paragraph(style, words);
        page.gap();
        TaskView { task: &tied.task, related: &[], now, depth: Depth::Why }.render(page);
        page.gap();
    }
}
