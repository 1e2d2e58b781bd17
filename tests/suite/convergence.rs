//! The law of convergence, as a property of three replicas.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};

use git_workit::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::harness::{Dir, TestEnv};

const EDITS: u8 = 30;

#[derive(Clone, Debug)]
enum Step {
    Edit { replica: usize, kind: u8, value: u8, clock_jump: i64 },
    Merge { into: usize, from: usize },
}

fn step() -> impl Strategy<Value = Step> {
    let edit = (0..3_usize, 0..EDITS, 0..3_u8, -2000..2000_i64);
    prop_oneof![
        5 => edit.prop_map(|(replica, kind, value, clock_jump)| Step::Edit { replica, kind, value, clock_jump }),
        1 => (0..3_usize, 1..3_usize).prop_map(|(into, offset)| Step::Merge { into, from: (into + offset) % 3 }),
    ]
}

struct Replicas {
    dirs: Vec<Dir>,
    clock: Arc<AtomicI64>,
    ids: Arc<AtomicU64>,
}

impl Replicas {
    fn new() -> Self {
        let env = TestEnv::new();
        let seed = env.repo("seed");
        seed.git("switch -qc topic");
        seed.commit("work", "to submit and approve");
        let dirs = (0..3).map(|n| {
            env.root().git(&format!("clone -q --template= -c workit.main=origin/main seed r{n}"));
            let dir = env.root().at(format!("r{n}"));
            dir.git("config workit.fsync false");
            dir
        });
        Self {
            dirs: dirs.collect(),
            clock: Arc::new(1_800_000_000_000.into()),
            ids: Arc::new(1.into()),
        }
    }

    fn open(&self, replica: usize) -> Workit {
        let (clock, ids) = (self.clock.clone(), self.ids.clone());
        let mut environment = Environment::default();
        environment.name = Some(format!("replica {replica}"));
        environment.email = Some(format!("{replica}@example.com"));
        environment.clock = Arc::new(move || Timestamp::from_millis(clock.load(Ordering::Relaxed)));
        environment.random = Arc::new(move || {
            u128::from(ids.fetch_add(1, Ordering::Relaxed))
                .wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835)
                .to_be_bytes()
        });
        Workit::open_with(&self.dirs[replica].path, environment).unwrap()
    }

    fn merge(&self, into: usize, from: usize) {
        let mut options = SyncOptions::default();
        options.remote = Some(self.dirs[from].path.to_string_lossy().into());
        options.direction = Direction::Fetch;
        assert!(self.open(into).sync(&options).unwrap().rejected.is_empty());
    }

    /// Without what depends on the replica: its tip, and its checkout's verdict on the evidence.
    fn state(&self, replica: usize, task: &str) -> serde_json::Value {
        let mut state = serde_json::to_value(self.open(replica).show(Some(task)).unwrap()).unwrap();
        for key in ["revision", "unmet"] {
            state[key].take();
        }
        state["evidence"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .for_each(|evidence| drop(evidence["freshness"].take()));
        state
    }
}

/// One edit of each kind of event. Many are refused by a rule, which is part of the test.
fn edit(workit: &Workit, task: &str, other: &str, kind: u8, value: u8) -> Result<Task> {
    let (target, word) = (&Target::task(task), format!("word{value}"));
    let now = workit.show(Some(task))?;
    let nth = |ids: Vec<EventId>| {
        ids.iter().cycle().nth(value.into()).map_or("0000".into(), ToString::to_string)
    };
    let mut edit = Edit::default();
    match kind {
        0 => edit.title = Some(word),
        1 => (edit.body, edit.priority) = (Some(word), value.try_into().ok()),
        2 => edit.add_labels = vec![word],
        3 => edit.remove_labels = [word].into_iter().chain(now.labels.first().cloned()).collect(),
        4 => edit.parent = Some(if value == 0 { String::new() } else { other.into() }),
        5 => {
            let mut note = Note::new(&word);
            (note.next, note.blockers, note.unblock) = (Some(word.clone()), vec![word], value == 0);
            return workit.note(target, &note);
        }
        6 => return workit.add_need(target, other),
        7 => return workit.remove_need(target, other),
        8 => return workit.pause(target),
        9 => return workit.resume(target),
        10 => {
            let mut close = Close::default();
            (close.outcome, close.summary) = (Some(Outcome::Limited), Some(word));
            return workit.close(target, &close);
        }
        11 => return workit.reopen(target),
        12 => return workit.adopt(target, true),
        13 => return workit.start(&NewTask::new("displaces the task")),
        14 => return workit.claim(target, &ClaimOptions::default()),
        15 => return workit.release(target, true),
        16 => return workit.start_turn(target, &NewTurn::default()),
        17 => {
            let mut end = TurnEnd::new(TurnStatus::Failed, word);
            end.reference = now.turn.as_ref().map(|turn| turn.reference.clone());
            return workit.finish_turn(target, &end);
        }
        18 if value == 0 => return workit.drop_requirements(target, &["word1"]),
        18 => return workit.require(target, &word),
        19 => return workit.report(target, &Report::new(&word, Verdict::Passed, "seen")),
        20 => {
            let mut decision = NewDecision::new(word);
            decision.revokes =
                Some(nth(now.decisions.iter().map(|decision| decision.id).collect()))
                    .filter(|_| !now.decisions.is_empty());
            return workit.decide(target, &decision);
        }
        21 => return workit.add_finding(target, &word),
        22 => {
            return workit.resolve_finding(
                target,
                &nth(now.findings.iter().map(|finding| finding.id).collect()),
                Resolution::Fixed,
                &word,
            );
        }
        23 => return Ok(workit.submit(target)?.task),
        24 => return workit.approve(target),
        25 => return workit.approve(target).and_then(|_| workit.revoke_approval(target)),
        26 => {
            edit.planning.assignee = Some((value > 0).then_some(word));
            edit.planning.due_at = Some(Some(git_workit::Timestamp::from_millis(value.into())));
        }
        29 => edit.onto = Some(["main", "topic"][usize::from(value % 2)].into()),
        27 => {
            workit.require(target, &format!("undone{}", now.event_count))?;
            workit.undo(Some(&workit.log(Some(task), Some(1))?[0].id.to_string()))?;
            return workit.show(Some(task));
        }
        _ => {
            return workit.redact(
                target,
                &nth(workit.log(Some(task), Some(4))?.iter().map(|entry| entry.id).collect()),
            );
        }
    }
    workit.edit(target, &edit)
}

