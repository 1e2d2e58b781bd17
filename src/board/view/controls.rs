//! The buttons that write. A page that cannot write has none.

use git_workit::text::clip;
use git_workit::{BranchReview, Finding, Status, Summary, TaskId, Waiting};
use maud::{Markup, html};

use super::standing::question;
use super::{Site, gist, lines};
use crate::board::acts::{Act, RESOLUTIONS};

/// It stands outside what the script keeps up to date, so that no news can touch a draft.
pub fn composer() -> Markup {
    html! { aside #desk aria-label="Writing" {
        p #outcome role="status" {}
        form #composer hidden aria-labelledby="composer-title" {
            h2 #composer-title {}
            blockquote #quote tabindex="0" {}
            textarea name="text" rows="3" required aria-labelledby="composer-title" {}
            div.line {
                select name="as" aria-label="Resolve it as" { @for it in RESOLUTIONS { option { (it) } } }
                button.primary { "Save" }
                button #dismiss type="button" { "Close" }
                span #signature.quiet {}
            }
        }
    } }
}

/// One that opens the composer. `key` names its draft.
fn asking(
    label: &str,
    key: String,
    post: String,
    [title, quote]: [&str; 2],
    has_choice: bool,
) -> Markup {
    html! { button data-key=(key) data-post=(post) data-title=(title) data-quote=(lines(&clip(quote, 4000))) data-choice[has_choice] { (label) } }
}

impl Site<'_> {
    /// `stuck` is why a run has given up on the task.
    pub(super) fn answer(&self, task: &Summary, stuck: Option<&str>) -> Markup {
        let label = match task.waiting().filter(|_| self.writer.is_some()) {
            Some(Waiting::NeedsInput) => "Answer",
            Some(Waiting::Blocked | Waiting::TurnFailed) => "Unblock",
            Some(Waiting::Stuck) => "Advise",
            _ => return html! {},
        };
        let (title, quote) = (format!("{label}: {}", gist(&task.title, 80)), question(task));
        let post = Act::Answer { revision: task.revision.as_str() }.encode(task.id);
        let quote = quote.as_deref().or(stuck).unwrap_or_default();
        asking(label, format!("answer-{}", task.id), post, [&title, quote], false)
    }

    pub(super) fn find(&self, task: &Summary, commit: Option<&str>) -> Markup {
        html! { @if self.writer.is_some() {
            @let title = format!("Finding on {}", gist(&task.title, 80));
            (asking("Add a finding", format!("find-{}", task.id), Act::Find { commit }.encode(task.id), [&title, ""], false))
        } }
    }

    pub(super) fn resolve(&self, task: TaskId, finding: &Finding) -> Markup {
        html! { @if self.writer.is_some() && (finding.resolution.is_none() || finding.awaits_reviewer) {
            @let post = Act::Resolve { finding: &finding.id.to_string() }.encode(task);
            (asking("Resolve", format!("resolve-{}", finding.id), post, ["Why is it resolved?", &finding.text], true))
        } }
    }

    pub(super) fn approve(&self, row: &BranchReview) -> Markup {
        let task = row.task.as_ref().filter(|it| self.writer.is_some() && it.outcome.is_none());
        html! { @if let Some((task, head)) = task.zip(row.head.as_ref()).filter(|_| !row.landed) {
            button.primary data-post=(Act::Approve { commit: head.as_str() }.encode(task.id)) { "Approve " (head.short()) }
        } }
    }

    pub(super) fn pause(&self, task: &Summary) -> Markup {
        html! { @if self.writer.is_some() { @match task.status {
            Status::Closed => {}
            Status::Paused => button data-post=(Act::Resume.encode(task.id)) { "Resume" },
            _ => button data-post=(Act::Pause.encode(task.id)) { "Pause" },
        } } }
    }
}
