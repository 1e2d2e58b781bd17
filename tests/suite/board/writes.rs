//! What a page can write, and who can make it.

use super::*;
use crate::gate::{RULES, add_finding, commit, project_with, verdict};
use crate::land::{pushed, submitted};

const SAVE: &str = "composer.requestSubmit()";

/// A lead whose main wants an approval, and a teammate.
fn team(env: &TestEnv) -> (Dir, Dir) {
    let rules =
        format!("{RULES}\nseq 101 140 > lines\ngit config -f .gitworkit workit.approvals 1");
    (project_with(env, &rules), env.clone("ann"))
}

fn post_from(url: &str, origin: &str, body: &str) -> (u16, String) {
    let (address, token) = parts_of(url);
    send(address, &format!("POST /{token}/act"), &format!("Host: {address}\r\n{origin}"), body)
}

fn post(url: &str, body: &str) -> (u16, String) {
    post_from(url, &format!("Origin: http://{}\r\n", parts_of(url).0), body)
}

/// What the page's control for `act` would send.
#[track_caller]
fn control(url: &str, path: &str, act: &str) -> String {
    let page = markup(url, path);
    let mut all = values(&page, "data-post").into_iter().chain(values(&page, "data-lines"));
    all.find(|it| it.starts_with(&format!("act={act}&"))).expect(act)
}

#[test]
fn a_write_needs_the_token_and_the_pages_own_origin() {
    let repo = TestEnv::new().repo("repo");
    let id = repo.id("add Export");
    let (_server, url) = serve(&repo);
    let (pause, before) = (control(&url, &format!("/task/{id}"), "pause"), repo.stored());
    let address = parts_of(&url).0;
    for origin in
        ["null", "http://other.example", "http://127.0.0.1:1", &format!("https://{address}")]
    {
        assert_eq!(post_from(&url, &format!("Origin: {origin}\r\n"), &pause).0, 403, "{origin}");
    }
    assert_eq!(post_from(&url, "", &pause).0, 403);
    assert_eq!(post(&format!("http://{address}/{}/", "0".repeat(32)), &pause).0, 403);
    assert_eq!(ask(&url, &format!("GET /act?{pause}"), "Host: localhost\r\n").0, 404);
    for body in ["", "act=pause", "act=pause&task=%ff", "act=resolve&task=ID&finding=x&as=y"] {
        assert_eq!(post(&url, &body.replace("ID", &id)).0, 400, "{body}");
    }
    for act in ["land", "check", "close", "delete", "find&text=", "approve&commit=--help"] {
        assert_eq!(post(&url, &format!("task={id}&act={act}")).0 / 100, 4, "{act}");
    }
    assert_eq!(repo.stored(), before);
    assert_eq!(post(&url, &pause).0, 200);
    assert_eq!(repo.task(&format!("show {id}"))["status"], "paused");
}

#[test]
fn a_read_only_board_and_a_written_one_have_no_writes() {
    let env = TestEnv::new();
    let lead = team(&env).0;
    let topic = submitted(&lead, "topic", "echo > new");
    add_finding(&topic, "Wrong --at new:1");
    topic.json("ask Why?");
    let ((_writing, url), (_reading, read_only)) = (serve(&lead), serve_with(&lead, "--read-only"));
    let controls = ["data-post", "data-lines=", "<textarea", "\"POST\""];
    for path in ["/", "/task/topic", "/branch?name=topic&scope=commit"] {
        assert_says(&markup(&url, path), &["data-post"]);
        assert_lacks(&ask(&read_only, &format!("GET {path}"), "Host: localhost\r\n").1, &controls);
    }
    let file = written(&lead);
    assert_lacks(&file, &controls);
    assert_says(&file, &["connect-src 'none'"]);
    let before = lead.stored();
    assert_eq!(post(&read_only, &control(&url, "/task/topic", "pause")).0, 405);
    assert_eq!(lead.stored(), before);
}

