//! A plan's dependencies, and the conflicts between branches, drawn.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use git_workit::{Obstacle, Summary, TaskId};
use maud::{Markup, html};

use super::{Site, escape, headline, tone};
use crate::render::list::state;
use crate::render::{branch, some_of};

/// More than this is no picture any more, and the lists beside it say it all.
const MOST_TASKS: usize = 100;
const MOST_BRANCHES: usize = 40;

const BOX: (usize, usize) = (224, 46);
const STEP: (usize, usize) = (BOX.0 + 48, BOX.1 + 14);
const MARGIN: usize = 12;
const LINE: usize = 28;

/// Each task's column and row. A task stands to the right of all that it needs.
fn arrange(tasks: &[&Summary], arrows: &[(usize, usize)]) -> Vec<(usize, usize)> {
    let mut columns = vec![0; tasks.len()];
    // The bound is for a cycle, which a merge can make.
    for _ in tasks {
        arrows.iter().for_each(|&(from, to)| {
            columns[to] = columns[to].max(columns[from] + 1).min(tasks.len())
        });
    }
    let mut places = vec![(0, 0); tasks.len()];
    for (column, wanted) in BTreeSet::from_iter(&columns).into_iter().enumerate() {
        // Level with the highest of what it needs, so that few arrows cross.
        let level = |task| arrows.iter().filter(|it| it.1 == task).map(|it| places[it.0].1).min();
        let here = (0..tasks.len()).filter(|&task| columns[task] == *wanted);
        let here = BTreeSet::from_iter(here.map(|task| (level(task).unwrap_or(0), task)));
        let mut free = 0;
        for (level, task) in here {
            places[task] = (column, level.max(free));
            free = places[task].1 + 1;
        }
    }
    places
}

/// Those of `tasks` that need one another, with an arrow from each to what needs it.
pub fn dependencies(site: &Site, tasks: &[&Summary], current: TaskId) -> Option<Markup> {
    let all: BTreeSet<_> = tasks.iter().map(|task| task.id).collect();
    let needs =
        |task: &Summary| Vec::from_iter(task.needs.iter().copied().filter(|it| all.contains(it)));
    let needed: BTreeSet<_> = tasks.iter().flat_map(|task| needs(task)).collect();
    let linked =
        tasks.iter().copied().filter(|task| needed.contains(&task.id) || !needs(task).is_empty());
    let (total, tasks) = (linked.clone().count(), Vec::from_iter(linked.take(MOST_TASKS)));
    let positions: HashMap<_, _> = tasks.iter().enumerate().map(|(n, task)| (task.id, n)).collect();
    let arrows_to = |(to, task): (usize, &&Summary)| {
        Vec::from_iter(task.needs.iter().filter_map(|need| Some((*positions.get(need)?, to))))
    };
    let arrows = Vec::from_iter(tasks.iter().enumerate().flat_map(arrows_to));
    let corner =
        |&(column, row): &(usize, usize)| (MARGIN + column * STEP.0, MARGIN + row * STEP.1);
    let corners = Vec::from_iter(arrange(&tasks, &arrows).iter().map(corner));
    let width = corners.iter().map(|it| it.0).max()? + BOX.0 + MARGIN;
    let height = corners.iter().map(|it| it.1).max()? + BOX.1 + MARGIN;
    let arrow = |&(from, to): &(usize, usize)| {
        let (x0, y0) = (corners[from].0 + BOX.0, corners[from].1 + BOX.1 / 2);
        let (x1, y1) = (corners[to].0, corners[to].1 + BOX.1 / 2);
        let gap = STEP.0 - BOX.0;
        let curve = |(x0, y0), y1| format!("C{0} {y0} {0} {y1} {1} {y1}", x0 + gap / 2, x0 + gap);
        // One that passes a column runs between its rows, and not behind its boxes.
        let lane = corners[to].1 + (BOX.1 + STEP.1) / 2;
        let way = match x1 > x0 + gap {
            true => {
                format!("{}H{}{}", curve((x0, y0), lane), x1 - gap, curve((x1 - gap, lane), y1))
            }
            false if x1 > x0 => curve((x0, y0), y1),
            false => format!("L{x1} {y1}"),
        };
        format!("M{x0} {y0}{way}m-7 -4l7 4l-7 4")
    };
    Some(html! {
        div.picture tabindex="0" role="group" aria-label="Dependencies: an arrow leads to the task that waits" {
            svg width=(width) height=(height) {
                @for it in &arrows { path.arrow.met[tasks[it.0].outcome.is_some()] d=(arrow(it)) {} }
                @for (task, (x, y)) in tasks.iter().zip(&corners) {
                    @let state = state(task);
                    a class={ "node " (tone(&state)) @if task.id == current { " current" } @if task.outcome.is_some() { " closed" } } href=[site.task_address(task.id)] {
                        title { (escape(&headline(&task.title, 200))) }
                        rect x=(x) y=(y) width=(BOX.0) height=(BOX.1) rx="7" {}
                        svg x=(x) y=(y) width=(BOX.0 - 6) height=(BOX.1) {
                            text.name x="10" y="19" { (escape(&headline(&task.title, 26))) }
                            text x="10" y="36" { (state.text) }
                        }
                    }
                }
            }
        }
        @if total > tasks.len() { p.none { "The first " (tasks.len()) " of " (total) " linked tasks are drawn." } }
    })
}

