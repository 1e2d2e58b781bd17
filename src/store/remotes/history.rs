//! Which remote this clone syncs tasks with, and where its user has chosen to publish them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::git::remote::{Url, Urls};
use crate::os::OrLog as _;
use crate::store::Store;
use crate::store::remote_tips::label;

const FILE: &str = "remote-history";

/// What came of talking to a remote.
#[derive(Clone, Copy, PartialEq)]
enum Contact {
    Reached,
    Asked,
    Chosen,
}

/// Names and repositories are kept as digests, since a URL may hold a password.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Record {
    default: Option<Identity>,
    /// Whether the next remote to be chosen answers a question, and so becomes the default.
    is_asking: bool,
    /// Each is a [`destination`].
    chosen: BTreeSet<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Identity {
    name: String,
    repository: String,
}

impl Identity {
    fn of(store: &Store, remote: &str) -> Self {
        Self { name: label(remote), repository: label(&store.repo.urls(remote).fetch.repository()) }
    }
}

/// The repository that a remote is fetched from, with any others that its pushes go to.
fn destination(urls: &Urls) -> String {
    let others = urls.push.iter().filter(|url| !url.is_same_repository(&urls.fetch));
    let all: Vec<_> = [&urls.fetch].into_iter().chain(others).map(Url::repository).collect();
    label(&all.join("\n"))
}

pub struct SyncHistory<'a> {
    store: &'a Store,
    record: Record,
    is_stored: bool,
}

impl<'a> SyncHistory<'a> {
    pub(super) fn new(store: &'a Store) -> Self {
        let text = Some(store.local().read(FILE)).filter(|text| !text.is_empty());
        let stored: Option<Record> = text.and_then(|text| serde_json::from_str(&text).or_log(FILE));
        let is_stored = stored.is_some();
        Self { store, record: stored.or_else(|| inherited(store)).unwrap_or_default(), is_stored }
    }

    /// The remote that this clone syncs with. A repository counts for more than a name: making a
    /// fork often renames `origin` to `upstream`, and gives the fork the old name.
    pub fn default_remote(&self) -> Option<String> {
        let then = self.record.default.as_ref()?;
        let likeness = |remote: &String| {
            let now = Identity::of(self.store, remote);
            (now.repository == then.repository, now.name == then.name)
        };
        let names = self.store.remotes().names().into_iter();
        names.filter(|remote| likeness(remote) != (false, false)).max_by_key(likeness)
    }

    pub fn is_chosen(&self, urls: &Urls) -> bool {
        self.record.chosen.contains(&destination(urls))
    }

    /// A remote other than `remote` that tasks came from, unless the default is already settled.
    pub fn source_other_than(&self, remote: &str) -> Option<String> {
        if self.default_remote().is_some() && !self.record.is_asking {
            return None;
        }
        let mut others = self.store.remotes().names();
        others.retain(|name| name != remote);
        self.store.remote_tips().known(others).pop()
    }

    /// `remote` answered; a fetch or a claim is never more than that. Call this before recording
    /// its tips, or they would pass for those of version 0.1.0.
    pub fn note_contact(self, remote: &str) {
        self.note(remote, Contact::Reached);
    }

    /// Publishing to `remote` stopped, and the user is asked to choose.
    pub fn note_question(self, remote: &str) {
        self.note(remote, Contact::Asked);
    }

    /// A sync published to `remote`, or the user named it for one.
    pub fn note_choice(self, remote: &str) {
        self.note(remote, Contact::Chosen);
    }

    fn note(self, remote: &str, contact: Contact) {
        let mut record = self.record.clone();
        if self.becomes_default(remote, contact) {
            (record.default, record.is_asking) = (Some(Identity::of(self.store, remote)), false);
        }
        match contact {
            Contact::Reached => {}
            Contact::Asked => record.is_asking = true,
            Contact::Chosen => record.chosen.extend([destination(&self.store.repo.urls(remote))]),
        }
        if (record != self.record || !self.is_stored)
            && let Some(text) = serde_json::to_string(&record).or_log(FILE)
        {
            self.store.local().write(FILE, &text);
        }
    }

    /// Syncing with another remote now and then does not change the default.
    fn becomes_default(&self, remote: &str, contact: Contact) -> bool {
        let (repo, names) = (&self.store.repo, self.store.remotes().names());
        if !names.iter().any(|name| name == remote) || repo.is_bundle(&repo.urls(remote).fetch) {
            return false;
        }
        match (self.default_remote(), contact) {
            (None, Contact::Chosen) => true,
            (None, _) => usual(self.store).is_some_and(|usual| usual == remote),
            (Some(default), Contact::Chosen) => default == remote || self.record.is_asking,
            (Some(_), _) => false,
        }
    }
}

/// Version 0.1.0 kept only each remote's tips, which a mere fetch left too. So they count as a
/// choice only for the usual remote, and not for a push URL of it that leads elsewhere.
fn inherited(store: &Store) -> Option<Record> {
    let remote = store.remote_tips().known(vec![usual(store)?]).pop()?;
    let fetch = store.repo.urls(&remote).fetch;
    if store.repo.is_bundle(&fetch) {
        return None;
    }
    let chosen = [destination(&Urls { push: vec![fetch.clone()], fetch })].into();
    Some(Record { default: Some(Identity::of(store, &remote)), is_asking: false, chosen })
}

fn usual(store: &Store) -> Option<String> {
    store.remotes().usual().or_log("finding main's remote").flatten()
}
