//! Each command that an obstacle or the inbox prints is run as printed, where it was printed.

use super::*;

/// For the scenes. `on NAME` goes to a new worktree with a task, and `feat` is the one that is judged.
const WORDS: &str = r#"
    top=$PWD
    on() { git worktree add -q -b "$1" "$top/../the $1"; cd "$top/../the $1"; git workit start "$1"; }
    back() { cd "$top/../the $1"; }
    save() { git add -A; git commit -qm "Save $*"; }
    hand_in() { git workit check; git workit submit; }
    work() { on "$1"; echo "$1" > "$1"; save "$1"; hand_in; }
    on_main() { (cd "$top"; eval "$1"; save main; git push -q); }
    add() { git workit add "$@" | cut -d" " -f2; }
    rule() { on_main "git config -f .gitworkit workit.$1 $2"; }
    finding() { git workit show --json | python3 -c 'import json,sys; print(json.load(sys.stdin)["task"]["findings"][0]["id"])'; }
    fault() { (cd "$top"; WORKIT_SESSION_ID=reviewer git workit finding add Wrong -t feat); }
"#;

/// A kind, a scene in which `feat` has it, and what the hint asks for in words, to do beforehand.
const OBSTACLES: &[(&str, &str, &str)] = &[
    ("check", "on feat; echo 1 > feat; save", ""),
    ("check", "on feat; echo 1 > feat; save; git workit check --name tests -- true", ""),
    ("finding", "work feat; fault", "echo 2 > feat; save"),
    (
        "unfixed",
        "work feat; fault; git workit finding resolve $(finding) --as fixed --why Done",
        "echo 2 > feat; save",
    ),
    (
        "disputed",
        "work feat; fault; git workit finding resolve $(finding) --as dismissed --why No",
        "",
    ),
    ("approval", "rule approvals 1; work feat", ""),
    ("approval", "rule approvals 1; work base; work feat", ""),
    ("protected", "rule protect feat; work feat", ""),
    ("deleted", "work base; work feat; git workit pause base; git workit delete base --yes", ""),
    ("blocked", "work feat; git workit note --blocker Legal", ""),
    ("needs_input", "work feat; git workit ask 'Which?'", ""),
    ("paused", "work feat; git workit pause", ""),
    ("stopped", "work feat; git workit close --outcome stopped", ""),
    ("stopped", "work base; work feat; git workit close base --outcome stopped", ""),
    ("conflict", "work feat; on_main 'echo other > feat'", ""),
    ("withdrawn", "work feat; git reset -q --hard main; echo 2 > other; save", ""),
    ("unfinished_base", "on base; echo 1 > base; save; git workit check; work feat", ""),
    (
        "base_changed",
        "work base; work feat; back base; echo 2 > base; git commit -qa --amend -m New; hand_in",
        "",
    ),
    (
        "undoes_base",
        "work base; echo 1 > debug; save; hand_in; cd $top; on feat; echo 1 > feat; save feat
         git cherry-pick main..base; git revert --no-edit HEAD; hand_in",
        "",
    ),
    ("entangled", "work feat; work upper; back feat; git merge -q upper; hand_in", ""),
    ("unpushed_base", "echo 1 > local; save; work feat; git -C $top reset -q --hard HEAD^", ""),
    (
        "other_branch",
        "git switch -qc release; echo 1 > old; save; git push -qu origin release
         on feat; echo 1 > feat; save feat; git workit check; git -C $top switch -q main",
        "",
    ),
    (
        "reverted",
        "work feat; on_main 'git merge -q --squash feat'; on_main 'git revert -n HEAD'",
        "",
    ),
    (
        "partly_merged",
        "on feat; echo 1 > feat; echo 1 > bug; save; git workit check
         on_main 'git merge -q --squash feat'; rm bug; save; git workit check",
        "",
    ),
    (
        "lossy_merge",
        "on feat; echo 1 > feat; save; on_main 'echo 1 > news'; git merge -q -s ours -m Merge main; git workit check",
        "",
    ),
    (
        "amends_main",
        "on_main 'echo 1 > a; echo 1 > b'; on feat; git rm -q b; git commit -q --amend --no-edit; git workit check",
        "",
    ),
    (
        "drift",
        r"on_main 'mkdir -p specs/a; printf -- ---\\ncode:\ lines\\n---\\n > specs/a/spec.md'; rule drift true
          on feat; echo 1 >> lines; save; git workit check",
        "",
    ),
];

