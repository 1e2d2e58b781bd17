//! Where a task stands, and why. Green is only for what has landed, or would.

use git_workit::{Held, Hold, Holds, Outcome, Stage, Status, Summary, TaskId, TurnStatus, Waiting};
use maud::{Markup, html};

use super::{Site, gist, tone, words};
use crate::render::list::state;

/// How many holds a row names. The task's own page has all.
const NAMED: usize = 3;

/// All that an answer would clear: its blockers, and how its last turn ended.
pub fn question(task: &Summary) -> Option<String> {
    let result = task.turn.as_ref().and_then(|it| it.result.as_ref());
    let result = result.filter(|it| match task.waiting() {
        Some(Waiting::NeedsInput | Waiting::TurnFailed) => true,
        Some(Waiting::Blocked) => it.status == TurnStatus::NeedsInput,
        _ => false,
    });
    let blockers = task.progress.blockers.iter().filter(|_| task.outcome.is_none());
    let all = Vec::from_iter(blockers.chain(result.map(|it| &it.summary)).cloned());
    (!all.is_empty()).then(|| all.join("\n"))
}

/// A link to its pull request.
pub fn pull_request(task: &Summary) -> Markup {
    // Anybody who can push a task can store any address.
    let is_web = |url: &str| url.starts_with("https://") || url.starts_with("http://");
    html! { @if let Some(it) = &task.pull_request {
        a.pull href=[Some(git_workit::text::mask_tokens(&it.url)).filter(|url| is_web(url))] { "pull request " (it.number) ", " (it.state) }
    } }
}

impl Site<'_> {
    /// A tone, and a word or two.
    pub(super) fn standing(&self, task: &Summary) -> (&'static str, String) {
        let (plain, mut rows) = (state(task), self.rows_of.get(&task.id).into_iter().flatten());
        let row = rows.find(|row| row.submitted && row.tasks.last() == Some(&task.id));
        match (task.outcome, task.status, task.stage) {
            (Some(Outcome::Stopped), ..) => ("bad", "given up".into()),
            (Some(Outcome::Limited), ..) => ("warn", plain.text),
            (Some(_), _, Some(Stage::Landed)) => ("good", "landed".into()),
            _ if task.waiting() == Some(Waiting::Stuck) => ("bad", plain.text),
            _ if task.waiting().is_some() || task.status == Status::Paused => ("warn", plain.text),
            (None, _, Some(Stage::Submitted)) if let Some(row) = row => {
                let verdict = self.verdict(row);
                (tone(&verdict), format!("submitted, {}", verdict.text))
            }
            (None, Status::Open, None) if task.held.is_none() && task.lapsed_on.is_none() => {
                ("go", "can start".into())
            }
            _ if tone(&plain) == "good" => ("info", plain.text),
            _ => (tone(&plain), plain.text),
        }
    }

    pub(super) fn state(&self, task: &Summary) -> Markup {
        let (tone, text) = self.standing(task);
        html! { span class={ "badge " (tone) } { (text) } }
    }

    fn held_by(&self, holds: &Holds, id: TaskId, is_outside: bool) -> Markup {
        html! { @match holds.task(id) {
            Some(task) => {
                a href=[self.task_address(id)] { (words(&gist(&task.title, 60))) }
                @let (tone, text) = self.standing(task);
                @let notes = [(matches!(tone, "bad" | "warn") || task.held == Some(Held::Deferred)).then_some(&*text), is_outside.then_some("outside this plan")];
                @let notes = Vec::from_iter(notes.into_iter().flatten()).join(", ");
                @if !notes.is_empty() { " " span class=(if tone == "bad" { tone } else { "warn" }) { "(" (notes) ")" } }
            }
            None => { "task " code { (id.short()) } ", which is not here" }
        } }
    }

    pub(super) fn hold(
        &self,
        holds: &Holds,
        hold: Hold,
        is_outside: impl Fn(TaskId) -> bool,
    ) -> Markup {
        let named = |id| self.held_by(holds, id, is_outside(id));
        html! { @match hold {
            Hold::Need(need) => { "needs " (named(need)) }
            Hold::Parent(parent) => { "waits with " (named(parent)) }
            Hold::ParentsNeed { parent, need } => { "waits with " (named(parent)) ", which needs " (named(need)) }
        } }
    }

    /// What keeps it from going on, in a few lines.
    pub(super) fn why(
        &self,
        task: &Summary,
        holds: &Holds,
        is_outside: impl Fn(TaskId) -> bool,
    ) -> Markup {
        let all = holds.of(task.id);
        let own = all.iter().take_while(|it| matches!(it, Hold::Need(_))).count();
        // What is above it is the same for all its siblings, so the nearest will do.
        let all = &all[..all.len().min(own + 1)];
        html! {
            @if let Some(text) = question(task) { p.why.warn.text { (words(&gist(&text, 160))) } }
            @if let Some(until) = task.planning.defer_until.filter(|_| task.held == Some(Held::Deferred)) {
                p.why { "deferred: it comes back " (self.time(until)) }
            }
            @if !all.is_empty() { p.why {
                @for (n, &hold) in all.iter().take(NAMED).enumerate() { @if n > 0 { "; " } (self.hold(holds, hold, &is_outside)) }
                @if all.len() > NAMED { "; " a href=[self.task_address(task.id)] { "and " (all.len() - NAMED) " more" } }
            } }
        }
    }
}