fn events(workit: &Workit, task: &str) -> BTreeSet<EventId> {
    workit.log(Some(task), None).unwrap().iter().map(|entry| entry.id).collect()
}

/// What the cases have exercised. Replicas that refuse every edit agree too, and prove nothing.
#[derive(Default)]
struct Coverage {
    accepted_kinds: BTreeSet<u8>,
    cases_with_conflicts: usize,
}

fn converge(steps: Vec<Step>, coverage: &mut Coverage) -> Result<(), TestCaseError> {
    let replicas = Replicas::new();
    let [task, other] = ["task", "other"]
        .map(|title| replicas.open(0).add(&NewTask::new(title)).unwrap().id.to_string());
    replicas.merge(1, 0);
    replicas.merge(2, 0);
    let mut written = events(&replicas.open(0), &task);
    for step in steps {
        match step {
            Step::Merge { into, from } => replicas.merge(into, from),
            Step::Edit { replica, kind, value, clock_jump } => {
                replicas.clock.fetch_add(clock_jump, Ordering::Relaxed);
                let workit = replicas.open(replica);
                let before = events(&workit, &task);
                let result = edit(&workit, &task, &other, kind, value);
                let added = &events(&workit, &task) - &before;
                match result {
                    Ok(answer) if answer.changed_nothing => prop_assert!(added.is_empty()),
                    Ok(answer) => {
                        let is_another_task = answer.id.to_string() != task;
                        if is_another_task || !added.is_empty() {
                            coverage.accepted_kinds.insert(kind);
                        }
                    }
                    Err(error) => {
                        let is_refusal = error.code().exit_code() == 3
                            || [Code::NotFound, Code::InvalidInput].contains(&error.code());
                        prop_assert!(is_refusal && added.is_empty(), "{error}");
                    }
                }
                written.extend(added);
            }
        }
    }
    for (into, from) in [(0, 1), (1, 2), (2, 0), (0, 1), (1, 2)] {
        replicas.merge(into, from);
    }
    let expected = replicas.state(0, &task);
    prop_assert_eq!(expected["event_count"].as_u64(), Some(written.len() as u64));
    for replica in 0..3 {
        prop_assert_eq!(&events(&replicas.open(replica), &task), &written);
        prop_assert_eq!(&replicas.state(replica, &task), &expected);
        std::fs::remove_dir_all(replicas.dirs[replica].path.join(".git/workit/cache")).unwrap();
        prop_assert_eq!(&replicas.state(replica, &task), &expected, "with no snapshot");
    }
    coverage.cases_with_conflicts += usize::from(expected["conflicts"][0].is_object());
    Ok(())
}

#[test]
fn any_interleaving_of_edits_and_merges_folds_to_one_state() {
    let mut runner = TestRunner::new(Config {
        cases: 20,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 50,
        ..Config::default()
    });
    let coverage = RefCell::new(Coverage::default());
    let cases = prop::collection::vec(step(), 30..70);
    runner.run(&cases, |steps| converge(steps, &mut coverage.borrow_mut())).unwrap();

    let coverage = coverage.into_inner();
    assert_eq!(coverage.accepted_kinds, (0..EDITS).collect(), "some edits were never accepted");
    assert!(coverage.cases_with_conflicts >= 4, "too few cases had concurrent edits of one field");
}
