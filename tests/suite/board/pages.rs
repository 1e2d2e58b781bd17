//! What the pages say.

use super::*;
use crate::gate::{add_finding, branch, commit, project};

#[test]
fn a_branch_has_its_commits_its_diff_and_its_findings_at_their_lines() {
    let lead = project(&TestEnv::new());
    commit(&lead, "seq 101 140 > lines");
    lead.git("push -q");
    let topic = branch(&lead, "feature/a&b", "rewrite s/130/changed/ lines");
    for (line, words) in [(30, "'Why this'"), (10, "'Far from any hunk'"), (20, "'Soon outdated'")]
    {
        add_finding(&topic, &format!("{words} --at lines:{line}"));
    }
    topic.sh(
        "{ echo new first line; cat lines; } > new; mv new lines; rewrite s/^120$/other/ lines",
    );
    topic.write("specs/auth/spec.md", "# Auth\nTokens expire.\n");
    add_finding(&topic, "'Made on the disk' --at lines:3");
    let (_server, url) = serve(&lead);
    assert_says(&get(&url, "/"), &["is open at lines:30: “Why this”"]);
    let page = get(&url, "/branch?name=feature%2Fa%26b");
    assert_says(
        &page,
        &[
            "tests has no evidence",
            "Commits 1",
            "@@ line 1 @@ Auth 1 +# Auth 2 +Tokens expire.",
            "1 +new first line",
            "31 +changed finding",
            "11 110 finding",
            "3 102 finding",
            "on line 20, which has changed since",
        ],
    );
}

