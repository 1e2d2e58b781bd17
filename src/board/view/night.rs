//! The agents at work, and the report of what they have done.

use git_workit::{AgentStatus, RunStatus, TaskRecap};
use maud::{Markup, html};

use super::overview::{counted, panel};
use super::{Site, escape, words};
use crate::board::lists;
use crate::board::overview::Morning;
use crate::render::count;
use crate::render::run::{dollars, effort, length, usage, why};

/// All that a page shows of the runs, so that it is made again when this changes.
pub fn gist(runs: &[RunStatus]) -> String {
    let mut runs = runs.to_vec();
    let agents = runs.iter_mut().flat_map(|it| &mut it.agents);
    let times = Vec::from_iter(agents.map(|it| elapsed(std::mem::take(&mut it.time))));
    format!("{runs:?} {times:?}")
}

/// In steps of ten seconds, since each change costs a page.
fn elapsed(time: std::time::Duration) -> String {
    length(time.as_secs() / 10 * 10_000)
}

/// What an agent is at, for how long, and at what cost.
pub fn doing(agent: &AgentStatus) -> Markup {
    html! { p.line {
        span.step { (words(&super::gist(&agent.step, 200))) }
        span.figures { span { (elapsed(agent.time)) } " " span { (dollars(agent.cost_usd)) } }
    } }
}

pub fn agents(site: &Site) -> Markup {
    if site.runs.is_empty() {
        return html! {};
    }
    let run = |run: &RunStatus| {
        html! {
            p.head.line { @match &run.elsewhere {
                Some(name) => span.quiet { (escape(name)) "’s run in another clone, as of the last sync" },
                None => {
                    span { (run.closed) " of " (run.total) " done" @if run.waiting > 0 { ", " (run.waiting) " for you" } }
                    @if let Some(step) = &run.step { span.quiet { (words(step)) } }
                    span.figures { (dollars(run.cost_usd)) }
                }
            } }
            @if !run.agents.is_empty() { ul.rows data-steady { @for agent in &run.agents {
                li id={ "agent-" (agent.task) } { (site.titled(agent.task, &agent.title)) (doing(agent)) }
            } } }
        }
    };
    let total = site.runs.iter().map(|it| it.agents.len()).sum();
    panel("agents", counted("Agents at work", total), html! { @for it in &site.runs { (run(it)) } })
}

pub fn report(site: &Site, Morning { recap, days, .. }: &Morning) -> Markup {
    let row = |tone: &str, word: &str, it: &TaskRecap| {
        html! {
            li id={ "recap-" (it.task) } {
                div.line.lead { span class={ "badge " (tone) } { (word) } (site.titled(it.task, &it.title)) span.figures { (effort(it)) } }
                @if it.reason.is_some() { p.why { (words(&super::gist(&why(it), 200))) } }
            }
        }
    };
    let period = |days: usize| if days == 1 { "24 hours".into() } else { count(days, "day") };
    let title = html! { "The last " (period(*days))
        @if site.is_served() { small { @for other in [1, 3, 7].into_iter().filter(|it| it != days) {
            " " a href=(site.request.with("days", &other.to_string())) data-more { (period(other)) }
        } } }
    };
    let waiting = recap.questions.len() + recap.waiting.len();
    panel(
        "report",
        title,
        html! {
            p.head {
                strong { (recap.landed.len()) " landed, " (recap.stuck.len()) " stuck, " (waiting) " waiting for you" }
                ", " (recap.left + recap.others.len()) " still to do."
                @if recap.usage != Default::default() { " Agents took " (usage(&recap.usage)) "." }
            }
            @if let Some(stop) = &recap.stop {
                div.head.bad { strong { "The run stopped early, " } (site.time(stop.at)) (site.text(&stop.message)) }
            }
            (site.rows(lists::STUCK, &recap.stuck, |it| row("bad", "stuck", it)))
            (site.rows(lists::LANDED, recap.landed.iter().rev(), |it| row("good", "landed", it)))
        },
    )
}
