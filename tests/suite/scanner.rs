//! What counts as a checkout's content, with `git add -A` as the oracle.

use crate::harness::*;

fn freshness(repo: &Dir) -> String {
    column(&repo.task("show")["evidence"], "freshness").pop().unwrap()
}

const SUBMODULE: &str = "git init -q ../sub; (cd ../sub; echo 1 > a; git add a; git commit -qm a)
    git submodule -q add ../sub sub; git commit -qm sub";
const TWO_FOLDERS: &str =
    "mkdir in out; echo 1 > in/a; echo 1 > out/a; git add -A; git commit -qm two";

#[test]
fn an_edit_that_a_check_could_read_is_never_fresh() {
    let sparse = |flags: &str| format!("{TWO_FOLDERS}; git sparse-checkout set {flags} in");
    for (before, scope, edit) in [
        ("git update-index --skip-worktree README".into(), "", "echo two > README"),
        ("git update-index --skip-worktree README".into(), "", "rm README"),
        ("git update-index --assume-unchanged README".into(), "", "echo hallo > README"),
        (
            "echo README > .gitignore; git update-index --skip-worktree README".into(),
            "",
            "echo two > README",
        ),
        (sparse(""), "", "mkdir out; echo 2 > out/a"),
        (sparse("--sparse-index"), "", "mkdir out; echo 2 > out/a"),
        (sparse("--sparse-index"), "", "mkdir out; echo 1 > out/new"),
        (sparse(""), "", "git sparse-checkout disable"),
        (
            "git init -q in; cd in; echo 1 > a; git add a; git commit -qm a".into(),
            "",
            "echo 2 > in/a",
        ),
        ("git init -q in".into(), "", "echo 1 > in/a"),
        (SUBMODULE.into(), "--scope README --scope sub/a", "echo 2 > sub/a"),
        (SUBMODULE.into(), "", "git submodule -q deinit sub"),
        (format!("{SUBMODULE}; git submodule -q deinit sub"), "", "echo 1 > sub/a"),
        (SUBMODULE.into(), "", "cd sub; git update-index --skip-worktree a; echo 2 > a"),
    ] {
        let repo = TestEnv::new().repo("repo");
        repo.sh(&before);
        repo.json(&format!("check --name c {scope} -- true"));
        assert_eq!(freshness(&repo), "fresh", "{before}");
        repo.sh(edit);
        assert_eq!(freshness(&repo), "stale", "{before}; {edit}");
    }
}

