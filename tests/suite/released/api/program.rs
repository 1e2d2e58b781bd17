//! The API at work, with callbacks that borrow from their caller and stay on its thread.

use std::cell::{Cell, RefCell};
use std::sync::atomic::AtomicBool;

use git_workit::*;

use crate::harness::{Dir, TestEnv};

fn open(dir: &Dir) -> Result<Workit> {
    let mut environment = Environment::default();
    environment.name = Some("Program".into());
    environment.email = Some("program@example.com".into());
    Workit::open_with(&dir.path, environment)
}

#[test]
fn a_task_from_start_to_close() -> Result<()> {
    let repo = TestEnv::new().repo("repo");
    let (workit, here) = (open(&repo)?, &Target::current());
    let need = workit.add(&NewTask::new("need"))?.id.to_string();
    let task = workit.start(&NewTask::new("work"))?;
    assert_eq!(workit.current_task()?, Some(task.id));
    let mut edit = Edit::default();
    edit.priority = "1".parse().ok();
    assert_eq!(u8::from(workit.edit(here, &edit)?.priority), 1);
    assert_eq!(workit.note(here, &Note::new("half"))?.progress.summary.as_deref(), Some("half"));
    assert_eq!(workit.add_need(here, &need)?.waiting_on.len(), 1);
    assert_eq!(workit.remove_need(here, &need)?.waiting_on, []);
    assert_eq!(workit.pause(here)?.status, Status::Paused);
    assert_eq!(workit.resume(here)?.status, Status::Active);
    assert!(workit.claim(here, &ClaimOptions::default())?.claim.is_some());
    workit.start_turn(here, &NewTurn::default())?;
    let finished = workit.finish_turn(here, &TurnEnd::new(TurnStatus::Completed, "done"))?;
    assert_eq!(
        finished.turns[0].result.as_ref().map(|end| end.status),
        Some(TurnStatus::Completed)
    );
    assert_eq!(workit.decide(here, &NewDecision::new("LRU"))?.decisions[0].text, "LRU");
    let finding = workit.add_finding(here, "slow")?.findings[0].id;
    assert_eq!(workit.require(here, "tests")?.lack("tests"), Some(Lack::Missing));
    let refusal = workit.close(here, &Close::default()).unwrap_err();
    assert_eq!(refusal.code(), Code::RequirementsUnmet);
    workit.resolve_finding(here, &finding.short(), Resolution::Fixed, "quicker")?;

    let (output, cancel) = (RefCell::new(Vec::new()), AtomicBool::new(false));
    let keep = |bytes: &[u8]| output.borrow_mut().extend_from_slice(bytes);
    let mut check = Check::default();
    (check.name, check.command) = ("tests".into(), vec!["echo".into(), "kept".into()]);
    check.on_stdout = Some(&keep);
    check.cancel = Some(&cancel);
    let evidence = workit.check(here, &check)?.task.evidence.remove(0);
    assert_eq!(workit.evidence(None, &evidence.id.short())?.output, Some(output.take()));
    workit.report(here, &Report::new("manual", Verdict::Passed, "seen"))?;

    assert_eq!(workit.close(here, &Close::default())?.outcome, Some(Outcome::Verified));
    assert_eq!(workit.current_task()?, None);
    let name = task.id.short();
    assert_eq!(workit.show_at(Some(&name), task.revision.as_str())?.status, Status::Active);
    assert_eq!(workit.log(Some(&name), Some(1))?[0].kind, "closed");
    assert_eq!(workit.ready(&Query::default())?.tasks[0].title, "need");
    Ok(())
}

#[test]
fn tasks_move_and_branches_are_reviewed() -> Result<()> {
    let env = TestEnv::new();
    let (_, a, b) = env.team();
    a.worktree("topic").commit("specs/api/spec.md", "---\ncode: README\n---\n");
    let (ours, theirs) = (open(&a)?, open(&b)?);
    let task = ours.add(&NewTask::new("shared"))?.id;
    let calls = Cell::new(0);
    let on_message = |_: &str| calls.set(calls.get() + 1);
    let mut options = SyncOptions::default();
    options.progress = Some(&on_message);
    assert_eq!(ours.sync(&options)?.pushed, 1);

    let mut export = String::new();
    ours.export(|lines| {
        export += lines;
        true
    })?;
    let on_count = |_: u64, _: u64| calls.set(calls.get() + 1);
    let mut import = Import::new(System::Events, Input::Bytes(export.as_bytes()));
    import.progress = Some(&on_count);
    assert_eq!(theirs.import(&import)?.imported, 1);
    assert_eq!(theirs.search("shared", &Query::default())?.tasks, ours.summaries(&[task])?);
    assert_eq!(theirs.delete(&Target::task(task))?, task);
    assert!(theirs.doctor(false)?.problems.is_empty());

    let mut options = ReviewOptions::default();
    options.revisions = vec!["topic".into()];
    let row = ours.review(&options)?.worktrees.remove(0);
    assert_eq!((row.merge, row.is_blocked(), row.name()), (Merge::Clean, false, "topic".into()));
    assert_eq!(ours.deltas(&options)?.worktrees[0].ops[0].op, Op::Added);
    assert_eq!(ours.reach(&[("main", "topic")])?[0].reachable, Some(true));

    let on_abandoned = |_: &Action| calls.set(calls.get() + 1);
    let mut lock = Lock::default();
    lock.command = vec!["false".into()];
    lock.on_abandoned = Some(&on_abandoned);
    assert_eq!(ours.lock(&lock)?, 1);
    Ok(())
}

#[test]
fn each_code_keeps_its_name_and_its_exit_code() {
    use Code::*;
    let classes: [(u8, &[Code], &str); 5] = [
        (
            1,
            &[NotFound, Damaged, UpgradeRequired, Storage, Partial, OutcomeUnknown],
            "not_found damaged upgrade_required storage partial outcome_unknown",
        ),
        (2, &[InvalidInput, Ambiguous, TooLarge], "invalid_input ambiguous too_large"),
        (
            3,
            &[InvalidTransition, RequirementsUnmet, StaleTurn, Claimed, Cycle],
            "invalid_transition requirements_unmet stale_turn claimed cycle",
        ),
        (4, &[RevisionConflict, Busy], "revision_conflict busy"),
        (5, &[NoRepository, ReadOnly, Remote], "no_repository read_only remote"),
    ];
    for (exit_code, codes, names) in classes {
        for (code, name) in codes.iter().zip(names.split(' ')) {
            assert_eq!((code.exit_code(), serde_json::json!(code)), (exit_code, name.into()));
        }
    }
}
