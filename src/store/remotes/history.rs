//! Which named remotes this clone has published tasks to, and which it has only fetched from.
//!
//! Version 0.1.0 kept no such file. A remote that has tips in `remote-tips` and no line here was
//! synced by that version, and counts as published to.

use crate::git::remote::{Url, Urls};
use crate::os::OrLog as _;
use crate::store::Store;
use crate::store::remote_tips::label;

/// A line for each remote, oldest first: `fetched <name>`, or `published <name> <repository>
/// <push repositories>`. Each value is a digest, since a URL may hold a password.
const FILE: &str = "remote-history";

#[derive(Clone, PartialEq)]
struct Published {
    name: String,
    repository: String,
    pushed_to: String,
}

impl Published {
    fn new(name: &str, urls: &Urls) -> Self {
        let pushed_to: Vec<_> = urls.push.iter().map(Url::repository).collect();
        Self {
            name: label(name),
            repository: label(&urls.fetch.repository()),
            pushed_to: label(&pushed_to.join("\n")),
        }
    }
}

pub struct SyncHistory<'a> {
    store: &'a Store,
    fetched: Vec<String>,
    published: Vec<Published>,
    /// The remotes as they are set up now.
    remotes: Vec<(String, Published)>,
}

impl<'a> SyncHistory<'a> {
    pub(super) fn new(store: &'a Store) -> Self {
        let (mut fetched, mut published) = (Vec::new(), Vec::new());
        for line in store.local().read(FILE).lines() {
            match line.split(' ').collect::<Vec<_>>()[..] {
                ["fetched", name] => fetched.push(name.into()),
                ["published", name, repository, pushed_to] => published.push(Published {
                    name: name.into(),
                    repository: repository.into(),
                    pushed_to: pushed_to.into(),
                }),
                _ => tracing::debug!("{FILE} has a line that is not understood"),
            }
        }
        let describe = |name: String| {
            let urls = store.repo.urls(&name);
            let now = Published::new(&name, &urls);
            (!store.repo.is_bundle(&urls.fetch)).then_some((name, now))
        };
        let remotes = store.remotes().names().into_iter().filter_map(describe).collect();
        Self { store, fetched, published, remotes }
    }

    /// A repository counts for more than a name: making a fork often renames `origin` to
    /// `upstream`, and gives the fork the old name.
    fn remote_of(&self, then: &Published) -> Option<&(String, Published)> {
        let likeness = |now: &Published| (now.repository == then.repository, now.name == then.name);
        let alike = self.remotes.iter().filter(|(_, now)| likeness(now) != (false, false));
        alike.max_by_key(|(_, now)| likeness(now))
    }

    fn position(&self, remote: &str) -> Option<usize> {
        let is_remote = |then| self.remote_of(then).is_some_and(|(name, _)| name == remote);
        self.published.iter().position(is_remote)
    }

    fn now(&self, remote: &str) -> Option<&Published> {
        self.remotes.iter().find(|(name, _)| name == remote).map(|(_, now)| now)
    }

    fn has_line(&self, remote: &str) -> bool {
        let name = label(remote);
        self.fetched.contains(&name) || self.published.iter().any(|then| then.name == name)
    }

    /// The remotes that version 0.1.0 synced with.
    fn inherited(&self) -> Vec<String> {
        let names = self.remotes.iter().map(|(name, _)| name.clone());
        self.store.remote_tips().known(names.filter(|name| !self.has_line(name)).collect())
    }

    /// Publishing somewhere else once does not change the default, so the first remote counts.
    pub fn first_published(&self) -> Option<String> {
        if let Some((name, _)) = self.published.iter().find_map(|then| self.remote_of(then)) {
            return Some(name.clone());
        }
        let mut inherited = self.inherited();
        if inherited.len() > 1 {
            let usual = self.store.remotes().usual().or_log("finding main's remote").flatten();
            inherited.retain(|name| Some(name) == usual.as_ref());
        }
        inherited.pop()
    }

    pub fn has_published_to(&self, remote: &str) -> bool {
        self.position(remote).is_some() || self.inherited().iter().any(|name| name == remote)
    }

    /// Whether pushes to `remote` go where they went when tasks were last published to it.
    pub fn has_same_push_urls(&self, remote: &str) -> bool {
        match self.position(remote).zip(self.now(remote)) {
            Some((n, now)) => self.published[n].pushed_to == now.pushed_to,
            None => self.has_published_to(remote),
        }
    }

    /// Another remote that tasks have come from, if none ever came from `remote`.
    pub fn source_other_than(&self, remote: &str) -> Option<String> {
        let names = self.remotes.iter().map(|(name, _)| name.clone()).collect();
        let mut sources = self.store.remote_tips().known(names);
        if sources.iter().any(|name| name == remote) { None } else { sources.pop() }
    }

    /// To be called before the first tips of `remote` are recorded.
    pub fn note_fetch(mut self, remote: &str) {
        if self.now(remote).is_some() && !self.has_line(remote) && !self.has_published_to(remote) {
            self.fetched.push(label(remote));
            self.save();
        }
    }

    pub fn note_publication(mut self, remote: &str) {
        let Some(now) = self.now(remote).cloned() else { return };
        let before = self.published.clone();
        // An inherited default stays the first.
        let inherited = self.first_published().filter(|name| self.position(name).is_none());
        let inherited = inherited.and_then(|name| self.now(&name).cloned());
        self.published.extend(inherited);
        match self.position(remote) {
            Some(n) => self.published[n] = now,
            None => self.published.push(now),
        }
        if self.published != before {
            self.save();
        }
    }

    fn save(&self) {
        let fetched = self.fetched.iter().map(|name| format!("fetched {name}\n"));
        let published = self.published.iter().map(|Published { name, repository, pushed_to }| {
            format!("published {name} {repository} {pushed_to}\n")
        });
        self.store.local().write(FILE, &fetched.chain(published).collect::<String>());
    }
}
