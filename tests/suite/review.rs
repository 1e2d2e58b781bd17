//! Reviews of worktrees and revisions.

use insta::assert_snapshot;
use serde_json::json;

use crate::deltas::{row, spec};
use crate::harness::*;
use crate::looks::seen;

/// Four worktrees: one ready, one in conflict, and two on one spec, of which one has stale evidence.
pub fn busy_project(env: &TestEnv) -> Dir {
    let repo = env.repo("repo");
    repo.write("specs/auth/spec.md", spec("auth"));
    repo.commit("src/old.rs", &spec("old"));
    let ready = repo.worktree("ready");
    ready.git("mv src/old.rs src/new.rs");
    ready.commit("logo.png", "\0binary");
    for line in ["start 'Rename the module'", "require tests", "check --name tests -- true"] {
        ready.json(line);
    }
    repo.worktree("clash").commit("README", "theirs\n");
    let stale = repo.worktree("stale");
    stale.commit("specs/auth/spec.md", "tokens\n");
    for line in [
        "start 'Use tokens'",
        "require tests",
        "check --name tests -- true",
        "note Drafted --next 'Ask for review'",
    ] {
        stale.json(line);
    }
    repo.worktree("rival").write("specs/auth/spec.md", "cookies\n");
    repo.commit("README", "ours\n");
    stale.git("rebase -q main");
    repo
}

