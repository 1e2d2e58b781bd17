//! The first page.

use git_workit::{Activity, Inbox, InboxItem, LogEntry, Reason, TreeRow};
use maud::{Markup, html};

use super::standing::pull_request;
use super::{Site, badge, branches, cards, conflicts, escape, gist, night};
use crate::board::lists;
use crate::board::overview::{Morning, Overview};
use crate::render::in_words;
use crate::render::inbox::reason;
use crate::render::page::{GOOD, WARN};

pub fn page(site: &Site, morning: &Morning, overview: &Overview) -> Markup {
    html! {
        div.overview {
            div { (night::agents(site)) (inbox(site, &morning.inbox)) (branches::table(site)) (conflicts::section(site)) (branches::specs(site)) }
            div { (night::report(site, morning)) (plans(site, overview)) (ready(site, overview)) (activity(site, overview)) }
        }
        (cards::columns(site, overview))
    }
}

pub fn panel(id: &str, title: Markup, content: Markup) -> Markup {
    html! {
        section id=(id) tabindex="-1" aria-labelledby={ (id) "-title" } {
            h2 id={ (id) "-title" } { (title) }
            div.panel { (content) }
        }
    }
}

/// A list, or what to say in its place.
pub fn listed(rows: impl IntoIterator<Item = Markup>, if_none: &str) -> Markup {
    let rows = Vec::from_iter(rows);
    html! { @if rows.is_empty() { p.none { (if_none) } } @else { ul.rows data-steady { @for row in rows { (row) } } } }
}

pub fn counted(title: &str, total: usize) -> Markup {
    html! { (title) @if total > 0 { " " span.count { (total) } } }
}

fn inbox(site: &Site, inbox: &Inbox) -> Markup {
    let row = |item @ InboxItem { since, detail, command, task, .. }: &InboxItem| {
        let is_flaky = item.reason == Reason::Flaky;
        let mut rows = site.rows_of.get(&task.id).into_iter().flatten();
        let row = rows.find(|it| it.tasks.last() == Some(&task.id) && !is_flaky);
        let mut reason = reason(item);
        // The inbox looks at no checkout but the task's own.
        if reason.style == GOOD
            && row.is_some_and(|it| !it.landed && site.verdict(it).style != GOOD)
        {
            reason.style = WARN;
        }
        html! { li id={ "inbox-" (task.id) @if is_flaky { "-" (super::key(command)) } } {
            div.line.lead { (badge(reason)) (site.task(task)) (site.time(*since)) }
            @if let Some(detail) = detail { (site.text(detail)) }
            div.line.actions {
                @if !is_flaky { (site.answer(task, detail.as_deref())) }
                @if let Some(row) = row { a href=(site.branch_address(row)) { "Read the change" } }
                (pull_request(task))
                code.command { (escape(command)) }
            }
        } }
    };
    panel(
        "inbox",
        counted("Inbox", inbox.total),
        html! {
            @if inbox.total == 0 && inbox.unreadable.is_empty() { p.none { "Nothing needs you." } }
            @for task in &inbox.unreadable { p.head.bad { (escape(&task.message)) } }
            (site.rows(lists::INBOX, &inbox.items, row))
        },
    )
}

fn ready(site: &Site, Overview { ready, .. }: &Overview) -> Markup {
    let rows = ready.tasks.iter().map(|task| {
        html! { li.line.lead id={ "ready-" (task.id) } { (cards::priority(task)) (site.task(task)) code { (task.id.short()) } } }
    });
    let total = ready.total as usize;
    panel(
        "ready",
        counted("Ready to start", total),
        html! {
            (listed(rows, "No task can be started.")) (site.rest(lists::READY, ready.tasks.len(), total))
        },
    )
}

pub fn progress(row: &TreeRow) -> Markup {
    html! { span.progress {
        progress value=(row.parts_done()) max=(row.parts) aria-hidden="true" {} (row.parts_done()) " of " (row.parts)
        @if row.parts_stopped > 0 { ", " span.bad { (row.parts_stopped) " given up" } }
    } }
}

fn plans(site: &Site, Overview { plans, .. }: &Overview) -> Markup {
    let rows = plans.tasks.iter().map(|plan| {
        html! { li.line.lead id={ "plan-" (plan.task.id) } { (site.task(&plan.task)) (progress(plan)) } }
    });
    let total = plans.total as usize;
    panel(
        "plans",
        counted("Plans", total),
        html! {
            (listed(rows, "No open task has children.")) (site.rest(lists::PLANS, plans.tasks.len(), total))
        },
    )
}

fn activity(site: &Site, overview: &Overview) -> Markup {
    let row = |events: &Vec<Activity>| {
        let (newest, all) = (&events[0], events.iter().rev().map(|it| &it.event));
        let line = |it: &LogEntry| match overview.titles.words(it) {
            words if words.is_empty() || it.kind == "opened" => in_words(&it.kind),
            words => format!("{}: {words}", in_words(&it.kind)),
        };
        let text = Vec::from_iter(all.map(line)).join("\n");
        html! { li id={ "event-" (newest.event.id) } {
            div.line.lead { (site.titled(newest.task, &newest.title)) (site.time(newest.event.at)) }
            p.quiet { (escape(&gist(&newest.event.actor.to_string(), 40))) }
            (site.text(&text))
        } }
    };
    panel(
        "activity",
        html! { "Activity" },
        html! {
            (listed(overview.activity.iter().map(row), "Nothing has happened yet."))
            @if overview.has_more_activity { (site.more(lists::ACTIVITY, "There are earlier events.")) }
        },
    )
}
