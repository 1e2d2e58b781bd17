//! Three people write, review and land work in seeded steps, and the remote's main is judged
//! against a ledger of what they did. At the end they follow the advice until all good work is in.
//!
//! `WORKIT_TEST_STORIES=N` or `FROM..TO` picks the seeds, and `WORKIT_TEST_SIMULATED` another binary.
//! A seed fixes the steps, but not who wins a race or how far a killed lander gets.

mod advice;
mod agreement;
mod author;
mod judge;
mod lander;
mod ledger;
mod reviewer;
mod submitting;
mod world;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use crate::harness::*;
use world::World;

const STEPS: usize = 20;

/// It answers `None` if it finds nothing to act on, and another is drawn.
type Step = fn(&mut World) -> Option<()>;

/// Each with its weight.
const CHOICES: &[(usize, Step)] = &[
    (5, World::start_on_main),
    (8, World::start_on_another_task),
    (2, World::start_second_on_branch),
    (2, World::start_under_used_name),
    (4, World::commit_more),
    (1, World::check_only),
    (6, World::submit_some),
    (4, World::amend),
    (3, World::rebase_on_main),
    (3, World::squash),
    (3, World::cherry_pick),
    (2, World::force_push),
    (1, World::restack),
    (6, World::answer_finding),
    (5, World::object),
    (1, World::withdraw_objection),
    (6, World::approve_some),
    (2, World::pause),
    (1, World::resume),
    (2, World::stop),
    (1, World::unlink),
    (2, World::try_teammates_branch),
    (1, World::push_from_outside),
    (3, World::revert_and_reopen),
    (4, World::land_all),
    (2, World::land_by_name),
    (2, World::land_locally),
    (1, World::land_and_get_killed),
    (3, World::land_in_a_race),
    (2, World::prune),
];

fn take_step(world: &mut World) {
    let steps: Vec<Step> =
        CHOICES.iter().flat_map(|&(weight, step)| std::iter::repeat_n(step, weight)).collect();
    while world.random.pick(&steps)(world).is_none() {}
}

/// What went wrong, and the story that led there.
fn failure(seed: u64) -> Option<String> {
    let mut world = World::new(seed);
    let panic = catch_unwind(AssertUnwindSafe(|| {
        world.start_on_main();
        (1..STEPS).for_each(|_| take_step(&mut world));
        world.finish();
    }))
    .err()?;
    let fault = panic.downcast_ref::<String>().map_or("a panic", String::as_str);
    Some(format!("seed {seed}: {fault}\n  {}", world.story.join("\n  ")))
}

fn seeds() -> Range<u64> {
    let seeds = std::env::var("WORKIT_TEST_STORIES").unwrap_or("6".into());
    let (from, to) = seeds.split_once("..").unwrap_or(("0", &seeds));
    from.parse().unwrap()..to.parse().unwrap()
}

#[test]
fn main_gets_all_good_work_and_nothing_else() {
    let waiting = Mutex::new(seeds());
    let next_seed = || waiting.lock().unwrap().next();
    let failures = race(2, |_| {
        let seeds = std::iter::from_fn(next_seed);
        seeds.filter_map(|seed| Some((seed, failure(seed)?))).collect::<Vec<_>>()
    });
    let mut failures = failures.concat();
    failures.sort();
    let (seeds, stories): (Vec<_>, Vec<_>) = failures.into_iter().unzip();
    assert!(seeds.is_empty(), "{}\n\nfailing seeds: {seeds:?}", stories.join("\n\n"));
}
