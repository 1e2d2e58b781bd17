//! Nothing is cut without a way to the rest.

use super::*;
use crate::gate::{add_finding, branch, commit, project};

/// The page's text after each "Show more" that lengthens `list` has been followed.
fn lengthened(url: &str, path: &str, list: &str) -> String {
    let (start, mut path) = (path.split('?').next().unwrap(), path.to_owned());
    loop {
        let page = markup(url, &path);
        let before = page.split(" data-more").filter_map(|it| values(it, "href").pop());
        let mut links = before.take(page.matches(" data-more").count());
        let is_its = |it: &String| it.rsplit(['?', '&']).next().unwrap().starts_with(list);
        match links.find(is_its) {
            Some(query) => path = format!("{start}{query}"),
            None => return get(url, &path),
        }
    }
}

#[test]
fn activity_reaches_back_past_a_burst_of_new_tasks() {
    let repo = TestEnv::new().repo("repo");
    repo.json("note 'The first thing of the night'");
    add_chores(&repo, 40);
    let (_server, url) = serve(&repo);
    let first = "note: The first thing of the night";
    assert_lacks(&get(&url, "/"), &[first]);
    let page = lengthened(&url, "/", "activity=");
    assert_says(&page, &[first]);
    assert_lacks(&page, &["There are earlier events"]);
}

#[test]
fn a_long_plan_many_commits_and_a_long_note_can_be_read_to_their_ends() {
    let lead = project(&TestEnv::new());
    let items = String::from_iter((0..410).map(|n| format!("- [ ] Step {n}.\n")));
    lead.write("../plan.md", format!("# Big\n{items}"));
    lead.json("import markdown ../plan.md");
    let plan = text(&lead.json("list --tree")["tasks"][0]["id"]);
    let topic = branch(&lead, "topic", "echo > new");
    topic.sh("for n in $(seq 109); do git commit -q --allow-empty -m \"Commit $n.\"; done");
    topic.json(&format!("note '{} the very end'", "word ".repeat(1000)));
    let (_server, url) = serve(&lead);

    for (path, list, notice, last) in [
        (&*format!("/task/{plan}"), "parts=", "Showing 400 of 410. Show more", "Step 409."),
        ("/branch?name=topic", "commits=", "Showing 100 of 110. Show more", "Commit 1."),
        ("/task/topic?text=1000", "text=", "This text is cut. Show more", "the very end"),
    ] {
        let page = get(&url, path);
        assert_says(&page, &[notice]);
        assert_lacks(&page, &[last]);
        assert_says(&lengthened(&url, path, list), &[last]);
    }
    assert_says(&get(&url, "/task/topic"), &["the very end"]);
    assert_says(&written(&lead), &["This text is cut. <code>git workit log</code> has the rest."]);
}

#[test]
fn a_second_line_is_shown_or_marked() {
    let lead = project(&TestEnv::new());
    let [asks, faulted] = ["asks", "faulted"].map(|it| branch(&lead, it, &format!("echo > {it}")));
    asks.json("ask 'Which format?\nCSV or JSON.'");
    add_finding(&faulted, "'It leaks.\nClose the file.'");
    faulted.json("note 'Half done' --blocker 'No key'");
    let (_server, url) = serve(&lead);
    let on_the_board = ["Which format? CSV or JSON.", "“It leaks. …”", "Half done", "No key"];
    assert_says(&get(&url, "/"), &on_the_board);
    let page = get(&url, "/task/faulted");
    let timeline = page.split_once("Timeline").unwrap().1;
    assert_says(timeline, &["It leaks. Close the file.", "Half done", "No key"]);
}

#[test]
fn a_change_that_lines_do_not_show_is_put_in_words() {
    let lead = project(&TestEnv::new());
    commit(&lead, "echo text > dos; echo run > tool; echo run > plain; chmod +x plain");
    lead.git("push -q");
    branch(
        &lead,
        "topic",
        "chmod +x tool; chmod -x plain; printf 'text\\r\\n' > dos; ln -s tool link",
    );
    let page = get(&serve(&lead).1, "/branch?name=topic");
    assert_says(
        &page,
        &[
            "tool It is now executable.",
            "plain It is no longer executable.",
            "differ in their ending: LF became CRLF.",
            "+tool It is a symbolic link",
        ],
    );
    assert_lacks(&page, &["+0 −0"]);
}

#[test]
fn a_lock_file_leaves_room_for_the_fix() {
    let lead = project(&TestEnv::new());
    branch(&lead, "topic", "seq -f 'dependency %g.' 3000 > a.lock; echo the fix >> README");
    assert_says(&written(&lead), &["+the fix", "more changed lines.", "id=\"branch-topic\""]);
    let (_server, url) = serve(&lead);
    assert_lacks(&get(&url, "/branch?name=topic"), &["dependency 3000."]);
    assert_says(&lengthened(&url, "/branch?name=topic", "whole="), &["dependency 3000."]);
}
