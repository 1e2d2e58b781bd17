//! A second agent reads each submission.

use super::*;

fn critic(lead: &Dir, name: &str, script: &str) {
    lead.write(&format!("../home/scripts/review-{name}"), script);
}

#[test]
fn nothing_lands_without_its_approval_and_two_rounds_are_all() {
    let lead = crew(&TestEnv::new());
    let table = [
        ("good", "echo scribble > good; git workit approve"),
        (
            "mended",
            "grep -q 2 mended && git workit approve $WORKIT_TASK || git workit finding add 'Use 2' --at mended:1",
        ),
        ("never", "git workit finding add 'Not yet' -t $WORKIT_TASK"),
        ("silent", "echo Looks good to me"),
    ];
    let ids = table.map(|(name, script)| {
        critic(&lead, name, script);
        plan(&lead, name, WORK)
    });
    assert_eq!(run(&lead, "--reviewer critic --attempts 5"), "good mended | never silent | ");
    let starts = starts(&lead);
    assert_eq!(
        table.map(|(name, _)| starts.matches(&format!("review-{name}")).count()),
        [1, 2, 2, 2]
    );
    assert_eq!([lead.read("good"), lead.read("mended"), worktrees(&lead)], ["1\n", "2\n", ""]);
    has(&brief(&lead, "mended.2"), &["at mended:1: Use 2"]);
    has(&brief(&lead, "review-mended.2"), &["Use 2", "round 2 of 2"]);
    has(
        &inbox(&lead).join("\n"),
        &[
            "stuck never: It has had 2 rounds of review. The reviewer objects: Not yet",
            "gave no verdict. Looks good to me",
        ],
    );

    lead.json(&format!("approve {}", ids[3]));
    assert_eq!(run(&lead, "--reviewer critic"), "silent | never | ");
}

#[test]
fn a_persons_finding_sends_the_agent_back_and_only_a_change_answers_it() {
    let lead = crew(&TestEnv::new());
    let id = plan(&lead, "work", "test $n = 2 || echo $n > work");
    assert_eq!(run(&lead, "--no-land --attempts 1"), " |  | work");
    lead.json(&format!("finding add 'Too slow' -t {id}"));
    assert_eq!(run(&lead, "--attempts 1"), " | work | ");
    has(&inbox(&lead)[0], &["is open: “Too slow”"]);
    lead.json(&format!("note 'Do as it says' -t {id}"));
    assert_eq!([run(&lead, "--attempts 1"), lead.read("work")], ["work |  | ", "3\n"]);
}

#[test]
fn nothing_is_reviewed_below_a_pause() {
    let lead = crew(&TestEnv::new());
    let epic = lead.id("add epic");
    plan(&lead, &format!("work --parent {epic}"), WORK);
    run(&lead, "--no-land");
    lead.json(&format!("pause {epic}"));
    assert_eq!([run(&lead, "--reviewer critic"), starts(&lead)], [" |  | epic work", "work"]);
}
