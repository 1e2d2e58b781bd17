//! Settings of git that we must read as git does.

use std::os::unix::fs::{PermissionsExt, symlink};

use crate::harness::*;

/// The commands that `line` has git run.
fn gits_started_by(dir: &Dir, line: &str) -> String {
    let trace = tempfile::NamedTempFile::new().unwrap();
    dir.with("GIT_TRACE", trace.path().display()).json(line);
    std::fs::read_to_string(trace.path()).unwrap()
}

/// We write exactly where git accepts the repository. Says whether it does.
#[track_caller]
fn opens_as_git_does(dir: &Dir) -> bool {
    let is_accepted = dir.git_status("rev-parse --git-dir").code == 0;
    let output = dir.run("--json add task");
    if is_accepted {
        output.ok();
    } else {
        output.error(5, "no_repository");
    }
    is_accepted
}

fn with_setting(dir: &Dir, key: &str, value: impl ToString) -> Dir {
    dir.with("GIT_CONFIG_COUNT", 1).with("GIT_CONFIG_KEY_0", key).with("GIT_CONFIG_VALUE_0", value)
}

fn has_reftable() -> bool {
    storages().len() > 1
}

/// Adds enough tasks for their refs to go straight into `packed-refs`.
fn import_many(repo: &Dir, prefix: &str) {
    let issue = |n| {
        let at = "2026-01-01T00:00:00Z";
        let id = format!("{prefix}-{n}");
        let issue = serde_json::json!({ "id": id, "title": id, "status": "open", "created_at": at, "updated_at": at });
        format!("{issue}\n")
    };
    let issues: String = (0..40).map(issue).collect();
    assert_eq!(repo.pipe("import beads -", issues.as_bytes())["imported"], 40);
}

/// Whether we take the checkout for clean, after checking that git agrees.
#[track_caller]
fn is_clean(checkout: &Dir, seen_from: &Dir) -> bool {
    let gits = checkout.git("--no-optional-locks status --porcelain").is_empty();
    let name = checkout.path.file_name().unwrap().to_str().unwrap();
    let review = seen_from.run("review").ok();
    let row = review.lines().find(|row| row.split_whitespace().any(|word| word == name));
    let row = row.unwrap_or_else(|| panic!("no {name} in {review}"));
    assert_eq!(!row.contains("dirty"), gits, "{review}");
    gits
}