#[test]
fn a_write_is_refused_once_what_it_was_about_has_changed_and_is_never_made_twice() {
    let env = TestEnv::new();
    let (lead, ann) = team(&env);
    let topic = pushed(&ann, "topic", "echo first > new");
    let id = lead.id("add Export");
    lead.json(&format!("ask 'Which format?' -t {id}"));
    lead.sh("git fetch -q; git workit sync");
    let (_server, url) = serve(&lead);
    let page = "/branch?name=topic&scope=commit";
    let [approve, find] = ["approve", "find-at"].map(|act| control(&url, page, act));
    let line = values(&markup(&url, page), "id").into_iter().find(|it| it.starts_with("line-"));
    let answer = control(&url, "/", "answer");

    lead.json(&format!("ask 'Drop the old table?' -t {id}"));
    commit(&topic, "echo second > new");
    topic.sh("git workit check; git workit submit --push");
    lead.sh("git fetch -q; git workit sync");
    let before = lead.tips();
    for body in
        [approve, format!("{find}&line={}&text=No", line.unwrap()), format!("{answer}&text=Yes")]
    {
        let (status, answer) = post(&url, &body);
        assert_eq!(status, 409, "{answer}");
    }
    assert_eq!(lead.tips(), before);

    let answer = control(&url, "/", "answer");
    let body = format!("{answer}&text=No&event=00000000-0000-4000-8000-000000000001");
    assert_eq!([post(&url, &body).0, post(&url, &body).0], [200, 200]);
    assert_eq!(lead.notes(&id), ["No"]);
}

#[test]
fn a_finding_never_counts_as_a_review_of_a_commit_that_was_not_shown() {
    let lead = team(&TestEnv::new()).0;
    let topic = submitted(&lead, "topic", "printf '%0300d no\\n' 0 > new");
    let (_server, url) = serve(&lead);
    let at_line = |page| {
        let line = values(&markup(&url, page), "id").into_iter().find(|it| it.starts_with("line-"));
        format!("{}&line={}", control(&url, page, "find-at"), line.unwrap())
    };
    let page = "/branch?name=topic&scope=commit";
    let posts = [control(&url, page, "find"), at_line(page), at_line("/branch?name=topic")];
    assert_lacks(&get(&url, "/task/topic"), &["Add a finding"]);
    commit(&topic, "echo unread > other");
    topic.sh("git workit check; git workit submit; rewrite s/no/yes/ new");
    for body in posts {
        assert_eq!(post(&url, &format!("{body}&text=No")).0, 409, "{body}");
    }
    assert_eq!(post(&url, &format!("{}&text=No", at_line(page))).0, 200);
}

#[test]
fn a_question_is_answered_by_keyboard_and_its_draft_outlives_news_and_a_reload() {
    let lead = team(&TestEnv::new()).0;
    let Some((mut browser, axe)) = Browser::open(&lead).zip(program_named_by("WORKIT_TEST_AXE"))
    else {
        return;
    };
    let id = lead.id("add Export");
    lead.session("agent").json(&format!("ask 'Which format?' -t {id}"));
    let (_server, url) = serve(&lead);
    browser.visit(&url, "Which format?");
    browser.follow_by_keyboard("Answer");
    browser.type_in("CSV, with/");
    for scheme in ["light", "dark"] {
        browser.background(scheme);
        assert_eq!(browser.violations(&std::fs::read_to_string(&axe).unwrap()), json!([]));
    }
    lead.json("add 'Urgent news'");
    browser.shows("Urgent news");
    browser.type_in("a head");
    browser.visit("about:blank", "");
    browser.visit(&url, "Which format?");
    browser.follow_by_keyboard("Answer");
    browser.type_in("er");
    browser.follow_by_keyboard("Save");
    browser.shows("Nothing needs you.");
    assert_eq!(lead.notes(&id), ["CSV, with/a header"]);
    let events = lead.events(&id);
    assert_eq!(events[events.len() - 1]["actor"], events[0]["actor"]);

    browser.visit(&format!("{url}task/{id}"), "Timeline");
    for (button, said, status) in [("Pause", "Paused.", "paused"), ("Resume", "Resumed.", "active")]
    {
        browser.follow_by_keyboard(button);
        browser.shows(said);
        assert_eq!(lead.task(&format!("show {id}"))["status"], status);
        browser.until(&format!(
            "!document.querySelector('[data-post^=\"act={}\"]')",
            button.to_lowercase()
        ));
    }
}

