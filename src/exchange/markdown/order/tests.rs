use super::super::outline;

/// Each entry that needs any, by its first word, with theirs; and the lines that got a warning.
fn read(plan: &str) -> (String, Vec<usize>) {
    let mut lines = Vec::new();
    let outline = outline::read(plan, &mut |line, _| lines.push(line));
    let needs = super::find(&outline, &mut |line, _| lines.push(line)).unwrap();
    let name = |&n: &usize| {
        let entry = &outline.entries[n];
        let last = entry.words.rsplit(' ').next().filter(|_| entry.is_heading);
        last.or(entry.words.split(' ').next()).unwrap_or_default().to_owned()
    };
    let tell = |(n, own): (usize, &std::collections::BTreeSet<usize>)| {
        (!own.is_empty())
            .then(|| format!("{}<{}", name(&n), Vec::from_iter(own.iter().map(name)).join(",")))
    };
    (Vec::from_iter(needs.iter().enumerate().filter_map(tell)).join(" "), lines)
}

#[test]
fn a_tasks_own_text_gives_its_needs() {
    for (words, needs, is_doubted) in [
        ("depends on T1 (schema) and T2", "d<a,b", false),
        ("depends on T1; T2", "d<a,b", false),
        ("(depends on T001–T003)", "d<a,b,c", false),
        ("depends on T1 (not T2), T3 (after review)", "d<a,c", false),
        ("depends on T1 but not on T2", "d<a", false),
        ("depends on T1. T2 is another matter", "d<a", false),
        ("depends on T1,\n  T2 and T3", "d<a,b,c", false),
        ("\n  - **Blocked by:** Tasks 1, 3", "d<a,c", false),
        ("\n  - _Effort: M, Dependencies: `T2`, Risks: T3 is slow_", "d<b", false),
        ("\n  Depends on:\n  - T1 (types)\n  - T3", "d<a,c", false),
        ("\n  - Depends: all previous tasks", "d<a,b,c", false),
        ("after T2 has landed", "d<b", false),
        ("blocks T2", "b<d", false),
        ("(cannot start until T1 is done)", "d<a", false),
        ("once T1 is merged", "d<a", false),
        ("(do not start before T1)", "d<a", false),
        ("(can start before T1)", "", false),
        ("keeps the stub until T1 is done", "", false),
        ("(~~depends on T1~~)", "", false),
        (", modelled after T1", "", false),
        (". Note that T3 is blocked by T1", "c<a", false),
        ("checks the order (T1 before T2)", "b<a", false),
        ("extends T2 after T1", "d<a", false),
        ("depends on T1-T3 except T2", "d<a,b,c", true),
        ("Does NOT depend on T1", "", false),
        ("doesn’t depend on T1", "", false),
        ("no longer depends on T1", "", false),
        ("\n  - Depends: None (independent of T1)", "", false),
        ("\n  - Depends on: —", "", false),
        ("installs dependencies: `serde` 1, `regex` 2", "", false),
        ("maps 1 → 2, after 3 retries", "", false),
        ("needs 2 reviewers", "", false),
        ("prints `depends on T1`", "", false),
        ("depends on T9", "", true),
        ("depends on 3 services", "", true),
        ("depends on T1 and the schema work", "d<a", true),
    ] {
        let (found, lines) =
            read(&format!("- [ ] T1 a\n- [ ] T2 b\n- [ ] T3 c\n- [ ] T4 d {words}\n"));
        assert_eq!((&*found, !lines.is_empty()), (needs, is_doubted), "{words}");
    }
}

