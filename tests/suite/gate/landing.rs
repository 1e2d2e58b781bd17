//! What has landed, what is stacked, what conflicts, and the order.

use super::*;

fn plain_project() -> Dir {
    project_with(&TestEnv::new(), "seq 30 > lines; mkdir dir; seq 9 > dir/a")
}

fn names(list: &Value) -> String {
    items(list).iter().map(text).collect::<Vec<_>>().join(" ")
}

#[test]
fn landed_work_stays_landed_however_it_got_there() {
    let moved = "rewrite s/^1$/one/ lines; git commit -qam moved";
    for landing in [
        "git merge -q f".into(),
        "git merge -q --no-ff -m merge f".into(),
        format!("{moved}; git merge -q --squash f; git commit -qm squash"),
        format!("{moved}; git cherry-pick origin/main..f"),
        format!("{moved}; git -C ../f rebase -q main; git merge -q f"),
        format!(
            "{moved}; git merge -q --squash f; echo 1 > news; git add -A; git commit -qm squash"
        ),
    ] {
        let lead = plain_project();
        let f = lead.worktree("f");
        commit(&f, "rewrite s/^20$/twenty/ lines; echo 1 > new");
        commit(&f, "rewrite s/twenty/score/ lines");
        assert_eq!(verdict(&row(&lead, "f")), "ready");
        lead.sh(&landing);
        lead.worktree("fresh");
        for later in [
            "true",
            "rewrite s/score/lots/ lines; git rm -q new; git commit -qam later",
            "git push -q",
        ] {
            lead.sh(later);
            let states = ["f", "fresh"].map(|name| verdict(&row(&lead, name)));
            assert_eq!(states, ["landed", "no_changes"], "{landing}; {later}");
        }
        assert!(passes(&f));
        commit(&f, "echo 1 > more");
        assert_eq!(row(&lead, "f")["landed"], false, "{landing}");
    }
}

#[test]
fn a_part_of_a_branch_on_main_is_no_landing() {
    let lead = plain_project();
    let f = lead.worktree("f");
    commit(&f, "rewrite s/^5$/five/ lines");
    commit(&f, "rewrite s/^20$/twenty/ lines");
    lead.git("cherry-pick f");
    assert_eq!(verdict(&row(&lead, "f")), "ready");
    f.git("reset -q --hard origin/main");
    assert_eq!(verdict(&row(&lead, "f")), "no_changes");
}

#[test]
fn a_merge_into_the_local_main_does_not_stand_in_for_the_checks() {
    let lead = project(&TestEnv::new());
    let f = branch(&lead, "f", BREAK);
    lead.git("merge -q f");
    assert_eq!((verdict(&row(&lead, "f")), passes(&f)), ("landed missing".into(), false));
}

#[test]
fn branches_conflict_only_if_git_could_not_merge_them() {
    let lead = plain_project();
    for (name, script) in [
        ("early", "rewrite s/^5$/five/ lines"),
        ("rival", "rewrite s/^5$/V/ lines"),
        ("same", "rewrite s/^5$/five/ lines"),
        ("apart", "rewrite s/^20$/twenty/ lines"),
        ("mover", "git mv dir folder"),
        ("filler", "echo 1 > dir/b"),
        ("file", "echo 1 > thing"),
        ("nest", "mkdir thing; echo 1 > thing/in"),
    ] {
        commit(&lead.worktree(name), script);
    }
    for main_moves in ["true", "rewrite s/^30$/end/ lines; git commit -qam end"] {
        lead.sh(main_moves);
        let review = lead.json("review");
        for row in items(&review["worktrees"]).iter().skip(1) {
            let name = text(&row["branch"]);
            let conflicts = |other: &String| {
                lead.git_status(&format!("merge-tree --write-tree {name} {other}")).code == 1
            };
            let expected = column(&review["worktrees"], "branch").into_iter().filter(conflicts);
            assert_eq!(
                set(items(&row["conflicts_with"]).iter().map(text)),
                set(expected),
                "{name}"
            );
        }
        assert_eq!(names(&review["order"]), "apart early file filler same");
    }
    for name in ["apart", "early", "file", "filler", "same"] {
        lead.git(&format!("merge -q -m merge {name}"));
    }
    assert_eq!(verdict(&row(&lead, "rival")), "conflict conflict");
}

#[test]
fn a_conflict_with_main_is_not_blamed_on_a_newer_branch() {
    let lead = plain_project();
    commit(&lead.worktree("old"), "rewrite s/^5$/five/ lines; echo 1 > both");
    commit(&lead, "rewrite s/^5$/V/ lines");
    lead.git("push -q");
    commit(&lead.worktree("new"), "echo 1 > both; echo 1 > own");
    assert_eq!(names(&row(&lead, "new")["conflicts_with"]), "");
}