#[test]
fn a_teammates_branch_is_reviewed_from_first_finding_to_approval() {
    let env = TestEnv::new();
    let (lead, ann) = team(&env);
    let Some(mut browser) = Browser::open(&lead) else { return };
    let topic = pushed(&ann, "topic", "rewrite s/105/wrong/ lines; echo fine > other");
    let fetch = || lead.sh("git fetch -q; git workit sync");
    let findings = || {
        let tell = |it: &Value| {
            format!("{}:{} {} {}", it["file"], it["line"], it["text"], it["resolution"])
        };
        Vec::from_iter(items(&lead.task("show topic")["findings"]).iter().map(tell))
            .join(", ")
            .replace('"', "")
    };
    fetch();
    let (_server, url) = serve(&lead);
    browser.visit(&url, "Read the change");
    browser.follow_by_keyboard("Read the change");
    browser.shows("+wrong");
    browser.click(".code", "+wrong");
    browser.type_in("Why");
    browser.eval(SAVE);
    browser.until("composer.hidden && document.querySelector('.finding') != null");
    browser.tab_to("it.ariaLabel == 'other'");
    browser.press("ArrowDown", "");
    browser.press("Enter", "\r");
    browser.type_in("Needed?");
    browser.follow_by_keyboard("Save");
    browser.until("composer.hidden && document.querySelectorAll('.finding').length == 2");
    browser.click(".file:last-child .finding button", "Resolve");
    browser.type_in("Seen");
    browser.press("Tab", "");
    browser.type_in("di");
    browser.follow_by_keyboard("Save");
    browser.until("composer.hidden && document.querySelectorAll('.finding').length == 1");
    assert_eq!(findings(), "lines:5 Why null, other:1 Needed? dismissed");

    fetch();
    topic.json("sync");
    commit(&topic, "rewrite s/wrong/right/ lines");
    let finding = text(&topic.task("show")["findings"][0]["id"]);
    topic.json(&format!("finding resolve {finding} --as fixed --why Mended"));
    topic.sh("git workit check; git workit submit --push");
    fetch();
    browser.shows("This branch has a newer commit");
    let new = format!("Approve {}", topic.git("rev-parse --short=8 HEAD"));
    assert_lacks(&text(&browser.eval("document.body.innerText")), &["+right", &new]);
    browser.follow_by_keyboard("Show it");
    browser.shows("+right");
    browser.follow_by_keyboard("Since my last review");
    browser.shows("-wrong");
    assert_lacks(&text(&browser.eval("document.body.innerText")), &["-105", "+fine"]);

    browser.follow_by_keyboard(&new);
    browser.shows("Approved.");
    assert_eq!(verdict(&lead.json("review")["branches"][0]), "ready");
}

#[test]
fn a_finding_never_goes_to_an_equal_line_and_no_draft_is_lost() {
    let lead = team(&TestEnv::new()).0;
    let Some(mut browser) = Browser::open(&lead) else { return };
    let topic = crate::gate::branch(&lead, "topic", "echo > other");
    let block = "open\ncall\nclose\n";
    topic.write("twins", format!("first\n{block}second\n{block}"));
    let (_server, url) = serve(&lead);
    browser.visit(&format!("{url}branch?name=topic"), "+second");
    let draft =
        |browser: &mut Browser| text(&browser.eval("!composer.hidden && composer.text.value"));
    browser.click(".code", "+first");
    browser.type_in("Kept");
    browser.press("Escape", "");
    browser.click(".code", "+call");
    browser.type_in("Why");
    browser.click(".code", "+first");
    assert_eq!(draft(&mut browser), "Kept");
    browser.click(".code", "+call");

    topic.write("twins", format!("added\n{block}first\n{block}second\n{block}"));
    browser.shows("+added");
    browser.eval(SAVE);
    browser.shows("the file has changed");
    browser.visit("about:blank", "");
    browser.visit(&format!("{url}branch?name=topic"), "+added");
    assert_eq!(draft(&mut browser), "Why");
    browser.click(".code", "7+call");
    browser.eval(SAVE);
    browser.shows("Added the finding.");
    let findings = topic.task("show")["findings"].take();
    assert_eq!((column(&findings, "text"), &findings[0]["line"]), (vec!["Why".into()], &json!(7)));
}
