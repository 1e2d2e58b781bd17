//! Tasks as cards: in a column for each status, or as what a filter has found.

use std::cmp::Reverse;

use git_workit::text::mask_tokens;
use git_workit::{Holds, Listing, Status, Summary};
use maud::{Markup, html};

use super::standing::pull_request;
use super::{Site, escape, gist, words};
use crate::board::address::encode;
use crate::board::lists;
use crate::board::overview::Overview;
use crate::render::count;
use crate::render::list::holder;

/// In a written file, which has every task, a column's other cards are folded away.
const UNFOLDED: usize = 100;
const MOST_LABELS: usize = 6;

pub fn priority(task: &Summary) -> Markup {
    html! { span.priority.bad[u8::from(task.priority) < 2] { (task.priority) } }
}

pub fn labels<'a>(site: &Site, labels: impl IntoIterator<Item = &'a String>) -> Markup {
    html! { @for label in labels {
        a.label href=[site.root().map(|root| format!("{root}?{}", encode([("label", &**label)])))] { (escape(label)) }
    } }
}

/// What the script filters a written file by.
fn facts(task: &Summary) -> String {
    let (id, old_id) = (task.id.to_string(), task.origin.as_ref().map(|it| &it.id));
    let in_its_plan = old_id.and_then(|it| Some(it.rsplit_once('#')?.1));
    let facts = serde_json::json!([
        id,
        [task.branch, old_id, in_its_plan],
        task.labels,
        task.planning.assignee,
        task.status
    ]);
    mask_tokens(&facts.to_string()).into_owned()
}

/// `mention` is the passage by which a search has found it.
fn card(site: &Site, task: &Summary, holds: &Holds, mention: Option<&str>) -> Markup {
    let note = task.progress.summary.as_ref().or(task.progress.next.as_ref());
    let note = note.filter(|_| task.outcome.is_none() && mention.is_none());
    html! { li.card id={ "card-" (task.id) } data-facts=[(!site.is_served()).then(|| facts(task))] {
        (site.task(task))
        @if let Some(passage) = mention { p.mention { (words(&gist(passage, 240))) } }
        @if let Some(note) = note { p.text.quiet { (words(&gist(note, 120))) } }
        (site.why(task, holds, |_| false))
        div.facts {
            code { (task.id.short()) }
            (priority(task))
            (site.state(task))
            @for fact in task.branch.iter().chain(&holder(task)) { span { (words(fact)) } }
            (pull_request(task))
            (labels(site, task.labels.iter().take(MOST_LABELS)))
            @if task.labels.len() > MOST_LABELS { span { "and " (task.labels.len() - MOST_LABELS) " more" } }
        }
    } }
}

fn column(site: &Site, holds: &Holds, status: Status, listing: &Listing) -> Markup {
    let mut tasks = Vec::from_iter(&listing.tasks);
    if status != Status::Closed {
        tasks.sort_by_key(|task| {
            (task.priority, task.held.is_some(), Reverse(task.created_at), task.id)
        });
    }
    let folded =
        tasks.split_off(if site.is_served() { tasks.len() } else { UNFOLDED.min(tasks.len()) });
    let cards = |tasks: &[&Summary]| html! { ul data-steady { @for task in tasks { (card(site, task, holds, None)) } } };
    html! { div.column {
        h3 { (status) " " span.count { (listing.total) } }
        (cards(&tasks))
        @if !folded.is_empty() { details { summary { (folded.len()) " more" } (cards(&folded)) } }
        (site.rest(lists::CARDS, listing.tasks.len(), listing.total as usize))
    } }
}

pub fn columns(site: &Site, Overview { columns, holds, .. }: &Overview) -> Markup {
    html! {
        section #tasks tabindex="-1" aria-labelledby="tasks-title" {
            h2 #tasks-title { "Tasks " small #matches role="status" {} }
            div.columns { @for (status, listing) in columns { (column(site, holds, *status, listing)) } }
            @if !site.is_served() { ul.results {} }
        }
    }
}

pub fn results(site: &Site, found: &Listing, mentions: &[Option<String>], holds: &Holds) -> Markup {
    html! {
        section #tasks tabindex="-1" aria-labelledby="tasks-title" {
            h2 #tasks-title { "Tasks " small #matches role="status" {
                @if found.total == 0 { "No task matches." } @else { (count(found.total, "task")) " found. Enter opens the first." }
            } }
            @for task in &found.unreadable { p.bad { (escape(&task.message)) } }
            ul.results data-steady { @for (task, mention) in found.tasks.iter().zip(mentions) { (card(site, task, holds, mention.as_deref())) } }
            (site.rest(lists::CARDS, found.tasks.len(), found.total as usize))
        }
    }
}
