//! The page of one task.

use std::collections::BTreeSet;

use git_workit::text::{decode, without_progress};
use git_workit::{
    Evidence, Finding, Holds, Lack, Shortfall, Stage, Task, TaskDetail, TaskId, Unmet, Waiting,
};
use maud::{Markup, html};

use super::events::Titles;
use super::standing::{pull_request, question};
use super::{Site, badge, branch, cards, escape, gist, lines, night, plan, prose, tone, words};
use crate::board::lists;
use crate::board::plan::Plan;
use crate::render::task::{Depth, TaskView};
use crate::render::{finding_text, in_words, verdict};

/// A plan's description that is longer is folded, so that the plan itself is in view.
const PREAMBLE_LINES: usize = 10;

pub fn page(
    site: &Site,
    detail: &TaskDetail,
    holds: &Holds,
    titles: &Titles,
    plan: Option<Plan>,
) -> Markup {
    let task = &detail.task;
    let fields = TaskView { task, related: &[], now: site.now, depth: Depth::Show }.fields();
    let agent = site.runs.iter().flat_map(|it| &it.agents).find(|it| it.task == task.id);
    let (tone_of_state, state) = match &plan {
        Some(plan) => plan::standing(site, plan, task),
        None => site.standing(task),
    };
    // A finding counts as a review, so one on a branch is made where its change is shown.
    let takes_finding = plan.is_none() && !site.rows_of.contains_key(&task.id);
    let others = |title, ids: &[TaskId]| {
        list(site, title, ids.iter().map(|&id| html! { li.line.lead id=[site.id(title, id).map(|it| it.replace(' ', "-"))] { (other(site, detail, id)) } }))
    };
    html! { article {
        @if let Some(parent) = task.parent.and_then(|it| detail.related.get(&it)) { p.parent { "Part of " (site.task(parent)) } }
        h2.title { (words(&task.title)) }
        div.facts {
            code { (task.id.short()) } span class={ "badge " (tone_of_state) } { (state) } (cards::priority(task))
            @for fact in task.planning.task_type.iter().chain(&task.branch) { span { (words(fact)) } }
            (pull_request(task))
            (cards::labels(site, &task.labels))
        }
        div.line.actions { (site.answer(task, task.stuck.as_deref())) (site.pause(task)) @if takes_finding { (site.find(task, None)) } }
        @if let Some(text) = question(task).filter(|_| task.waiting() != Some(Waiting::Blocked)) { div.notice.warn { (site.text(&text)) } }
        @if let Some(agent) = agent { div.notice.info { strong { "An agent is at work on it." } (night::doing(agent)) } }
        @if plan.is_some() && task.body.lines().count() > PREAMBLE_LINES {
            details.preamble { summary { "Description" } (prose::markdown(&task.body)) }
        } @else if !task.body.is_empty() { (prose::markdown(&task.body)) }
        @if !fields.is_empty() {
            dl { @for field in &fields { @if let [name, value] = &field[..] {
                dt { (name.text) } dd class=(tone(value)) { (site.text(&value.text)) }
            } } }
        }
        (list(site, "Why it waits", holds.of(task.id).iter().map(|&it| html! { li { (site.hold(holds, it, |_| false)) } })))
        (in_the_way(site, task))
        (checks(site, detail))
        (list(site, "Findings", task.findings.iter().rev().map(|it| finding(site, task, it))))
        (list(site, "Decisions", task.decisions.iter().rev().filter(|it| !it.revoked).map(|it| html! {
            li id=[site.id("decision", it.id)] { (site.text(&it.text)) @if let Some(why) = &it.why { div.quiet { (site.text(why)) } } }
        })))
        @match &plan { Some(plan) => (plan::section(site, plan)), None => (others("Children", &task.children)) }
        (others("Needs", &task.needs))
        (others("Needed by", &detail.needed_by))
        (timeline(site, detail, titles))
    } }
}

/// Nothing, if it has no rows.
pub fn list(site: &Site, title: &str, rows: impl Iterator<Item = Markup>) -> Markup {
    let mut rows = rows.peekable();
    html! { @if rows.peek().is_some() {
        div id=[site.id("list", super::key(title))] { h3 { (title) } div.panel { (site.rows(lists::ROWS, rows, |it| it)) } }
    } }
}

fn other(site: &Site, detail: &TaskDetail, id: TaskId) -> Markup {
    html! { @match detail.related.get(&id) {
        Some(task) => { (site.state(task)) (site.task(task)) }
        None => { code { (id.short()) } " is deleted, or not fetched yet" }
    } }
}