#[test]
fn a_stack_lands_from_the_bottom_and_overlaps_only_in_its_own_commits() {
    let lead = plain_project();
    let base = branch(&lead, "z-base", "echo 1 > base");
    let middle = branch(&base, "middle", "echo 1 > middle");
    let top = branch(&middle, "a-top", "echo 1 > top");
    branch(&base, "sibling", "echo 2 > middle");
    base.worktree("empty").json("start Empty");
    commit(&base, "echo 1 > later");
    base.git("branch backup HEAD");
    for dir in [&base, &middle, &top] {
        dir.json("submit");
    }
    let review = lead.json("review");
    let of = |key: &str| {
        ["z-base", "middle", "a-top", "sibling", "empty"]
            .map(|name| find_row(&review["worktrees"], name)[key].clone())
    };
    assert_eq!(
        Value::from(of("stacked_on").to_vec()),
        serde_json::json!([null, "z-base", "middle", "z-base", "z-base"])
    );
    assert_eq!(
        of("overlaps").map(|it| column(&it, "branch").join(" ")),
        ["", "sibling", "sibling", "a-top middle", ""]
    );
    assert_eq!(names(&review["order"]), "z-base middle a-top");

    lead.sh("git merge -q --squash a-top; git commit -qm squash");
    assert_eq!(["a-top", "middle"].map(|name| verdict(&row(&lead, name))), ["landed"; 2]);
}

#[test]
fn merge_checked_says_whether_the_merge_with_todays_main_has_passed() {
    let lead = project(&TestEnv::new());
    checked(&lead, "f", EXTEND);
    assert_eq!(row(&lead, "f")["merge_checked"], true);
    commit(&lead, "echo 1 > other");
    lead.git("push -q");
    assert_eq!(
        (verdict(&row(&lead, "f")), row(&lead, "f")["merge_checked"].clone()),
        ("ready".into(), false.into())
    );
    assert!(lead.run("review").ok().contains("ready, not yet tested with origin/main"));
    lead.worktree("trial").sh("git merge -q -m merge f; git workit check");
    assert_eq!(row(&lead, "f")["merge_checked"], true);
}

#[test]
fn the_terminal_and_the_markdown_say_what_the_json_does() {
    let lead = project(&TestEnv::new());
    checked(&lead, "first", "echo a > README");
    checked(&lead, "second", "echo b > README");
    branch(&lead, "red", BREAK).run("check");
    add_finding(&lead, "'Leaks the key' -t red");
    let messages = column(&row(&lead, "red")["obstacles"], "message");
    assert_eq!(messages.len(), 2);
    for page in [lead.run("review").ok(), lead.run("review --format markdown").ok()] {
        let said = [
            "Can land, in this order: first (not submitted)\n",
            "conflicts in README with first, which lands first",
        ];
        for line in messages.iter().map(String::as_str).chain(said) {
            assert!(page.contains(line), "{line} is not in {page}");
        }
    }
}

#[test]
fn a_kept_answer_is_not_reused_under_other_attributes_or_after_damage() {
    let lead = plain_project();
    commit(&lead.worktree("a"), "echo a >> lines");
    commit(&lead.worktree("b"), "echo b >> lines");
    let first = lead.json("review");
    assert_eq!(names(&first["order"]), "a");
    let cache = lead.path.join(".git/workit/cache/reviews.sqlite");
    let damaged: Vec<_> = std::fs::read(&cache)
        .unwrap()
        .iter()
        .map(|&byte| if byte == b'l' { b'x' } else { byte })
        .collect();
    std::fs::write(&cache, damaged).unwrap();
    assert_eq!(lead.json("review"), first);
    lead.write(".git/info/attributes", "lines merge=union\n");
    assert_eq!(names(&lead.json("review")["order"]), "a b");
}

#[test]
fn branches_conflict_exactly_where_git_says_so() {
    let edits = [
        "rewrite s/^5$/@/ lines",
        "rewrite s/^6$/@/ lines",
        "rewrite s/^20$/@/ lines",
        "git mv lines moved-@",
        "git rm -q lines",
        "echo @ > new",
        "mkdir new; echo 1 > new/file",
        "chmod +x lines",
    ];
    let lead = plain_project();
    let names = Vec::from_iter((0..edits.len()).map(|n| format!("b{n}")));
    for (name, edit) in names.iter().zip(edits) {
        commit(&lead.worktree(name), &edit.replace('@', name));
    }
    for main_does in ["echo 1 > other", "rewrite s/^12$/twelve/ lines"] {
        commit(&lead, main_does);
        lead.git("push -q");
        let rows = lead.json("review")["worktrees"].take();
        for name in &names {
            let conflicts = |other: &&String| {
                lead.git_status(&format!("merge-tree --write-tree {name} {other}")).code == 1
            };
            let found = items(&find_row(&rows, name)["conflicts_with"]);
            assert_eq!(set(found.iter().map(text)), set(names.iter().filter(conflicts)), "{name}");
        }
    }
}

#[test]
fn to_undo_a_shared_commit_conflicts_with_building_on_it() {
    let lead = plain_project();
    let base = lead.worktree("base");
    commit(&base, "rewrite s/^5$/five/ lines");
    commit(&base.worktree("undo"), "rewrite s/^five$/5/ lines; echo 1 > new");
    commit(&base.worktree("build"), "rewrite s/^five$/FIVE/ lines");
    assert_eq!(names(&row(&lead, "undo")["conflicts_with"]), "build");
}
