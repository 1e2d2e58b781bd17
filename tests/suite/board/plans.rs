//! A plan says what holds up what.

use super::*;

#[test]
fn each_row_names_what_holds_it() {
    let repo = TestEnv::new().repo("repo");
    let (plan, outside) = (repo.id("add Plan"), repo.id("add Outside"));
    let part = |words: &str| repo.id(&format!("add {words} --parent {plan}"));
    let [done, dropped, blocked, paused] = ["Done", "Dropped", "Blocked", "Paused"].map(part);
    let orphan = part(&format!("Orphan --needs {dropped}"));
    part(&format!("Last --needs {orphan} --needs {done}"));
    part(&format!("Beyond --needs {outside}"));
    part(&format!("Free --needs {done}"));
    repo.json(&format!("add Below --parent {paused}"));
    repo.json(&format!("close {done}"));
    repo.json(&format!("close {dropped} --outcome stopped"));
    repo.json(&format!("note --blocker 'No key' -t {blocked}"));
    repo.json(&format!("pause {paused}"));
    let (_server, url) = serve(&repo);
    let path = format!("/task/{plan}");
    assert_says(
        &get(&url, &path),
        &[
            "Plan 1 of 8, 1 given up",
            "What holds up the rest given up Dropped holds up 2 tasks",
            "Orphan needs Dropped (given up)",
            "Last needs Orphan waits",
            "Beyond needs Outside (outside this plan)",
            "Below waits with Paused (paused)",
            "Blocked No key",
            "can start Free",
            "Finished 1",
        ],
    );
    let page = markup(&url, &path);
    assert_says(&page, &[&format!("class=\"arrow bad\" data-from=\"{dropped}\"")]);
    assert_eq!(set(values(&page, "data-from")), set([dropped, orphan, outside]));
}

#[test]
fn pointing_at_a_task_picks_out_its_arrows() {
    let repo = TestEnv::new().repo("repo");
    let Some(mut browser) = Browser::open(&repo) else { return };
    let plan = repo.id("add Plan");
    let part = |words: &str| repo.id(&format!("add {words} --parent {plan}"));
    let root = part("Root");
    let left = part(&format!("Left --needs {root}"));
    part(&format!("Right --needs {root}"));
    part(&format!("Leaf --needs {left}"));
    let (_server, url) = serve(&repo);
    browser.visit(&format!("{url}task/{plan}"), "What needs what");
    browser.tab_to("it.matches('.node') && it.textContent.startsWith('Left')");
    let bright = |selector| {
        format!(
            "[...document.querySelectorAll('{selector}')].filter(it => getComputedStyle(it).opacity == 1)"
        )
    };
    let names = format!("{}.map(it => it.firstChild.textContent).sort()", bright(".node"));
    assert_eq!(browser.eval(&names), json!(["Leaf", "Left", "Root"]));
    assert_eq!(browser.eval(&format!("{}.length", bright(".arrow"))), 2);
}

#[test]
fn a_plan_opens_on_its_first_task_despite_a_long_description_and_a_narrow_window() {
    let repo = TestEnv::new().repo("repo");
    let Some(mut browser) = Browser::open(&repo) else { return };
    let plan = repo.id(&format!("add Plan --body '{}'", "Words.\n\n".repeat(50)));
    let part = |words: &str| repo.id(&format!("add {words} --parent {plan}"));
    let fan = |need: &str| [(); 5].map(|()| part(&format!("Later --needs {need}")));
    (0..8).fold(fan(&part("Root"))[0].clone(), |need, _| part(&format!("Next --needs {need}")));
    let (_server, url) = serve(&repo);
    browser.resize(375);
    browser.visit(&format!("{url}task/{plan}"), "What needs what");
    browser.until(
        "(it => it.left > 0 && it.right < innerWidth && it.top < innerHeight)(
            document.querySelector('.node[title=Root]').getBoundingClientRect())",
    );
    assert_eq!(browser.eval("document.querySelector('.graph').scrollLeft > 0"), true);
    browser.click("summary", "Description");
    browser.shows("Words.");
}
