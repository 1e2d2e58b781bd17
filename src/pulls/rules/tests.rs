//! Stories on a page, and what the task makes of them.

use serde_json::json;

use super::*;
use crate::forge::Comment;
use crate::model::approval::Reviewer;
use crate::model::{Actor, StoredEvent};

struct Story {
    state: State,
    page: Page,
    clock: i64,
}

fn task() -> TaskId {
    TaskId::derive(&[b"task"])
}

impl Story {
    /// `author` has submitted the commit `1`, and opened its page.
    fn new() -> Self {
        let page = Page {
            number: 1,
            id: String::new(),
            url: String::new(),
            state: PullRequestState::Open,
            author: "author".into(),
            makers: Vec::new(),
            is_draft: false,
            branch: "topic".into(),
            base: "main".into(),
            head: CommitId::new(1),
            merge_commit: None,
            body: String::new(),
            reviews: Vec::new(),
            threads: Vec::new(),
            comments: Vec::new(),
            checks: Vec::new(),
            gates: Vec::new(),
            needs_review: false,
            stranger: None,
            objection: None,
            is_in_doubt: false,
            has_queue: false,
        };
        let mut story = Self { state: State::default(), page, clock: 0 };
        story.locally("author", "bound", json!({ "key": "topic" }));
        story.locally("author", "submitted", json!({ "head": "1" }));
        story
    }

    fn fold(&mut self, id: EventId, actor: serde_json::Value, kind: &str, data: serde_json::Value) {
        let event = json!({ "v": 1, "id": id, "task": task(), "at": 0, "actor": actor, "kind": kind, "data": data });
        self.state.extend(&StoredEvent::parse(&event.to_string()).unwrap().1);
    }

    fn locally(&mut self, who: &str, kind: &str, data: serde_json::Value) {
        let id = EventId::derive(&[&self.state.record.event_count.to_be_bytes()]);
        self.fold(id, json!({ "name": who, "email": who, "checkout": who }), kind, data);
    }

    fn review(&mut self, by: &str, verdict: Verdict, line: bool) {
        let (id, at) = (self.clock.to_string(), Timestamp::from_millis(self.clock));
        let (commit, can_write) = (Some(self.page.head.clone()), by != "stranger");
        if line {
            if self.page.threads.is_empty() {
                let (file, remarks) = ("file".into(), Vec::new());
                self.page.threads.push(Thread { file, line: Some(1), resolved_by: None, remarks });
            }
            let (review, commit) = (id.clone(), commit.clone());
            let remark = Remark {
                id: format!("on {id}"),
                review,
                by: by.into(),
                commit,
                text: "Hm".into(),
                can_write,
                at,
            };
            self.page.threads[0].remarks.push(remark);
        }
        let (by, text) = (by.into(), String::new());
        self.page.reviews.push(Review {
            id,
            by,
            is_bot: false,
            can_write,
            counts: can_write,
            verdict,
            commit,
            text,
            at,
        });
    }

    fn words(&self) -> Vec<Word> {
        let patch = |head: &CommitId| Patch {
            base: CommitId::new(0),
            head: head.clone(),
            tree: head.to_string(),
            digest: head.to_string(),
        };
        let (state, page, checks) = (&self.state, &self.page, &Vec::from_iter(&self.page.checks));
        let makers = page.makers.iter().map(|it| &*it.1);
        Hearing {
            task: task(),
            authors: &makers.chain([&*page.author]).collect(),
            state,
            page,
            head: &page.head,
            checks,
            change_at: &|it| Some(patch(it)),
        }
        .words()
    }

    fn sync(&mut self) {
        for Word { id, by, change } in self.words() {
            let actor = Actor {
                name: by.unwrap_or_default(),
                forge: Some("gitea".into()),
                ..Actor::default()
            };
            self.fold(id, json!(actor), change.kind(), json!(change));
        }
        assert_eq!(self.words().len(), 0, "a second sync has more to write");
    }

    fn play(&mut self, step: &str) {
        self.clock += 1;
        let (who, what) = step.split_once(' ').unwrap_or(("", step));
        let last = self.state.record.findings.last().map(|it| it.id);
        let check = |signal| vec![CiCheck { name: "build".into(), signal, url: None }];
        match what {
            "sync" => self.sync(),
            "rejects" => self.review(who, Verdict::AsksForChanges, false),
            "approves" => self.review(who, Verdict::Approves, false),
            "approves with a nit" => self.review(who, Verdict::Approves, true),
            "comments" => self.review(who, Verdict::Comments, true),
            "resolves" => self.page.threads[0].resolved_by = Some(who.into()),
            "commits" => self.page.makers.push((CommitId::new(self.clock), who.into())),
            "unresolves" => self.page.threads[0].resolved_by = None,
            "deletes" => self.page.threads.clear(),
            "dismisses the first" => self.page.reviews[0].verdict = Verdict::Dismissed,
            "dismisses" => self.page.reviews.last_mut().unwrap().verdict = Verdict::Dismissed,
            "fails" => self.page.checks = check(Signal::Failure),
            "passes" => self.page.checks = check(Signal::Success),
            "faults" => self.locally(who, "finding", json!({ "text": "Wrong" })),
            "disputes" => {
                let reply = json!({ "finding": last, "resolution": "dismissed", "why": "Right" });
                self.locally(who, "finding_resolved", reply);
            }
            "shown" => {
                let text = reply(self.state.record.findings.last().unwrap()).unwrap();
                self.page.comments.push(Comment { text, at: Timestamp::from_millis(self.clock) });
            }
            "resubmits" => {
                self.page.head = CommitId::new(self.clock + 1);
                self.page.checks.clear();
                self.locally(who, "submitted", json!({ "head": self.page.head }));
            }
            _ => panic!("no step {step}"),
        }
    }

