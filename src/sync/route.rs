//! Where a sync goes, and whether the user chose to publish there.

use std::time::Duration;

use super::{Direction, SyncOptions};
use crate::error::Fault;
use crate::git::remote::{Url, Urls};
use crate::model::secrets;
use crate::os::OrLog as _;
use crate::rules::Rules;
use crate::store::{Listing, Store};
use crate::{Error, Result};

pub struct Route {
    /// A remote's name, a URL or a path.
    pub name: String,
    pub urls: Urls,
    pub direction: Direction,
    /// Whether the caller or `workit.remote` named it.
    pub is_named: bool,
    /// The branch that carries the tasks, in place of their refs.
    pub branch: Option<String>,
    pub archive_age: Option<Duration>,
    code_url: Option<String>,
}

impl Route {
    pub fn choose(store: &Store, options: &SyncOptions) -> Result<Self> {
        let (name, why) = match &options.remote {
            Some(name) => (name.clone(), "the caller named it"),
            None => store.remotes().default()?.ok_or(Fault::NoRemote)?,
        };
        let urls = store.repo().urls(&name);
        let is_bundle = store.repo().is_bundle(&urls.fetch);
        let direction = match (is_bundle, options.direction) {
            (true, Direction::Push) => {
                return Err(Error::invalid(
                    "a bundle can only be fetched from",
                    "make a new one with `git bundle create FILE --glob='refs/workit/*'`",
                ));
            }
            (true, _) => Direction::Fetch,
            (false, direction) => direction,
        };
        let is_named = options.remote.is_some() || store.remotes().configured().is_some();
        tracing::debug!(
            fetch = logged(&urls.fetch),
            push = ?urls.push.iter().map(logged).collect::<Vec<_>>(),
            ?direction,
            "the remote is {}, since {why}",
            if store.remotes().names().contains(&name) { secrets::mask(&name) } else { logged(&urls.fetch) },
        );
        // A mistake in main's `.gitworkit` must not keep tasks from being saved.
        let rules = Rules::current(store).or_log("reading main's settings");
        let rules = rules.map_or_else(|| Rules::of(store, None), Ok)?;
        Ok(Self {
            name,
            urls,
            direction,
            is_named,
            branch: rules.sync_branch().filter(|_| !is_bundle),
            archive_age: rules.archive_age()?,
            code_url: options.code_url.clone(),
        })
    }

    /// Naming a remote for a claim says where others look for it. It does not choose a push URL
    /// that leads somewhere else.
    pub fn for_claim(store: &Store, options: &SyncOptions) -> Result<Self> {
        let route = Self::choose(store, options)?;
        let is_redirected = !route.urls.push[0].is_same_repository(&route.urls.fetch);
        let is_configured = store.remotes().configured().as_ref() == Some(&route.name);
        match route.unchosen_push_url(store).filter(|_| is_redirected && !is_configured) {
            Some(doubt) => Err(route.unchosen(&doubt)),
            None => Ok(route),
        }
    }

    /// Whether a push goes to any repository but the one that a fetch reads.
    pub fn is_split(&self) -> bool {
        self.urls.pushed_elsewhere().is_some()
    }

    /// The conversations to have, in order. A push URL that leads elsewhere gets its own, since
    /// only its own listing says what it lacks.
    pub(super) fn visits(&self, store: &Store) -> Vec<(Option<&Url>, Direction)> {
        // An unchosen URL is not even read. The conversation stops before it pushes.
        let is_unchosen = || !self.is_named && self.unchosen_push_url(store).is_some();
        if self.direction == Direction::Fetch || !self.is_split() || is_unchosen() {
            return vec![(None, self.direction)];
        }
        let is_home = |url: &Url| url.is_same_repository(&self.urls.fetch);
        let needs_fetch = self.direction == Direction::Both && !is_home(&self.urls.push[0]);
        let visit = |url| (Some(url), if is_home(url) { self.direction } else { Direction::Push });
        let fetch = needs_fetch.then_some((None, Direction::Fetch));
        fetch.into_iter().chain(self.urls.push.iter().map(visit)).collect()
    }

    /// Why the default remote, which holds `theirs`, may not be where the user wants tasks.
    pub(super) fn doubt(&self, store: &Store, theirs: &Listing) -> Option<String> {
        if self.is_named {
            return None;
        }
        let (remotes, name) = (store.remotes(), &self.name);
        if let Some(doubt) = self.unchosen_push_url(store) {
            return Some(doubt);
        }
        let history = remotes.history();
        if history.is_chosen(&self.urls) {
            return None;
        }
        let is_ours = |url: &Url| self.urls.push.iter().any(|ours| ours.is_same_repository(url));
        let code_url = self.code_url.as_ref().map(|url| store.repo().urls(url).fetch);
        if let Some(url) = code_url.filter(|url| !is_ours(url)) {
            return Some(format!("this push sends your code to {url}"));
        }
        for (key, remote) in remotes.push_settings() {
            if let Some(url) = store.repo().urls(&remote).push.iter().find(|url| !is_ours(url)) {
                return Some(format!("{key} sends your code to {url}"));
            }
        }
        let source = history.source_other_than(name).filter(|_| *theirs == Listing::default());
        source.map(|source| format!("this clone got its tasks from {source}"))
    }

    fn unchosen_push_url(&self, store: &Store) -> Option<String> {
        let url = self.urls.pushed_elsewhere()?;
        let is_chosen = store.remotes().history().is_chosen(&self.urls);
        (!is_chosen)
            .then(|| format!("git fetches it from {} and pushes it to {url}", self.urls.fetch))
    }

    pub(super) fn unchosen(&self, doubt: &str) -> Error {
        Error::invalid(
            secrets::mask(&format!("no task was published to {}, since {doubt}", self.name)),
            "choose where tasks go: run `git workit sync REMOTE` once, or `git config workit.remote REMOTE`",
        )
    }
}

/// A URL as the log may show it.
pub(super) fn logged(url: &Url) -> String {
    secrets::mask(&url.to_string())
}
