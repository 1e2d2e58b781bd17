//! The Rust that the manual of 0.2.0 shows: each example of its API documentation, then
//! `examples/review.rs` and the names in its prose. Never edit it to make it compile.

use git_workit::text::headline;
use git_workit::*;

use crate::harness::TestEnv;

/// What the examples start from.
fn scene() -> (Workit, impl Fn(&str)) {
    let clone = TestEnv::new().repo("clone");
    clone.sh("git init -q --bare ../origin; git remote add origin ../origin
        git config user.name Dev; git config user.email dev@example.com");
    (Workit::open(&clone.path).unwrap(), move |script: &str| drop(clone.sh(script)))
}

#[test]
fn facts() -> Result<()> {
    let (workit, _sh) = scene();
    workit.require(&Target::current(), "tests")?;
    let refused = workit.close(&Target::current(), &Close::default()).unwrap_err();
    let Some(Facts::Unmet { unmet, .. }) = refused.facts() else { panic!() };
    assert_eq!(unmet[0].to_string(), "tests has no evidence");
    Ok(())
}

#[test]
fn front_page() -> Result<()> {
    let dir = TestEnv::new().repo("repo");
    let mut environment = Environment::default();
    environment.name = Some("Release bot".into());
    environment.email = Some("bot@example.com".into());
    let workit = Workit::open_with(&dir.path, environment)?;

    workit.start(&NewTask::new("Cache avatar lookups"))?;
    let mut note = Note::new("The cache is in");
    note.next = Some("Measure the hit rate".into());
    workit.note(&Target::current(), &note)?;

    let task = workit.status()?.task.expect("the checkout has a task");
    assert_eq!(task.progress.next.as_deref(), Some("Measure the hit rate"));
    Ok(())
}

#[test]
fn archive() -> Result<()> {
    let (workit, _sh) = scene();
    let task = workit.add(&NewTask::new("Cache lookups"))?;
    workit.close(&Target::task(task.id), &Close::default())?;
    let mut options = ArchiveOptions::default();
    options.older_than = std::time::Duration::ZERO;
    assert_eq!(workit.archive(&options)?.archived_tasks, [task.id]);
    assert_eq!(workit.show(Some(&task.id.to_string()))?.title, "Cache lookups");
    Ok(())
}

#[test]
fn check() -> Result<()> {
    let (workit, sh) = scene();
    let here = Target::current();
    workit.require(&here, "greets")?;
    let mut check = Check::default();
    check.name = "greets".into();
    check.command = ["grep", "hello", "README"].map(String::from).into();
    assert_eq!(workit.check(&here, &check)?.exit_code, 0);

    sh("echo goodbye > README");
    assert_eq!(workit.show(None)?.evidence[0].freshness, Freshness::Stale);
    let refused = workit.close(&here, &Close::default()).unwrap_err();
    assert_eq!(refused.code(), Code::RequirementsUnmet);
    Ok(())
}

#[test]
fn claim() -> Result<()> {
    let (workit, _sh) = scene();
    let schema = workit.add(&NewTask::new("Add the table"))?;
    let mut cache = NewTask::new("Cache lookups");
    cache.needs = vec![schema.id.to_string()];
    workit.add(&cache)?;

    let mut options = ClaimOptions::default();
    options.next = Some(Query::default());
    assert_eq!(workit.claim(&Target::current(), &options)?.id, schema.id);
    workit.close(&Target::current(), &Close::default())?;
    assert_eq!(workit.ready(&Query::default())?.tasks[0].title, "Cache lookups");
    Ok(())
}

#[test]
fn details() -> Result<()> {
    let (workit, _sh) = scene();
    let need = workit.add(&NewTask::new("Choose a format"))?.id.to_string();
    let mut new = NewTask::new("Write the exporter");
    new.needs = vec![need.clone()];
    workit.add(&new)?;
    let detail = &workit.details(&[need], 10)?[0];
    assert_eq!(detail.related[&detail.needed_by[0]].title, "Write the exporter");
    Ok(())
}

#[test]
fn redact() -> Result<()> {
    let (workit, _sh) = scene();
    workit.note(&Target::current(), &Note::new("Pasted by mistake"))?;
    let event = workit.log(None, Some(1))?[0].id;
    assert_eq!(workit.redact(&Target::current(), &event.to_string())?.progress.summary, None);
    Ok(())
}

#[test]
fn import() -> Result<()> {
    let (workit, _sh) = scene();
    let issues = br#"{"id":"bd-7","title":"Cache lookups","created_at":"2026-01-01T00:00:00Z"}"#;
    let import = Import::new(System::Beads, Input::Bytes(issues));
    assert_eq!(workit.import(&import)?.imported, 1);
    assert_eq!(workit.import(&import)?.unchanged, 1);
    assert_eq!(workit.show(Some("bd-7"))?.title, "Cache lookups");
    Ok(())
}

#[test]
fn add_finding() -> Result<()> {
    let (workit, _sh) = scene();
    let here = Target::current();
    let finding = workit.add_finding(&here, "Entries never expire")?.findings[0].id;
    let task = workit.resolve_finding(&here, &finding.to_string(), Resolution::Fixed, "Hourly")?;
    assert_eq!(task.open_findings().count(), 0);
    Ok(())
}

#[test]
fn inbox() -> Result<()> {
    let (workit, _sh) = scene();
    workit.ask(&Target::current(), "May a title be empty?")?;
    assert_eq!(workit.inbox(None)?.items[0].reason, Reason::Question);
    Ok(())
}

#[test]
fn land() -> Result<()> {
    let (workit, sh) = scene();
    sh("git switch -qc greeting && echo hi >> README && git commit -qam Greet");
    workit.start(&NewTask::new("Greet"))?;
    let report = workit.land(&Land::default())?;
    assert_eq!(report.landed[0].commit, Some(report.main));
    assert_eq!(workit.show(None)?.stage, Some(Stage::Landed));
    Ok(())
}

#[test]
fn search() -> Result<()> {
    let (workit, _sh) = scene();
    workit.start(&NewTask::new("Cache lookups"))?;
    workit.decide(&Target::current(), &NewDecision::new("Entries expire hourly"))?;
    assert_eq!(workit.search("cache expir", &Query::default())?.total, 1);
    Ok(())
}

#[test]
fn lock() -> Result<()> {
    let (workit, _sh) = scene();
    let mut lock = Lock::default();
    lock.command = ["git", "rebase", "--quiet", "main"].map(String::from).into();
    assert_eq!(workit.lock(&lock)?, 0);
    Ok(())
}

#[test]
fn activity() -> Result<()> {
    let (workit, _sh) = scene();
    workit.add(&NewTask::new("Cache lookups"))?;
    assert_eq!(workit.activity(None, Some(50))?[0].title, "Cache lookups");
    Ok(())
}

#[test]
fn start_turn() -> Result<()> {
    let (workit, _sh) = scene();
    let mut turn = NewTurn::default();
    turn.request = Some("Add the cache".into());
    workit.start_turn(&Target::current(), &turn)?;
    workit.finish_turn(&Target::current(), &TurnEnd::new(TurnStatus::NeedsInput, "How large?"))?;

    let mut query = Query::default();
    query.waiting = true;
    assert_eq!(workit.list(&query)?.total, 1);
    Ok(())
}

#[test]
fn deltas() -> Result<()> {
    let (workit, sh) = scene();
    sh("mkdir -p specs/auth && echo 'Tokens expire.' > specs/auth/spec.md");
    let deltas = workit.deltas(&ReviewOptions::default())?;
    let change = &deltas.worktrees[0].ops[0];
    assert_eq!((change.node.as_str(), change.op, change.dirty), ("auth", Op::Added, true));
    Ok(())
}

#[test]
fn reach() -> Result<()> {
    let (workit, sh) = scene();
    sh("git commit -q --allow-empty -m Next");
    let answers = workit.reach(&[("main^", "main"), ("main", "main^"), ("gone", "main")])?;
    let answers: Vec<_> = answers.iter().map(|answer| answer.reachable).collect();
    assert_eq!(answers, [Some(true), Some(false), None]);
    Ok(())
}

#[test]
fn drift() -> Result<()> {
    let (workit, sh) = scene();
    sh(r"mkdir -p specs/docs && printf -- '---\ncode: README\n---\n' > specs/docs/spec.md");
    sh("git add specs && git commit -qm Specify && echo more >> README && git commit -qam Extend");
    assert_eq!(workit.drift()?.specs[0].changes[0].subject, "Extend");
    Ok(())
}

#[test]
fn review() -> Result<()> {
    let (workit, sh) = scene();
    sh("git switch -qc topic && echo theirs > README && git commit -qam Theirs");
    sh("git switch -q main && echo ours > README && git commit -qam Ours");
    let mut options = ReviewOptions::default();
    options.revisions = vec!["topic".into()];
    let row = &workit.review(&options)?.worktrees[0];
    assert_eq!((row.merge, row.conflicts[0].to_string()), (Merge::Conflict, "README".into()));
    Ok(())
}

#[test]
fn submit() -> Result<()> {
    let (workit, sh) = scene();
    sh("git switch -qc greeting && echo hi >> README");
    workit.start(&NewTask::new("Greet"))?;
    assert!(workit.submit(&Target::current()).is_err());

    sh("git commit -qam Greet");
    assert_eq!(workit.submit(&Target::current())?.task.stage, Some(Stage::Submitted));
    assert_eq!(workit.review(&ReviewOptions::default())?.order(), ["greeting"]);
    Ok(())
}

#[test]
fn sync() -> Result<()> {
    let (workit, _sh) = scene();
    workit.add(&NewTask::new("Cache lookups"))?;
    let report = workit.sync(&SyncOptions::default())?;
    assert_eq!((report.pushed, report.rejected.len()), (1, 0));
    assert_eq!(workit.status()?.unsynced, 0);
    Ok(())
}

#[test]
fn note() -> Result<()> {
    let (workit, _sh) = scene();
    let task = workit.note(&Target::current(), &Note::new("The parser is in"))?;

    // A write from an old view of the task can ask to be refused.
    let mut target = Target::task(task.id);
    target.expect = Some(task.revision.to_string());
    workit.note(&target, &Note::new("The printer is in"))?;
    let late = workit.note(&target, &Note::new("Only the parser is in")).unwrap_err();
    assert_eq!(late.code(), Code::RevisionConflict);
    Ok(())
}

#[test]
fn tree() -> Result<()> {
    let (workit, _sh) = scene();
    let mut part = NewTask::new("Write CSV");
    part.parent = Some(workit.add(&NewTask::new("Ship the exporter"))?.id.to_string());
    workit.add(&part)?;
    let rows = workit.tree(&Query::default())?.tasks;
    assert_eq!((rows[0].parts, rows[1].depth), (1, 1));
    Ok(())
}

#[test]
fn undo() -> Result<()> {
    let (workit, _sh) = scene();
    workit.start(&NewTask::new("Cache lookups"))?;
    let mut edit = Edit::default();
    edit.title = Some("A slip".into());
    workit.edit(&Target::current(), &edit)?;
    assert_eq!(workit.undo(None)?.tasks[0].title, "Cache lookups");
    Ok(())
}

#[test]
fn doctor() -> Result<()> {
    let (workit, sh) = scene();
    let task = workit.add(&NewTask::new("Cache lookups"))?;
    sh(&format!("git update-ref -d refs/workit/tasks/{}", task.id));
    assert_eq!(workit.doctor(true)?.fixed[0].task, Some(task.id));
    assert_eq!(workit.summaries(&[task.id])?.len(), 1);
    Ok(())
}

#[test]
fn tasks_version() -> Result<()> {
    let (workit, _sh) = scene();
    let seen = workit.tasks_version()?;
    assert_eq!(workit.tasks_version()?, seen);
    workit.add(&NewTask::new("Cache lookups"))?;
    assert_ne!(workit.tasks_version()?, seen);
    Ok(())
}

#[test]
fn why() -> Result<()> {
    let (workit, sh) = scene();
    sh("git switch -qc greeting && echo hi > hello && git add hello && git commit -qm Greet");
    workit.start(&NewTask::new("Greet"))?;
    workit.submit(&Target::current())?;
    sh("git switch -q - && git merge -q --squash greeting && git commit -qm Squashed");
    assert_eq!(workit.why("hello:1")?.tasks[0].task.title, "Greet");
    Ok(())
}

#[test]
fn the_review_tool() -> Result<()> {
    let (workit, sh) = scene();
    sh("for name in one two; do git worktree add -q ../$name; (cd ../$name; mkdir -p specs/auth
        echo $name > specs/auth/spec.md; git add .; git commit -qm Specify); done");
    let review = workit.review(&ReviewOptions::default())?;
    let mut lines = Vec::new();
    for row in review.rows() {
        let mut say =
            |line: String| lines.push(format!("{}: {}", row.name(), headline(&line, 100)));
        say(row.state.to_string());
        row.obstacles.iter().for_each(|obstacle| say(obstacle.to_string()));
        row.conflicts_with.iter().for_each(|other| say(format!("conflicts with {other}")));
        row.ops.iter().for_each(|op| say(format!("{} spec {}", op.op, op.node)));
        for overlap in row.overlaps.iter().filter(|overlap| !overlap.specs.is_empty()) {
            say(format!("shares {} with {}", overlap.specs.join(", "), overlap.name()));
        }
    }
    for line in ["one: conflicts with two", "one: added spec auth", "two: shares auth with one"] {
        assert!(lines.contains(&line.into()), "{line}: {lines:#?}");
    }
    Ok(())
}

#[test]
fn a_long_lived_tool() -> Result<()> {
    let (workit, sh) = scene();
    let seen = workit.branches_version()?;
    sh("git commit -q --allow-empty -m Next");
    assert_ne!(workit.branches_version()?, seen);

    let (repo, environment) = (TestEnv::new().repo("repo"), Environment::default());
    environment.cancellation.cancel();
    let review = Workit::open_with(&repo.path, environment)?.review(&ReviewOptions::default());
    let error: Error = review.unwrap_err();
    assert!(error.code() == Code::Cancelled && !error.hint().is_empty());
    Ok(())
}
