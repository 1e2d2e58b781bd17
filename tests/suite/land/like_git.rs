//! `land` against `git merge`, `git merge --squash` and `git rebase`, on random histories and settings.
//!
//! `WORKIT_TEST_MERGES=N` runs N seeds.

use super::*;

const FILES: [&str; 4] = ["a.txt", "b.list", "sub/c.list", "sub/d.txt"];
const ATTRIBUTES: [&str; 8] = [
    "*.list merge=union",
    "*.txt merge=union",
    "*.list merge=script",
    "* merge=chatty",
    "*.txt -merge",
    "*.txt text eol=crlf",
    "* text=auto",
    "*.list filter=rot",
];
const SETTINGS: [&str; 7] = [
    "merge.renames false",
    "merge.directoryRenames true",
    "merge.default union",
    "merge.renormalize true",
    "merge.conflictStyle zdiff3",
    "core.autocrlf input",
    "i18n.commitEncoding ISO-8859-1",
];
/// One driver is a file of the checkout. The other prints, and reads what it can.
const DRIVERS: &str = r#"git config merge.script.driver 'sh tools/merge "%A" %O %B'
    git config merge.chatty.driver 'echo 100%%; cat; git merge-file --theirs %A %O %B'
    git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'
    git config core.safecrlf false"#;

/// One commit. Edits keep to a few lines, so that they often meet.
fn step(random: &mut Random, mark: &str) -> String {
    let (file, line) = (random.pick(&FILES), 1 + 5 * random.below(2));
    let change = match random.below(12) {
        0 => format!(
            "echo '{}' > {}.gitattributes",
            random.pick(&ATTRIBUTES),
            random.pick(&["", "sub/"])
        ),
        1 => format!("git mv {file} {file}-{mark}"),
        2 => "git mv sub moved".into(),
        3 => format!("echo {mark} > sub/new-{mark}"),
        4 => "echo same > twice".into(),
        5 => ":".into(),
        6 => format!("chmod +x {file}"),
        _ => format!("test -e {file} && rewrite '{line}s/.*/line {mark}/' {file}"),
    };
    let encoding = "-c i18n.commitEncoding=ISO-8859-1";
    format!(
        r"({change}) 2>/dev/null || :; git add -A
          printf 'Caf\351 {mark}\n\nWhy {mark}.\n\nRefs: {mark}\n' | git {encoding} commit -q --allow-empty -F -"
    )
}

