//! The hosts that have pull requests, behind one trait. It knows nothing of tasks.

mod address;
mod api;
mod gitea;
mod github;
mod page;

use self::address::Address;
pub use self::page::{
    CiCheck, Comment, Page, Remark, Review, Signal, Status, Terms, Thread, Verdict,
};
use crate::model::CommitId;
use crate::model::pull_request::{ForgeKind, GATE, Want};
use crate::model::stage::LandStrategy;
use crate::store::Store;
use crate::{Error, Result};

/// A repository's pull requests. Requests go one at a time, as the hosts ask.
pub trait Forge {
    /// Each whole. One that the host does not have is left out.
    fn pages(&self, numbers: &[u64]) -> Result<Vec<Page>>;

    /// The open one that offers `branch`.
    fn find(&self, branch: &str) -> Result<Option<u64>>;

    fn open(&self, new: &NewPage) -> Result<u64>;

    fn edit(&self, page: &Page, edit: Edit) -> Result<()>;

    fn comment(&self, page: &Page, text: &str) -> Result<()>;

    /// Sets [`GATE`] on a commit.
    fn set_status(&self, commit: &CommitId, status: &Status) -> Result<()>;

    /// What the host asks of a merge into `branch`.
    fn terms(&self, branch: &str) -> Result<Terms>;

    /// What the host would say against a merge now. It may be slow to ask.
    fn objection(&self, page: &Page, method: LandStrategy) -> Result<Option<Want>>;

    /// Merges it, if it is still at the head that `page` has. No rule of the host's is bypassed.
    fn merge(&self, page: &Page, method: LandStrategy, message: &Message) -> Result<Merging>;
}

pub struct NewPage<'a> {
    pub branch: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
}

pub enum Edit<'a> {
    Body(&'a str),
    Base(&'a str),
    Close,
}

/// That of a merge commit, or of a squash.
pub struct Message {
    pub subject: String,
    pub body: String,
}

pub enum Merging {
    Merged,
    /// The host's own queue has taken it.
    Queued,
    Refused(Want),
}

/// Which kind of host a remote is on. A Gitea says so if it is asked, with no login.
pub fn recognise(store: &Store, remote: &str) -> Result<ForgeKind> {
    let address = Address::of(store.repo(), remote)?;
    if address.host.split('.').any(|it| ["github", "ghe"].contains(&it)) {
        return Ok(ForgeKind::GitHub);
    }
    let hint = "say which it is: `--pull-requests=github` or `--pull-requests=gitea`";
    let unknown =
        Error::invalid(format!("{} does not say what kind of host it is", address.host), hint);
    gitea::answers_at(address, store.settings().silence_limit()?)
        .then_some(ForgeKind::Gitea)
        .ok_or(unknown)
}

/// It sends nothing yet.
pub fn connect(store: &Store, kind: ForgeKind, remote: &str) -> Result<Box<dyn Forge>> {
    let (address, limit) = (Address::of(store.repo(), remote)?, store.settings().silence_limit()?);
    let cancellation = store.environment().cancellation.clone();
    Ok(match kind {
        ForgeKind::GitHub => Box::new(github::GitHub::new(address, limit, cancellation)),
        ForgeKind::Gitea => {
            Box::new(gitea::Gitea::new(store.repo(), address, limit, cancellation)?)
        }
    })
}
