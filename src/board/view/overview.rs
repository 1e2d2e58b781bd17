//! The first page.

use git_workit::{InboxItem, TreeRow};
use maud::{Markup, html};

use super::{Site, badge, branches, cards, escape, headline, words};
use crate::board::overview::Overview;
use crate::render::in_words;
use crate::render::inbox::reason;

pub fn page(site: &Site, overview: &Overview) -> Markup {
    html! {
        div.overview {
            div.wide { (branches::table(site)) (branches::conflicts(site)) (branches::specs(site)) }
            div { (inbox(site, overview)) (ready(site, overview)) (plans(site, overview)) (activity(site, overview)) }
        }
        (cards::columns(site, overview))
    }
}

/// A titled list, or what to say in its place.
pub fn panel(id: &str, title: Markup, rows: Vec<Markup>, if_none: &str, foot: Markup) -> Markup {
    html! {
        section id=(id) tabindex="-1" aria-labelledby={ (id) "-title" } {
            h2 id={ (id) "-title" } { (title) }
            div.panel {
                @if rows.is_empty() { p.none { (if_none) } } @else { ul.rows { @for row in rows { (row) } } }
                (foot)
            }
        }
    }
}

fn counted(title: &str, total: u64) -> Markup {
    html! { (title) @if total > 0 { " " span.count { (total) } } }
}

fn more(site: &Site, overview: &Overview, section: &str, has_more: bool) -> Markup {
    html! {
        @if has_more && site.is_served() && overview.request.more != section {
            a.more href={ (site.root) "?more=" (section) "#" (section) } { "Show more" }
        } @else if has_more {
            p.none { "The command line has the rest." }
        }
    }
}

fn inbox(site: &Site, overview: &Overview) -> Markup {
    let row = |InboxItem { reason: why, since, detail, command, task, .. }: &InboxItem| {
        html! { li id={ "inbox-" (task.id) @if *why == git_workit::Reason::Flaky { "-" (since.millis()) } } {
            div.line { (badge(reason(*why))) (site.task(task)) (site.time(*since)) }
            @if let Some(detail) = detail { p { (words(&headline(detail, 300))) } }
            code.command { (escape(command)) }
        } }
    };
    let inbox = &overview.inbox;
    let foot = more(site, overview, "inbox", inbox.total > inbox.items.len());
    let rows = inbox.items.iter().map(row).collect();
    panel("inbox", counted("Inbox", inbox.total as u64), rows, "Nothing needs you.", foot)
}

fn ready(site: &Site, overview: &Overview) -> Markup {
    let ready = &overview.ready;
    let rows = ready.tasks.iter().map(|task| {
        html! { li.line id={ "ready-" (task.id) } { (cards::priority(task)) (site.task(task)) code { (task.id.short()) } } }
    });
    let foot = more(site, overview, "ready", ready.total > ready.tasks.len() as u64);
    panel(
        "ready",
        counted("Ready to start", ready.total),
        rows.collect(),
        "No task can be started.",
        foot,
    )
}

pub fn progress(TreeRow { parts, parts_closed, .. }: &TreeRow) -> Markup {
    html! {
        span.progress { progress value=(parts_closed) max=(parts) aria-hidden="true" {} (parts_closed) " of " (parts) }
    }
}

fn plans(site: &Site, overview: &Overview) -> Markup {
    let plans = &overview.plans;
    let rows = plans.tasks.iter().map(|plan| {
        html! { li.line id={ "plan-" (plan.task.id) } { (site.task(&plan.task)) (progress(plan)) } }
    });
    let foot = more(site, overview, "plans", plans.total > plans.tasks.len() as u64);
    panel(
        "plans",
        counted("Plans", plans.total),
        rows.collect(),
        "No open task has children.",
        foot,
    )
}

fn activity(site: &Site, overview: &Overview) -> Markup {
    let rows = overview.activity.iter().map(|events| {
        let it = &events[0];
        html! { li id={ "event-" (it.event.id) } {
            div.line { (site.titled(it.task, &it.title)) (site.time(it.event.at)) }
            p {
                span.quiet { (escape(&headline(&it.event.actor.to_string(), 40))) }
                @for event in events.iter().rev().map(|it| &it.event) {
                    span.quiet { " · " (escape(&in_words(&event.kind))) " " }
                    @if event.kind != "opened" { (words(&headline(&event.description, 160))) }
                }
            }
        } }
    });
    let foot = more(site, overview, "activity", overview.has_more_activity);
    panel("activity", html! { "Activity" }, rows.collect(), "Nothing has happened yet.", foot)
}
