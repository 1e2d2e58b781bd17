//! A plan: what holds it up, its picture, and its parts.

use git_workit::{Held, Status, Summary, TaskId, TreeRow};
use maud::{Markup, html};

use super::overview::progress;
use super::standing::pull_request;
use super::{Site, escape, picture};
use crate::board::lists;
use crate::board::plan::Plan;
use crate::render::count;
use crate::render::list::holder;

/// A plan that is deeper than this is not indented further.
const DEEPEST: usize = 8;
/// A larger plan opens with its parts folded, but for those in which something goes on.
const UNFOLDED: usize = 50;

pub fn section(site: &Site, plan: &Plan) -> Markup {
    let (top, causes) = (&plan.rows[0], plan.causes());
    let (finished, left): (Vec<_>, Vec<_>) =
        plan.rows[1..].iter().partition(|it| plan.is_finished(it));
    let cause = |&(id, held): &(TaskId, usize)| {
        html! { li id=[site.id("cause", id)] {
            @match plan.task(id) {
                Some(task) => {
                    div.line.lead {
                        (state(site, plan, task)) (site.task(task))
                        span.figures { @if plan.row(id).is_none() { "outside this plan, " } strong { "holds up " (count(held, "task")) } }
                    }
                    (site.why(task, &plan.holds, |it| plan.row(it).is_none()))
                }
                None => { "Task " code { (id.short()) } " is not here, and holds up " (count(held, "task")) }
            }
        } }
    };
    html! { div.plan {
        h3 { "Plan " small { (progress(top)) } }
        @if !causes.is_empty() {
            h4 { "What holds up the rest" }
            div.panel.causes { (site.rows(lists::CAUSES, &causes, cause)) }
        }
        @if let Some(picture) = picture::of(site, plan, top) {
            h4 { "What needs what " small { "An arrow leads to the task that waits. Point at a task to follow its arrows." } }
            div.panel.drawn { (picture) }
        }
        @if !left.is_empty() {
            h4 { "Not finished" }
            @let is_small = left.len() <= UNFOLDED;
            div.panel.parts { (site.rows(lists::PARTS, left.iter().filter(|it| it.depth == 1), |it| part(site, plan, it, is_small))) }
        }
        @if !finished.is_empty() {
            details.finished.panel.parts {
                summary { "Finished " span.count { (finished.iter().filter(|it| it.parts == 0).count()) } }
                (site.rows(lists::FINISHED, finished, |it| row(site, plan, it, "finished", html! {})))
            }
        }
    } }
}

/// A part that waits only for its own tasks is under way.
pub fn standing(site: &Site, plan: &Plan, task: &Summary) -> (&'static str, String) {
    let is_free = task.held == Some(Held::Children) && plan.holds.of(task.id).is_empty();
    match site.standing(task) {
        ("quiet", _) if is_free => {
            match plan.row(task.id).is_some_and(|it| it.parts_closed == it.parts) {
                true => ("warn", "to close".into()),
                false => ("info", "open".into()),
            }
        }
        standing => standing,
    }
}

fn state(site: &Site, plan: &Plan, task: &Summary) -> Markup {
    let (tone, text) = standing(site, plan, task);
    html! { span class={ "badge " (tone) } { (text) } }
}

/// A child of the plan, with its picture and all that is unfinished below it.
fn part(site: &Site, plan: &Plan, top: &TreeRow, is_small: bool) -> Markup {
    let left = Vec::from_iter(plan.below(top).iter().filter(|it| !plan.is_finished(it)));
    let is_astir = |it: &&TreeRow| it.task.status != Status::Open || it.task.waiting().is_some();
    let inside = html! { @if !left.is_empty() {
        details.inside open[is_small || left.iter().any(is_astir)] {
            summary { (count(left.iter().filter(|it| it.parts == 0).count(), "task")) " in it" }
            @if let Some(picture) = picture::of(site, plan, top) { (picture) }
            (site.rows(lists::PARTS, left, |it| row(site, plan, it, "part", html! {})))
        }
    } };
    row(site, plan, top, "part", inside)
}

fn row(site: &Site, plan: &Plan, row: &TreeRow, list: &str, inside: Markup) -> Markup {
    let (task, depth) = (&row.task, row.depth.clamp(1, DEEPEST) - 1);
    html! { li.heading[row.parts > 0] id=[site.id(list, task.id)] style={ "--depth:" (depth) } {
        div.line.lead {
            (state(site, plan, task)) (site.task(task)) (pull_request(task))
            @if let Some(holder) = holder(task) { span.quiet { (escape(&holder)) } }
            @if row.parts > 0 { (progress(row)) }
        }
        (site.why(task, &plan.holds, |it| plan.row(it).is_none()))
        (inside)
    } }
}
