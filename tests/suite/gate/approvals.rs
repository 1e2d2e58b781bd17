//! `approve`, and `workit.approvals`.

use super::*;

fn project_needing(approvals: usize) -> Dir {
    let rules = format!("git config -f .gitworkit workit.approvals {approvals}; seq 20 > lines");
    project_with(&TestEnv::new(), &rules)
}

#[test]
fn an_approval_survives_a_clean_rebase_and_not_an_edit() {
    let lead = project_needing(1);
    let f = branch(&lead, "f", "rewrite s/^10$/ten/ lines");
    assert_eq!(verdict(&row(&lead, "f")), "not_ready approval");
    lead.json("approve f");
    lead.idles("approve f");
    commit(&lead, "rewrite 's/^8$/eight\\\nand a half/' lines");
    lead.git("push -q");
    f.git("rebase -q main");
    assert_eq!(verdict(&row(&lead, "f")), "ready");
    for edit in ["rewrite 's/ten/ten /' lines", "chmod +x lines", "printf '\\0' > binary"] {
        commit(&f, edit);
        assert_eq!(row(&lead, "f")["obstacles"][0]["outdated"], 1, "{edit}");
        f.git("reset -q --hard HEAD^");
    }
    lead.json("approve f --revoke");
    assert_eq!(verdict(&row(&lead, "f")), "not_ready approval");
}

#[test]
fn those_who_did_the_work_cannot_approve_it() {
    let lead = project_needing(1);
    let f = branch(&lead, "f", EXTEND);
    f.session("agent").json("note Done");
    f.session("reviewer").refuses("approve", 3, "invalid_transition");
    lead.session("agent").refuses("approve f", 3, "invalid_transition");
    lead.sh("git worktree remove ../f; git worktree add -q ../f f");
    f.refuses("approve", 3, "invalid_transition");
    lead.json("close f");
    lead.json("approve f");
    assert_eq!(verdict(&row(&lead, "f")), "ready");
}

#[test]
fn each_reviewer_counts_once() {
    let lead = project_needing(2);
    branch(&lead, "f", EXTEND);
    lead.json("approve f");
    lead.worktree("desk").json("approve f");
    assert_eq!(row(&lead, "f")["obstacles"][0]["have"], 1);
    lead.session("second").json("approve f");
    assert_eq!(verdict(&row(&lead, "f")), "ready");
}

#[test]
fn a_stack_needs_each_part_approved() {
    let lead = project_needing(1);
    let base = branch(&lead, "base", EXTEND);
    branch(&base, "top", "echo 1 > top");
    base.json("approve top");
    base.json("submit");
    assert_eq!(column(&row(&lead, "top")["obstacles"], "base"), ["base"]);
    lead.json("approve base");
    assert_eq!(verdict(&row(&lead, "top")), "ready");
    lead.sh("git merge -q --no-ff -m merge base; git push -q");
    assert_eq!(verdict(&row(&lead, "top")), "ready");
}

#[test]
fn the_inbox_counts_approvals_as_the_gate_does() {
    let lead = project_with(
        &TestEnv::new(),
        &format!("{RULES}; git config -f .gitworkit workit.approvals 1"),
    );
    let (work, reason) =
        (checked(&lead, "work", EXTEND), || text(&lead.json("inbox")["items"][0]["reason"]));
    work.json("submit");
    assert_eq!(reason(), "to_review");
    lead.json("approve work");
    work.sh("git commit -q --amend -m Reworded; git workit submit");
    assert_eq!(reason(), "to_land");
    commit(&work, EXTEND);
    assert_eq!(reason(), "to_land");
    work.sh("git workit check; git workit submit");
    assert_eq!(reason(), "to_review");
    work.git("commit -q --amend -m Again");
    assert_eq!(reason(), "held");
}

#[test]
fn an_approval_does_not_follow_its_lines_to_a_place_that_looks_alike() {
    let lead = project_needing(1);
    commit(&lead, "printf 'f\\n{\\n}\\ng\\n{\\n}\\n' > code");
    lead.git("push -q");
    let f = branch(&lead, "f", "printf 'f\\n{\\nx\\n}\\ng\\n{\\n}\\n' > code");
    lead.json("approve f");
    commit(&lead, "echo 1 > other");
    lead.git("push -q");
    f.git("rebase -q main");
    assert_eq!(verdict(&row(&lead, "f")), "ready");
    commit(&f, "printf 'f\\n{\\n}\\ng\\n{\\nx\\n}\\n' > code");
    assert_eq!(verdict(&row(&lead, "f")), "not_ready approval");
}
