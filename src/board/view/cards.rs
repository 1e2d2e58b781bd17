//! Tasks as cards: in a column for each status, or as what a filter has found.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use git_workit::text::mask_tokens;
use git_workit::{Listing, Status, Summary};
use maud::{Markup, html};

use super::{Site, badge, escape, headline, words};
use crate::board::address::{Request, address};
use crate::board::overview::Overview;
use crate::render::count;
use crate::render::list::{holder, state};

/// In a written file, which has every task, a column's other cards are folded away.
const UNFOLDED: usize = 100;
const MOST_LABELS: usize = 6;

pub fn priority(task: &Summary) -> Markup {
    html! { span.priority.bad[u8::from(task.priority) < 2] { (task.priority) } }
}

pub fn labels<'a>(site: &Site, labels: impl IntoIterator<Item = &'a String>) -> Markup {
    html! { @for label in labels {
        a.label href=[site.is_served().then(|| address(&site.root, [("label", &**label)]))] { (escape(label)) }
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

fn card(site: &Site, task: &Summary, shows_status: bool) -> Markup {
    let (state, progress) = (state(task), &task.progress);
    let note = progress.blockers.first().or(progress.summary.as_ref()).or(progress.next.as_ref());
    html! { li.card id={ "card-" (task.id) } data-facts=[(!site.is_served()).then(|| facts(task))] {
        (site.task(task))
        @if let Some(note) = note.filter(|_| task.outcome.is_none()) { p.text { (words(&headline(note, 120))) } }
        div.facts {
            code { (task.id.short()) }
            (priority(task))
            @if shows_status || state.text != task.status.to_string() { (badge(state)) }
            @for fact in task.branch.iter().chain(&holder(task)) { span { (words(fact)) } }
            (labels(site, task.labels.iter().take(MOST_LABELS)))
        }
    } }
}

/// What the filter's fields suggest.
fn suggestions<'a>(tasks: impl Iterator<Item = &'a Summary> + Clone) -> Markup {
    let labels: BTreeSet<_> = tasks.clone().flat_map(|task| &task.labels).collect();
    let assignees: BTreeSet<_> = tasks.flat_map(|task| &task.planning.assignee).collect();
    html! { @for (id, values) in [("labels", labels), ("assignees", assignees)] {
        datalist id=(id) { @for value in values.iter().take(200) { option value=(mask_tokens(value)) {} } }
    } }
}

fn more(site: &Site, request: &Request, listing: &Listing, fragment: &str) -> Markup {
    html! { @if listing.total > listing.tasks.len() as u64 {
        p.rest {
            "Showing " (listing.tasks.len()) " of " (listing.total) ". "
            @if let Some(address) = request.with_more_cards(&site.root) { a href={ (address) (fragment) } data-more { "Show more" } }
        }
    } }
}

fn column(site: &Site, request: &Request, status: Status, listing: &Listing) -> Markup {
    let mut tasks = Vec::from_iter(&listing.tasks);
    // Not by the latest change, or every note would move the cards under the reader's eyes.
    if status != Status::Closed {
        tasks.sort_by_key(|task| (task.priority, Reverse(task.created_at), task.id));
    }
    let folded =
        tasks.split_off(if site.is_served() { tasks.len() } else { UNFOLDED.min(tasks.len()) });
    let cards =
        |tasks: &[&Summary]| html! { ul { @for task in tasks { (card(site, task, false)) } } };
    html! { div.column {
        h3 { (status) " " span.count { (listing.total) } }
        (cards(&tasks))
        @if !folded.is_empty() { details { summary { (folded.len()) " more" } (cards(&folded)) } }
        (more(site, request, listing, "#tasks"))
    } }
}

pub fn columns(site: &Site, Overview { request, columns, ready, .. }: &Overview) -> Markup {
    html! {
        section #tasks tabindex="-1" aria-labelledby="tasks-title" {
            h2 #tasks-title { "Tasks " small #matches role="status" {} }
            @for task in &ready.unreadable { p.bad { (escape(&task.message)) } }
            div.columns { @for (status, listing) in columns { (column(site, request, *status, listing)) } }
            (suggestions(columns.iter().flat_map(|(_, listing)| &listing.tasks)))
        }
    }
}

pub fn results(site: &Site, request: &Request, found: &Listing) -> Markup {
    html! {
        section #tasks tabindex="-1" aria-labelledby="tasks-title" {
            h2 #tasks-title { "Tasks " small #matches role="status" {
                @if found.total == 0 { "No task matches." } @else { (count(found.total, "task")) " found. Enter opens the first." }
            } }
            @for task in &found.unreadable { p.bad { (escape(&task.message)) } }
            ul.results { @for task in &found.tasks { (card(site, task, true)) } }
            (more(site, request, found, ""))
            (suggestions(found.tasks.iter()))
        }
    }
}
