//! Plans in Markdown.

use super::*;

fn import(repo: &Dir, plan: &str) -> Value {
    repo.write("plan/tasks.md", plan);
    repo.json("import markdown plan")
}

const PLAN: &str = "---
description: a plan
---
# Exporter

## Format
- **[P]**: prose, and no task

## Phase 1: Setup
**Purpose**: get going

- [x] T001 Make the folder
- [ ] T002 [P] [US1] Write the `Row` type
  It has an id.
  - and a title

---

## Phase 2: Write
- [ ] T003 Write rows (depends on T001-T002)
  - [ ]* T004 Test commas
- [ ] T005 Document it, which does not depend on T002

```
- [ ] T099 An example
```

## Dependencies
- T005 depends on T003, T777
";

#[test]
fn a_checklist_becomes_a_plan() {
    let windows = format!("\u{feff}{}", PLAN.replace('\n', "\r\n"));
    for plan in [PLAN, &windows, &PLAN.replace(' ', "\u{a0}")] {
        let repo = TestEnv::new().repo("repo");
        let report = import(&repo, plan);
        assert!(
            items(&report["warnings"]).len() == 1 && text(&report["warnings"][0]).contains("T777"),
            "{report}"
        );
        insta::allow_duplicates!(insta::assert_snapshot!(outline(&repo, "").join("\n"), @r"
        Exporter
         Phase 1: Setup
          T001 Make the folder ✓
          T002 Write the `Row` type
         Phase 2: Write
          T003 Write rows (depends on T001-T002)
           T004 Test commas
          T005 Document it, which does not depend on T002
        "));
        let [first, second, third] =
            ["T001", "T002", "T003"].map(|name| repo.task(&format!("show {name}")));
        assert_eq!(
            (&second["body"], &second["labels"]),
            (&json!("It has an id.\n- and a title"), &json!(["US1", "parallel"]))
        );
        assert_eq!(set(items(&third["needs"])), set([&first["id"], &second["id"]]));
        assert_eq!(repo.task("show T005")["needs"], json!([third["id"]]));
        assert_eq!(repo.task("show phase-1-setup")["body"], "**Purpose**: get going");
        assert_eq!(repo.titles("ready"), ["T002 Write the `Row` type"]);
        assert_eq!(repo.idles("import markdown plan/tasks.md")["unchanged"], 8);
    }
}

#[test]
fn plain_lists_and_numbers_nest() {
    let repo = TestEnv::new().repo("repo");
    import(&repo, "Plan\n====\n1. One\n   * Deep\n2. Two\n\n> - quoted\n");
    assert_eq!(outline(&repo, ""), ["Plan", " One", "  Deep", " Two"]);
    let repo = TestEnv::new().repo("repo");
    import(&repo, "- [-] 2. Models\n- [x] 2.1 User\n  - _Requirements: 1.2_\n- [ ] 2.2 Post\n");
    assert_eq!(outline(&repo, ""), ["2 Models", " 2.1 User ✓", " 2.2 Post"]);
    assert_eq!(repo.task("show 2.1")["body"], "- _Requirements: 1.2_");
}

#[test]
fn an_edited_file_updates_its_tasks() {
    let repo = TestEnv::new().repo("repo");
    import(
        &repo,
        "## 1. Work\n- [x] 1.1 Parse the file\n- [ ] 1.2 Print the rows\n- [ ] 1.3 Foo\n- [ ] 1.4 Drop me\n",
    );
    let ids = ["1.1", "1.2"].map(|name| repo.id(&format!("show {name}")));
    let report = import(
        &repo.worktree("side"),
        "## 1. Work\n- [ ] 1.1 Think\n- [x] 1.2 Parse the file\n- [x] 1.3 Print the rows neatly\n\n## 2. Later\n- [ ] 2.1 Foo\n",
    );
    assert_eq!(["1.2", "1.3"].map(|name| repo.id(&format!("show {name}"))), ids);
    assert_eq!(repo.json("list --all")["total"], 7, "{report}");
    assert!(text(&report["warnings"][0]).contains("no longer has \"1.4 Drop me\""));
    assert_eq!(set(repo.titles("ready")), set(["1.1 Think", "1.4 Drop me", "2.1 Foo"]));
}

#[test]
fn an_older_copy_ticks_boxes_and_takes_nothing_back() {
    let (repo, old) =
        (TestEnv::new().repo("repo"), "# P\n- [ ] T1 Write exporter\n- [ ] T2 Write docs\n");
    import(&repo, old);
    import(
        &repo,
        "# P\n- [ ] T1 Write exporter for CSV\n  Quote.\n- [ ] T2 Write docs\n- [ ] T3 Release\n",
    );
    let warnings = import(&repo, &old.replace("[ ]", "[x]"))["warnings"].take();
    assert!(
        text(&warnings[0]).contains("keeps the later text") && warnings[1].is_null(),
        "{warnings}"
    );
    assert_eq!(
        outline(&repo, ""),
        ["P", " T1 Write exporter for CSV ✓", " T2 Write docs ✓", " T3 Release"]
    );
    assert_eq!(repo.task("show T1")["body"], "Quote.");
}

#[test]
fn a_second_piped_plan_of_the_same_title_is_refused() {
    let repo = TestEnv::new().repo("repo");
    repo.pipe("import markdown -", b"# Plan\n- [ ] 1. Build auth\n");
    repo.feed("import markdown - --json", b"# Plan\n- [ ] 1. Design billing\n")
        .error(2, "invalid_input");
    repo.pipe("import markdown -", b"# Plan\n- [x] 1. Build auth\n- [ ] 2. Test it\n");
    assert_eq!(repo.titles("ready"), ["2 Test it"]);
}

#[test]
fn new_words_in_the_place_of_finished_work_are_a_new_task() {
    let repo = TestEnv::new().repo("repo");
    import(&repo, "# P\n- [x] T1 Parse the file\n");
    import(&repo, "# P\n- [ ] T1 Deploy\n");
    assert_eq!(repo.titles("ready"), ["T1 Deploy"]);
    assert_eq!(outline(&repo, ""), ["P", " T1 Parse the file ✓", " T1 Deploy"]);
}

#[test]
fn importing_again_undoes_no_work() {
    let repo = TestEnv::new().repo("repo");
    import(
        &repo,
        "- [ ] T1 Closed here\n- [ ] T2 Claimed\n- [x] T3 Ticked\n- [ ] T4 Retitled\n- [ ] T5 Dropped\n- [ ] T6 Deleted\n",
    );
    let repo = repo.later(1);
    for line in [
        "close T1 --outcome limited --summary why",
        "claim T2",
        "edit T4 --title Mine --label x",
        "delete T6 --yes",
    ] {
        repo.json(line);
    }
    let plan = "- [x] T1 Closed here\n- [x] T2 Claimed\n- [ ] T3 Ticked\n- [ ] T4 Retitled\n  More.\n- [ ] T6 Deleted\n";
    let warnings = import(&repo.later(2), plan)["warnings"].to_string();
    for words in ["somebody has claimed it", "ticked before", "no longer has", "stays deleted"] {
        assert!(warnings.contains(words), "{warnings}");
    }
    let shown = |name| repo.task(&format!("show {name}"));
    assert_eq!(
        [&shown("T1")["outcome"], &shown("T2")["status"], &shown("T3")["status"]],
        ["limited", "active", "closed"]
    );
    assert_eq!(
        [&shown("T4")["title"], &shown("T4")["body"], &shown("T5")["status"]],
        ["Mine", "More.", "open"]
    );
    assert_eq!(shown("T4")["conflicts"], json!([]));
}

#[test]
fn two_clones_that_import_one_file_share_its_tasks() {
    let (_, a, b) = TestEnv::new().team();
    for clone in [&a, &b] {
        import(clone, "# P\n- [ ] Test\n- [ ] Test\n");
    }
    sync_each([&a, &b, &a]);
    assert_eq!(a.idles("import markdown plan")["unchanged"], 3);
    assert_eq!(a.json("list")["total"], 3);
}

#[test]
fn a_plan_that_has_moved_keeps_its_tasks() {
    let repo = TestEnv::new().repo("repo");
    let old = "# P\n- [ ] T1 Parse\n- [ ] T2 Print\n- [ ] T3 Deleted\n- [ ] T9 Dropped\n";
    import(&repo, old);
    repo.json("delete T3 --yes");
    let first = repo.id("show T1");
    repo.write("new.md", "# P\n- [ ] T1 Think\n- [x] T2 Parse\n- [ ] T3 Print\n- [ ] T4 Deleted\n");
    let refusal = repo.run("import markdown new.md");
    assert!(
        ["\"plan/tasks.md\"", "--moved-from"].iter().all(|it| refusal.stderr.contains(it)),
        "{refusal:?}"
    );
    repo.refuses("import markdown new.md", 2, "invalid_input");
    repo.refuses("import markdown new.md --moved-from typo.md", 2, "invalid_input");

    assert_eq!(repo.json("import markdown new.md --moved-from plan/tasks.md")["imported"], 1);
    assert_eq!(repo.id("show new.md#T2"), first);
    repo.idles("import markdown new.md --moved-from plan/tasks.md");
    repo.idles("import markdown new.md");
    assert_eq!(set(repo.titles("ready")), set(["T1 Think", "T3 Print", "T9 Dropped"]));
    // As in a checkout that is behind.
    assert!(repo.refuses("import markdown plan", 2, "invalid_input").contains("new.md"));
}

#[test]
fn plans_that_look_alike_stay_apart() {
    let repo = TestEnv::new().repo("repo");
    let checklist = "# Release\n- [ ] Tag it\n- [ ] Announce it\n";
    import(&repo, checklist);
    repo.write("done.md", checklist.replace("[ ]", "[x]"));
    assert_eq!(repo.json("import markdown done.md --moved-from plan/tasks.md")["updated"], 3);

    // The next release has the same words, at the path that the first one had.
    repo.refuses("import markdown plan", 2, "invalid_input");
    assert_eq!(repo.json("import markdown plan --separate")["imported"], 3);
    repo.idles("import markdown plan");
    repo.idles("import markdown done.md");
    assert_eq!(repo.titles("ready"), ["Tag it", "Announce it"]);

    // A heading and an item in common are no reason to ask.
    repo.write("other.md", "# Release\n- [ ] Tag it\n- [ ] Sign it\n");
    assert_eq!(repo.json("import markdown other.md")["imported"], 3);
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        cases: 24,
        rng_seed: proptest::test_runner::RngSeed::Fixed(7),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn any_text_is_imported_once_or_refused(
        plan in r"(( {0,5}|\t|> )(- |\d\. |#{1,3} |```|---|)(\[[ x-]\]\*? |)(T\d |\d\.\d |)[aé*`\[ ]{0,6}(depends on T\d|)\n{1,2}){1,14}"
    ) {
        let repo = TestEnv::new().repo("repo");
        repo.write("tasks.md", &plan);
        match repo.run("import markdown tasks.md").code {
            0 => drop(repo.idles("import markdown tasks.md")),
            code => assert_eq!(code, 2),
        }
    }
}

#[test]
fn a_plan_is_read_as_it_is_written_or_warned_of() {
    // A plan, its outline, and the lines that get a warning.
    let cases: [(&str, &str, &[usize]); 21] = [
        ("- [x] a\n- [WIP] b\n- [skipped] c", "a ✓|b|c", &[2, 3]),
        ("- [x] T1 a\n- [on hold] T2 b", "T1 a ✓", &[2]),
        ("### Task 1: a\n**Status:** In progress\n- [x] b", "Task 1: a| b ✓", &[]),
        ("---\n\ntitle: x\n---\n- [ ] i18n\n- [ ] 404", "i18n|404", &[]),
        ("---\nGoal: x\n\n- [ ] a\n\n---\n- [ ] b", "a|b", &[]),
        ("- [x] 1. a\n  - [x] 1.1 b\n  - [ ]* 1.2 c", "1 a ✓| 1.1 b ✓| 1.2 c", &[]),
        ("- [ ] 1. a\n  - [x] 1.1 b", "1 a ✓| 1.1 b ✓", &[]),
        ("## A\n- [ ] a\n\n---\n## B\n- [ ] b\n\n---\n## C\n- [ ] c", "A| a|B| b|C| c", &[]),
        ("---\n## A\n- [ ] a\n---\n- [ ] b", "A| a| b", &[]),
        (
            "- [ ] **Skip** `src/**/*.rs`, a/**/b and 2**8",
            "Skip `src/**/*.rs`, a/**/b and 2**8",
            &[],
        ),
        ("- [X] a\n- [✅] b\n- [✓] c\n- [done] d\n- [] e", "a ✓|b ✓|c ✓|d ✓|e", &[]),
        ("- ✅ a\n- ~~b~~\n- c (done)\n- d", "a ✓|b ✓|c ✓|d", &[]),
        ("- T1 [x] a\n- T2 [ ] b", "T1 a ✓|T2 b", &[]),
        ("### Task 1: a ✅\ntext\n### Task 2: b\n- a file", "Task 1: a ✓|Task 2: b", &[]),
        ("### T1 a\n**Status:** done\n### T2 b\n**Status:** not done", "T1 a ✓|T2 b", &[]),
        ("- [?] a\n- [ ] b", "a|b", &[1]),
        ("- [ ] a ✅", "a ✅", &[1]),
        ("## A ✅\n- [ ] a", "A| a", &[1]),
        ("## Door\nPlane it.\n\n## Walls\n- Raise", "Walls| Raise", &[1]),
        ("- [ ] a\n\nText\n[ ] b\n[ ] c", "a", &[4]),
        ("- [ ] a\n\n<!--\n- [ ] b\n-->", "a", &[]),
    ];
    for (plan, expected, lines) in cases {
        let repo = TestEnv::new().repo("repo");
        let warnings = items(&import(&repo, plan)["warnings"]);
        let line = |it: &Value| text(it).split(':').nth(1).unwrap().parse::<usize>().unwrap();
        let found = (outline(&repo, "--all").join("|"), Vec::from_iter(warnings.iter().map(line)));
        assert_eq!(found, (expected.into(), lines.into()), "{plan}");
        repo.idles("import markdown plan");
    }
}

#[test]
fn a_tick_changes_no_other_byte() {
    let plan = |a, b, c| {
        format!(
            "# Shéd  \n- [{a}] T1 Dig [ ] 🪣\n  * [{b}]* T2 Rake\n- [ ] T3 Pour\n- [ ] T4 Drop\n\
             ```\n- [ ] T1 Dig\n```\n1.  [{c}] T5 Dry\t\n- [X] T6 Plan"
        )
    };
    let wide = |text: &str, to: fn(u16) -> [u8; 2]| {
        Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(to))
    };
    type Encode<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let encodings: [Encode; 5] = [
        &|text| text.into(),
        &|text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        &|text| text.replace('\n', "\r").into(),
        &|text| wide(text, u16::to_le_bytes),
        &|text| wide(text, u16::to_be_bytes),
    ];
    for encode in encodings {
        let repo = TestEnv::new().repo("repo");
        let bytes = || std::fs::read(repo.path.join("tasks.md")).unwrap();
        repo.write("real.md", encode(&plan(' ', ' ', '-')));
        repo.sh("chmod 600 real.md; ln -s real.md tasks.md; git workit import markdown tasks.md
            git workit close T2 T1 T5; git workit close T4 --outcome stopped");
        assert_eq!(repo.json("import markdown tasks.md --tick --dry-run")["ticked"], 3);
        assert_eq!(bytes(), encode(&plan(' ', ' ', '-')));
        assert_eq!(repo.json("import markdown tasks.md --tick")["ticked"], 3);
        assert_eq!(bytes(), encode(&plan('x', 'x', 'x')));
        assert_eq!(repo.sh("test -L tasks.md; ls -l real.md | cut -c1-10"), "-rw-------");
        let again = repo.json("import markdown tasks.md --tick");
        assert_eq!((&again["ticked"], &again["warnings"]), (&json!(0), &json!([])));
    }
    let piped = TestEnv::new().repo("repo").feed("import markdown - --tick --json", b"- [ ] a");
    piped.error(2, "invalid_input");
}

#[test]
fn an_archived_change_is_the_same_plan_whether_or_not_its_name_had_a_date() {
    for (name, archived) in [
        ("csv", "2026-09-09-csv"),
        ("2026-08-01-csv", "2026-08-01-csv"),
        ("2026-08-01-csv", "2026-09-09-2026-08-01-csv"),
    ] {
        let repo = TestEnv::new().repo("repo");
        repo.write(&format!("openspec/changes/{name}/tasks.md"), "- [ ] 1.1 Write rows");
        repo.json(&format!("import markdown openspec/changes/{name}"));
        repo.write(
            &format!("openspec/changes/archive/{archived}/tasks.md"),
            "- [x] 1.1 Write rows",
        );
        repo.json(&format!("import markdown openspec/changes/archive/{archived}"));
        assert_eq!(outline(&repo, "--all"), ["1.1 Write rows ✓"]);
    }
}

#[test]
fn a_box_gets_no_tick_for_other_work_than_was_done() {
    let plan = "## Login\n- [ ] T1 Add tests for login\n## Misc\n- [ ] T9 Other\n";
    for (edited, ticks) in [
        (plan.replace("for login", "for signup"), 0),
        ("## Misc\n- [ ] T9 Other\n- [ ] T1 Add tests for login\n".into(), 0),
        (plan.replace("T1", "T2"), 1),
    ] {
        let repo = TestEnv::new().repo("repo");
        import(&repo, plan);
        repo.json("close T1");
        repo.write("plan/tasks.md", &edited);
        for _ in 0..2 {
            let report = repo.later(1).json("import markdown plan --tick");
            assert_eq!(
                report["warnings"].to_string().contains("was closed as"),
                ticks == 0,
                "{report}"
            );
            assert_eq!(repo.read("plan/tasks.md").matches("[x]").count(), ticks, "{edited}");
        }
    }
}
