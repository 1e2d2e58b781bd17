//! What needs a person, and where a line came from.

use git_workit::text::headline;
use git_workit::{Inbox, InboxItem, Reason, Tie, Timestamp, Why};

use super::page::{BAD, BOLD, DIM, GOOD, ID, Overflow, PLAIN, Page, Span, WARN, plain, span};
use super::task::{Depth, TaskView};
use super::{in_words, relative};

pub fn reason(reason: Reason) -> Span {
    let style = match reason {
        Reason::Failed | Reason::Dead => BAD,
        Reason::ToReview | Reason::ToLand => GOOD,
        _ => WARN,
    };
    span(style, in_words(reason))
}

pub fn inbox(page: &mut Page, inbox: &Inbox, now: Timestamp) {
    let rows = |InboxItem { reason: why, since, detail, command, task, .. }: &InboxItem| {
        let detail = detail.as_ref().map(|text| format!(": {}", headline(text, 200)));
        let words = format!("{}{}", headline(&task.title, 50), detail.unwrap_or_default());
        let blank = Span::default;
        [
            vec![
                reason(*why),
                span(DIM, relative(*since, now)),
                span(ID, task.id.short()),
                plain(words),
            ],
            vec![blank(), blank(), blank(), span(DIM, command)],
        ]
    };
    page.table("", inbox.items.iter().flat_map(rows).collect(), Overflow::Wrap);
    if inbox.items.is_empty() && inbox.unreadable.is_empty() {
        page.paragraph(DIM, "Nothing needs you. `git workit fetch` brings the team's news.");
    } else if inbox.total > inbox.items.len() {
        let shown = inbox.items.len();
        page.line([span(DIM, format!("{shown} of {}; `--limit 0` shows all", inbox.total))]);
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
            _ => (WARN, "It is probably this task's, whose holder wrote it at the time:"),
        };
        page.paragraph(style, words);
        page.gap();
        TaskView { task: &tied.task, related: &[], now, depth: Depth::Why }.render(page);
        page.gap();
    }
}
