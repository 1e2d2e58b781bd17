//! Setting up files of the user's, without touching what is not ours.

use std::path::Path;

use crate::error::Fault;
use crate::host::Host;
use crate::model::pull_request::ForgeKind;
use crate::setup::hosts::{self, HostSetup};
use crate::setup::{SetupChange, SetupFile, follow_links, git_hook, team};
use crate::workit::Workit;
use crate::{Error, Result, forge};

impl Workit {
    /// Writes a `.gitworkit` with the checks that the project's files suggest.
    /// One that is there keeps all that it has.
    pub fn set_up_team(&self) -> Result<SetupChange> {
        team::set_up(&self.tasks.store, self.tasks.top().ok_or(Fault::NoWorktree("set up"))?, None)
    }

    /// As [`Self::set_up_team`], and has main merged through pull requests. With no `forge`, the
    /// remote's host has to tell which kind it is.
    pub fn set_up_team_with_pull_requests(&self, forge: Option<ForgeKind>) -> Result<SetupChange> {
        let (store, top) =
            (&self.tasks.store, self.tasks.top().ok_or(Fault::NoWorktree("set up"))?);
        let forge = match forge {
            Some(forge) => forge,
            None => forge::recognise(store, &self.tasks.remote_of_main()?)?,
        };
        team::set_up(store, top, Some(forge))
    }

    /// Makes each `git push` publish tasks too. The lines go where a hook manager keeps the user's
    /// own; if it has no such place, the error's hint says what to add.
    pub fn install_git_hook(&self) -> Result<SetupChange> {
        git_hook::install(&self.tasks.store)
    }

    /// Undoes [`Self::install_git_hook`].
    pub fn remove_git_hook(&self) -> Result<SetupChange> {
        git_hook::remove(&self.tasks.store)
    }

    /// Installs the hooks, the MCP server and the instructions in files that `host` reads. If one
    /// of them cannot be merged, none is changed.
    pub fn set_up_host(&self, host: Host) -> Result<HostSetup> {
        hosts::set_up(
            &self.tasks.store,
            self.tasks.top().ok_or(Fault::NoWorktree("set up"))?,
            host,
            false,
        )
    }

    /// Undoes [`Self::set_up_host`].
    pub fn remove_host(&self, host: Host) -> Result<HostSetup> {
        hosts::set_up(
            &self.tasks.store,
            self.tasks.top().ok_or(Fault::NoWorktree("set up"))?,
            host,
            true,
        )
    }

    /// Whether the checkout has our hooks in the host's own settings.
    pub fn has_hooks_for(&self, host: Host) -> bool {
        self.tasks.top().is_some_and(|top| hosts::has_hooks(top, host))
    }

    /// Adds the instructions for agents to `AGENTS.md`.
    pub fn add_instructions(&self) -> Result<SetupChange> {
        self.setup_file("AGENTS.md")?.add_section(&hosts::instructions_section(None))
    }

    /// Undoes [`Self::add_instructions`].
    pub fn remove_instructions(&self) -> Result<SetupChange> {
        self.setup_file("AGENTS.md")?.remove_section(&hosts::instructions_section(None))
    }

    /// Opens the file `name`, from the top of the checkout, for set-up to edit. It is refused if a
    /// symbolic link on the way leads out of the checkout, or into `.git`.
    fn setup_file(&self, name: &str) -> Result<SetupFile<'_>> {
        let top = self.tasks.top().ok_or(Fault::NoWorktree("set up"))?;
        SetupFile::open(&self.tasks.store, top.join(name))
    }

    /// Fails if a symbolic link in the checkout, which anyone's commit can hold, would make a
    /// write to `path` leave the checkout or replace another of its files.
    pub fn check_output_path(&self, path: &Path) -> Result<()> {
        let path = self.tasks.dir.join(path);
        let real = follow_links(self.tasks.repo(), &path)?;
        let is_inside = |path: &Path| self.tasks.top().is_some_and(|top| path.starts_with(top));
        if path.is_symlink() && is_inside(&path) && is_inside(&real) {
            let message = format!("{} is a link to {}", path.display(), real.display());
            return Err(Error::invalid(message, "name that file, if you mean to replace it"));
        }
        Ok(())
    }
}
