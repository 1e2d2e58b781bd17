//! The rules of the gate, as tables. A task is the fold of a few events, and no repository is made.

use serde_json::{Value, json};

use super::*;
use crate::model::approval::Patch;
use crate::model::{CommitId, GitPath, State, StoredEvent};

const FINDING: &str = "00000000-0000-4000-8000-000000000001";

/// Who wrote it, its kind and its data.
type Event = (&'static str, &'static str, Value);

fn task(n: u8) -> TaskId {
    TaskId::derive(&[&[n]])
}

fn commit(digit: char) -> CommitId {
    serde_json::from_value(digit.to_string().repeat(40).into()).unwrap()
}

fn patch(digest: &str) -> Patch {
    Patch { base: commit('0'), head: commit('a'), tree: digest.into(), digest: digest.into() }
}

/// `author` has taken the task up, and `author@main` is the same person in another checkout.
/// `lead@session-1` is an agent of the lead's.
fn state(events: &[Event]) -> State {
    let mut state = State::default();
    let start = [("author", "bound", json!({"key": "topic"}))];
    for (n, (who, kind, data)) in start.iter().chain(events).enumerate() {
        let person = who.split('@').next().unwrap();
        let checkout = format!("{:016x}", xxhash_rust::xxh3::xxh3_64(who.as_bytes()));
        let id = if *kind == "finding" {
            FINDING.into()
        } else {
            format!("00000000-0000-4000-8000-1{n:011}")
        };
        let session = who.split_once("@session-").map(|it| it.1);
        let event = json!({
            "v": 1, "id": id, "task": task(0), "at": "2026-01-01T00:00:00.000Z", "kind": kind, "data": data,
            "actor": {"name": person, "email": person, "checkout": checkout, "session": session},
        });
        state.extend(&StoredEvent::parse(&event.to_string()).unwrap().1);
    }
    state
}

/// A branch at commit `a`, which makes the change "now".
fn branch(n: u8, events: &[Event]) -> Facts {
    Facts {
        head: Some(commit('a')),
        task: Some((task(n), state(events))),
        commits: Commits::Own,
        change: Some(patch("now")),
        ..Facts::default()
    }
}

fn submitted() -> Event {
    ("author", "submitted", json!({"head": commit('a')}))
}

fn found(who: &'static str, at: char, change: &str) -> Event {
    (who, "finding", json!({"text": "Unsafe", "commit": commit(at), "change": change}))
}

fn returned(at: char) -> Event {
    ("lead", "finding", json!({"text": "It failed", "commit": commit(at), "from_landing": true}))
}

fn resolved(who: &'static str, how: &str) -> Event {
    (who, "finding_resolved", json!({"finding": FINDING, "resolution": how, "why": "So"}))
}

fn approved(who: &'static str, change: &str) -> Event {
    (who, "approved", json!(patch(change)))
}

fn paused() -> Event {
    ("lead", "paused", json!({}))
}

fn closed(outcome: &str) -> Event {
    ("author", "closed", json!({"outcome": outcome}))
}

fn kinds(obstacles: &[Obstacle]) -> String {
    Vec::from_iter(obstacles.iter().map(|it| json!(it)["kind"].as_str().unwrap().to_owned()))
        .join(" ")
}

/// What is in the way of the first.
fn in_way(all: &[Facts]) -> String {
    kinds(&judge(all)[0].obstacles)
}

#[test]
fn a_finding_stands_until_the_change_differs_or_a_reviewer_agrees() {
    let same = || found("lead", 'b', "now");
    let fixed_later = || {
        let mut event = resolved("lead", "fixed");
        event.2["commit"] = json!(commit('b'));
        event
    };
    for (events, expected) in [
        (vec![same()], "finding"),
        (vec![same(), resolved("author", "fixed")], "unfixed"),
        (vec![found("lead", 'a', ""), resolved("author", "fixed")], "unfixed"),
        (vec![found("lead", 'b', "before"), resolved("author", "fixed")], ""),
        (vec![same(), resolved("lead", "fixed")], ""),
        (vec![same(), resolved("author", "fixed"), approved("lead", "now")], ""),
        (vec![same(), resolved("author", "dismissed")], "disputed"),
        (vec![same(), resolved("author", "deferred")], "disputed"),
        (vec![same(), resolved("author@main", "dismissed")], "disputed"),
        (vec![same(), resolved("author", "dismissed"), approved("author@main", "now")], "disputed"),
        (vec![same(), approved("other", "now"), resolved("author", "dismissed")], "disputed"),
        (vec![same(), resolved("author", "dismissed"), resolved("other", "dismissed")], ""),
        (vec![same(), resolved("author", "deferred"), approved("other", "now")], ""),
        (vec![found("author", 'a', "now"), resolved("author", "dismissed")], ""),
        (vec![approved("other", "now"), found("lead", 'a', "now"), fixed_later()], "unfixed"),
        (vec![found("lead", 'a', "now"), fixed_later(), approved("other", "now")], ""),
    ] {
        assert_eq!(in_way(&[branch(0, &events)]), expected, "{events:?}");
    }
}

