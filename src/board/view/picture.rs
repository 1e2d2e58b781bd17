//! The parts of a plan that need one another, drawn.

use std::collections::{BTreeSet, HashMap};

use git_workit::{TaskId, TreeRow};
use maud::{Markup, html};

use super::{Site, escape, gist, words};
use crate::board::graph::{self, BOX_WIDTH, Drawing, Point};
use crate::board::lists;
use crate::board::plan::Plan;

/// More than this is no picture any more, and takes too long to lay out.
const MOST_BOXES: usize = 160;
const MOST_ARROWS: usize = 250;
const LINE_CHARS: usize = 23;
const MOST_LINES: usize = 5;
/// A picture that does not fit shrinks this far, and then scrolls.
const LEAST_SCALE: f64 = 0.7;

/// The unfinished children of `top` that wait or are waited for, and what else they need.
pub fn of(site: &Site, plan: &Plan, top: &TreeRow) -> Option<Markup> {
    let (mut tasks, mut numbers) = (Vec::new(), HashMap::new());
    let mut number = |id: TaskId| {
        *numbers.entry(id).or_insert_with(|| {
            tasks.push(id);
            tasks.len() - 1
        })
    };
    let mut arrows =
        Vec::from_iter(plan.arrows(top).into_iter().map(|(a, b)| (number(a), number(b))));
    let room = site.length(lists::BOXES).min(MOST_BOXES);
    let front =
        BTreeSet::from_iter(graph::front_first(tasks.len(), &arrows).into_iter().take(room));
    arrows.retain(|(from, to)| front.contains(from) && front.contains(to));
    let arrows = graph::simplified(tasks.len(), &arrows);
    if tasks.is_empty() {
        return None;
    } else if arrows.len() > MOST_ARROWS {
        return Some(
            html! { p.none { "There are too many arrows to draw. Each row below names what it needs." } },
        );
    }
    let lines =
        front.iter().filter_map(|&n| plan.task(tasks[n])).map(|it| lines_of(&it.title)).max();
    let box_height = 28.0 + 16.0 * lines.unwrap_or(1).min(MOST_LINES) as f64;
    let drawings = graph::draw(tasks.len(), box_height, &arrows);
    let drawn = drawings.iter().map(|it| it.boxes.len()).sum::<usize>();
    let drawing = |Drawing { size: (width, height), boxes, arrows, is_downward }: &Drawing| {
        html! {
            svg.downward[*is_downward] viewBox={ "0 0 " (width) " " (height) } width=(width) style={ "min-width:" ((width * LEAST_SCALE).round()) "px" } {
                @for ((from, to), points) in arrows {
                    @let is_dead = plan.task(tasks[*from]).is_some_and(|it| it.outcome.is_some());
                    path.arrow.bad[is_dead] data-from=(tasks[*from]) data-to=(tasks[*to]) d=(curve(points, *is_downward)) {}
                }
                @for &(n, (x, y)) in boxes {
                    foreignObject x=(x) y=(y) width=(BOX_WIDTH) height=(box_height) { (node(site, plan, top, tasks[n])) }
                }
            }
        }
    };
    Some(html! {
        div.picture.graph id={ "graph-" (top.task.id) } tabindex="0" role="group" aria-label="An arrow leads to the task that waits" {
            @for it in &drawings { (drawing(it)) }
        }
        @if drawn < tasks.len() {
            @let words = format!("The first {drawn} of {} are drawn.", tasks.len());
            @if room < MOST_BOXES { (site.more(lists::BOXES, &words)) } @else { p.rest { (words) " The rows below have all." } }
        }
    })
}

fn node(site: &Site, plan: &Plan, top: &TreeRow, id: TaskId) -> Markup {
    let Some(task) = plan.task(id) else {
        return html! { span.node.bad.outside data-task=(id) { span.name { "Task " (id.short()) } span.state { "not here" } } };
    };
    let (is_outside, row) = (task.parent != Some(top.task.id), plan.row(id));
    let (tone, state) = super::plan::standing(site, plan, task);
    html! { a class={ "node " (tone) @if is_outside { " outside" } } data-task=(id) style={ "--lines:" (MOST_LINES) } href=[site.task_address(id)] title=(escape(&task.title)) {
        span.name { (words(&gist(&task.title, 200))) }
        span.state {
            (state)
            @if let Some(row) = row.filter(|it| it.parts > 0) { " · " (row.parts_done()) " of " (row.parts) }
            @if is_outside { @if row.is_some() { " · elsewhere" } @else { " · outside" } }
        }
    } }
}

/// About how many lines a title takes in a box.
fn lines_of(title: &str) -> usize {
    let words = title.split_inclusive([' ', '/', '_', '-']).map(|it| it.chars().count());
    let (mut lines, mut used) = (1, 0);
    for length in words {
        (lines, used) =
            if used + length > LINE_CHARS { (lines + 1, length) } else { (lines, used + length) };
    }
    lines
}

/// The line of an arrow, with its head.
fn curve(way: &[[Point; 2]], is_downward: bool) -> String {
    let (mut path, mut head) = (String::new(), "");
    for &[(x0, y0), (x1, y1)] in way {
        let (x, y) = (x0.midpoint(x1), y0.midpoint(y1));
        let pulls =
            if is_downward { format!("{x0} {y} {x1} {y}") } else { format!("{x} {y0} {x} {y1}") };
        path += &format!("{}{x0} {y0}C{pulls} {x1} {y1}", if path.is_empty() { 'M' } else { 'L' });
        head = match (is_downward, if is_downward { y0 < y1 } else { x0 < x1 }) {
            (true, true) => "m-4 -7l4 7l4 -7",
            (true, false) => "m-4 7l4 -7l4 7",
            (false, true) => "m-7 -4l7 4l-7 4",
            (false, false) => "m7 -4l-7 4l7 4",
        };
    }
    path + head
}