/// The commands in a hint, for each of the ways out that it offers.
fn ways_in(hint: &str) -> Vec<Vec<String>> {
    let commands = |way: &str| {
        let quoted = way.split('`').skip(1).step_by(2);
        Vec::from_iter(quoted.filter(|it| it.starts_with("git ")).map(String::from))
    };
    hint.split("; or ").map(commands).filter(|it| !it.is_empty()).collect()
}

fn hints(reader: &Dir, kind: &str) -> Vec<String> {
    let review = reader.json("review");
    let rows = [items(&review["worktrees"]), items(&review["branches"])].concat();
    let rows = rows.iter().filter(|it| it["task"]["title"] == "feat");
    let obstacles = rows.flat_map(|it| items(&it["obstacles"]));
    obstacles.filter(|it| it["kind"] == kind).map(|it| text(&it["hint"])).collect()
}

/// Takes one way out, and says how many there are.
fn follow(&(kind, scene, in_words): &(&str, &str, &str), place: &str, way: usize) -> usize {
    let env = TestEnv::new();
    let (lead, mate) = pair(&env, "");
    lead.sh(&format!("{WORDS}\n{scene}"));
    let feat = lead.at("../the feat");
    let reader = match place {
        "its worktree" => feat.clone(),
        "another worktree" => lead.session("reviewer"),
        _ => {
            feat.sh("git push -q origin feat; git workit sync");
            catch_up(&mate);
            mate
        }
    };
    let Some(hint) = hints(&reader, kind).into_iter().next() else {
        // A teammate sees only what is submitted, and no author's branch.
        assert_eq!(place, "another clone", "no {kind} in: {}", reader.run("review").stdout);
        return 0;
    };
    let ways = ways_in(&hint);
    let Some(commands) = ways.get(way) else { return 0 };
    if place != "another clone" && hint.split("; or ").next().unwrap().contains(&commands[0]) {
        feat.sh(&format!("{WORDS}\n{in_words}"));
    }
    for command in commands {
        let output = reader.exec("sh", &format!("-c {}", shell_words::quote(command)), b"");
        if kind == "conflict" && output.code == 3 && command.ends_with("restack") {
            feat.sh("echo both > feat; git add feat; GIT_EDITOR=true git rebase --continue");
            continue;
        }
        assert_eq!(output.code, 0, "{kind} from {place}: {hint}\n{output:#?}");
    }
    let is_only_a_start =
        commands[0].ends_with("--worktree") || commands[0].contains("--outcome stopped");
    assert!(
        is_only_a_start || !hints(&reader, kind).contains(&hint),
        "{kind} from {place} stays: {hint}"
    );
    ways.len()
}

/// Each way out of each obstacle.
fn follow_all(place: &str) {
    let mut followed = 0;
    for obstacle in OBSTACLES {
        let ways = follow(obstacle, place, 0);
        (1..ways).for_each(|way| assert_eq!(follow(obstacle, place, way), ways));
        followed += ways;
    }
    assert!(followed >= 12, "only {followed} hints had a command");
}

#[test]
fn a_hint_works_in_the_branchs_own_worktree() {
    follow_all("its worktree");
}

#[test]
fn a_hint_works_in_another_worktree() {
    follow_all("another worktree");
}

#[test]
fn a_hint_works_in_another_clone() {
    follow_all("another clone");
}

#[test]
fn the_scenes_cover_the_obstacles_of_the_manual() {
    let manual = include_str!("../../../docs/review.md");
    let table = manual.split("### Obstacles").nth(1).unwrap().split("###").next().unwrap();
    let cells = table.lines().filter_map(|line| line.split('|').nth(1)).skip(2);
    let kinds = set(cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)));
    let without_command = ["turn_failed", "dirty", "bad_rules", "broken_rules", "main_red"];
    let in_other_tests =
        ["need_reverted", "after_landing", "retargeted", "held_base", "not_pushed", "pull_request"];
    let about_the_clone = ["main_protected", "error", "unknown"];
    let here = OBSTACLES.iter().map(|it| it.0);
    assert_eq!(
        kinds,
        set(here.chain(without_command).chain(in_other_tests).chain(about_the_clone))
    );
}