#[test]
fn a_section_on_dependencies_orders_tasks_and_phases() {
    let plan = "# Shed\n## Phase 1: Base\n- [ ] T1 a\n- [ ] T2 b\n## Phase 2: User Story 1 - Walls\n- [ ] T3 c\n\
                ## Phase 3: Roof\n- [ ] T4 d\n## Dependencies\n";
    for (words, needs, doubted) in [
        ("- T1 → T2 → T3 (one file)", "b<a c<b", vec![]),
        ("- **T1-T2** (tests) -> **T4** (code)", "d<a,b", vec![]),
        ("- T1 & T2 → must finish before the loader (T3).", "c<a,b", vec![]),
        ("- T1 blocks T2, T3", "b<a c<a", vec![]),
        ("- Tests (T1-T2) before the rest (T4)", "d<a,b", vec![]),
        ("T2 depends on T1, T4 depends on T3. T3 does not depend on T2", "b<a d<c", vec![]),
        ("- Do not start T2 before T1\n- Never do T4 before T3", "b<a d<c", vec![]),
        ("- T4 cannot start until T1 is complete", "d<a", vec![]),
        ("- Models T1-T2 unblock routes T4", "d<a,b", vec![]),
        ("| Task | Blocks | Depends on |\n|-|-|-|\n| T1 | T2 | - |", "", vec![10]),
        ("- Phase 2 depends on Phase 1", "Walls<Base", vec![]),
        ("- **Roof (Phase 3)**: Depends on Phases 1 and 2", "Roof<Base,Walls", vec![]),
        ("- **Base**: No dependencies - BLOCKS all user stories", "Walls<Base", vec![]),
        ("- **US1**: Can start after Base completion - Independent of Roof", "Walls<Base", vec![]),
        ("- **Later (Phase 2+)**: All depend on Base", "Walls<Base Roof<Base", vec![]),
        ("Phases 1 → 2 → 3", "Walls<Base Roof<Walls", vec![]),
        ("| Task | Depends on |\n|---|---|\n| T1 | - |\n| T4 | T1, T3 |", "d<a,c", vec![]),
        ("```mermaid\ngraph TD\n  T1[Dig] --> T3[Build]\n```", "c<a", vec![]),
        (
            "```json\n{\"waves\": [[\"1\", \"2\"], {\"tasks\": [\"3\", \"4\"]}]}\n```",
            "c<a,b d<a,b",
            vec![],
        ),
        ("```json\n{\"waves\": [[\"1\", \"2\"], [\"3\"]]}\n```", "c<a,b", vec![8]),
        ("```\nT1\n └─> T2\n```", "", vec![10]),
        ("- T4 depends on whatever is left", "", vec![10]),
        ("- T3 → T1\n- Phase 2 depends on Phase 1", "Walls<Base", vec![10]),
    ] {
        assert_eq!(read(&format!("{plan}{words}\n")), (needs.into(), doubted), "{words}");
    }
}

#[test]
fn a_number_that_each_section_reuses_is_the_nearest() {
    let plan = "## Phase 1: A\n- [ ] 1. a\n- [ ] 2. b depends on 1\n## Phase 2: B\n- [ ] 1. c\n- [ ] 2. d depends on 1\n\
                - [ ] 3. e depends on task 2 of Phase 1\n## Dependencies\n- Phase 2 depends on task 1\n";
    assert_eq!(read(plan), ("b<a d<c e<b".into(), vec![9]));
    assert_eq!(read("## A\n1. [ ] a\n## B\n1. [ ] b\n2. [ ] c, blocked by #1\n").0, "c,<b");
}

#[test]
fn a_heading_can_be_a_task_with_needs_of_its_own() {
    let plan = "## Task 1: a\n- a file\n## Task 2: b\n- **Depends on:** Task 1\n## AUTH-07 c\n- [ ] d\n## Last\nBlocked by AUTH-07\n- [ ] e\n";
    assert_eq!(read(plan), ("b<a Last<c".into(), vec![]));
}

#[test]
fn an_order_that_is_too_large_is_refused() {
    let tasks: String = (1..=1000).map(|n| format!("- [ ] T{n} x\n")).collect();
    let plan = format!("{tasks}\n## Dependencies\nT1-T500 → T501-T1000\n");
    let outline = outline::read(&plan, &mut |_, _| {});
    assert!(super::find(&outline, &mut |_, _| {}).is_err());
}

#[test]
fn spec_kits_templates_are_understood() {
    let older = "## Phase 3.2: Tests MUST COMPLETE BEFORE 3.3\n- [ ] T1 a\n## Phase 3.3: Core\n- [ ] T2 b\n";
    assert_eq!(read(older), ("Core<3.3".into(), vec![]));
    let newer = "## Phase 2: Base\n- [ ] T1 a\n## Phase 3: User Story 1 - Save\n### Tests for User Story 1\n- [ ] T2 b\n\
                 ## Dependencies\n- **User Story 1 (P1)**: Can start after Base (Phase 2) - No dependencies\n";
    assert_eq!(read(newer), ("Save<Base".into(), vec![]));
}