#[test]
fn an_ordinary_set_up_starts_no_git_to_read_its_settings() {
    let repo = TestEnv::new().repo("repo");
    repo.sh("git config --global includeIf.gitdir:~/work/.path work.inc
             git config --global includeIf.onbranch:main.path main.inc
             git config --global safe.bareRepository explicit
             git config --global safe.directory /elsewhere");
    for dir in [repo.worktree("linked"), repo] {
        assert_eq!(gits_started_by(&dir, "note hello"), "");
        assert_eq!(gits_started_by(&dir, "status"), "");
    }
}

#[test]
fn another_users_repository_opens_where_git_trusts_it() {
    if !rustix::process::geteuid().is_root() {
        return announce("skipped: only root can give a repository away");
    }
    let repo = TestEnv::new().repo("repo");
    repo.sh("chown -R 65534 .");
    assert!(!opens_as_git_does(&repo));
    assert!(!opens_as_git_does(&with_setting(&repo, "safe.directory", "/elsewhere")));
    assert!(opens_as_git_does(&repo.with("GIT_CONFIG_PARAMETERS", "'safe.directory'='*'")));
    let trusted = with_setting(&repo, "safe.directory", repo.path.display());
    assert!(opens_as_git_does(&trusted));
    trusted.json("doctor");

    trusted.git("config safe.directory *");
    assert!(!opens_as_git_does(&repo), "a repository cannot vouch for itself");
    repo.git("config --global safe.directory *");
    assert!(opens_as_git_does(&repo));
    assert!(!opens_as_git_does(&with_setting(&repo, "safe.directory", "")));
}

#[test]
fn a_bare_repository_must_be_named_if_git_says_so() {
    let env = TestEnv::new();
    let (bare, repo) = (env.remote(), env.repo("repo"));
    repo.git("config --global safe.bareRepository explicit");
    assert!(!opens_as_git_does(&bare));
    assert!(opens_as_git_does(&bare.with("GIT_DIR", ".")));
    assert!(opens_as_git_does(&repo));
    // Newer gits allow this one.
    opens_as_git_does(&repo.at(".git"));
}

#[test]
fn an_extension_is_refused_where_git_refuses_it() {
    let cases = [
        (1, "nonesuch = true", false),
        (0, "nonesuch = true", true),
        (1, "noop-v1", true),
        (0, "noop-v1", false),
        (0, "preciousObjects = true", true),
    ];
    for (version, extension, is_accepted) in cases {
        let repo = TestEnv::new().repo("repo");
        let more =
            format!("[core]\nrepositoryFormatVersion = {version}\n[extensions]\n{extension}\n");
        repo.write(".git/config", repo.read(".git/config") + &more);
        assert_eq!(opens_as_git_does(&repo), is_accepted, "{version} {extension}");
        assert_eq!(repo.has(".git/refs/workit"), is_accepted);
    }
    let repo = TestEnv::new().repo("repo");
    repo.git("config --global extensions.refStorage reftable");
    assert!(opens_as_git_does(&repo), "only the repository's own file counts");
    assert_eq!(repo.tips().lines().count(), 1);
}

#[test]
fn refs_that_are_kept_elsewhere_are_refused_by_name() {
    let repo = TestEnv::new().repo("repo");
    let elsewhere = format!("files://{}", repo.path.with_file_name("refs").display());
    for backend in [&*elsewhere, "reftable"] {
        let output = repo.with("GIT_REFERENCE_BACKEND", backend).run("--json add task");
        assert!(output.error(5, "no_repository").contains("GIT_REFERENCE_BACKEND"));
    }
    assert!(!repo.has(".git/refs/workit"));
    assert!(opens_as_git_does(&repo.with("GIT_REFERENCE_BACKEND", "files")));

    repo.git("config core.repositoryFormatVersion 1");
    repo.git(&format!("config extensions.refStorage {elsewhere}"));
    let output = repo.run("--json list");
    assert!(output.error(5, "no_repository").contains("extensions.refStorage"));
    assert!(!output.stdout.contains("safe.directory"));
}

#[test]
fn events_get_the_address_that_git_would_give_a_commit() {
    for format in storages() {
        let env = TestEnv::of(format);
        let repo = env.repo("repo");
        let linked = repo.worktree("linked");
        env.root().write("other.inc", "[user]\nemail = \"other#1@example.com\"\n");
        let included = env.root().path.join("other.inc");
        let conditions = [
            "onbranch:linked".to_owned(),
            format!("worktree:{}", linked.path.display()),
            "gitdir:**/worktrees/linked".to_owned(),
            "gitdir:**/repo/.git".to_owned(),
        ];
        let agrees = |dir: &Dir| {
            let task = dir.id("add task");
            assert_eq!(dir.events(&task)[0]["actor"]["email"], dir.git("config user.email"));
        };
        for condition in conditions {
            repo.git(&format!("config includeIf.{condition}.path {}", included.display()));
            agrees(&repo);
            agrees(&linked);
            repo.git(&format!("config --remove-section includeIf.{condition}"));
        }
        let parameters = format!("'include.path'='{}'", included.display());
        let asked = repo.with("GIT_CONFIG_PARAMETERS", parameters);
        assert_eq!(asked.git("config user.email"), "other#1@example.com");
        agrees(&asked);
    }
}

#[test]
fn hooks_in_the_settings_do_not_see_our_writes() {
    let repo = TestEnv::of(if has_reftable() { REFTABLE } else { SHA1 }).repo("repo");
    repo.sh("git config hook.a=b.command 'touch ran; false'
             git config --add hook.a=b.event reference-transaction
             git config --add hook.a=b.event post-index-change");
    if repo.git_status("branch refused").code == 0 {
        return git_lacks("hooks in its settings");
    }
    repo.sh("rm ran; echo changed > README");
    repo.json("check --name tests -- true");
    repo.json("gc");
    assert!(!repo.has("ran"));
}

#[test]
fn our_files_are_shared_as_gits_are() {
    for setting in ["sharedRepository", "sharedRepository = all", "sharedRepository = 0640", ""] {
        let repo = TestEnv::new().repo("repo");
        repo.write(".git/config", format!("{}[core]\n{setting}\n", repo.read(".git/config")));
        repo.sh("umask 077; git branch gits/own; git workit start work; git workit lock -- true");
        let mode = |path: &str| repo.path.join(path).metadata().unwrap().permissions().mode();
        let ours = repo.sh("find .git -path '*workit*' ! -path '*/cache/*'");
        assert!(ours.contains("workit-action") && ours.contains("refs/workit/tasks/"));
        for path in ours.lines() {
            let gits = if repo.path.join(path).is_dir() { "gits" } else { "gits/own" };
            assert_eq!(mode(path), mode(&format!(".git/refs/heads/{gits}")), "{setting}: {path}");
        }
    }
}

#[test]
fn each_worktree_is_judged_by_its_own_ignore_rules() {
    let env = TestEnv::new();
    let repo = env.repo("repo");
    let (lax, strict) = (repo.worktree("lax"), repo.worktree("strict"));
    env.root().write("ignored", "junk\n");
    repo.git("config extensions.worktreeConfig true");
    lax.git("config --worktree core.excludesFile ../ignored");
    lax.write("junk", "");
    strict.write("junk", "");
    for seen_from in [&repo, &lax, &strict] {
        assert!(is_clean(&lax, seen_from));
        assert!(!is_clean(&strict, seen_from));
    }
}

#[test]
fn a_new_attribute_changes_a_file_that_has_its_blobs_bytes() {
    let cases = [
        ("text", "a\r\n", false),
        ("eol=lf", "a\r\n", false),
        ("text=auto", "a\r\n", true),
        ("-text", "a\r\n", true),
        ("text", "a\n", true),
        ("filter=upper", "a\n", false),
        ("ident", "$Id: old $\n", false),
    ];
    for (attribute, content, expected) in cases {
        let repo = TestEnv::new().repo("repo");
        let work = repo.worktree("work");
        repo.git("config filter.upper.clean 'tr a-z A-Z'");
        work.commit("deep/file.txt", content);
        work.write("deep/.gitattributes", format!("*.txt {attribute}\n"));
        work.sh("git add deep/.gitattributes; git commit -qm attributes; touch -t 200001010000 deep/file.txt");
        assert_eq!(is_clean(&work, &repo), expected, "{attribute} on {content:?}");
    }
}

#[test]
fn a_touched_file_that_nothing_converts_starts_no_git() {
    let repo = TestEnv::new().repo("repo");
    repo.commit(".gitattributes", "* text=auto\n*.bin filter=lfs\n");
    repo.json("check --name tests -- true");
    repo.sh("touch -t 200001010000 README");
    assert_eq!(gits_started_by(&repo, "status"), "");
}

#[test]
fn looking_at_a_changed_lfs_file_stores_nothing() {
    let repo = TestEnv::new().repo("repo");
    if repo.git_status("lfs version").code != 0 {
        return skipped("Git LFS: it is not installed");
    }
    repo.sh("git lfs install --local; git lfs track '*.bin'");
    repo.commit("large.bin", "first");
    let stored = repo.sh("find .git/lfs -type f");
    repo.write("large.bin", "second");
    let freshness = || repo.task("status")["evidence"][0]["freshness"].take();
    repo.json("check --name tests -- true");
    assert_eq!(freshness(), "fresh");
    assert_eq!(repo.sh("find .git/lfs -type f"), stored);
    // So what we hashed is the pointer that git stores.
    repo.git("commit -qam second");
    assert_eq!(freshness(), "fresh");
}

#[test]
fn gc_removes_no_precious_object() {
    let repo = TestEnv::new().repo("repo");
    repo.json("note first");
    repo.json("gc");
    repo.json("note second");
    repo.git("config extensions.preciousObjects true");
    let files = || repo.sh("find .git/objects -type f | sort");
    let before = files();
    repo.json("gc");
    assert_eq!(files(), before);
}

#[test]
fn a_bulk_write_promises_of_tags_what_packed_refs_did() {
    let repo = TestEnv::new().repo("repo");
    repo.sh("git tag -am tag tag; git pack-refs --all");
    let header = || repo.read(".git/packed-refs").lines().next().unwrap().to_owned();
    let (gits, tags) = (header(), repo.git("show-ref --tags -d"));
    import_many(&repo, "first");
    assert!(repo.read(".git/packed-refs").contains("refs/workit"));
    assert_eq!(header(), gits);

    // A file that does not say what its tags peel to must not come to claim that it does.
    repo.sh("grep -v '^[#^]' .git/packed-refs > plain; mv plain .git/packed-refs");
    import_many(&repo, "second");
    assert_eq!(header(), "# pack-refs with: sorted ");
    assert_eq!(repo.git("show-ref --tags -d"), tags);
}

#[test]
fn a_bulk_write_leaves_a_linked_packed_refs_linked() {
    let repo = TestEnv::new().repo("repo");
    repo.sh("git pack-refs --all; mv .git/packed-refs ..; ln -s ../../packed-refs .git");
    import_many(&repo, "task");
    assert!(repo.path.join(".git/packed-refs").is_symlink());
    assert_eq!(repo.tips().lines().count(), 40);
}

#[test]
fn only_our_own_files_are_cleared_from_among_the_lock_owners() {
    let repo = TestEnv::new().repo("repo");
    repo.json("note first");
    let owners = repo.at(".git/workit/ref-owners");
    let strangers = ["letter", "refs~folder/letter"];
    strangers.iter().for_each(|name| owners.write(name, "kept"));
    repo.json("note second");
    assert!(strangers.iter().all(|name| owners.has(name)));

    repo.sh("mv .git/workit/ref-owners ../theirs; ln -s ../../../theirs .git/workit/ref-owners");
    owners.write("packed-refs", "kept");
    repo.json("note third");
    import_many(&repo, "task");
    assert_eq!(repo.read("../theirs/packed-refs"), "kept");
}

#[test]
fn lock_does_not_write_through_a_link() {
    let repo = TestEnv::new().repo("repo");
    symlink("../README", repo.path.join(".git/workit-action")).unwrap();
    assert!(repo.run("--json lock -- true").error(1, "storage").contains("workit-action"));
    assert_eq!(repo.read("README"), "hello\n");
}

#[test]
fn gc_removes_no_object_behind_a_link() {
    let repo = TestEnv::new().repo("repo");
    let tip = text(&repo.task("note first")["revision"]);
    let (folder, file) = tip.split_at(2);
    repo.sh(&format!(
        "mv .git/objects/{folder} ../theirs; ln -s ../../../theirs .git/objects/{folder}"
    ));
    repo.json("gc");
    assert!(repo.has(&format!("../theirs/{file}")));
}

#[test]
fn the_systems_settings_are_read_from_where_this_git_keeps_them() {
    for refusal in ["", r#"[ "$1" != var ] || exit 129"#] {
        let env = TestEnv::new();
        let (root, repo) = (env.root(), env.repo("repo"));
        let (top, real) = (root.path.display(), root.sh("command -v git"));
        // A git that was built for another prefix. One before 2.42 has no `var` for this.
        let script = format!(
            "echo \"$*\" >>{top}/calls\n{refusal}\nGIT_CONFIG_SYSTEM={top}/gitconfig exec {real} \"$@\""
        );
        root.script("bin/git", &script);
        let path = format!("{top}/bin:{}", std::env::var("PATH").unwrap());
        let usual = repo.with("GIT_CONFIG_NOSYSTEM", "0");
        let built = usual.with("PATH", path);
        let is_read = |dir: &Dir| {
            let task = dir.id("add work");
            dir.events(&task)[0]["actor"]["name"] == "System"
        };
        assert!(!is_read(&built), "the file is not there yet");

        root.write("gitconfig", "[author]\nname = System\n");
        root.write("calls", "");
        assert!(is_read(&built));
        assert_eq!(root.read("calls"), "", "git is asked only once");
        assert!(!is_read(&usual), "another git has its own");
        assert!(!is_read(&built.with("GIT_CONFIG_NOSYSTEM", "1")));
        assert!(!is_read(&built.with("GIT_CONFIG_SYSTEM", "/dev/null")));

        root.sh("for file in home/.cache/git-workit/*; do echo damage >$file; done");
        assert!(is_read(&built));
    }
}