#[test]
fn a_failed_landing_is_about_one_submission() {
    let earlier = || ("author", "submitted", json!({"head": commit('b')}));
    for (events, expected, stage) in [
        (vec![submitted(), returned('a')], "finding", Stage::Returned),
        (vec![submitted(), returned('a'), submitted()], "finding", Stage::Returned),
        (vec![earlier(), returned('b')], "", Stage::Returned),
        (vec![earlier(), returned('b'), submitted()], "", Stage::Submitted),
        (vec![earlier(), submitted(), returned('b')], "", Stage::Submitted),
    ] {
        let found = (in_way(&[branch(0, &events)]), state(&events).brief.stage);
        assert_eq!(found, (expected.into(), Some(stage)), "{events:?}");
    }
}

#[test]
fn an_approval_is_a_reviewers_yes_to_this_change() {
    let (yes, withdrawn) = (|who| approved(who, "now"), resolved("lead", "dismissed"));
    for (events, need, expected) in [
        (vec![], 1, "approval"),
        (vec![yes("lead")], 1, ""),
        (vec![yes("author")], 1, "approval"),
        (vec![approved("lead", "before")], 1, "approval"),
        (vec![yes("lead"), yes("lead@desk")], 2, "approval"),
        (vec![yes("lead"), yes("other")], 2, ""),
        (vec![yes("lead"), found("lead", 'a', "now"), withdrawn.clone()], 1, "approval"),
        (vec![yes("other"), found("lead", 'a', "now"), withdrawn], 1, ""),
    ] {
        let mut facts = branch(0, &events);
        facts.terms.approvals = need;
        assert_eq!(in_way(&[facts]), expected, "{events:?}");
    }
}

#[test]
fn a_branch_waits_for_its_base() {
    use Holding::{Current, Files, Outdated, Partial};
    let finding = || found("lead", 'a', "now");
    for (events, holding, has_landed, expected) in [
        (vec![submitted()], Current, false, ""),
        (vec![closed("done")], Current, false, ""),
        (vec![], Current, false, "unfinished_base"),
        (vec![submitted()], Outdated, false, "base_changed"),
        (vec![submitted(), finding()], Current, false, "finding unfinished_base"),
        (vec![submitted(), paused()], Current, false, "paused"),
        (vec![closed("stopped")], Current, false, "stopped"),
        (vec![finding()], Current, true, ""),
        (vec![], Outdated, true, "base_changed"),
        (vec![submitted()], Partial, false, "undoes_base"),
        (vec![], Partial, true, "undoes_base"),
        (vec![paused()], Files, false, ""),
        (vec![finding()], Files, false, "finding"),
    ] {
        let mut top = branch(0, &[]);
        top.links = vec![Link {
            task: task(1),
            holding,
            has_landed,
            is_elsewhere: false,
            name: "base".into(),
        }];
        let verdicts = judge(&[top, branch(1, &events)]);
        assert_eq!(kinds(&verdicts[0].obstacles), expected, "{events:?} {holding:?}");
        assert_eq!(kinds(&verdicts[0].against(Step::Submit)), "", "{events:?} {holding:?}");
    }
}

#[test]
fn what_holds_a_base_back_reaches_the_top_and_never_the_other_way() {
    let on = |n, base, events: &[Event]| {
        let link = Link {
            task: task(base),
            holding: Holding::Current,
            has_landed: false,
            is_elsewhere: false,
            name: "base".into(),
        };
        Facts { links: vec![link], ..branch(n, events) }
    };
    let (ready, halted) = ([submitted()], [submitted(), paused()]);

    let unpushed = Facts { offer: Offer::NotPushed(commit('a')), ..branch(1, &ready) };
    for (all, expected) in [
        (vec![on(0, 1, &ready), on(1, 2, &ready), branch(2, &halted)], "paused"),
        (vec![branch(0, &ready), on(1, 0, &halted)], ""),
        (vec![on(0, 1, &ready), unpushed], "held_base"),
        (vec![on(0, 1, &ready)], "held_base"),
        (vec![on(0, 1, &ready), on(1, 0, &ready)], "entangled"),
        (vec![on(0, 1, &ready), on(1, 0, &[found("lead", 'a', "now")])], "finding entangled"),
        (vec![on(0, 1, &ready), on(1, 2, &ready), on(2, 0, &ready)], "held_base"),
        (
            vec![Facts { parents: vec![(task(1), state(&[paused()]))], ..branch(0, &ready) }],
            "paused",
        ),
        (
            vec![Facts {
                parents: vec![(task(1), state(&[closed("stopped")]))],
                ..branch(0, &ready)
            }],
            "stopped",
        ),
    ] {
        assert_eq!(in_way(&all), expected);
    }
}

