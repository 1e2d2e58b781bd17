//! How a check that `land` ran came to give no pass.

use serde::Serialize;

/// A run of a check that failed, on a commit that `land` made.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CheckFailure {
    /// The check, or `setup` if the worktree could not be made ready for it.
    pub name: String,
    /// How it ended, in a few words.
    pub summary: String,
    /// The last lines of its output, with secrets masked.
    pub output: String,
}

impl CheckFailure {
    pub(crate) const SETUP: &str = "setup";
}

/// What kept a check from giving a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Hindrance {
    /// Git could not write the commit's files, as when a filter lacks its key.
    Checkout,
    /// A check fails on main, whose files need a filter that is not set up, such as git-crypt's.
    Filter,
    /// What an earlier run left in the scratch worktree could not be removed.
    Leftovers,
    /// Git could not get a submodule.
    Submodules,
    /// `workit.worktree.setup` failed.
    Setup,
    /// The check's program could not be started.
    Program,
    /// The check ran another copy of the project, as Python does after `pip install -e` elsewhere.
    OtherCopy,
    /// The disk is full.
    FullDisk,
    /// The check was interrupted.
    Interrupted,
}

impl Hindrance {
    pub(super) fn what(self) -> &'static str {
        match self {
            Self::Checkout => "git cannot check the files out",
            Self::Filter => {
                "main's files need a filter that this clone lacks, and fail a check without it"
            }
            Self::Leftovers => "what an earlier run left cannot be removed",
            Self::Submodules => "git cannot get main's submodules",
            Self::Setup => "workit.worktree.setup fails on main",
            Self::Program => "a check needs a program that cannot be run here",
            Self::OtherCopy => "a check runs another copy of the project",
            Self::FullDisk => "the disk is full",
            Self::Interrupted => "a check was interrupted",
        }
    }

    pub(super) fn hint(self) -> &'static str {
        match self {
            Self::Checkout => {
                "mend what git names, then land again; if it is a filter's key that lies in .git, put a copy in that git folder"
            }
            Self::Filter => {
                "set it up, as `git-crypt unlock` or `git lfs install` does, then land again"
            }
            Self::Leftovers => "remove that folder as the owner of its files, then land again",
            Self::Submodules => {
                "get `git submodule update --init` to work in a new clone, then land again"
            }
            Self::Setup => "mend that command, or give it what it needs; then land again",
            Self::Program => {
                "install it, or have workit.worktree.setup do so; if it is misspelt, land a branch that changes only .gitworkit"
            }
            Self::OtherCopy => {
                "uninstall that copy, or start the check's command with `env PYTHONPATH=src` if src holds the package; to change the command, run `git workit land` on a branch that changes only .gitworkit"
            }
            Self::FullDisk => "free some space, then land again",
            Self::Interrupted => "land it again",
        }
    }
}