#[test]
fn one_view_of_every_worktree() {
    let repo = busy_project(&TestEnv::new());
    assert_snapshot!(seen(&repo, "review"), @r"
    main   no changes  ↑0 ↓0
    clash  conflict    ↑1 ↓1  1 file +1 -1
    ready  ready       ↑1 ↓1  2 files +0 -0          Rename the module
    rival  dirty       ↑0 ↓1  1 dirty        1 spec
    stale  not ready   ↑1 ↓0  1 file +1 -12  1 spec  Use tokens

    Can land, in this order: ready (not submitted)

    In the way
      clash  conflicts with main in README
      rival  not committed: specs/auth/spec.md
      stale  tests is stale

    Notes
      ready  ready, not yet tested with main
             not submitted

    Overlaps
      spec auth  rival, stale

    Against main (<id....>). `git workit review -w BRANCH` has the detail.
    [exit 0]
    ");
    assert_snapshot!(seen(&repo, "review stale"), @r"
    stale  not ready  ↑1 ↓0 against main  1 file +1 -12
      tests is stale
        run `git -C /env/stale workit check --name tests -- COMMAND`

    <id....> Use tokens
    active · P2 · stale · updated just now

    Progress  Drafted
    Next      Ask for review

    Evidence
      !  <id....>  tests  just now  passed, stale: README changed; 2 commits not seen

    Specs
      edited  auth  committed  specs/auth/spec.md
        @@ line 1 @@
        -auth auth auth: rule 0
        -auth auth auth: rule 1
        -auth auth auth: rule 2
        -auth auth auth: rule 3
        -auth auth auth: rule 4
        -auth auth auth: rule 5
        -auth auth auth: rule 6
        -auth auth auth: rule 7
        -auth auth auth: rule 8
        -auth auth auth: rule 9
        -auth auth auth: rule 10
        -auth auth auth: rule 11
        +tokens

    Files
      edited  +1 -12  specs/auth/spec.md
    [exit 0]
    ");
    assert_snapshot!(seen(&repo, "deltas"), @r"
    rival  /env/rival
      edited  auth  dirty  specs/auth/spec.md

    stale  /env/stale
      edited  auth  committed  specs/auth/spec.md

    3 worktrees with no spec changes against main
    [exit 0]
    ");

    assert!(repo.run("review -w rival").ok().ends_with(
        "Overlaps\n  stale  spec auth, specs/auth/spec.md\n\nUncommitted\n  specs/auth/spec.md"
    ));

    let review = repo.json("review");
    let ready = row(&review, "ready");
    assert_eq!(
        (&ready["ahead"], &ready["behind"], &ready["merge"]),
        (&json!(1), &json!(1), &json!("clean"))
    );
    assert_eq!(
        ready["files"],
        json!([
            { "status": "added", "path": "logo.png", "from": null, "added": null, "removed": null },
            { "status": "moved", "path": "src/new.rs", "from": "src/old.rs", "added": 0, "removed": 0 },
        ])
    );
    assert_eq!(row(&review, "clash")["conflicts"], json!(["README"]));
    let stale = row(&review, "stale");
    assert_eq!(
        (column(&stale["overlaps"], "branch"), &stale["overlaps"][0]["specs"]),
        (vec!["rival".into()], &json!(["auth"]))
    );
    let rebased_away = json!({ "files": ["README"], "commits": 2, "changed_during_run": false });
    assert_eq!(stale["task"]["evidence"][0]["stale"], rebased_away);

    repo.sh("git reflog expire --expire=all --all && rm -f .git/worktrees/stale/ORIG_HEAD && git gc -q --prune=now");
    let evidence = row(&repo.json("review"), "stale")["task"]["evidence"][0].take();
    assert_eq!(
        (&evidence["freshness"], &evidence["stale"]["commits"]),
        (&json!("stale"), &json!(null))
    );
}

#[test]
fn check_gates_revisions_in_a_bare_clone() {
    let env = TestEnv::new();
    let repo = busy_project(&env);
    repo.git("update-ref refs/pull/7/head stale");
    env.root().git("clone -q --mirror repo ci.git");
    let ci = env.root().at("ci.git");
    ci.git("branch -qD stale");
    assert_eq!(
        ci.json("review ready --check")["worktrees"][0]["task"]["evidence"][0]["freshness"],
        "fresh"
    );
    ci.refuses("review clash --check", 3, "requirements_unmet");
    ci.refuses("review nonesuch --check", 3, "requirements_unmet");
    assert_eq!(ci.json("review refs/pull/7/head")["worktrees"][0]["merge"], "clean");
    ci.git("update-ref refs/remotes/origin/stale refs/pull/7/head");
    for revision in ["origin/stale", "refs/pull/7/head"] {
        ci.refuses(&format!("review {revision} --check"), 3, "requirements_unmet");
    }
    ci.json("finding add 'Too slow' -t ready");
    ci.refuses("review ready --check", 3, "requirements_unmet");
    ci.json("close ready --outcome stopped");
    ci.refuses("review ready --check", 3, "requirements_unmet");
    let commit = ci.git("rev-parse ready");
    ci.git("branch -qD ready");
    assert_eq!(
        ci.json(&format!("review {commit}"))["worktrees"][0]["task"]["title"],
        "Rename the module"
    );
}

#[test]
fn a_git_failure_is_never_a_clean_merge() {
    let repo = busy_project(&TestEnv::new());
    let blob = repo.git("rev-parse clash:README");
    repo.sh(&format!("rm .git/objects/{}/{}", &blob[..2], &blob[2..]));
    assert_eq!(
        column(&repo.json("review clash ready")["worktrees"], "merge"),
        ["unknown", "clean"]
    );
}

#[test]
fn stored_text_stays_text_in_markdown() {
    let repo = TestEnv::new().repo("repo");
    let work = repo.worktree("work");
    work.commit("a|b.rs", "");
    work.pipe("start -", b"<img src=x> | [link](https://example.com) @team #1 `code`\n# heading");
    work.json("finding add '</details> **bold**'");
    assert_snapshot!(seen(&repo, "review work --format markdown --check"), @r"
    ## Review against main

    | Branch | State | Commits | Changes | Task |
    |---|---|---|---|---|
    | work | not ready | ↑1 ↓0 | 1 file +0 -0 | &lt;img src=x&gt; \| \[link\](https:&#8203;//example.com) \@&#8203;team \#&#8203;1 \`code\` \#&#8203; heading |

    No branch can land.

    ### work

    - **In the way:** finding <id....> is open: “&lt;/details&gt; \*\*bold\*\*”

    <details><summary>1 file +0 -0</summary>

    | File | Change | Added | Removed |
    |---|---|--:|--:|
    | a\|b.rs | added | 0 | 0 |

    </details>
    [stderr]
    error: not ready to land: work
    hint: mend what the review lists as in the way, then run it again
    [exit 3]
    ");
}

#[test]
fn it_writes_nothing_and_starts_no_process_for_a_clean_worktree() {
    for format in storages() {
        let repo = busy_project(&TestEnv::of(format));
        repo.write("../home/.config/git/ignore", "*.tmp\n");
        let commands = |line: &str| {
            let trace = repo.path.with_file_name("trace");
            let _ = std::fs::remove_file(&trace);
            let files = "find .. -type f ! -name trace ! -path '*/workit/cache/*' -exec ls -li --time-style=full-iso {} +";
            let before = repo.sh(files);
            repo.with("GIT_TRACE", trace.display()).json(line);
            assert_eq!(repo.sh(files), before);
            repo.read("../trace")
                .lines()
                .filter_map(|line| {
                    Some(line.split("built-in: git ").nth(1)?.split(' ').next()?.to_owned())
                })
                .collect::<Vec<_>>()
        };
        repo.json("review");
        let (review, deltas) = (commands("review").len(), commands("deltas"));
        for (name, times) in [("diff-tree", 1), ("rev-list", 0)] {
            assert_eq!(deltas.iter().filter(|it| *it == name).count(), times, "{deltas:?}");
        }
        for n in 0..4 {
            let worktree = repo.worktree(&format!("more{n}"));
            worktree.commit("specs/auth/spec.md", &n.to_string());
            worktree.write("ignored.tmp", "");
            worktree.json("check --name tests -- true");
        }
        repo.json("review");
        assert_eq!((commands("review").len(), commands("deltas").len()), (review, deltas.len()));
    }
}

/// The rules, stated slowly in plain git for the worktree that it runs in.
const ORACLE: &str = r#"
    B=$(git merge-base main HEAD)
    cp "$(git rev-parse --git-path index)" ../index
    S=$(GIT_INDEX_FILE=$PWD/../index sh -c 'git add -A && git write-tree')
    echo $B $(git rev-list --left-right --count HEAD...main) $(git merge-tree --write-tree main HEAD >/dev/null && echo clean || echo conflict)
    echo $(git diff --name-only -M $B HEAD)
    differ() { ! git diff --quiet --no-renames $1 $2 -- $from $to; }
    git diff --name-status -M -l0 $B $S -- ':(glob)specs/**/spec.md' | while read status from to; do
        differ $S main || continue
        case $status in A) git cat-file -e main:$from 2>/dev/null && op=edited || op=added;; D) op=deleted;; R*) op=moved;; *) op=edited;; esac
        echo $op ${to:-$from} $(differ $B HEAD && echo committed) $(differ HEAD $S && echo dirty) $(differ $B main && echo diverged)
    done
"#;

#[test]
fn it_equals_plain_git_on_random_repositories() {
    for seed in 0..5 {
        let random = &mut Random(seed);
        let repo = TestEnv::new()
            .repo("repo")
            .with("GIT_COMMITTER_DATE", if seed % 2 == 0 { "2020-01-01T00:00:00" } else { "" });
        for name in ["a", "b", "c"] {
            repo.commit(&format!("specs/{name}/spec.md"), &spec(name));
        }
        let dirs = [repo.clone(), repo.worktree("one"), repo.worktree("two")];
        for step in 0..40 {
            let [from, to] =
                [(); 2].map(|()| format!("specs/{}", random.pick(&["a", "b", "c", "d", "e"])));
            let other = random.pick(&["main", "main~", "one", "one~", "two"]);
            let change = match random.below(8) {
                0..=2 => format!("mkdir -p {to} && echo {} >> {to}/spec.md", step % 3),
                3 => format!("test -e {to} || mv {from} {to}"),
                4 => format!("rm -rf {from}"),
                5 => format!("echo {step} > code{}", step % 2),
                _ => format!("git merge -q -X ours --no-edit {other} || git merge --abort"),
            };
            let commit = if random.below(4) > 0 { "git add -A; git commit -qm step" } else { "" };
            random.pick(&dirs).sh(&format!("set +e; {change}\n{commit}\ntrue"));
        }
        let review = repo.json("review");
        for (dir, branch) in dirs.iter().zip(["main", "one", "two"]) {
            let row = row(&review, branch);
            let mut lines = vec![
                format!(
                    "{} {} {} {}",
                    text(&row["base"]),
                    row["ahead"],
                    row["behind"],
                    text(&row["merge"])
                ),
                column(&row["files"], "path").join(" "),
            ];
            lines.extend(items(&row["ops"]).iter().map(|op| {
                let flags =
                    ["committed", "dirty", "diverged"].into_iter().filter(|flag| op[flag] == true);
                format!(
                    "{} {} {}",
                    text(&op["op"]),
                    text(&op["path"]),
                    flags.collect::<Vec<_>>().join(" ")
                )
            }));
            assert_eq!(lines.join("\n").trim_end(), dir.sh(ORACLE), "seed {seed}, {branch}");
        }
    }
}

#[test]
fn of_criss_cross_bases_it_takes_the_one_that_git_does() {
    for seed in 0..3 {
        let repo = TestEnv::new().repo("repo");
        let commits = crate::reach::random_graph(&repo, &mut Random(seed), 60);
        let (main, heads) = (
            commits.iter().max_by_key(|tip| repo.git(&format!("rev-list {tip}")).len()).unwrap(),
            commits.join(" "),
        );
        let expected = repo
            .sh(&format!("for head in {heads}; do git merge-base {main} $head || echo null; done"));
        assert_eq!(
            column(&repo.json(&format!("deltas --main {main} {heads}"))["worktrees"], "base")
                .join("\n"),
            expected
        );
    }
    let repo = TestEnv::new().repo("repo");
    let work = repo.worktree("work");
    let sides = [repo.commit("a", ""), work.commit("b", "")];
    repo.git(&format!("merge -q --no-edit {}", sides[1]));
    work.git(&format!("merge -q --no-edit {}", sides[0]));
    assert_eq!(repo.git("merge-base --all main work").lines().count(), 2);
    assert_eq!(row(&repo.json("deltas"), "work")["base"], repo.git("merge-base main work"));
}

#[test]
fn a_squashed_branch_has_landed_and_overlaps_nothing() {
    let repo = TestEnv::new().repo("repo");
    repo.worktree("done").commit("code", "new\n");
    let landed = || row(&repo.json("review"), "done")["landed"].take();
    assert_eq!(landed(), false);
    repo.sh("git merge -q --squash done && git commit -qm squashed");
    repo.worktree("next").commit("code", "newer\n");
    assert_eq!(landed(), true);
    assert_eq!(row(&repo.json("review"), "next")["overlaps"], json!([]));
}
