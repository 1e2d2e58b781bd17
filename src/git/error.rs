//! What can go wrong below the level of tasks.

use std::io;
use std::path::{Path, PathBuf};

use super::Oid;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    NoRepository(String),
    #[error("this repository uses extensions.{0}, which this version does not know")]
    UnknownExtension(String),
    #[error("{0} keeps the refs where this version cannot reach them")]
    RefsElsewhere(String),
    #[error("{} is a jj workspace, whose files git does not see as a checkout", .0.display())]
    NestedWorkspace(PathBuf),
    #[error("cannot {action} {}: {source}", path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error("the write was made, but {} could not be synced to disk: {source}", path.display())]
    Unsynced { path: PathBuf, source: io::Error },
    #[error("object {0} is missing")]
    Missing(Oid),
    #[error("object {id} is unusable: {reason}")]
    BadObject { id: Oid, reason: String },
    #[error("{what} is unreadable: {reason}")]
    Unreadable { what: String, reason: String },
    #[error("{name} is not valid: {reason}")]
    Setting { name: String, reason: String },
    #[error("{} is held by another process", .0.display())]
    Locked(PathBuf),
    #[error("git {command} failed: {stderr}")]
    Command { command: String, stderr: String },
    #[error("commit.gpgSign is set, and git could not sign a commit: {0}")]
    Unsigned(String),
    #[error("git {command} gave no answer for {seconds} seconds")]
    TimedOut { command: String, seconds: u64, said: String },
    #[error("it was cancelled")]
    Cancelled,
}

impl Error {
    pub(super) fn unreadable(what: impl ToString, reason: impl ToString) -> Self {
        Self::Unreadable { what: what.to_string(), reason: reason.to_string() }
    }

    pub(super) fn setting(name: impl ToString, reason: impl ToString) -> Self {
        Self::Setting { name: name.to_string(), reason: reason.to_string() }
    }

    /// Whether git refused to update a checkout over changes that are not committed.
    pub fn would_lose_work(&self) -> bool {
        let signs = [
            "would be overwritten",
            "would be removed",
            "would lose",
            "unmerged files",
            "not concluded",
        ];
        matches!(self, Self::Command { stderr, .. } if signs.iter().any(|sign| stderr.contains(sign)))
    }

    /// Whether git gave up because another git was at work.
    pub fn met_a_lock(&self) -> bool {
        matches!(self, Self::Command { stderr, .. } if stderr.contains(".lock") || stderr.contains("cannot lock"))
    }

    /// Whether a fetch found one of its refs locked, or moved under it.
    pub fn lost_a_race(&self) -> bool {
        self.met_a_lock()
            || matches!(self, Self::Command { stderr, .. } if stderr.contains("incorrect old value") || stderr.contains("reference already exists"))
    }

    pub fn is_read_only(&self) -> bool {
        use io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem};
        match self {
            Self::Io { action, source, .. } => {
                *action == "write" && matches!(source.kind(), PermissionDenied | ReadOnlyFilesystem)
            }
            Self::Command { stderr, .. } => ["Read-only file system", "insufficient permission"]
                .iter()
                .any(|sign| stderr.contains(sign)),
            _ => false,
        }
    }
}

/// An error of gix with its causes, in words. Its own long form is a dump for debugging.
pub(super) fn explain(error: &gix::Error) -> String {
    let mut causes: Vec<_> = error.iter_errors().map(ToString::to_string).collect();
    causes.dedup();
    causes.join(": ").trim_end().into()
}

/// Names the file in an I/O error.
pub trait IoContext<T> {
    fn reading(self, path: &Path) -> Result<T>;
    fn writing(self, path: &Path) -> Result<T>;
    fn removing(self, path: &Path) -> Result<T>;
    fn copying(self, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn reading(self, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { action: "read", path: path.into(), source })
    }

    fn writing(self, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { action: "write", path: path.into(), source })
    }

    fn removing(self, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { action: "remove", path: path.into(), source })
    }

    fn copying(self, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { action: "copy", path: path.into(), source })
    }
}
