//! Main, here and on the remote: what new work and new landings are built on.

use super::Tasks;
use crate::error::Fault;
use crate::git::{self, Oid, remote::RemoteBranch};
use crate::model::notice::MainNotice;
use crate::model::secrets;
use crate::model::stage::Stage;
use crate::review::{Refusals, submitted_tasks};
use crate::store::{LoadedTask, Main};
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
    /// Main as it was last fetched, or the branch `onto` that a task lands on instead.
    pub fn trunk(&self, remote: Option<&str>, onto: Option<&str>) -> Result<Trunk> {
        let (repo, mut main) =
            (self.repo(), self.store.main_branch().onto(self.store.raw(), onto)?);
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

    pub fn main_notices(&self) -> Result<Vec<MainNotice>> {
        let Trunk { main, base, .. } = self.trunk(None, None)?;
        let mut notices = Vec::from_iter(Refusals::read(&self.store).of_main(&main, base));
        let teams = self.teams_tip(None)?;
        if base != teams {
            let commits = self.repo().commits_between(&[teams], base, "--topo-order")?.len();
            notices.extend((commits > 0).then_some(MainNotice::Unpushed { commits }));
        }
        // Rules that cannot be read are an obstacle of every branch.
        let forge = self.rules().and_then(|it| it.forge()).ok().flatten();
        notices.extend(forge.map(|_| MainNotice::PullRequests));
        Ok(notices)
    }

    /// The remote's main, or the local one if there is no other.
    pub fn teams_tip(&self, onto: Option<&str>) -> Result<Oid> {
        let teams = self.remote_of_main().and_then(|remote| self.trunk(Some(&remote), onto));
        Ok(teams.or_else(|_| self.trunk(None, onto))?.main.commit)
    }

    pub fn remote_of_main(&self) -> Result<String> {
        self.store.main_branch().remote()?.ok_or_else(|| {
            Error::invalid(
                "main has no remote to push to",
                "add one with `git remote add origin URL`, or leave `--push` out",
            )
        })
    }

    pub fn remote_branch<'a>(
        &'a self,
        remote: &'a str,
        branch: &'a str,
    ) -> Result<RemoteBranch<'a>> {
        // Code takes longer than tasks do, and a hook may run tests before the push.
        let limit = self.store.settings().silence_limit()? * 4;
        let silence_limit = (!self.environment().interactive).then_some(limit);
        Ok(RemoteBranch { repo: self.repo(), remote, branch, silence_limit })
    }

    /// Fetches the remote's branches. A clone that tracks few still gets those of the submitted tasks.
    pub fn fetch_code(&self, remote: &str) -> Result<()> {
        let submitted = self
            .store
            .index(|index| submitted_tasks(index, &[Stage::Submitted, Stage::Returned]))?;
        self.fetch_code_of(remote, &submitted)
    }

    pub fn fetch_code_of(&self, remote: &str, tasks: &[LoadedTask]) -> Result<()> {
        let main = self.store.main_branch().find(self.store.raw(), None)?;
        let wanted = tasks.iter().map(|it| &it.state.record).flat_map(|record| {
            let own = record.trail.last_stay().and_then(|stay| stay.binding.key.own_branch());
            own.into_iter().chain(record.onto.as_deref())
        });
        match self.remote_branch(remote, &main.branch)?.fetch(&Vec::from_iter(wanted)) {
            Err(error @ git::Error::Cancelled) => Err(error.into()),
            result => result.map_err(|error| failed_at(remote, &error.to_string())),
        }
    }
}

pub fn failed_at(remote: &str, reason: &str) -> Error {
    Fault::CodeRemote { remote: secrets::mask(remote), reason: on_one_line(&secrets::mask(reason)) }
        .into()
}

pub fn on_one_line(text: &str) -> String {
    Vec::from_iter(text.lines().filter(|line| !line.trim().is_empty())).join("; ")
}
