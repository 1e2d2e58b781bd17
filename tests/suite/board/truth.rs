//! The page says nothing untrue, and is green only for what would land.

use super::*;
use crate::gate::{add_finding, branch, commit, project, row};
use crate::land::{outcome, pushed, submitted};

const GREEN: &str = "badge good";

#[test]
fn a_red_main_is_at_the_top_of_every_page_and_nothing_is_green() {
    let env = TestEnv::new();
    let (lead, ann) = (project(&env), env.clone("ann"));
    for name in ["one", "two"] {
        submitted(&lead, name, &format!("echo > {name}"));
    }
    let later = branch(&lead, "later", "echo > later");
    let (_server, url) = serve(&lead);
    assert_says(&markup(&url, "/"), &[GREEN]);
    ann.sh("echo broken > code; git commit -qam Break; git push -q");
    assert_eq!(outcome(&lead, "--all --push")[0], "");
    later.sh("git workit check; git workit submit");
    for path in ["/", "/task/one", "/branch?name=two", "/?q=later"] {
        assert!(get(&url, path).starts_with("Main is red: tests fails on it"), "{path}");
    }
    assert_lacks(&markup(&url, "/"), &[GREEN, "class=\"order\""]);

    ann.sh("echo ok > code; git commit -qam Mend; git push -q");
    lead.git("pull -q");
    assert_lacks(&get(&url, "/"), &["is red"]);
}

#[test]
fn an_unpushed_main_is_a_notice_and_conflicts_once() {
    let lead = project(&TestEnv::new());
    for name in ["one", "two"] {
        submitted(&lead, name, &format!("echo {name} > README"));
    }
    let (_server, url) = serve(&lead);
    assert_eq!(green(&url), "one");
    assert_says(&get(&url, "/"), &["in doubt two"]);
    assert_eq!(outcome(&lead, "--all"), ["one", "two: conflict"]);
    assert!(get(&url, "/").starts_with("Main is not pushed: the remote lacks"));
    let page = markup(&url, "/");
    assert_eq!(page.matches("class=\"arc\"").count(), 1);
    assert_lacks(&page, &[">ready<"]);
    lead.git("push -q");
    assert_lacks(&get(&url, "/"), &["not pushed"]);
}

#[test]
fn a_main_that_refuses_pushes_is_a_notice() {
    let env = TestEnv::new();
    let lead = project(&env);
    pushed(&lead, "topic", "echo > new");
    let refusal = "test $1 != refs/heads/main || { echo 'main is protected' >&2; exit 1; }";
    env.root().script("origin.git/hooks/update", refusal);
    assert_eq!(outcome(&lead, "--all --push"), ["", "topic: main_protected"]);
    let (_server, url) = serve(&lead);
    assert!(get(&url, "/").starts_with("Main is protected"));
    assert_lacks(&markup(&url, "/"), &[GREEN]);
}

#[test]
fn a_teammates_check_reads_the_same_on_both_pages_and_the_advice_is_for_them() {
    let env = TestEnv::new();
    let (lead, ann) = (project(&env), env.clone("ann"));
    pushed(&ann, "topic", "echo > new");
    lead.sh("git fetch -q; git workit sync");
    let (_server, url) = serve(&lead);
    assert_says(&get(&url, "/branch?name=topic"), &["topic ready", "passed tests"]);
    let page = get(&url, "/task/topic");
    assert_says(&page, &["passed, fresh"]);
    assert_lacks(&page, &["cannot be judged"]);

    commit(&lead, "git config -f .gitworkit workit.check.tests 'sh -e test.sh'");
    lead.git("push -q");
    let page = get(&url, "/branch?name=topic");
    assert_says(&page, &["have its author run"]);
    assert_says(&markup(&url, "/branch?name=topic&scope=disk"), &["data-pin"]);
    assert_lacks(&page, &["BRANCH"]);
}

#[test]
fn a_finding_stays_with_its_line_and_follows_its_file() {
    let lead = project(&TestEnv::new());
    let topic = branch(&lead, "topic", "seq 101 140 > lines");
    add_finding(&topic, "Moved --at lines:20");
    topic.write("twins", "a\nretry()\nb\nc\nretry()\nd\n");
    add_finding(&topic, "Second --at twins:5");
    let (_server, url) = serve(&lead);
    commit(&topic, "seq 141 200 >> lines");
    topic.sh("git mv lines numbers; { echo top; cat twins; } > new; mv new twins");
    let page = get(&url, "/branch?name=topic");
    assert_says(&page, &["20 +120 finding", "6 +retry() finding"]);
    assert_lacks(&page, &["has changed since"]);

    topic.write("twins", "a\nretry()\nb\nc\nretry(3)\nd\n");
    let page = get(&url, "/branch?name=topic");
    assert_says(&page, &["on line 5, at or near which the text has changed since"]);
    assert_lacks(&page, &["retry() finding"]);
}

#[test]
fn a_question_is_as_old_as_when_it_was_asked() {
    let repo = TestEnv::new().repo("repo");
    let id = repo.id("add Export");
    repo.json(&format!("ask 'Which format?' -t {id}"));
    let morning = repo.later(10 * 60);
    morning.json(&format!("edit {id} --priority 1"));
    assert_says(&get(&serve(&morning).1, "/"), &["Export 10h ago Which format?"]);
}

