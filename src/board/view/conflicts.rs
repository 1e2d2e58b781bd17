//! The conflicts between branches, drawn.

use std::collections::{BTreeMap, BTreeSet};

use git_workit::Obstacle;
use maud::{Markup, html};

use super::overview::panel;
use super::{Site, escape, gist, tone};
use crate::board::lists;
use crate::render::some_of;

const MARGIN: usize = 12;
const LINE: usize = 28;

pub fn section(site: &Site) -> Markup {
    html! { @if let Some(picture) = picture(site) { (panel("conflicts", html! { "Conflicts" }, picture)) } }
}

/// The branches that conflict, one below the other, with an arc for each conflict.
fn picture(site: &Site) -> Option<Markup> {
    // `None` stands for main.
    let (mut arcs, mut main_name) = (BTreeMap::new(), "");
    for row in &site.rows {
        for obstacle in &row.obstacles {
            if let Obstacle::Conflict { main, files, .. } = obstacle {
                main_name = main;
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
    let ends = Vec::from_iter(all.iter().copied().take(site.length(lists::CONFLICTS)));
    let level = |end| ends.binary_search(end).ok().map(|n| MARGIN + LINE / 2 + n * LINE);
    let drawn =
        arcs.iter().filter_map(|((one, other), files)| Some((level(one)?, level(other)?, files)));
    let reach = |top: usize, bottom: usize| 14 + (bottom - top) / 6;
    let x = MARGIN + drawn.clone().map(|(top, bottom, _)| reach(top, bottom)).max()?;
    let name = |end: &Option<usize>| match end {
        Some(row) => site.row_name(site.rows[*row]),
        None => main_name.into(),
    };
    let captions = Vec::from_iter(ends.iter().map(|end| {
        let files =
            arcs.iter().filter(|((one, other), _)| one == end || other == end).flat_map(|it| *it.1);
        (
            escape(&gist(&name(end), 40)),
            escape(&gist(&some_of(&Vec::from_iter(BTreeSet::from_iter(files)), 1), 45)),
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
                    a class={ "end " (row.map_or("quiet", |row| tone(&site.verdict(row)))) } href=[row.map(|row| site.branch_address(row))] {
                        circle cx=(x) cy=(y) r="5" {}
                        text x=(x + 14) y=(y + 4) { tspan.name { (name) } tspan.files dx="10" { (files) } }
                    }
                }
            }
        }
        (site.rest(lists::CONFLICTS, ends.len(), all.len()))
    })
}
