//! One task as the index stores it.

use std::fmt;

use rusqlite::{Connection, OptionalExtension};

use crate::Result;
use crate::error::Fault;
use crate::git::Oid;
use crate::model::{Brief, Record, State, TaskId, Timestamp};

/// The column `standing`. It is ordered so that the sets below are ranges, which `schema.sql` indexes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Open = 0,
    Active = 1,
    Paused = 2,
    Closed = 3,
    Stopped = 4,
    Deleted = 5,
    /// The column `brief` holds the reason.
    Unreadable = 6,
    /// The ref is gone.
    Gone = 7,
}

pub const UNCLOSED: &str = "standing < 3";
pub const LISTED: &str = "standing < 5";
pub const READABLE: &str = "standing < 6";
/// Ready, unless it is claimed or an ancestor holds it back.
pub const QUEUED: &str = "standing = 0 AND blocked = 0 AND waiting < 2";

/// The column `blocked`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocked {
    No = 0,
    /// By a need, or by a child.
    Yes = 1,
    /// It has an unclosed child, and is paused, stopped or waiting on a need.
    WithChildren = 2,
    /// It is unclosed and its children are all closed, or it is closed and one of them is not.
    OutOfStep = 3,
}

/// The column `waiting`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attention {
    None = 0,
    /// A person should look, but the work can go on. Of an open turn, only the time can tell.
    Wanted = 1,
    Needed = 2,
}

/// As a condition in SQL.
impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "standing = {}", *self as u8)
    }
}

/// What a task can be looked up by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Label = 0,
    Session = 1,
    Need = 2,
    Parent = 3,
    Origin = 4,
    /// The place of an unclosed task's key.
    Key = 5,
    ClosedKey = 6,
    /// The email address of the last claim's holder.
    Claimant = 7,
    /// The email address of whoever bound it.
    Binder = 8,
    /// A commit of the code that one of its events names.
    Commit = 9,
    /// The digest of a content that it has evidence for.
    Content = 10,
    /// The hash of a place that it was ever bound to.
    Place = 11,
    /// With no value: it has, or was deleted with, an open finding.
    OpenFinding = 12,
    /// With no value: it is submitted or returned.
    Submitted = 13,
    /// The checkout of the last claim's holder.
    ClaimCheckout = 14,
    /// In lower case, as is the next.
    Assignee = 15,
    Type = 16,
    /// Of an unclosed task, as is the next. The value is a [`time_value`].
    Due = 17,
    Defer = 18,
    Mark = 19,
    /// The mark of the author and the date of one of its commits.
    Author = 20,
    /// A task that its branch or its submission builds on.
    Base = 21,
    /// With no value: it takes another's landing back.
    Reverts = 22,
    /// With no value: its landing was taken back, and it has not landed anew.
    Reverted = 23,
    /// The [`time_value`] of its latest flaky failure.
    Flaky = 24,
    /// With no value: its pull request may yet have news.
    Followed = 25,
}

/// As a condition in SQL.
impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kind = {}", *self as u8)
    }
}

/// A time as text that sorts as the times do.
pub fn time_value(time: Timestamp) -> String {
    time.to_string()
}

/// A row as it stands, without its text.
pub struct IndexedTask {
    pub n: i64,
    pub tip: Option<Oid>,
    pub is_readable: bool,
}

impl IndexedTask {
    pub fn find(db: &Connection, task: TaskId) -> Result<Option<Self>> {
        let mut select =
            db.prepare_cached(&format!("SELECT n, tip, {READABLE} FROM tasks WHERE id = ?"))?;
        let known = |row: &rusqlite::Row| {
            Ok(Self { n: row.get(0)?, tip: oid(row, 1), is_readable: row.get(2)? })
        };
        Ok(select.query_row([task.as_bytes()], known).optional()?)
    }

    pub fn state(&self, db: &Connection) -> Result<State> {
        let mut select = db
            .prepare_cached("SELECT brief, record FROM tasks JOIN records USING (n) WHERE n = ?")?;
        Ok(select.query_row([self.n], |row| {
            Ok(State::from_snapshot(json::<Brief>(row, 0)?, json::<Record>(row, 1)?))
        })?)
    }
}

pub fn oid(row: &rusqlite::Row, column: usize) -> Option<Oid> {
    Oid::try_from(row.get_ref(column).ok()?.as_blob().ok()?).ok()
}

pub fn json<T: serde::de::DeserializeOwned>(
    row: &rusqlite::Row,
    column: usize,
) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?).map_err(garbled)
}

/// A value that does not parse is a fault of the index, like any other.
pub fn garbled(error: impl std::error::Error + Send + Sync + 'static) -> rusqlite::Error {
    rusqlite::types::FromSqlError::other(error).into()
}

pub fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("all keys are strings")
}

/// Why a task cannot be read, in a form that the index can keep.
#[derive(serde::Serialize, serde::Deserialize)]
pub enum Failure {
    Damaged(String),
    Newer,
}

impl Failure {
    pub fn into_error(self, task: TaskId) -> crate::Error {
        match self {
            Self::Damaged(reason) => Fault::Damaged { task, reason }.into(),
            Self::Newer => Fault::Newer(format!("task {task}")).into(),
        }
    }
}
