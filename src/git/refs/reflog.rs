//! Lines of a reflog.

use crate::git::commit::signature_time;
use crate::git::{ByteSlice, Oid};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReflogEntry {
    /// What the ref was set to.
    pub new: Option<Oid>,
    pub seconds: i64,
    /// Milliseconds into that second, where the file system can tell.
    pub millis: Option<u32>,
    pub(super) message: String,
}

/// What an entry's message says was done. Branches have their short names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReflogAction<'a> {
    /// A branch was made from a revision, as that was typed.
    Created {
        from: &'a str,
    },
    /// A branch was made as a copy of another, whose reflog came along.
    Copied,
    Renamed {
        from: &'a str,
        to: &'a str,
    },
    /// A fetch made the branch. Each of its refspecs is a source and a destination.
    Fetched {
        refspecs: Vec<(&'a str, &'a str)>,
    },
    /// HEAD went to a branch, or to any other revision.
    Switched {
        to: &'a str,
    },
    Other,
}

impl ReflogEntry {
    pub fn action(&self) -> ReflogAction<'_> {
        let message = self.message.as_str();
        let between = |start: &str, middle: &str| message.strip_prefix(start)?.split_once(middle);
        if let Some(from) = message.strip_prefix("branch: Created from ") {
            ReflogAction::Created { from }
        } else if message.starts_with("Branch: copied ") {
            ReflogAction::Copied
        } else if let Some((from, to)) = between("Branch: renamed refs/heads/", " to refs/heads/") {
            ReflogAction::Renamed { from, to }
        } else if let Some((_, to)) = between("checkout: moving from ", " to ")
            .or_else(|| between("rebase", ": returning to refs/heads/"))
        {
            ReflogAction::Switched { to }
        } else if let Some((command, _)) = message.rsplit_once(": storing ") {
            let refspecs = command.split(' ').filter_map(|word| word.split_once(':'));
            ReflogAction::Fetched {
                refspecs: refspecs.map(|(from, to)| (short(from), short(to))).collect(),
            }
        } else {
            ReflogAction::Other
        }
    }

    /// The commit, if the entry is that of a `git commit` which amended none.
    pub fn first_commit(&self) -> Option<Oid> {
        self.new.filter(|_| self.message.starts_with("commit: "))
    }

    /// The commit, if the entry is that of any `git commit` or `git revert`.
    pub fn written_commit(&self) -> Option<Oid> {
        self.new
            .filter(|_| self.message.starts_with("commit") || self.message.starts_with("revert"))
    }

    /// The commit, if the entry is that of a command which made one.
    pub fn made_commit(&self) -> Option<Oid> {
        let commands = ["commit", "cherry-pick", "revert", "am:"];
        self.new.filter(|_| commands.iter().any(|command| self.message.starts_with(command)))
    }

    pub fn is_amend(&self) -> bool {
        self.message.starts_with("commit (amend)")
    }

    /// Whether the entry is the end of a rebase, by `git rebase` or `git pull`.
    pub fn ends_rebase(&self) -> bool {
        self.message.contains(" (finish): ")
    }

    /// Whether two refs' entries tell of one command.
    pub fn is_same_step(&self, other: &Self) -> bool {
        (self.seconds, &self.message) == (other.seconds, &other.message)
    }
}

/// One side of a refspec, as a branch's short name.
fn short(name: &str) -> &str {
    name.trim_start_matches('+').trim_start_matches("refs/heads/")
}

/// Reads `<old> <new> <signature> TAB <message>` lines. As in git, others are skipped.
pub fn parse(log: &[u8]) -> Vec<ReflogEntry> {
    let entries = log.lines().filter_map(|line| {
        let (signature, message) = line.split_once_str("\t")?;
        Some(ReflogEntry {
            new: signature.fields().nth(1).and_then(|hex| Oid::from_hex(hex).ok()),
            seconds: signature_time(signature),
            millis: None,
            message: message.to_str_lossy().into_owned(),
        })
    });
    entries.collect()
}
