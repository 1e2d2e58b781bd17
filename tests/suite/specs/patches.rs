//! The text of each change to a spec.

use super::*;

const PATH: &str = "specs/auth/spec.md";

fn project() -> (Dir, Dir) {
    let repo = TestEnv::new().repo("repo");
    let spec = "---\ncode: README\n---\n# Auth\n\n## Tokens\n\n```sh\n# no heading\n```\n\n\
                They last a day.\n\n1\n2\n3\n4\n5\n\n## Sessions\n\nThey end.\n";
    repo.commit(PATH, spec);
    let topic = repo.worktree("topic");
    (repo, topic)
}

fn patches(dir: &Dir) -> Vec<Value> {
    let ops = crate::deltas::row(&dir.json("deltas --patch"), "topic")["ops"].take();
    items(&ops).iter().map(|op| op["patch"].clone()).collect()
}

#[test]
fn it_has_the_headings_and_what_is_not_committed() {
    let (repo, topic) = project();
    commit(&topic, &format!("rewrite 's/a day/an hour/' {PATH}"));
    topic.sh(&format!(r"printf '\n## `Keys`\n\033[2J\n' >> {PATH}"));
    let detail = repo.run("review -w topic").ok();
    assert_snapshot!(&detail[detail.find("Specs").unwrap()..detail.find("Files").unwrap()], @r"
    Specs
      edited  auth  committed, dirty  specs/auth/spec.md
        @@ line 9 @@ Auth › Tokens
         # no heading
         ```

        -They last a day.
        +They last an hour.

         1
         2
        @@ line 20 @@ Auth › Keys
         ## Sessions

         They end.
        +
        +## `Keys`
        +\u{1b}[2J
    ");
    assert_eq!(
        patches(&repo)[0]["hunks"][0]["lines"][3],
        json!({ "old": 12, "new": null, "text": "They last a day." })
    );
    assert!(repo.run("deltas -p").ok().contains("+They last an hour."));
    assert!(!repo.run("deltas --json").ok().contains("hour"));
    let markdown = repo.run("review --format markdown").ok();
    assert!(markdown.contains("\n````diff\n@@ line 9 @@ Auth › Tokens\n # no heading\n ```\n"));
}

#[test]
fn a_huge_or_binary_spec_is_cut_with_a_notice() {
    let (repo, topic) = project();
    topic.write("specs/binary/spec.md", b"a\0b");
    topic.write("specs/huge/spec.md", "x".repeat(2 << 20));
    topic
        .write("specs/long/spec.md", "a line that is long enough to fill a comment\n".repeat(1500));
    topic.write("specs/utf16/spec.md", b"\xff\xfeh\0i\0\r\0\n\0");
    let patches = patches(&repo);
    assert_eq!(
        column(&json!(patches[..3]), "notice"),
        [
            "Not shown: it is binary.",
            "Not shown: it is larger than 1 MiB.",
            "Cut: 500 more changed lines."
        ]
    );
    assert_eq!(patches[3]["hunks"][0]["lines"][0]["text"], "hi");
    let markdown = repo.run("review --format markdown").ok();
    assert!(markdown.len() < 35_000 && markdown.contains("The rest is cut"));
}

#[test]
fn its_lines_turn_the_old_text_into_the_new() {
    let (repo, topic) = project();
    let random = &mut Random(7);
    let mut lines = || Vec::from_iter((0..random.below(40)).map(|_| random.below(5).to_string()));
    let versions = Vec::from_iter((0..20).map(|_| [lines(), lines()]));
    let write = |dir: &Dir, side: usize| {
        for (n, version) in versions.iter().enumerate() {
            dir.write(
                &format!("specs/{n:02}/spec.md"),
                format!("{n}\n{}\n", version[side].join("\n")),
            );
        }
    };
    write(&repo, 0);
    commit(&repo, "");
    topic.git("merge -q main");
    write(&topic, 1);
    for (n, patch) in patches(&repo).iter().enumerate() {
        let path = format!("specs/{n:02}/spec.md");
        let mut text = Vec::from_iter(repo.read(&path).lines().map(String::from));
        let all = Vec::from_iter(items(&patch["hunks"]).iter().flat_map(|it| items(&it["lines"])));
        let index = |number: &Value| number.as_u64().unwrap() as usize - 1;
        for line in all.iter().rev().filter(|line| line["new"].is_null()) {
            assert_eq!(text.remove(index(&line["old"])), line["text"]);
        }
        for line in all.iter().filter(|line| line["old"].is_null()) {
            text.insert(index(&line["new"]), line["text"].as_str().unwrap().into());
        }
        assert_eq!(text, Vec::from_iter(topic.read(&path).lines()), "{path}");
    }
}
