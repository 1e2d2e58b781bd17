//! The answers to `fragments.graphql`, and what they mean.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::forge::{self, CiCheck, GATE, Page, Signal, Status, Verdict};
use crate::model::pull_request::{PullRequestState, Want};
use crate::model::{CommitId, Timestamp};

/// The start of a list.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct List<T> {
    pub page_info: PageInfo,
    pub nodes: Vec<T>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PageInfo {
    pub has_next_page: bool,
    pub end_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PullRequest {
    pub id: String,
    number: u64,
    url: String,
    state: String,
    is_draft: bool,
    body: String,
    head_ref_name: String,
    base_ref_name: String,
    head_ref_oid: CommitId,
    merge_state_status: String,
    review_decision: Option<String>,
    is_merge_queue_enabled: bool,
    author: Option<User>,
    merge_commit: Option<Commit>,
    merge_queue_entry: Option<QueueEntry>,
    pub commits: List<Offered>,
    pub reviews: List<Review>,
    pub review_threads: List<Thread>,
    pub comments: List<Comment>,
    pub status_check_rollup: Option<Rollup>,
}

#[derive(Deserialize)]
struct User {
    login: String,
    #[serde(rename = "__typename", default)]
    kind: String,
}

#[derive(Deserialize)]
struct Node {
    id: String,
}

#[derive(Deserialize)]
struct Commit {
    oid: CommitId,
    status: Option<CommitStatus>,
}

#[derive(Deserialize)]
pub struct Offered {
    commit: Made,
}

#[derive(Deserialize)]
struct Made {
    oid: CommitId,
    parents: Count,
    author: Option<Maker>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Count {
    total_count: usize,
}

#[derive(Deserialize)]
struct Maker {
    user: Option<User>,
}

#[derive(Deserialize)]
struct CommitStatus {
    context: Option<State>,
}

#[derive(Deserialize)]
pub struct State {
    state: String,
    description: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct QueueEntry {
    head_commit: Option<Commit>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Review {
    id: String,
    state: String,
    body: String,
    submitted_at: Option<Timestamp>,
    author_can_push_to_repository: bool,
    author: Option<User>,
    commit: Option<Commit>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Thread {
    pub id: String,
    path: String,
    original_line: Option<u32>,
    diff_side: String,
    is_resolved: bool,
    resolved_by: Option<User>,
    pub comments: List<Remark>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Remark {
    id: String,
    body: String,
    author: Option<User>,
    original_commit: Option<Commit>,
    pull_request_review: Option<Node>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Comment {
    body: String,
    created_at: Timestamp,
}

#[derive(Deserialize)]
pub struct Rollup {
    pub id: String,
    commit: Option<Commit>,
    pub contexts: List<Context>,
}

#[derive(Deserialize)]
#[serde(tag = "__typename", rename_all_fields = "camelCase")]
pub enum Context {
    #[serde(rename = "StatusContext")]
    Status {
        context: String,
        #[serde(flatten)]
        state: State,
        target_url: Option<String>,
    },
    CheckRun {
        name: String,
        conclusion: Option<String>,
        details_url: Option<String>,
        permalink: String,
        started_at: Option<Timestamp>,
        /// The same for a run and its repeats.
        check_suite: serde_json::Value,
    },
}

impl PullRequest {
    pub fn into_page(self) -> Page {
        let author = self.author.map(|it| it.login).unwrap_or_default();
        let head = self.head_ref_oid;
        // Just after a push, it may still be that of the commit before.
        let rollup = self
            .status_check_rollup
            .filter(|it| it.commit.as_ref().is_some_and(|it| it.oid == head));
        let (checks, gate) = checks(rollup.map(|it| it.contexts.nodes).unwrap_or_default());
        let state = match (self.state.as_str(), &self.merge_queue_entry) {
            ("MERGED", _) => PullRequestState::Merged,
            ("OPEN", Some(_)) => PullRequestState::Queued,
            ("OPEN", None) => PullRequestState::Open,
            _ => PullRequestState::Closed,
        };
        let in_queue = self.merge_queue_entry.and_then(|it| it.head_commit);
        let in_queue = in_queue.map(|it| (it.oid, it.status.and_then(|it| it.context.map(status))));
        let mut reviews = Vec::from_iter(self.reviews.nodes.into_iter().filter_map(review));
        reviews.sort_by_key(|it| it.at);
        let threads = self.review_threads.nodes.into_iter();
        let threads = threads.map(|it| thread(it, &author, &reviews)).collect();
        let comment = |it: Comment| forge::Comment { text: it.body, at: it.created_at };
        let own = self.commits.nodes.into_iter().map(|it| it.commit);
        let own = own.filter(|it| it.parents.total_count < 2);
        Page {
            number: self.number,
            id: self.id,
            url: self.url,
            state,
            is_draft: self.is_draft,
            branch: self.head_ref_name,
            base: self.base_ref_name,
            gates: [(head.clone(), gate)].into_iter().chain(in_queue).collect(),
            head,
            merge_commit: self.merge_commit.map(|it| it.oid),
            body: self.body,
            reviews,
            threads,
            comments: self.comments.nodes.into_iter().map(comment).collect(),
            author,
            makers: own.filter_map(|it| Some((it.oid, it.author?.user?.login))).collect(),
            checks,
            needs_review: self.review_decision.is_some_and(|it| it == "REVIEW_REQUIRED"),
            objection: match (self.merge_state_status.as_str(), self.is_merge_queue_enabled) {
                ("UNKNOWN", _) => Some(Want::Time),
                ("DIRTY", _) | ("BEHIND", false) => Some(Want::Update),
                ("BLOCKED", false) => {
                    Some(Want::Other { reason: "a rule of the branch is not met".into() })
                }
                _ => None,
            },
            is_in_doubt: false,
            stranger: None,
            has_queue: self.is_merge_queue_enabled,
        }
    }
}

/// `None` for one that is not yet submitted, or whose author is gone.
fn review(it: Review) -> Option<forge::Review> {
    let author = it.author?;
    Some(forge::Review {
        id: it.id,
        by: author.login,
        is_bot: author.kind == "Bot",
        can_write: it.author_can_push_to_repository,
        counts: it.author_can_push_to_repository,
        verdict: match it.state.as_str() {
            "APPROVED" => Verdict::Approves,
            "CHANGES_REQUESTED" => Verdict::AsksForChanges,
            "DISMISSED" => Verdict::Dismissed,
            "COMMENTED" => Verdict::Comments,
            _ => return None,
        },
        commit: it.commit.map(|it| it.oid),
        text: it.body,
        at: it.submitted_at?,
    })
}

fn thread(it: Thread, author: &str, reviews: &[forge::Review]) -> forge::Thread {
    let remark = |it: Remark| {
        let id = it.pull_request_review?.id;
        let review = reviews.iter().find(|it| it.id == id)?;
        Some(forge::Remark {
            id: it.id,
            review: id,
            by: it.author?.login,
            can_write: review.can_write,
            commit: it.original_commit.map(|it| it.oid),
            text: it.body,
            at: review.at,
        })
    };
    forge::Thread {
        file: it.path,
        line: it.original_line.filter(|_| it.diff_side == "RIGHT"),
        // One whom it cannot name has no more say than the author.
        resolved_by: it.is_resolved.then(|| it.resolved_by.map_or(author.into(), |it| it.login)),
        remarks: it.comments.nodes.into_iter().filter_map(remark).collect(),
    }
}

fn status(it: State) -> Status {
    let signal = match it.state.as_str() {
        "SUCCESS" => Signal::Success,
        "FAILURE" | "ERROR" => Signal::Failure,
        _ => Signal::Pending,
    };
    Status { signal, text: it.description.unwrap_or_default() }
}

/// The host's own checks, and the gate's status.
fn checks(contexts: Vec<Context>) -> (Vec<CiCheck>, Option<Status>) {
    let (mut checks, mut gate, mut runs) = (Vec::new(), None, Vec::new());
    for context in contexts {
        match context {
            Context::Status { context, state, .. } if context == GATE => gate = Some(status(state)),
            Context::Status { context: name, state, target_url: url } => {
                checks.push(CiCheck { name, signal: status(state).signal, url })
            }
            Context::CheckRun {
                name,
                conclusion,
                details_url,
                permalink,
                started_at,
                check_suite,
            } => {
                let signal = match conclusion.as_deref() {
                    Some("SUCCESS" | "NEUTRAL" | "SKIPPED") => Signal::Success,
                    Some("FAILURE" | "TIMED_OUT" | "STARTUP_FAILURE") => Signal::Failure,
                    // A run that was cancelled has no result.
                    _ => Signal::Pending,
                };
                let (key, url) =
                    ((name.clone(), check_suite.to_string()), details_url.or(Some(permalink)));
                runs.push(((started_at.is_none(), started_at), key, CiCheck { name, signal, url }));
            }
        }
    }
    runs.sort_by_key(|(start, ..)| *start);
    checks
        .extend(BTreeMap::from_iter(runs.into_iter().map(|(_, key, it)| (key, it))).into_values());
    (checks, gate)
}