#[test]
fn a_task_says_what_its_checks_ran_and_why_they_do_not_count() {
    let lead = project(&TestEnv::new());
    let topic = branch(&lead, "topic", "echo 1 > new");
    topic.json(r#"check --name tests -- sh -c 'printf "\033[32mall good\n"'"#);
    let need = lead.id("add 'Choose a format'");
    topic.json(&format!("dep add {need}"));
    topic.json("note --blocker 'Waiting for a key'");
    let (_server, url) = serve(&lead);
    let page = get(&url, "/task/topic");
    assert_says(
        &page,
        &[
            "! passed, fresh; it will not count on main",
            "Output all good",
            "Why it cannot close tests did not come from its configured command",
            "On its way to main",
            "is blocked: “Waiting for a key”",
            "Why it waits needs Choose a format",
        ],
    );
    assert!(!page.contains(&need[..8]), "{page}");
    assert_says(&get(&url, "/"), &["is blocked: “Waiting for a key”", "git workit note --unblock"]);
}

#[test]
fn nothing_urgent_or_undone_is_hidden() {
    let lead = project(&TestEnv::new());
    lead.json("add Urgent --priority 0");
    let topic = crate::land::submitted(&lead, "topic", "echo 1 >> README");
    topic.sh("git commit -q --amend -m Amended; git show HEAD^:README > README");
    add_chores(&lead, 3);
    let (_server, url) = serve(&lead);
    let page = get(&url, "/?cards=2");
    assert_says(&page, &["held topic", "its branch no longer has", "open 4 Urgent"]);
    assert_says(
        &get(&url, "/branch?name=topic"),
        &["README not committed Its commits change this file"],
    );
}

#[test]
fn specs_overlap_only_where_review_says_so() {
    let repo = busy_project(&TestEnv::new());
    let (_server, url) = serve(&repo);
    assert_says(&get(&url, "/"), &["auth 2 worktrees overlap"]);
    commit(&repo, "git merge -q --squash stale");
    commit(&repo, "echo later >> specs/auth/spec.md");
    let page = get(&url, "/");
    assert!(page.contains("auth rival edited") && !page.contains("overlap"), "{page}");
}

#[test]
fn the_filter_finds_what_search_and_show_find() {
    let repo = TestEnv::new().repo("repo");
    let id = repo.id("add 'Rotate keys' --label auth --assignee ann");
    repo.json(&format!("note 'The vault is slow' -t {id}"));
    repo.json("add 'Describe topic branches' --label author --assignee anna");
    repo.worktree("topic").json("start 'Tidy up'");
    let record = json!({ "id": "bd-7", "title": "Old news", "status": "closed" });
    repo.pipe("import beads -", record.to_string().as_bytes());
    let (_server, url) = serve(&repo);
    for (query, expected) in [
        ("q=vaul", "1 task found. Enter opens the first. Rotate keys"),
        (&format!("q={}", &id[..6]), "1 task found. Enter opens the first. Rotate keys"),
        ("q=topic", "2 tasks found. Enter opens the first. Tidy up"),
        ("q=topic&status=open", "1 task found. Enter opens the first. Describe"),
        ("q=bd-7", "1 task found. Enter opens the first. Old news"),
        ("q=BD-7", "1 task found. Enter opens the first. Old news"),
        ("label=AUTH", "1 task found. Enter opens the first. Rotate keys"),
        ("label=auth", "1 task found. Enter opens the first. Rotate keys"),
        ("assignee=ann", "1 task found. Enter opens the first. Rotate keys"),
        ("q=vault&label=author", "No task matches."),
        ("q=%22+OR+*+..%2F", "No task matches."),
    ] {
        assert_says(&get(&url, &format!("/?{query}")), &[expected]);
    }
    assert_says(&get(&url, "/task/bd-7"), &["Origin beads bd-7"]);
}

#[test]
fn titles_and_unclosed_tasks_rank_first_and_a_card_says_why_it_matched() {
    let repo = TestEnv::new().repo("repo");
    repo.json("add 'Open vault' --label Keys");
    repo.json("add Vaults");
    let titled = repo.id("add 'Closed vault'");
    repo.json("add 'Open other' --body 'First line.\nThe vault is slow.'");
    let other = repo.id("add 'Closed other' --body 'A vault, vault, vault.'");
    for id in [titled, other] {
        repo.json(&format!("close {id}"));
    }
    let (_server, url) = serve(&repo);
    let page = get(&url, "/?q=vault");
    let order = [
        "Open vault",
        "Vaults",
        "Closed vault",
        "Open other",
        "The vault is slow.",
        "Closed other",
    ];
    assert!(order.map(|it| page.find(it).expect(it)).is_sorted(), "{page}");
    assert_says(&markup(&url, "/"), &["<datalist id=\"labels\"><option value=\"Keys\">"]);
}

#[test]
fn every_page_is_inert_accessible_and_whole_in_a_narrow_window() {
    let repo = busy_project(&TestEnv::new());
    let Some((mut browser, axe)) = Browser::open(&repo).zip(program_named_by("WORKIT_TEST_AXE"))
    else {
        return;
    };
    let (axe, markup) =
        (std::fs::read_to_string(axe).unwrap(), "<img src=x onerror=alert(1)></script>");
    let body = format!(
        "# Why\n\n- [x] **Bold** {markup}\n\n<b>\n\n[safe](https://example.invalid) \
         [unsafe](JavaScript&#58;alert(1)) ![picture](https://example.invalid/p.png)\n\n\
         {}|\n{}|\n",
        "| Column ".repeat(20),
        "|---".repeat(20),
    );
    let plan = repo.id(&format!("add '{markup}' --label '<b>' --body '{body}'"));
    let first = repo.id(&format!("add First --parent {plan}"));
    repo.json(&format!("add Second --parent {plan} --needs {first} --needs stale"));
    let long = "feature/PROJ-1234_a-rather-long-branch-name-that-says-it-all";
    let worktree = repo.worktree(long);
    worktree.commit("README", &format!("{markup} {}\n", "wide ".repeat(80)));
    worktree.json("start 'Reword the introduction'");
    worktree.json(&format!("finding add '{markup}' --at README:1"));
    worktree.run("check --name tests -- sh -c 'echo broken; false'");
    repo.json("board --out ../board.html");
    let (_server, url) = serve(&repo);
    let file = format!("file://{}", repo.path.with_file_name("board.html").display());

    for start in [file, url] {
        for (link, words) in [
            ("", "Landing order"),
            (markup, "Plan"),
            (long, "Commits"),
            ("Reword the introduction", "broken"),
        ] {
            browser.visit("about:blank", "");
            browser.visit(&start, "conflicts with main in README");
            if !link.is_empty() {
                browser.follow_by_keyboard(link);
                browser.until("!document.body.innerText.includes('Landing order')");
            }
            browser.shows(words);
            assert_eq!(browser.eval("document.querySelectorAll('img, b').length"), 0);
            assert_ne!(browser.background("dark"), browser.background("light"));
            assert_eq!(browser.violations(&axe), json!([]), "{start} {link}");
            browser.background("dark");
            assert_eq!(browser.violations(&axe), json!([]), "{start} {link}, dark");
            for width in [375, 600, 900, 1280] {
                browser.resize(width);
                assert_eq!(browser.eval(BROKEN_WORDS), json!([false, []]), "{link} at {width}");
            }
            if link == markup {
                let prose = "[...document.querySelectorAll('.prose :is(a, strong)')].map(it => it.innerText)";
                assert_eq!(browser.eval(prose), json!(["Bold", "safe", "picture"]));
                assert_eq!(browser.eval("[...document.querySelectorAll('.arrow')].filter(it => it.checkVisibility()).length"), 2);
            }
        }
    }
}

/// Whether the page scrolls sideways, and the words that run over two lines.
const BROKEN_WORDS: &str = r"(() => {
    const [broken, texts] = [[], document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT)];
    while (texts.nextNode()) for (const word of texts.currentNode.data.matchAll(/[a-z]+/gi)) {
        const range = new Range();
        range.setStart(texts.currentNode, word.index);
        range.setEnd(texts.currentNode, word.index + word[0].length);
        if (new Set([...range.getClientRects()].map(it => it.top)).size > 1) broken.push(word[0]);
    }
    return [document.documentElement.scrollWidth > innerWidth, broken];
})()";
