//! Who is writing, and in which checkout.

use std::cell::OnceCell;
use std::path::Path;

use super::Writer;
use crate::error::Fault;
use crate::git::{self, IoContext, Repo};
use crate::model::{Actor, CheckoutId};
use crate::os::{self, OrLog as _};
use crate::{Environment, Result};

/// In the checkout's own git folder, so that it goes when the worktree does.
const CHECKOUT_FILE: &str = "workit-checkout";

pub fn checkout_id(git_dir: &Path) -> Option<CheckoutId> {
    read_checkout_id(git_dir).or_log("reading the checkout's id").flatten()
}

/// `None` if the file is missing or garbled.
fn read_checkout_id(git_dir: &Path) -> git::Result<Option<CheckoutId>> {
    let path = git_dir.join(CHECKOUT_FILE);
    let content = os::read_if_present(&path).reading(&path)?;
    Ok(content.and_then(|content| CheckoutId::parse(String::from_utf8_lossy(&content).trim())))
}

/// A name and an email address.
pub type Author = (String, String);

#[derive(Clone, Copy)]
pub struct Identity<'a> {
    repo: &'a Repo,
    environment: &'a Environment,
    /// Found on first use, since that may take a process.
    author: &'a OnceCell<Option<Author>>,
}

impl<'a> Identity<'a> {
    pub(super) fn new(
        repo: &'a Repo,
        environment: &'a Environment,
        author: &'a OnceCell<Option<Author>>,
    ) -> Self {
        Self { repo, environment, author }
    }

    /// Git's name and email address for the author, if it has any.
    pub(super) fn author(&self) -> Option<&'a Author> {
        let find = || {
            let configured = |given: &Option<String>, key: &str| {
                let setting = |section| self.repo.config.string(&format!("{section}.{key}"));
                given
                    .clone()
                    .or_else(|| setting("author"))
                    .or_else(|| setting("user"))
                    .filter(|text| !text.is_empty())
            };
            let (name, email) = (
                configured(&self.environment.name, "name"),
                configured(&self.environment.email, "email"),
            );
            name.clone().zip(email.clone()).or_else(|| {
                // Git may have a system file that gix has not.
                let (gits_name, gits_email) = self.repo.author()?;
                Some((name.unwrap_or(gits_name), email.unwrap_or(gits_email)))
            })
        };
        self.author.get_or_init(find).as_ref()
    }

    pub fn author_or_fail(&self) -> Result<&'a Author> {
        Ok(self.author().ok_or(Fault::NoIdentity)?)
    }

    /// A clone goes by the id of its main checkout, which outlasts its worktrees.
    pub fn clone_id(&self) -> Option<CheckoutId> {
        checkout_id(&self.repo.common_dir)
    }

    /// The actor as far as it is known without writing anything.
    pub fn reader(&self) -> Actor {
        let (name, email) = self.author().cloned().unwrap_or_default();
        let environment = self.environment.clone();
        Actor {
            name,
            email,
            host: environment.host,
            session: environment.session,
            agent: environment.agent,
            checkout: checkout_id(&self.repo.git_dir),
            source: None,
            forge: None,
        }
    }
}

impl Writer<'_> {
    /// The actor of new events. The checkout gets its id here, under the lock, so only once.
    pub fn actor(&self) -> Result<Actor> {
        let store = self.store;
        let mut actor = store.identity().reader();
        // An id that we may not read is another user's, whose claims hang on it.
        if actor.checkout.is_none() && read_checkout_id(&store.repo.git_dir)?.is_none() {
            actor.checkout = Some(self.name_checkout(&store.repo.git_dir)?);
        }
        let home = &store.repo.common_dir;
        if *home != store.repo.git_dir && matches!(read_checkout_id(home), Ok(None)) {
            self.name_checkout(home).or_log("naming the clone");
        }
        if store.identity().author().is_none() {
            // In a sandbox both are often wrong, and setting a name would not help.
            store.repo.check_writable()?;
            return Err(Fault::NoIdentity.into());
        }
        Ok(actor)
    }

    fn name_checkout(&self, git_dir: &Path) -> Result<CheckoutId> {
        let (id, path) = (
            CheckoutId::from_random(self.store.environment.new_uuid()),
            git_dir.join(CHECKOUT_FILE),
        );
        self.store.repo.disk.replace(&path, format!("{id}\n").as_bytes()).writing(&path)?;
        Ok(id)
    }
}
