//! Laying out boxes and the arrows between them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use dagre::graph::{Graph, GraphOptions};
use dagre::{EdgeLabel, LayoutOptions, NodeLabel};

pub const BOX_WIDTH: f64 = 168.0;
/// The width of a page's content.
const ROOM: f64 = 1200.0;
/// Between two ranks of boxes.
const GAP: f64 = 56.0;
const MARGIN: f64 = 8.0;

/// From one box to another, by their numbers.
pub type Arrow = (usize, usize);
pub type Point = (f64, f64);

#[derive(Debug, PartialEq)]
pub struct Drawing {
    pub size: Point,
    /// Each box, with its top left corner.
    pub boxes: Vec<(usize, Point)>,
    /// Each has pairs of points. A curve joins the two of a pair, in the gap between two ranks of
    /// boxes, and a straight line leads through a rank to the next pair.
    pub arrows: Vec<(Arrow, Vec<[Point; 2]>)>,
    /// Whether the ranks are rows, and not columns.
    pub is_downward: bool,
}

/// The numbers of all the boxes, each after those that point to it, as far as cycles allow.
pub fn front_first(count: usize, arrows: &[Arrow]) -> Vec<usize> {
    let (mut waits, mut next) = (vec![0; count], vec![Vec::new(); count]);
    for &(from, to) in arrows {
        waits[to] += 1;
        next[from].push(to);
    }
    let (mut free, mut order) =
        (VecDeque::from_iter((0..count).filter(|&n| waits[n] == 0)), vec![]);
    while let Some(from) = free.pop_front() {
        order.push(from);
        for &to in &next[from] {
            waits[to] -= 1;
            free.extend((waits[to] == 0).then_some(to));
        }
    }
    order.extend((0..count).filter(|&n| waits[n] > 0));
    order
}

/// Without the arrows that say nothing, since others lead the same way.
pub fn simplified(count: usize, arrows: &[Arrow]) -> Vec<Arrow> {
    let mut next = vec![BTreeSet::new(); count];
    for &(from, to) in arrows {
        next[from].insert(to);
    }
    let is_needed = |&(from, to): &Arrow| {
        next[from].remove(&to);
        !reach(from, |it| &next[it]).contains(&to) && next[from].insert(to)
    };
    arrows.iter().copied().filter(is_needed).collect()
}

fn reach<'a>(from: usize, next: impl Fn(usize) -> &'a BTreeSet<usize>) -> BTreeSet<usize> {
    let (mut seen, mut pending) = (BTreeSet::from([from]), vec![from]);
    while let Some(at) = pending.pop() {
        pending.extend(next(at).iter().filter(|&&it| seen.insert(it)));
    }
    seen
}

/// One drawing for each group of boxes that arrows join, so that a page can wrap them.
pub fn draw(count: usize, height: f64, arrows: &[Arrow]) -> Vec<Drawing> {
    let mut neighbours = vec![BTreeSet::new(); count];
    for &(from, to) in arrows {
        neighbours[from].insert(to);
        neighbours[to].insert(from);
    }
    let mut groups = Vec::<BTreeSet<usize>>::new();
    for &(from, _) in arrows {
        if !groups.iter().any(|it| it.contains(&from)) {
            groups.push(reach(from, |it| &neighbours[it]));
        }
    }
    let draw = |group: &BTreeSet<usize>| {
        let arrows = Vec::from_iter(arrows.iter().copied().filter(|it| group.contains(&it.0)));
        let across = lay_out(group, &arrows, (height, BOX_WIDTH)).turned();
        let down = (across.size.0 > ROOM).then(|| lay_out(group, &arrows, (BOX_WIDTH, height)));
        down.filter(|it| it.size.0 < across.size.0).unwrap_or(across)
    };
    groups.iter().map(draw).collect()
}

