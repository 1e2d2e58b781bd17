//! A page that is open while things change.

use super::*;

const CARDS: &str = "document.querySelectorAll('.card:not([hidden])').length";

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
        browser.until("document.querySelector('.card:not([hidden])').getBoundingClientRect().bottom < innerHeight");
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
    }
}
