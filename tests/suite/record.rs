//! Decisions, findings, children, search, and the checkout's lock.

use serde_json::json;

use crate::harness::*;

#[test]
fn decisions_can_be_revoked_once() {
    let repo = TestEnv::new().repo("repo");
    let first = text(&repo.task("decide 'Use LRU' --why simple")["decisions"][0]["id"]);
    let decisions =
        repo.task(&format!("decide 'Use LFU' --revoke {}", &first[..6]))["decisions"].take();
    assert_eq!(
        (column(&decisions, "text"), column(&decisions, "revoked")),
        (vec!["Use LRU".into(), "Use LFU".into()], vec!["true".into(), "false".into()])
    );
    repo.refuses(&format!("decide --revoke {first}"), 3, "invalid_transition");
    repo.refuses("decide x --revoke 00000000", 1, "not_found");
}

#[test]
fn open_findings_and_children_hold_a_close() {
    let repo = TestEnv::new().repo("repo");
    let parent = repo.id("start parent");
    let child = repo.id(&format!("add child --parent {parent}"));
    let finding = text(&repo.task("finding add 'Leaks a handle'")["findings"][0]["id"]);
    let message = repo.refuses("close", 3, "requirements_unmet");
    assert!(message.contains(&finding[..8]) && message.contains(&child[..8]), "{message}");
    let resolve = format!("finding resolve {finding} --as fixed --why closed");
    assert_eq!(repo.worktree("elsewhere").task(&resolve)["findings"][0]["resolution"], "fixed");
    repo.refuses(&resolve, 3, "invalid_transition");
    repo.refuses("close", 3, "requirements_unmet");
    repo.refuses("close --outcome limited", 2, "invalid_input");
    let closure =
        repo.task("close --outcome limited --summary 'The child can wait'")["closure"].take();
    assert_eq!(closure["waived"], json!([{ "kind": "child", "id": child }]));
    repo.json("reopen");
    repo.json(&format!("close {child} --outcome stopped"));
    assert_eq!(repo.task("show")["children"], json!([child]));
    assert_eq!(
        ["show", "status"].map(|line| repo.run(line).ok().contains(&child[..8])),
        [true, false]
    );
    assert_eq!(repo.task("close")["outcome"], "done");
}

#[test]
fn long_lists_give_their_newest_twenty() {
    let repo = TestEnv::new().repo("repo");
    (0..22).for_each(|n| drop(repo.json(&format!("decide {n}"))));
    let task = repo.task("show");
    assert_eq!(
        (
            items(&task["decisions"]).len(),
            &task["decisions"][0]["text"],
            &task["counts"]["decisions"]
        ),
        (20, &json!("2"), &json!(22))
    );
    assert_eq!(items(&repo.task("show --full")["decisions"]).len(), 22);
}

#[test]
fn search_reads_all_prose_and_takes_words_as_words() {
    let repo = TestEnv::new().repo("repo");
    repo.json("add 'Unrelated 数据库迁移'");
    repo.json("start 'Café cache' --body walrus");
    assert_eq!(repo.titles("search ocelot"), [""; 0]);
    for line in [
        "note ocelot",
        "note later",
        "decide heron --why badger",
        "finding add 'lynx in src/main.rs'",
    ] {
        repo.json(line);
    }
    for words in
        ["cafe", "WALRUS ocelot", "heron badger", "lyn", "src/main.rs", "'\"lynx' '(heron*'"]
    {
        assert_eq!(repo.titles(&format!("search {words}")), ["Café cache"], "{words}");
    }
    assert_eq!(repo.pipe("search -", b"heron\r\n")["total"], 1);
    assert_eq!(repo.titles("search 据库"), ["Unrelated 数据库迁移"]);
    for words in ["walrus OR unrelated", "text:walrus", "'*'", "\"'; DROP TABLE tasks\""] {
        assert_eq!(repo.titles(&format!("search {words}")), [""; 0], "{words}");
    }
    repo.json("edit --body seal");
    repo.json("close --outcome stopped");
    assert_eq!(
        [
            repo.titles("search seal").len(),
            repo.titles("search seal --all").len(),
            repo.titles("search walrus --all").len()
        ],
        [0, 1, 0]
    );
}