/// From the top down.
fn lay_out(boxes: &BTreeSet<usize>, arrows: &[Arrow], (width, height): Point) -> Drawing {
    let mut graph =
        Graph::with_options(GraphOptions { directed: true, multigraph: true, compound: true });
    for n in boxes {
        graph.set_node(n.to_string(), Some(NodeLabel { width, height, ..NodeLabel::default() }));
    }
    for (from, to) in arrows {
        graph.set_edge(from.to_string(), to.to_string(), Some(EdgeLabel::default()), None);
    }
    let options =
        LayoutOptions { nodesep: 12.0, edgesep: 8.0, ranksep: GAP, ..LayoutOptions::default() };
    dagre::layout(&mut graph, Some(options));

    let centre = |&n: &usize| graph.node(&n.to_string()).and_then(|it| Some((n, it.x.zip(it.y)?)));
    let centres = BTreeMap::from_iter(boxes.iter().filter_map(centre));
    // Dagre has a point in each gap too, by way of which an arrow would cut through boxes.
    let in_ranks = |&(from, to): &Arrow| {
        let points = &graph.edge(&from.to_string(), &to.to_string(), None)?.points;
        let between = points.get(..points.len().checked_sub(1)?)?.iter().step_by(2).skip(1);
        let way = [*centres.get(&from)?].into_iter().chain(between.map(|it| (it.x, it.y)));
        Some(((from, to), Vec::from_iter(way.chain([*centres.get(&to)?]))))
    };
    let mut ways = Vec::from_iter(arrows.iter().filter_map(in_ranks));
    spread_ends(&mut ways, width);
    let all = || centres.values().map(|it| (it.0, width / 2.0, it.1));
    let all = || all().chain(ways.iter().flat_map(|it| &it.1).map(|it| (it.0, 0.0, it.1)));
    let left = all().map(|(x, reach, _)| x - reach).fold(f64::MAX, f64::min) - MARGIN;
    let right = all().map(|(x, reach, _)| x + reach).fold(f64::MIN, f64::max) + MARGIN;
    let top = all().map(|it| it.2).fold(f64::MAX, f64::min) - height / 2.0 - MARGIN;
    let bottom = all().map(|it| it.2).fold(f64::MIN, f64::max) + height / 2.0 + MARGIN;
    let place = |x: f64, y: f64| ((x - left).round(), (y - top).round());
    let crossing = |pair: &[Point]| {
        let half = (height / 2.0).copysign(pair[1].1 - pair[0].1);
        [place(pair[0].0, pair[0].1 + half), place(pair[1].0, pair[1].1 - half)]
    };
    Drawing {
        size: place(right, bottom),
        boxes: centres
            .iter()
            .map(|(&n, it)| (n, place(it.0 - width / 2.0, it.1 - height / 2.0)))
            .collect(),
        arrows: ways
            .iter()
            .map(|(arrow, way)| (*arrow, way.windows(2).map(crossing).collect()))
            .collect(),
        is_downward: true,
    }
}

/// Gives each arrow a place of its own on the side of a box, so that no two share a line.
fn spread_ends(ways: &mut [(Arrow, Vec<Point>)], width: f64) {
    let mut sides = BTreeMap::<_, Vec<_>>::new();
    for (n, ((from, to), way)) in ways.iter().enumerate() {
        for (node, end, next) in [(*from, 0, 1), (*to, way.len() - 1, way.len() - 2)] {
            sides.entry((node, way[next].1 > way[end].1)).or_default().push((way[next].0, n, end));
        }
    }
    for mut ends in sides.into_values() {
        ends.sort_by(|a, b| a.0.total_cmp(&b.0));
        let step = width / (ends.len() + 1) as f64;
        for (place, (_, n, end)) in (1..).zip(ends) {
            ways[n].1[end].0 += step * f64::from(place) - width / 2.0;
        }
    }
}

impl Drawing {
    /// From left to right.
    fn turned(self) -> Self {
        let turn = |(x, y): Point| (y, x);
        let arrow = |(arrow, way): (Arrow, Vec<[Point; 2]>)| {
            (arrow, way.iter().map(|it| it.map(turn)).collect())
        };
        Self {
            size: turn(self.size),
            boxes: self.boxes.into_iter().map(|(n, corner)| (n, turn(corner))).collect(),
            arrows: self.arrows.into_iter().map(arrow).collect(),
            is_downward: false,
        }
    }
}