#[test]
fn a_submission_is_for_one_branch() {
    for (submitted_for, names, expected) in [
        ("main", None, ""),
        ("release", Some("release"), ""),
        ("main", Some("release"), "retargeted"),
        ("release", Some("main"), "retargeted"),
    ] {
        let event = ("author", "submitted", json!({"head": commit('a'), "onto": submitted_for}));
        let (offer, onto) = (Offer::Submitted { has_gone_on: false }, names.map(String::from));
        let facts = Facts { offer, onto, ..branch(0, &[event]) };
        assert_eq!(in_way(&[facts]), expected, "{submitted_for} {names:?}");
    }
}

#[test]
fn each_step_is_refused_by_its_own_obstacles() {
    use Step::*;
    fn check(facts: &mut Facts, command: Option<Vec<String>>) {
        facts.terms.checks.insert("tests".into(), CheckRule { command, ..CheckRule::default() });
    }
    type Case = (&'static [Step], fn(&mut Facts));
    let cases: [Case; 10] = [
        (&[Submit], |it| check(it, Some(vec!["true".into()]))),
        (&[Submit, Land], |it| check(it, None)),
        (&[Submit, Land], |it| it.uncommitted = vec![GitPath::new(b"file")]),
        (&[], |it| {
            (it.uncommitted, it.offer) =
                (vec![GitPath::new(b"file")], Offer::Submitted { has_gone_on: true })
        }),
        (&[Land], |it| it.terms.approvals = 1),
        (&[Land, LandWithWaiver], |it| it.offer = Offer::Withdrawn(commit('b'))),
        (&[Submit, Land, LandWithWaiver], |it| it.offer = Offer::NotPushed(commit('b'))),
        (&[Submit, Land, Close], |it| *it = branch(0, &[found("lead", 'a', "now")])),
        (&[], |it| it.troubles.push(Obstacle::Conflict { main: "main".into(), files: Vec::new() })),
        (&[], |it| (it.commits, it.terms.approvals) = (Commits::Landed { is_pushed: true }, 1)),
    ];
    for (n, (expected, change)) in cases.into_iter().enumerate() {
        let mut facts = branch(0, &[]);
        change(&mut facts);
        let verdict = judge(&[facts]).remove(0);
        let mut refused = vec![Submit, Land, LandWithWaiver, Close];
        refused.retain(|&step| !verdict.against(step).is_empty());
        assert_eq!(refused, expected, "case {n}");
    }
}

#[test]
fn a_requirement_that_came_from_the_rules_is_not_the_tasks_own() {
    let required = |who, by_rules| (who, "required", json!({"name": "lint", "by_rules": by_rules}));
    let dropped = |who| (who, "unrequired", json!({"name": "lint"}));
    for (events, expected) in [
        (vec![required("lead", false)], 1),
        (vec![required("lead", true)], 0),
        (vec![required("lead", true), required("lead", false)], 1),
        (vec![required("lead", false), dropped("author")], 1),
        (vec![required("lead", false), dropped("lead")], 0),
    ] {
        assert_eq!(requirements(&state(&events).record).count(), expected, "{events:?}");
    }
}

#[test]
fn a_protected_path_waits_for_a_persons_yes_to_this_change() {
    for (events, is_vouched_for, expected) in [
        (vec![], false, "protected"),
        (vec![], true, ""),
        (vec![approved("lead", "now")], false, ""),
        (vec![approved("lead", "before")], false, "protected"),
        (vec![approved("lead@session-1", "now")], false, "protected"),
        (vec![approved("author", "now")], false, "protected"),
    ] {
        let protected = vec![GitPath::new(b".gitworkit")];
        let facts = Facts { protected, is_vouched_for, ..branch(0, &events) };
        assert_eq!(in_way(&[facts]), expected, "{events:?}");
    }
}