fn in_the_way(site: &Site, task: &Task) -> Markup {
    // Once it is submitted, the gate answers for it. A plan shows its children below.
    let is_asked =
        task.outcome.is_none() && task.stage != Some(Stage::Submitted) && task.children.is_empty();
    let unmet = task.unmet.iter().filter(|_| is_asked).map(|unmet| {
        html! { li { @match unmet {
            Unmet::Finding { id, .. } => {
                (unmet)
                @if let Some(it) = task.findings.iter().find(|it| it.id == *id) { ": " (words(&gist(&finding_text(it), 300))) }
            }
            _ => (words(&unmet.to_string())),
        } } }
    });
    let rows = site.rows_of.get(&task.id).into_iter().flatten().map(|row| {
        html! {
            li id=[site.id("row", super::key(site.row_name(row)))] {
                p.line { (badge(site.verdict(row))) (site.branch(row)) }
                (branch::obstacles(site, row))
            }
        }
    });
    html! { (list(site, "Why it cannot close", unmet)) (list(site, "On its way to main", rows)) }
}

fn checks(site: &Site, detail: &TaskDetail) -> Markup {
    let task = &detail.task;
    let missing = task.requirements.iter().filter(|name| task.lack(name) == Some(Lack::Missing));
    let rows = site
        .rows_of
        .get(&task.id)
        .into_iter()
        .flatten()
        .filter(|it| it.tasks.last() == Some(&task.id));
    let of_the_gate =
        rows.flat_map(|row| &row.checks).filter(|it| it.shortfall == Some(Shortfall::Missing));
    let missing = BTreeSet::from_iter(missing.chain(of_the_gate.map(|it| &it.name)));
    let missing =
        missing.into_iter().filter(|_| task.children.is_empty() && task.outcome.is_none());
    let missing = missing.map(|name| html! { li.line { strong { (escape(name)) } span.warn { "required, not run yet" } } });
    let run = task.latest_evidence().into_iter().map(|it| check(site, detail, it));
    list(site, "Checks", run.chain(missing))
}

fn check(site: &Site, detail: &TaskDetail, evidence: &Evidence) -> Markup {
    let (mark, verdict) = verdict(&detail.task, evidence);
    let output = detail.outputs.get(&evidence.id).filter(|bytes| !bytes.is_empty());
    html! { li id=[site.id("check", evidence.id)] {
        div.line {
            strong { (escape(&evidence.name)) }
            span class=(tone(&mark)) { (mark.text) " " (words(&verdict)) }
            (site.time(evidence.at))
        }
        p.quiet { (lines(&evidence.summary)) }
        @if !evidence.command.is_empty() { code.command { (escape(&shell_words::join(&evidence.command))) } }
        @if let Some(text) = output.map(|it| as_on_screen(it)) {
            @let cut = text.floor_char_boundary(text.len().saturating_sub(site.length(lists::OUTPUT)));
            details open[tone(&mark) == "bad"] {
                summary { "Output" }
                @if cut > 0 { (site.more(lists::OUTPUT, "This is its end.")) }
                div.output tabindex="0" role="group" aria-label="Output" { pre { (text[cut..]) } }
            }
        }
    } }
}

fn as_on_screen(output: &[u8]) -> String {
    lines(&without_progress(&decode(&anstream::adapter::strip_bytes(output).into_vec())))
}

fn finding(site: &Site, task: &Task, finding: &Finding) -> Markup {
    html! { li id=[site.id("finding", finding.id)] {
        div.line {
            @match finding.resolution {
                Some(how) if finding.awaits_reviewer => span.badge.warn { (how) " by its author" },
                Some(how) => span.badge.quiet { (how) },
                None => span.badge.bad { "open" },
            }
            code { (finding.id.short()) } span.quiet { (escape(&finding.actor.to_string())) } (site.time(finding.at))
            (site.resolve(task.id, finding))
        }
        (site.text(&finding_text(finding)))
        @if let Some(why) = &finding.why { div.quiet { (site.text(why)) } }
    } }
}

fn timeline(site: &Site, TaskDetail { task, events, .. }: &TaskDetail, titles: &Titles) -> Markup {
    html! { div.timeline {
        h3 { "Timeline" }
        div.panel {
            ul.rows { @for event in events.iter().rev() {
                li id=[site.id("event", event.id)] {
                    div.line { strong { (escape(&in_words(&event.kind))) } span.quiet { (escape(&event.actor.to_string())) } (site.time(event.at)) }
                    (site.text(&titles.words(event)))
                }
            } }
            @if events.len() == site.length(lists::EVENTS) { (site.rest(lists::EVENTS, events.len(), task.event_count as usize)) }
        }
    } }
}