    /// The stage, each finding, and `+` for each approval that stands.
    fn outcome(&self) -> String {
        let State { brief, record, .. } = &self.state;
        let findings = record.findings.iter().map(|it| match it.resolution {
            None => "open".into(),
            Some(_) if it.awaits_reviewer => "reply".into(),
            Some(resolution) => resolution.to_string(),
        });
        let approvals = record.approvals.iter().filter(|it| !it.revoked).map(|_| "+".into());
        Vec::from_iter(brief.stage.iter().map(Stage::to_string).chain(findings).chain(approvals))
            .join(" ")
    }
}

#[test]
fn what_a_page_says_becomes_findings_and_approvals() {
    let table = [
        ("ann rejects", "returned open"),
        ("stranger rejects, stranger comments, stranger approves", "submitted"),
        ("ann approves with a nit", "submitted +"),
        ("ann rejects, ann approves", "submitted +"),
        ("ann rejects, sync, ann approves", "submitted dismissed +"),
        ("ann rejects, sync, author resubmits, ann approves", "submitted fixed +"),
        ("ann rejects, sync, bob approves", "returned open +"),
        ("ann rejects, sync, ann rejects", "returned open open"),
        ("ann rejects, sync, lead dismisses", "submitted dismissed"),
        ("ann approves, sync, lead dismisses", "submitted"),
        ("ann approves, ann comments", "returned open"),
        ("ann approves, sync, ann rejects", "returned open"),
        ("ann comments, sync, ann rejects, sync, lead dismisses", "returned open dismissed"),
        ("ann approves, ann comments, sync, lead dismisses the first", "returned open"),
        // Threads.
        ("stranger comments, author comments", "submitted"),
        ("ann comments, stranger comments", "returned open"),
        ("ann comments, author comments", "returned open"),
        ("ann comments, sync, ann comments", "returned open open"),
        ("stranger comments, ann comments", "returned open"),
        ("ann comments, ann resolves", "submitted"),
        ("ann comments, sync, bob resolves", "submitted dismissed"),
        ("ann comments, author resolves", "submitted reply"),
        ("ann comments, author resolves, sync, ann approves", "submitted dismissed +"),
        ("author comments, sync, author resolves", "submitted dismissed"),
        ("ann comments, sync, ann resolves, sync, ann unresolves", "returned dismissed open"),
        ("ann comments, sync, author disputes, ann resolves", "submitted dismissed"),
        ("ann comments, sync, ann deletes, bob approves", "returned open +"),
        ("ann comments, sync, ann deletes, ann approves", "submitted dismissed +"),
        // Whoever has written some of it is an author.
        ("bob commits, bob approves", "submitted"),
        ("bob approves, sync, bob commits", "submitted"),
        ("ann comments, bob commits, bob resolves", "submitted reply"),
        ("ann comments, sync, bob resolves, sync, bob commits", "submitted dismissed reply"),
        ("lead faults, author disputes, shown, bob commits, bob approves", "returned reply"),
        // An approval accepts only a reply that the page showed.
        ("lead faults, author disputes, ann approves", "returned reply +"),
        ("lead faults, author disputes, ann approves, shown", "returned reply +"),
        ("lead faults, author disputes, shown, ann approves", "submitted dismissed +"),
        ("ann comments, sync, author disputes, shown, bob approves, sync", "submitted dismissed +"),
        // The host's CI.
        ("ci fails", "returned open"),
        ("ci fails, sync, ci passes", "submitted dismissed"),
        ("ci fails, sync, ci passes, sync, ci fails", "returned dismissed open"),
        ("ci fails, sync, author resubmits", "submitted fixed"),
        ("ci fails, sync, author resubmits, ci fails", "returned fixed open"),
    ];
    for (steps, expected) in table {
        let mut story = Story::new();
        steps.split(", ").chain(["sync"]).for_each(|step| story.play(step));
        assert_eq!(story.outcome(), expected, "{steps}");
    }
}

#[test]
fn somebody_who_approves_in_both_places_is_not_counted_twice() {
    let (person, on_page) =
        (|it: &str| Reviewer::Person(it.into()), |it: &str| Reviewer::OnPage(it.into()));
    let agent = || Reviewer::Agent("ann".into(), Some("session".into()), None);
    let table = [
        (vec![person("ann@example.com"), on_page("ann")], 1),
        (vec![on_page("ann"), on_page("bob"), person("ann@example.com")], 2),
        (vec![on_page("ann"), agent()], 2),
    ];
    for (all, count) in table {
        assert_eq!(Reviewer::count(all.into_iter()), count);
    }
}

#[test]
fn only_the_checks_that_the_host_requires_count_unless_it_requires_none() {
    let table: [(&[&str], &str); 5] = [
        (&[], "has failed the host's check lint; waits for the host's check test/unit"),
        (
            &["workit/gate"],
            "has failed the host's check lint; waits for the host's check test/unit",
        ),
        (&["workit/gate", "build"], ""),
        (&["test*"], "waits for the host's check test/unit"),
        (&["build", "deploy", "workit/*"], "waits for the host's check deploy"),
    ];
    let mut page = Story::new().page;
    let results = [
        ("build", Signal::Success),
        ("lint", Signal::Failure),
        ("lint", Signal::Success),
        ("test/unit", Signal::Pending),
    ];
    page.checks =
        results.map(|(name, signal)| CiCheck { name: name.into(), signal, url: None }).into();
    for (required, expected) in table {
        let terms = crate::forge::Terms {
            checks: required.iter().map(|it| it.to_string()).collect(),
            ..Default::default()
        };
        assert_eq!(
            Vec::from_iter(terms.wants(&page).iter().map(ToString::to_string)).join("; "),
            expected
        );
    }
}
