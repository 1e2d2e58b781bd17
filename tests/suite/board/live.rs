//! A page that is open while things change.

use super::*;
use crate::gate::{branch, project};
use crate::land::submitted;

const CARDS: &str = "document.querySelectorAll('.results .card').length";

#[test]
fn news_arrives_and_moves_nothing_that_is_being_read() {
    let repo = busy_project(&TestEnv::new());
    let Some(mut browser) = Browser::open(&repo) else { return };
    add_chores(&repo, 95);
    let (server, url) = serve(&repo);
    browser.visit(&url, "Chore 94");
    browser.eval(
        "card = document.querySelectorAll('.column:nth-child(2) .card')[89];
        card.scrollIntoView({ block: 'center' });
        getSelection().selectAllChildren(card.querySelector('a'));
        place = () => [Math.round(card.getBoundingClientRect().top), String(getSelection())]",
    );
    let before = browser.eval("place()");
    let last = text(
        &browser.eval("document.querySelector('.column:nth-child(2) li:last-child').id.slice(5)"),
    );
    repo.json(&format!("note 'A plain note' -t {last}"));
    repo.json("add 'Urgent news' --priority 0");
    repo.json("note --blocker 'No key' -t stale");
    for words in ["A plain note", "Urgent news", "is blocked: “No key”"] {
        browser.shows(words);
    }
    assert_eq!(browser.eval("place()"), before);

    let rival = repo.at("../rival");
    rival.write("wide", "wide ".repeat(200));
    browser.visit(&format!("{url}branch?name=rival"), "wide wide");
    browser.eval("wide = document.querySelector('[aria-label=wide]'); wide.scrollLeft = 300");
    rival.write("another", "typed meanwhile");
    browser.shows("typed meanwhile");
    assert_eq!(browser.eval("wide.isConnected && wide.scrollLeft"), 300);

    browser.visit(&format!("{url}task/{last}"), "A plain note");
    signal(&server.0, "STOP");
    browser.shows("may be out of date");
    signal(&server.0, "CONT");
    browser.until("!document.body.innerText.includes('out of date')");
    repo.json(&format!("delete {last} --yes"));
    browser.shows("Not here");
    assert_eq!(browser.eval("/Chore|plain note/.test(document.documentElement.outerHTML)"), false);
}

#[test]
fn the_filter_works_by_keyboard_and_survives_back() {
    let repo = TestEnv::new().repo("repo");
    let Some(mut browser) = Browser::open(&repo) else { return };
    add_chores(&repo, 210);
    let id = repo.id("add 'Rotate keys'");
    repo.json(&format!("note 'The vault is slow' -t {id}"));
    repo.json("board --out ../board.html");
    let (_server, url) = serve(&repo);
    for start in [format!("file://{}", repo.path.with_file_name("board.html").display()), url] {
        browser.visit(&start, "Landing order");
        browser.type_in("/chore");
        browser.until(&format!("{CARDS} >= 100 && !document.body.innerText.includes('Rotate')"));
        browser.until(
            "document.querySelector('.results .card').getBoundingClientRect().bottom < innerHeight",
        );
        browser.type_in("x");
        browser.shows("No task matches.");
        browser.press("Escape", "");
        browser.shows("Landing order");

        browser.type_in("vaul");
        browser.press("Enter", "\r");
        browser.shows("Timeline");
        browser.eval("history.back()");
        browser.until(&format!(
            "document.body.innerText.includes('1 ') && {CARDS} == 1 && filter.value == 'vaul'"
        ));
        browser.shows("The vault is slow");
        browser.press("Escape", "");
        browser.until("filter.value == '' && document.body.innerText.includes('Landing order')");

        browser.click("#tasks .task", "Rotate keys");
        browser.shows("Timeline");
        browser.type_in("/chore 17");
        browser.press("Enter", "\r");
        browser.until("[...document.querySelectorAll('.title')].some(it => it.checkVisibility() && /^Chore 17/.test(it.textContent))");
    }
}

/// Scrolls to the element, and remembers where it then is, for `drift()`.
fn watch(browser: &mut Browser, element: &str) {
    browser.eval(&format!(
        "watched = {element}; watched.scrollIntoView({{ block: 'center' }});
        from = watched.getBoundingClientRect().top;
        drift = () => watched.isConnected && Math.abs(Math.round(watched.getBoundingClientRect().top - from))"
    ));
    assert_eq!(browser.eval("scrollY > 0"), true);
}

#[test]
fn a_landing_does_not_drag_the_page_along() {
    let lead = project(&TestEnv::new());
    let Some(mut browser) = Browser::open(&lead) else { return };
    for n in 0..3 {
        submitted(&lead, &format!("done{n}"), &format!("echo > done{n}"));
    }
    for n in 0..12 {
        branch(&lead, &format!("busy{n}"), &format!("echo > busy{n}"));
    }
    let (_server, url) = serve(&lead);
    browser.visit(&url, "busy11");
    browser.eval("scrollTo(0, 100)");
    lead.json("land --all");
    browser.shows("3 landed");
    assert_eq!(browser.eval("scrollY < 200"), true, "{}", browser.eval("scrollY"));
}

#[test]
fn a_found_task_and_a_line_of_a_diff_stay_where_they_are() {
    let lead = project(&TestEnv::new());
    let Some(mut browser) = Browser::open(&lead) else { return };
    add_chores(&lead, 60);
    let topic = branch(&lead, "topic", "seq 1000 1200 > lines");
    let (_server, url) = serve(&lead);
    browser.visit(&format!("{url}?q=chore"), "60 tasks found");
    watch(&mut browser, "document.querySelectorAll('.results .card')[40]");
    let id = text(&browser.eval("watched.id.slice(5)"));
    lead.json(&format!("edit {id} --label touched"));
    browser.shows("touched");
    assert_eq!(browser.eval("drift()"), 0);

    browser.visit(&format!("{url}branch?name=topic"), "1200");
    watch(
        &mut browser,
        "[...document.querySelectorAll('.code')].find(it => /1100/.test(it.textContent))",
    );
    topic.sh("{ seq -f 'above %g' 30; cat lines; } > new; mv new lines");
    browser.shows("above 30");
    assert_eq!(browser.eval("drift()"), 0);
}

#[test]
fn a_failed_checks_output_opens_at_its_end() {
    let lead = project(&TestEnv::new());
    let Some(mut browser) = Browser::open(&lead) else { return };
    let script = r#"seq 200; printf "10%%\r50%%\r100%%\nthe cause\n"; false"#;
    branch(&lead, "topic", "echo > new").run(&format!("check --name tests -- sh -c '{script}'"));
    let (_server, url) = serve(&lead);
    browser.visit(&format!("{url}task/topic"), "200\n100%\nthe cause");
    let hidden_below =
        "(it => it.firstChild.getBoundingClientRect().bottom - it.getBoundingClientRect().bottom)";
    assert_eq!(
        browser.eval(&format!("{hidden_below}(document.querySelector('.output')) <= 0")),
        true
    );
}