#[test]
fn a_branch_that_lands_says_so_on_its_page() {
    let lead = project(&TestEnv::new());
    submitted(&lead, "topic", "echo > new");
    let (_server, url) = serve(&lead);
    let links = values(&markup(&url, "/"), "href");
    let query = links.iter().find_map(|it| it.split_once("/branch?name=topic")).unwrap().1;
    let path = format!("/branch?name=topic{query}");
    lead.json("land --all");
    let landed = format!("Landed in {}", lead.git("rev-parse --short=8 main"));
    assert_says(&get(&url, &path), &[&landed]);
    lead.json("prune");
    assert_says(&get(&url, &path), &[&landed, "The branch has no worktree here"]);
}

#[test]
fn a_stacked_branch_shows_only_its_own_change() {
    let lead = project(&TestEnv::new());
    let base = submitted(&lead, "base", "echo of the base > below");
    base.git("worktree add -q -b top ../top");
    let top = lead.at("../top");
    top.json("start Top");
    commit(&top, "echo its own > above");
    assert_eq!(row(&lead, "top")["branch"], "top");
    let page = get(&serve(&lead).1, "/branch?name=top");
    assert_says(&page, &["Commits 1", "+its own"]);
    assert_lacks(&page, &["of the base"]);
}

#[test]
fn events_and_names_are_in_words() {
    let repo = TestEnv::new().repo("repo");
    let need = repo.id("add 'Choose a format'");
    let body = "See [the design](docs/export.md) and [plan.md](plan.md).";
    let id = repo.id(&format!("add Export --needs {need} --body '{body}'"));
    repo.json(&format!("ask 'Which one?' -t {id}"));
    repo.json(&format!("edit {id} --due 2031-03-04T10:00:00Z"));
    let twins =
        ["abcd0000", "abcd1111"].map(|start| format!("{start}-0000-4000-8000-000000000000"));
    for twin in &twins {
        repo.forge_event(twin, json!({ "kind": "opened", "data": { "title": "Twin" } }));
    }
    let (_server, url) = serve(&repo.with("TZ", "JST-9"));
    let page = get(&url, &format!("/task/{id}"));
    assert_says(
        &page,
        &["“Choose a format”", "2031-03-04 19:00", "the design (docs/export.md) and plan.md."],
    );
    assert_lacks(&page, &[&need[..8], "needs_input", "10:00:00"]);
    let (status, page) = ask(&url, "GET /task/abcd", "Host: localhost\r\n");
    assert_eq!(status, 300);
    assert_says(&page, &["Which task?", &twins[0], &twins[1]]);
}

/// The rows that the first page has in green. The inbox must have no more.
fn green(url: &str) -> String {
    let page = markup(url, "/");
    let rows = page.split("<li class=\"worktree\"").skip(1);
    let rows = rows.filter(|it| it.split("</div>").next().unwrap().contains(GREEN));
    let names = set(rows
        .map(|it| it.split("name=").nth(1).unwrap().split(['&', '"']).next().unwrap().to_owned()));
    assert!(page.matches("badge good\">to land").count() <= names.len());
    Vec::from_iter(names).join(" ")
}

#[test]
fn nothing_is_green_that_an_edit_in_mains_checkout_would_stop() {
    let lead = project(&TestEnv::new());
    submitted(&lead, "other", "echo > other");
    submitted(&lead, "base", "echo base > README").git("worktree add -q -b top ../top");
    let top = lead.at("../top");
    top.json("start Top");
    commit(&top, "echo > top");
    top.sh("git workit check; git workit submit");
    let (_server, url) = serve(&lead);
    assert_eq!(green(&url), "base other top");
    lead.write("README", "edited\n");
    assert_eq!(green(&url), "other");
    assert_says(&get(&url, "/"), &["uncommitted changes to README"]);
    assert_says(&lead.run("review").stdout, &["other, base (in doubt), top (in doubt)"]);
    assert_eq!(outcome(&lead, "base"), ["", "base: main_in_use"]);
    assert_lacks(&written(&lead), &[&lead.path.display().to_string()]);
}

#[test]
fn main_is_red_until_a_mend_lands_whatever_else_is_refused_meanwhile() {
    let lead = project(&TestEnv::new());
    for name in ["one", "two"] {
        submitted(&lead, name, &format!("echo > {name}"));
    }
    lead.sh("echo broken > code; git commit -qam Break; git push -q");
    let (_server, url) = serve(&lead);
    assert_eq!(outcome(&lead, "one"), ["", "one: main_red"]);
    lead.write("one", "in the way");
    assert_eq!(outcome(&lead, "one"), ["", "one: main_in_use"]);
    lead.sh("rm one");
    assert!(get(&url, "/").starts_with("Main is red") && green(&url).is_empty());

    submitted(&lead, "mend", "echo ok > code");
    assert_eq!(outcome(&lead, "mend"), ["mend", ""]);
    assert_lacks(&get(&url, "/"), &["is red"]);
    assert_says(&green(&url), &["two"]);
}

#[test]
fn a_check_that_cannot_run_casts_doubt_on_every_branch() {
    let rules = "git config -f .gitworkit workit.require tests
        git config -f .gitworkit workit.check.tests ~/tool";
    let env = TestEnv::new();
    let lead = crate::gate::project_with(&env, rules);
    env.root().script("home/tool", "true");
    for name in ["one", "two"] {
        submitted(&lead, name, &format!("echo > {name}"));
    }
    let (_server, url) = serve(&lead);
    assert_eq!(green(&url), "one two");
    lead.sh("rm ~/tool");
    assert_eq!(outcome(&lead, "one"), ["", "one: cannot_test"]);
    assert_eq!(green(&url), "");
}
