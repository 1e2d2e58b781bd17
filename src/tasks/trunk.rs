//! Main, here and on the remote: what new work and new landings are built on.

use super::Tasks;
use crate::git::Oid;
use crate::store::Main;
use crate::{Error, Result};

pub struct Trunk {
    /// As the gate is to see it.
    pub main: Main,
    /// The commit that new ones are built on.
    pub base: Oid,
    /// The local branch's tip.
    pub local: Option<Oid>,
    /// The remote that is pushed to. Its tip is then `main.commit`.
    pub remote: Option<String>,
}

impl Trunk {
    /// Where the main that is to be moved stands.
    pub fn tip(&self) -> Oid {
        if self.remote.is_some() { self.main.commit } else { self.base }
    }
}

impl Tasks {
    /// Main as it was last fetched.
    pub fn trunk(&self, remote: Option<&str>) -> Result<Trunk> {
        let (repo, mut main) =
            (self.repo(), self.store.main_branch().find(self.store.raw(), None)?);
        let local = repo.refs.find(format!("refs/heads/{}", main.branch))?;
        if let Some(remote) = remote {
            let name = format!("{remote}/{}", main.branch);
            let tip = repo.refs.find(format!("refs/remotes/{name}"))?;
            let commit = tip.ok_or_else(|| Error::unknown("main branch", &name))?;
            main = Main { name, commit, local: local.filter(|&it| it != commit), ..main };
        }
        let own = local.filter(|&local| !repo.is_ancestor(local, main.commit));
        // A push must not publish what the user committed to main by hand.
        main.is_local_set_aside = remote.is_some() && own.is_some();
        let base = own.filter(|_| remote.is_none()).unwrap_or(main.commit);
        Ok(Trunk { base, main, local, remote: remote.map(String::from) })
    }
}
