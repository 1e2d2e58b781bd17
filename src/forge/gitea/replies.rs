//! What Gitea's API answers, as far as it is read.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::forge::{Signal, Verdict};
use crate::model::{CommitId, Timestamp};

#[derive(Deserialize)]
pub struct User {
    pub login: String,
}

#[derive(Deserialize)]
pub struct Pull {
    pub number: u64,
    pub html_url: String,
    pub state: String,
    pub user: Option<User>,
    pub body: String,
    #[serde(default)]
    pub draft: bool,
    /// False both in a conflict, and while it is finding out.
    pub mergeable: bool,
    pub merged: bool,
    pub merge_commit_sha: Option<CommitId>,
    pub comments: u64,
    pub base: End,
    pub head: End,
}

#[derive(Deserialize)]
pub struct End {
    /// The branch's name, even once that is deleted.
    pub label: String,
    pub sha: CommitId,
    pub repo_id: i64,
}

#[derive(Deserialize)]
pub struct Ref {
    pub object: Object,
}

#[derive(Deserialize)]
pub struct Object {
    pub sha: CommitId,
}

#[derive(Deserialize)]
pub struct Commit {
    pub sha: CommitId,
    pub author: Option<User>,
    pub parents: Vec<Object>,
}

#[derive(Deserialize)]
pub struct Review {
    pub id: u64,
    pub user: Option<User>,
    pub state: String,
    pub body: String,
    pub commit_id: String,
    pub official: bool,
    /// Also set on one that a later review of the same person has replaced.
    pub dismissed: bool,
    pub comments_count: u64,
    /// When it was begun, as a draft.
    pub submitted_at: Timestamp,
    /// When it was submitted, dismissed or replaced.
    pub updated_at: Timestamp,
}

impl Review {
    /// `None` for a draft, or for a request to review.
    pub fn verdict(&self) -> Option<Verdict> {
        match self.state.as_str() {
            "APPROVED" => Some(Verdict::Approves),
            "REQUEST_CHANGES" => Some(Verdict::AsksForChanges),
            "COMMENT" => Some(Verdict::Comments),
            _ => None,
        }
    }

    pub fn is_request(&self) -> bool {
        self.state == "REQUEST_REVIEW"
    }

    pub fn by(&self) -> &str {
        self.user.as_ref().map_or("", |it| &it.login)
    }
}

#[derive(Deserialize)]
pub struct Remark {
    pub id: u64,
    pub user: Option<User>,
    pub resolver: Option<User>,
    pub body: String,
    pub path: String,
    /// The line in the new file, or else in the old one. The other is 0.
    pub position: u32,
    pub original_position: u32,
    pub created_at: Timestamp,
}

#[derive(Deserialize)]
pub struct Comment {
    pub body: String,
    pub created_at: Timestamp,
}

#[derive(Deserialize)]
pub struct Statuses {
    pub statuses: Option<Vec<Status>>,
}

#[derive(Deserialize)]
pub struct Status {
    pub context: String,
    status: String,
    pub description: String,
    pub target_url: String,
}

impl Status {
    pub fn signal(&self) -> Signal {
        match self.status.as_str() {
            "success" | "skipped" => Signal::Success,
            "failure" | "error" | "warning" => Signal::Failure,
            _ => Signal::Pending,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Repository {
    pub allow_merge_commits: bool,
    pub allow_fast_forward_only_merge: bool,
    pub allow_squash_merge: bool,
    pub allow_rebase: bool,
    pub allow_rebase_explicit: bool,
}

#[derive(Deserialize)]
pub struct Branch {
    pub protected: bool,
    pub required_approvals: usize,
    pub enable_status_check: bool,
    pub status_check_contexts: Option<Vec<String>>,
    /// Empty unless an administrator asks.
    pub effective_branch_protection_name: String,
}

#[derive(Deserialize)]
pub struct Protection {
    pub block_on_outdated_branch: bool,
}

#[derive(Deserialize)]
pub struct Team {
    pub id: u64,
    permission: String,
    units_map: Option<BTreeMap<String, String>>,
}

impl Team {
    pub fn can_write(&self) -> bool {
        let code = self.units_map.as_ref().and_then(|it| it.get("repo.code"));
        ["write", "admin", "owner"].contains(&code.unwrap_or(&self.permission).as_str())
    }
}