/// Whether it landed.
fn compare(seed: u64, formats: &[Format]) -> bool {
    let mut random = Random(seed);
    let ours = TestEnv::of(*random.pick(formats)).repo("ours");
    let strategy = ["merge", "squash", "rebase"][seed as usize % 3];
    let mut script = format!(
        "{DRIVERS}; git config {}; mkdir sub tools; echo 'git merge-file --ours \"$@\"' > tools/merge
         for file in {}; do seq -f \"$file %g\" 12 > $file; done
         echo '{}' > {}.gitattributes; git add -A; git commit -qm base; git branch f",
        random.pick(&SETTINGS),
        FILES.join(" "),
        random.pick(&ATTRIBUTES),
        random.pick(&["", "sub/"]),
    );
    for side in ["main", "f"] {
        script += &format!("\ngit switch -qf {side}; echo 1 > only-{side}");
        for n in 0..=random.below(4) {
            script += &format!("\n{}", step(&mut random, &format!("{side}{n}")));
        }
    }
    ours.sh(&format!("{script}\ngit switch -qf --detach; cp -R . ../gits"));
    let (gits, old) = (ours.at("../gits"), ours.git("rev-parse main"));
    let story = format!("seed {seed}, {strategy}:\n{script}");

    // With its own tree for a start, git has no reason to call a file modified.
    let run = |script: &str| {
        let script = format!("git update-index --refresh >/dev/null; exec </dev/null; {script}");
        gits.exec("sh", &format!("-c {}", shell_words::quote(&script)), b"")
    };
    gits.git("switch -qf main");
    let merged = run("git merge -q --no-ff --no-edit f");
    if merged.stderr.contains("local changes") {
        return false;
    }
    let tree = (merged.code == 0).then(|| gits.git("rev-parse HEAD^{tree}"));
    let mut expected = tree.clone();
    if strategy == "rebase" && tree.is_some() {
        gits.git("switch -qf f");
        let rebased = run(&format!("git rebase -q --reapply-cherry-picks {old}"));
        if rebased.stderr.contains("changes") {
            return false;
        }
        // One that ends elsewhere than the merge is refused.
        expected =
            tree.filter(|tree| rebased.code == 0 && *tree == gits.git("rev-parse HEAD^{tree}"));
    }

    // It runs where the branch's own attributes are checked out.
    let answer = land(&ours, &format!("f --strategy {strategy}"));
    let found = (landed(&answer) == "f").then(|| ours.git("rev-parse main^{tree}"));
    assert_eq!(found, expected, "{story}\n{answer}\n{merged:#?}");
    let log = |dir: &Dir, format: &str, tip: &str| {
        dir.git(&format!("log --encoding=UTF-8 '--format={format}' {old}..{tip}"))
    };
    match (strategy, &found) {
        ("rebase", Some(_)) => {
            let format = "%T %an %ad %s %(trailers:key=Refs)";
            assert_eq!(log(&ours, format, "main"), log(&gits, format, "HEAD"), "{story}");
        }
        ("squash", Some(_)) => {
            let (message, trailers) = (log(&ours, "%B", "main"), log(&ours, "%(trailers)", "main"));
            assert!(
                log(&gits, "%B", "f").lines().all(|line| message.contains(line)),
                "{story}\n{message}"
            );
            assert!(
                log(&gits, "%(trailers)", "f").lines().all(|line| trailers.contains(line)),
                "{story}"
            );
        }
        _ => {}
    }
    found.is_some()
}

#[test]
fn it_gives_main_what_git_would() {
    let seeds = std::env::var("WORKIT_TEST_MERGES").map_or(18, |seeds| seeds.parse().unwrap());
    let formats = formats();
    let landed = (0..seeds).filter(|&seed| compare(seed, &formats)).count();
    announce(&format!("{seeds} seeds: {landed} landed as with git"));
    assert!(landed > 0);
}

#[test]
fn a_review_merges_by_mains_attributes_wherever_it_runs() {
    let lead = project(&TestEnv::new());
    let f = branch(&lead, "f", "echo f > README; echo 'README merge=union' > .gitattributes");
    commit(&lead, "echo main > README");
    lead.git("push -q");
    assert_eq!([&lead, &f].map(|dir| row(dir, "f")["merge"].take()), ["conflict"; 2]);
    commit(&lead, "echo 'README merge=union' > .gitattributes");
    lead.sh("git push -q; git switch -q --detach HEAD^");
    assert_eq!(row(&lead, "f")["merge"], "clean");
}

#[test]
fn a_fixup_is_folded_by_a_squash_and_named_otherwise() {
    for (strategy, warnings) in [("merge", 1), ("rebase", 1), ("squash", 0)] {
        let lead = project(&TestEnv::new());
        branch(&lead, "f", "echo 1 > a").sh("echo 2 > a; git commit -qa --fixup HEAD");
        let answer = land(&lead, &format!("f --strategy {strategy}"));
        assert_eq!(answer["warnings"].to_string().matches("fixup! change").count(), warnings);
    }
}

#[test]
fn a_merge_driver_that_cannot_be_started_is_no_conflict() {
    let lead = project_and(&TestEnv::new(), "echo 'README merge=absent' > .gitattributes");
    submitted(&lead, "f", "echo f > README");
    commit(&lead, "echo main > README");
    lead.git("config merge.absent.driver 'no-such-driver %A'");
    let answer = land(&lead, "--all");
    assert!(
        refusals(&answer) == "f: unknown" && answer.to_string().contains("no-such-driver"),
        "{answer}"
    );
    lead.git("config merge.absent.driver 'cp %B %A'");
    assert_eq!(outcome(&lead, "--all"), ["f", ""]);
}