#[test]
fn the_inbox_has_a_teammates_commits_fetched() {
    let env = TestEnv::new();
    let (lead, mate) = pair(&env, "");
    pushed(&mate, "feat", "echo 1 > feat");
    lead.json("sync");
    assert_eq!(reasons(&lead), ["held feat"]);
    let hint = text(&lead.json("review")["branches"][0]["obstacles"][0]["hint"]);
    let command = text(&lead.json("inbox")["items"][0]["command"]);
    assert_eq!(ways_in(&hint)[0], [&*command]);
    lead.sh(&command);
    assert_eq!(reasons(&lead), ["to_land feat"]);
}

#[test]
fn a_hint_of_a_refused_landing_works() {
    let scenes = [
        ("after_landing", "work feat; echo 1 > more; save; git workit land feat", "feat"),
        (
            "held_base",
            "on first; echo 1 > base; save; hand_in; cd $top; work base; work feat",
            "--all --dry-run",
        ),
        (
            "retargeted",
            "git push -q origin main:old; work feat; git workit edit --parent $(add Ports --onto old)",
            "feat",
        ),
        ("no_changes", "on feat", "feat"),
        (
            "not_linear",
            "on feat; echo 1 > feat; save; on_main 'echo 1 > news'; git merge -q --no-commit main
             echo 1 > evil; save; hand_in",
            "feat --strategy rebase",
        ),
    ];
    for (kind, scene, arguments) in scenes {
        let env = TestEnv::new();
        let (lead, _) = pair(&env, "");
        lead.sh(&format!("{WORDS}\n{scene}"));
        let answer = lead.run(&format!("land {arguments} --json")).json();
        let obstacles =
            items(&answer["refused"]).into_iter().flat_map(|it| items(&it["obstacles"]));
        let obstacle = obstacles.into_iter().find(|it| it["kind"] == kind);
        let hint = text(&obstacle.unwrap_or_else(|| panic!("no {kind} in {answer}"))["hint"]);
        for command in &ways_in(&hint)[0] {
            let output = lead.exec("sh", &format!("-c {}", shell_words::quote(command)), b"");
            assert_eq!(output.code, 0, "{hint}\n{output:#?}");
        }
    }
}

/// A reason, a scene that gives it, and what its command prints or the reason that it leaves.
const INBOX: &[(&str, &str, &str)] = &[
    ("question", "on feat; git workit ask 'Which?'", ""),
    ("blocked", "on feat; git workit note --blocker Legal", ""),
    (
        "failed",
        "on feat; git workit turn start; git workit turn finish --status failed --summary Tokens",
        "",
    ),
    ("dead", "on feat; git workit turn start --request Go", ""),
    ("to_review", "rule approvals 1; work feat; git workit submit --push", "+feat"),
    ("held", "work feat; git workit submit --push; on_main 'echo other > feat'", "conflicts with"),
    ("held", "on feat; git workit check; git workit submit --push; on_main 'echo 1 > news'", ""),
    ("to_land", "work feat; git workit submit --push", ""),
    ("returned", "work feat; git workit submit --push; fault", "Claimed"),
    ("returned", "work feat; git workit land feat --push; fault", ""),
    (
        "reverted",
        "work feat; git workit land feat --push --strategy squash; on_main 'git revert -n HEAD; git commit -qm Revert; date > x'",
        "",
    ),
    ("to_close", "git workit close $(add part --parent $(add feat)) --outcome stopped", ""),
    ("lapsed", "git workit claim $(add feat) --ttl 1m", ""),
    ("overdue", "git workit add feat --due 1h", ""),
    (
        "flaky",
        "on feat; git workit check --name x -- test -e ~/x || touch ~/x; git workit check --name x -- test -e ~/x",
        "test -e",
    ),
];

#[test]
fn the_inboxs_commands_work_in_the_clone_that_has_the_work_and_in_another() {
    for (reason, scene, left) in INBOX {
        for is_teammate in [false, true] {
            let env = TestEnv::new();
            let (lead, mate) = pair(&env, "");
            lead.session("agent").sh(&format!("{WORDS}\n{scene}\ngit workit sync"));
            let reader = if is_teammate { mate } else { lead }.later(120);
            catch_up(&reader);
            assert_eq!(reasons(&reader), [format!("{reason} feat")], "{scene}");
            let printed = reader.sh(&text(&reader.json("inbox")["items"][0]["command"]));
            let after = reasons(&reader).concat();
            let has_worked = match *left {
                "" => after.is_empty(),
                left => printed.contains(left) || after.starts_with(left),
            };
            assert!(has_worked, "{reason} {is_teammate}: {printed}\n{after}");
        }
    }
}