#[test]
fn a_lock_keeps_rivals_out_and_lets_its_own_command_in() {
    let repo = TestEnv::new().repo("repo");
    assert_eq!(repo.run("lock -- git workit lock -- sh -c 'exit 7'").code, 7);
    let holder = repo
        .with("GIT_AUTHOR_NAME", "Holder")
        .spawn("lock -- sh -c 'touch ../held; until [ -e ../go ]; do sleep 0.02; done'");
    wait_until("the lock is held", || repo.has("../held"));
    assert!(repo.refuses("lock -- true", 4, "busy").contains("Holder"));
    assert_eq!(repo.json("status")["lock"]["state"], "running");
    repo.worktree("other").json("lock -- true");
    let waiter = repo.spawn("lock --wait 1m -- test -e ../go");
    repo.write("../go", "");
    for child in [holder, waiter] {
        Output::of(child, "lock").ok();
    }
    assert_eq!(repo.json("status")["lock"], json!(null));
}

#[test]
fn a_killed_holder_frees_the_lock_and_leaves_the_outcome_unknown() {
    let repo = TestEnv::new().repo("repo");
    let mut holder =
        repo.spawn("lock -- sh -c 'sleep 100 & echo $! > ../tmp; mv ../tmp ../pid; wait'");
    wait_until("the lock is held", || repo.has("../pid"));
    holder.kill().unwrap();
    holder.wait().unwrap();
    wait_until("its command is gone", || !is_running(&repo.read("../pid")));
    assert_eq!(repo.json("status")["lock"]["state"], "outcome_unknown");
    let next = repo.run("lock -- true");
    assert!(next.code == 0 && next.stderr.contains("outcome_unknown"), "{next:?}");
}

#[test]
fn search_counts_and_pages_like_a_scan_of_every_task() {
    const WORDS: [&str; 4] = ["heron", "herring", "lynx", "otter"];
    let (repo, random) = (TestEnv::new().repo("repo"), &mut Random(0));
    // So many that a common word takes the index's other path.
    let mut tasks: Vec<_> = (0..900)
        .map(|n| {
            (format!("{} {} t{n}", random.pick(&WORDS), random.pick(&WORDS)), random.below(5) == 0)
        })
        .collect();
    let record = |(n, (title, is_closed)): (usize, &(String, bool))| {
        let at = format!("2026-01-01T00:{:02}:{:02}Z", n / 60, n % 60);
        let status = if *is_closed { "closed" } else { "open" };
        let issue = json!({ "id": format!("bd-{n}"), "title": title, "status": status, "created_at": at, "updated_at": at });
        format!("{issue}\n")
    };
    repo.pipe("import beads -", String::from_iter(tasks.iter().enumerate().map(record)).as_bytes());

    for edited in 0..2 {
        for (terms, flags) in
            [("her", ""), ("her", "--all"), ("lynx otter", ""), ("t1 he", "--all")]
        {
            let has = |title: &str, term| title.split(' ').any(|word| word.starts_with(term));
            let found = tasks.iter().rev().filter(|(title, is_closed)| {
                (!is_closed || flags == "--all") && terms.split(' ').all(|term| has(title, term))
            });
            let expected: Vec<_> = found.map(|(title, _)| title.clone()).collect();
            let listing = repo.json(&format!("search {terms} {flags} --limit 9"));
            assert_eq!(listing["total"], expected.len(), "{terms} {flags}");
            assert_eq!(column(&listing["tasks"], "title"), expected[..9], "{terms} {flags}");
        }
        let (_, is_closed) = tasks.remove(0);
        tasks.push((
            text(&repo.task(&format!("edit bd-{edited} --title 'lynx otter'"))["title"]),
            is_closed,
        ));
    }
}
