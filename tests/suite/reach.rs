//! `reach` against `git merge-base --is-ancestor`.

use serde_json::json;

use crate::harness::*;

/// A random graph with several roots and with dates in no order. No ref reaches it.
pub fn random_graph(repo: &Dir, random: &mut Random, size: usize) -> Vec<String> {
    let mut stream = String::new();
    for n in 1..=size {
        stream += &format!(
            "commit refs/graph/{n}\nmark :{n}\ncommitter T <t@example.com> {} +0000\ndata <<END\n{n}\nEND\n",
            1000 + random.below(50)
        );
        let parents = set((0..*random.pick(&[0, 1, 1, 1, 1, 2, 2, 3]))
            .filter(|_| n > 1)
            .map(|_| n - 1 - random.below((n - 1).min(6))));
        stream.extend(
            parents.iter().enumerate().map(|(k, parent)| {
                format!("{} :{parent}\n", if k == 0 { "from" } else { "merge" })
            }),
        );
    }
    repo.exec("git", "fast-import --quiet", stream.as_bytes()).ok();
    let commits = repo.git(&format!(
        "rev-parse {}",
        (1..=size).map(|n| format!("refs/graph/{n} ")).collect::<String>()
    ));
    repo.sh("git for-each-ref --format='delete %(refname)' refs/graph | git update-ref --stdin");
    commits.lines().map(String::from).collect()
}

#[test]
fn it_equals_git_on_random_graphs_with_replacements() {
    for seed in 0..4 {
        let random = &mut Random(seed);
        let repo = TestEnv::of(if seed % 2 == 0 { SHA1 } else { SHA256 }).repo("repo");
        let commits = random_graph(&repo, random, 30);
        for _ in 0..4 {
            let n = 2 + random.below(28);
            repo.git_status(&format!(
                "replace -f --graft {} {}",
                commits[n],
                commits[random.below(n)]
            ));
        }
        repo.write(".git/info/grafts", format!("{} {}\n", commits[20], commits[random.below(20)]));
        let pairs: String = (0..80)
            .map(|_| format!("{} {}\n", random.pick(&commits), random.pick(&commits)))
            .collect();
        for repo in [repo.clone(), repo.with("GIT_NO_REPLACE_OBJECTS", 1)] {
            let oracle = "-c 'while read a b; do git merge-base --is-ancestor $a $b 2>/dev/null && echo true || echo false; done'";
            let expected = repo.exec("sh", oracle, pairs.as_bytes()).ok();
            assert!(expected.contains("true") && expected.contains("false"));
            assert_eq!(
                column(&repo.pipe("reach --stdin", pairs.as_bytes())["answers"], "reachable")
                    .join("\n"),
                expected,
                "seed {seed}"
            );
        }
    }
}

#[test]
fn more_ancestors_than_one_pass_holds() {
    let repo = TestEnv::new().repo("repo");
    let commits = random_graph(&repo, &mut Random(9), 1200);
    let tip = commits
        .iter()
        .rev()
        .take(20)
        .max_by_key(|tip| repo.git(&format!("rev-list {tip}")).len())
        .unwrap();
    let reached = set(repo.git(&format!("rev-list {tip}")).lines());
    let pairs: String = commits.iter().map(|commit| format!("{commit} {tip}\n")).collect();
    let expected: Vec<_> =
        commits.iter().map(|commit| reached.contains(commit).to_string()).collect();
    assert_eq!(
        column(&repo.pipe("reach --stdin", pairs.as_bytes())["answers"], "reachable"),
        expected
    );
}

#[test]
fn what_cannot_be_known_is_null_and_spoils_nothing_else() {
    let env = TestEnv::new();
    let repo = env.repo("repo");
    repo.commit("a", "1");
    repo.sh("git branch side && git tag -a v1 -m release");
    repo.commit("a", "2");
    let input =
        format!("v1 main\r\n\r\n{} main\n--all main\n^main main\nmain side", "1".repeat(40));
    let answers = &repo.pipe("reach --stdin", input.as_bytes())["answers"];
    assert_eq!(column(answers, "reachable"), ["true", "null", "null", "null", "false"]);
    assert!(answers[1]["reason"].is_string() && answers[0]["reason"].is_null());
    assert!(
        repo.exec(BINARY, "reach --stdin --json", b"main side\nlonely\n")
            .error(2, "invalid_input")
            .contains("line 2")
    );

    env.root().git(&format!(
        "clone -q --depth 1 --no-single-branch file://{} shallow",
        repo.path.display()
    ));
    let shallow = env.root().at("shallow");
    assert_eq!(shallow.json("reach origin/side main")["answers"][0]["reachable"], json!(null));
    shallow.git("fetch -q --unshallow");
    assert_eq!(shallow.json("reach origin/side main")["answers"][0]["reachable"], true);
}
