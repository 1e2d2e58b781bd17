//! What `prune` removes, and what it never does.

use super::*;

#[test]
fn it_keeps_all_that_main_does_not_have() {
    let lead = project_and(&TestEnv::new(), "echo trees > .gitignore");
    let cases = [
        ("clean", "mkdir trees; touch trees/ignored", "gone"),
        ("deleted", "rm -r \"$PWD\"", "gone"),
        ("edited", "echo 2 > README", "dirty"),
        ("hidden", "git update-index --assume-unchanged README; echo 2 > README", "dirty"),
        ("untracked", "git config status.showUntrackedFiles no; touch new", "dirty"),
        ("staged", "echo 2 > README; git add README; git show HEAD:README > README", "dirty"),
        ("inner", "git init -q trees/n; git -C trees/n commit -q --allow-empty -m own", "dirty"),
        ("locked", "git worktree lock .", "locked"),
        ("nest", "git worktree add -q --detach trees/inner", "in_use"),
        ("bisecting", "git bisect start", "in_use"),
        ("tasked", "git workit start More", "task"),
        ("faulted", "git workit finding add Unsafe", "finding"),
        ("ahead", "echo 2 > README; git commit -qam more", "unlanded"),
    ];
    let dirs = cases.map(|(name, ..)| branch(&lead, name, &format!("echo 1 > {name}")));
    land(&lead, &cases.map(|(name, ..)| name).join(" "));
    dirs.iter().zip(cases).for_each(|(dir, (_, script, _))| drop(dir.sh(script)));
    lead.worktree("fresh");

    let rehearsal = lead.idles("prune --dry-run");
    assert_eq!(lead.json("prune"), rehearsal);
    let kept = |name| items(&rehearsal["kept"]).into_iter().find(|it| it["branch"] == name);
    for (dir, (name, _, expected)) in dirs.iter().zip(cases) {
        let is_there = (dir.has(""), !lead.git(&format!("branch --list {name}")).is_empty());
        assert_eq!(is_there, (expected != "gone", expected != "gone"), "{name}");
        let reason = kept(name).map(|it| text(&it["reason"]));
        assert_eq!(
            reason.as_deref(),
            Some(expected).filter(|it| !["gone", "unlanded"].contains(it)),
            "{name}"
        );
    }
    assert!(lead.has("../fresh"));
}

#[test]
fn it_closes_the_submitted_tasks_that_reached_main_by_any_road() {
    let lead = project(&TestEnv::new());
    let names = ["merged", "squashed", "deleted", "faulted", "waiting"];
    let ids = names.map(|name| submitted(&lead, name, &format!("echo 1 > {name}")).id("show"));
    add_finding(&lead, "Unsafe -t faulted");
    lead.sh(
        "git merge -q --no-ff merged -m merge
         for name in squashed deleted faulted; do git merge -q --squash $name; git commit -qm $name; done
         git push -q; git worktree remove ../deleted; git branch -qD deleted",
    );
    let here = lead.at("../merged").json("prune");
    assert_eq!(set(items(&here["closed"]).iter().map(text)), set(&ids[..3]));
    assert_eq!(column(&here["kept"], "reason"), ["finding", "in_use"]);
    assert_eq!(
        ids.map(|id| standing(&lead, &id)),
        ["landed verified", "landed verified", "landed verified", "returned", "submitted"]
    );
    assert_eq!(verdict(&row(&lead, "waiting")), "ready");
}