#[test]
fn another_worktree_inside_a_checkout_is_no_part_of_it() {
    let repo = TestEnv::new().repo("repo");
    repo.json("check --name c -- true");
    repo.git("worktree add -q -b inner trees/inner");
    repo.at("trees/inner").commit("new", "1");
    repo.write("trees/inner/loose", "1");
    assert_eq!(freshness(&repo), "fresh");
    assert_eq!(column(&repo.json("review")["worktrees"], "uncommitted"), ["[]", r#"["loose"]"#]);
}

const PATHS: &[&str] =
    &["a", "b.txt", "c.log", "d", "d/a", "d/c.log", "d/e/b.txt", "build/a", "sp ace", "é"];
const PATTERNS: &[&str] =
    &["*.log", "!c.log", "build/", "/a", "d/*", "!d/e", "**/b.txt", "d", "!a", "sp\\ ace", "[ab]*"];
const ATTRIBUTES: &[&str] =
    &["* text=auto", "*.txt eol=crlf", "a filter=upper", "*.log -text", "* ident", "d/** text"];
const SETTINGS: &[&str] = &[
    "core.autocrlf true",
    "core.autocrlf input",
    "core.fileMode false",
    "core.symlinks false",
    "core.ignoreStat true",
    "core.trustctime false",
    "core.checkStat minimal",
    "core.splitIndex true",
    "core.untrackedCache true",
    "index.version 4",
    "core.excludesFile ../ignore",
    "core.attributesFile ../attributes",
];

/// One thing that a person might do to a checkout. It may well fail.
/// Whether git applies a new attribute to a file that is not touched depends on the clock.
const TOUCH_ALL: &str = "find . -name .git -prune -o -type f -exec touch {} +";

fn random_step(random: &mut Random) -> String {
    let path = shell_words::quote(random.pick::<&str>(PATHS));
    let make_room = format!("mkdir -p \"$(dirname {path})\"; rm -rf {path}");
    let (content, pattern) = (
        random.pick(&["one\\n", "two\\n", "ONE\\n", "one\\r\\n", "$Id: x $\\n", ""]),
        random.pick(PATTERNS),
    );
    match random.below(16) {
        0..=3 => format!("{make_room}; printf '{content}' > {path}"),
        4 => format!("test -L {path} || printf '{content}' > {path}"),
        5 => format!("rm -rf {path}"),
        6 => format!("test -L {path} || chmod +x {path}"),
        7 => format!("{make_room}; ln -s {} {path}", random.pick(&["README", "build", "nowhere"])),
        8 => format!(
            "printf '%s\\n' '{pattern}' >> {}",
            random.pick(&[".gitignore", "d/.gitignore", ".git/info/exclude", "../ignore"])
        ),
        9 => format!(
            "echo '{}' >> {}; {TOUCH_ALL}",
            random.pick(ATTRIBUTES),
            random.pick(&[".gitattributes", "d/.gitattributes", "../attributes"])
        ),
        10 => format!("git config {}; {TOUCH_ALL}", random.pick(SETTINGS)),
        11 => format!("git add {} {path}", random.pick(&["-f", "-N"])),
        12 => format!(
            "git update-index {} {path}",
            random.pick(&["--skip-worktree", "--assume-unchanged"])
        ),
        13 => format!("git rm -qr --cached {path}"),
        _ => "git add -A; git commit -qm step".into(),
    }
}

/// The paths at which `git add -A` would differ from HEAD, in a copy of the index that has no flags
/// but for skipped files that are not there.
const ORACLE: &str = r#"
    git ls-files -vz | tr '\0' '\n' > ../flags
    cp -p .git/index ../index; export GIT_INDEX_FILE=$PWD/../index
    g() { git -c core.ignoreStat=false -c core.splitIndex=false -c core.trustctime=true -c core.checkStat=default "$@"; }
    while IFS= read -r line; do
        path=${line#? }
        case $line in [a-z]*) g update-index --no-assume-unchanged "$path";; esac
        case $line in [Ss]*) if [ "$(realpath -m "$(dirname "$path")")" = "$(realpath -ms "$(dirname "$path")")" ] && { [ -e "$path" ] || [ -L "$path" ]; }; then
            g update-index --no-skip-worktree "$path"
        fi;; esac
    done < ../flags
    g add -A 2>/dev/null
    g diff-index --cached --name-only --no-renames -z HEAD"#;

/// `WORKIT_TEST_TREES=N` runs N seeds in place of the usual few.
#[test]
fn random_checkouts_read_as_git_reads_them() {
    for seed in 0..std::env::var("WORKIT_TEST_TREES").map_or(15, |seeds| seeds.parse().unwrap()) {
        let (repo, mut random) = (TestEnv::new().repo("repo"), Random(seed));
        let mut story =
            "mkdir -p .git/info; git config filter.upper.clean 'tr a-z A-Z'\n".to_owned();
        repo.sh(&story);
        for _ in 0..4 {
            let steps: String = (0..10).map(|_| random_step(&mut random) + "\n").collect();
            repo.exec("sh", "", steps.as_bytes());
            story += &steps;
            let ours = items(&repo.json("review")["worktrees"][0]["uncommitted"]);
            let theirs = repo.sh(ORACLE);
            assert_eq!(
                set(ours.iter().map(text)),
                set(theirs.split_terminator('\0')),
                "seed {seed}:\n{story}"
            );
        }
    }
}