/// The branches that conflict, one below the other, with an arc for each conflict.
pub fn conflicts(site: &Site) -> Option<Markup> {
    // `None` stands for main.
    let mut arcs = BTreeMap::new();
    for row in &site.rows {
        for obstacle in &row.obstacles {
            if let Obstacle::Conflict { files, .. } = obstacle {
                arcs.insert((None, Some(row.row)), files);
            }
        }
        let others = row
            .overlaps
            .iter()
            .filter(|it| it.row > row.row && row.conflicts_with.contains(&it.name()));
        arcs.extend(others.map(|other| ((Some(row.row), Some(other.row)), &other.conflicts)));
    }
    let all = BTreeSet::from_iter(arcs.keys().flat_map(|&(one, other)| [one, other]));
    let ends = Vec::from_iter(all.iter().copied().take(MOST_BRANCHES));
    let level = |end| ends.binary_search(end).ok().map(|n| MARGIN + LINE / 2 + n * LINE);
    let drawn =
        arcs.iter().filter_map(|((one, other), files)| Some((level(one)?, level(other)?, files)));
    let reach = |top: usize, bottom: usize| 14 + (bottom - top) / 6;
    let x = MARGIN + drawn.clone().map(|(top, bottom, _)| reach(top, bottom)).max()?;
    let name = |end: &Option<usize>| match end {
        Some(row) => site.row_name(site.rows[*row]),
        None => site.review().map(|it| it.main_name.clone()).unwrap_or_default(),
    };
    let captions = Vec::from_iter(ends.iter().map(|end| {
        let files =
            arcs.iter().filter(|((one, other), _)| one == end || other == end).flat_map(|it| *it.1);
        (
            escape(&headline(&name(end), 40)),
            escape(&headline(&some_of(&Vec::from_iter(BTreeSet::from_iter(files)), 1), 45)),
        )
    }));
    let longest =
        captions.iter().map(|(name, files)| name.chars().count() + files.chars().count()).max()?;
    Some(html! {
        div.picture tabindex="0" role="group" aria-label="Conflicts: an arc joins two branches that conflict" {
            svg width=(x + 40 + longest * 8) height=(2 * MARGIN + ends.len() * LINE) {
                @for (top, bottom, files) in drawn {
                    path.arc d={ "M" (x) " " (top) "A" (reach(top, bottom)) " " ((bottom - top) / 2) " 0 0 0 " (x) " " (bottom) } {
                        title { (escape(&some_of(files, 5))) }
                    }
                }
                @for (end, (name, files)) in ends.iter().zip(&captions) {
                    @let (y, row) = (level(end).unwrap_or_default(), end.map(|row| site.rows[row]));
                    a class={ "end " (row.map_or("quiet", |row| tone(&branch::state(row)))) } href=[row.map(|row| site.branch_address(row))] {
                        circle cx=(x) cy=(y) r="5" {}
                        text x=(x + 14) y=(y + 4) { tspan.name { (name) } tspan.files dx="10" { (files) } }
                    }
                }
            }
        }
        @if all.len() > ends.len() { p.none { "The first " (ends.len()) " of " (all.len()) " are drawn." } }
    })
}
