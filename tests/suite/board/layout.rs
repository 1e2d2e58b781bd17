//! The layout of a plan's picture, on random graphs.

#[path = "../../../src/board/graph.rs"]
mod graph;

use std::collections::BTreeSet;

use crate::harness::Random;
use graph::{Arrow, BOX_WIDTH, draw, front_first, simplified};

const HEIGHT: f64 = 44.0;

/// Two clones can each add half of a cycle.
fn arrows(random: &mut Random, count: usize, has_cycles: bool) -> Vec<Arrow> {
    let pairs = (0..count * 3 / 2).map(|_| (random.below(count), random.below(count)));
    let arrows = pairs.map(|(a, b)| if has_cycles { (a, b) } else { (a.min(b), a.max(b)) });
    BTreeSet::from_iter(arrows.filter(|(a, b)| a != b)).into_iter().collect()
}

fn closure(arrows: &[Arrow]) -> BTreeSet<Arrow> {
    let mut all = BTreeSet::from_iter(arrows.iter().copied());
    loop {
        let onward =
            |&(a, b): &Arrow| arrows.iter().filter(move |it| it.0 == b).map(move |it| (a, it.1));
        let more = Vec::from_iter(all.iter().flat_map(onward).filter(|it| !all.contains(it)));
        if more.is_empty() {
            return all;
        }
        all.extend(more);
    }
}

#[test]
fn every_wait_is_drawn_and_nothing_is_drawn_over() {
    for seed in 0..60 {
        let (mut random, has_cycles) = (Random(seed), seed % 3 == 0);
        let count = 2 + random.below(24);
        let all = arrows(&mut random, count, has_cycles);
        let order = front_first(count, &all);
        let place = |n| order.iter().position(|&it| it == n).unwrap();
        assert_eq!(BTreeSet::from_iter(&order).len(), count, "seed {seed}");
        assert!(has_cycles || all.iter().all(|&(a, b)| place(a) < place(b)), "seed {seed}");

        let kept = simplified(count, &all);
        assert_eq!(closure(&kept), closure(&all), "seed {seed}");
        let drawings = draw(count, HEIGHT, &kept);
        assert_eq!(drawings, draw(count, HEIGHT, &kept), "seed {seed}");
        let drawn = drawings.iter().flat_map(|it| &it.arrows).map(|it| it.0);
        assert_eq!(BTreeSet::from_iter(drawn), BTreeSet::from_iter(kept), "seed {seed}");

        for drawing in &drawings {
            let covering = |(x, y): (f64, f64)| {
                let covers = |(left, top): (f64, f64)| {
                    left + 1.0 < x
                        && x < left + BOX_WIDTH - 1.0
                        && top + 1.0 < y
                        && y < top + HEIGHT - 1.0
                };
                drawing.boxes.iter().filter(|it| covers(it.1)).count()
            };
            for &(_, (x, y)) in &drawing.boxes {
                let (right, bottom) = (x + BOX_WIDTH, y + HEIGHT);
                assert!(
                    x >= 0.0 && y >= 0.0 && right <= drawing.size.0 && bottom <= drawing.size.1
                );
                assert_eq!([(x + 2.0, y + 2.0), (right - 2.0, bottom - 2.0)].map(covering), [1, 1]);
            }
            let mut ends = BTreeSet::new();
            for (_, way) in &drawing.arrows {
                let points = way.concat();
                let halfway = points
                    .windows(2)
                    .map(|it| (it[0].0.midpoint(it[1].0), it[0].1.midpoint(it[1].1)));
                assert_eq!(halfway.map(covering).sum::<usize>(), 0, "seed {seed}");
                let both = [points[0], points[points.len() - 1]];
                assert!(
                    both.iter().all(|it| ends.insert((it.0 as u64, it.1 as u64))),
                    "seed {seed}"
                );
            }
        }
    }
}
