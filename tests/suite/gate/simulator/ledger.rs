//! Who made, submitted and objected to what, and which clone has surely heard of it.
//!
//! What forbids a landing counts once the lander must know it. What allows one counts at once,
//! since a command may sync more than the ledger sees.

use std::collections::{BTreeMap, BTreeSet};

use crate::harness::Dir;

pub const PEOPLE: [&str; 3] = ["ann", "bob", "cy"];
const REMOTE: usize = PEOPLE.len();

/// An index into [`PEOPLE`], and so a clone.
pub type Person = usize;
/// An index into [`Ledger::tasks`].
pub type TaskNumber = usize;
/// Pieces of work, each a file that nothing else writes; or commits, each known by its subject.
pub type Names = BTreeSet<String>;

#[derive(Clone, Copy)]
pub struct Stamp {
    pub by: Person,
    pub time: usize,
}

pub struct Commit {
    pub task: TaskNumber,
    pub adds: Names,
}

pub struct Submission {
    pub stamp: Stamp,
    pub head: String,
    /// The pieces in it that the task made. They land together.
    pub own: Names,
    /// Every piece and commit that it has and main lacked.
    pub holds: Names,
    /// The part of that which was known to be other tasks'.
    pub borrowed: Names,
    /// `land BRANCH` may or may not have made it, so it replaces no other.
    pub is_tentative: bool,
    pub was_pushed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    None,
    Fixed,
    Disputed,
    Withdrawn,
}

pub struct Finding {
    pub stamp: Stamp,
    pub id: String,
    pub piece: String,
    /// What the faulted submission held, if it is certain which one that was.
    pub faulted: Option<Names>,
    pub answer: Answer,
}

pub struct Approval {
    pub stamp: Stamp,
    /// The task's own pieces, if it is certain which submission was approved.
    pub of: Option<Names>,
}

pub struct Task {
    pub id: String,
    pub started: Stamp,
    pub branch: String,
    pub worktree: Dir,
    pub made: Names,
    /// What it made, less what its author took out.
    pub kept: Names,
    /// Other tasks' pieces and commits that a command saw in its branch, and could tell.
    pub borrowed: Names,
    /// The heads that it checked or submitted.
    pub recorded: Vec<(Stamp, String)>,
    pub submissions: Vec<Submission>,
    pub findings: Vec<Finding>,
    pub approvals: Vec<Approval>,
    pub paused: Option<Stamp>,
    pub stopped: Option<Stamp>,
    pub is_unlinked: bool,
    pub was_reopened: bool,
    /// Whether its branch has had copies of others' work, in place of their commits.
    pub has_copies: bool,
    /// Whether a second task has taken over its branch.
    pub is_displaced: bool,
}

impl Task {
    pub fn new(id: String, started: Stamp, branch: &str, worktree: Dir) -> Self {
        Self {
            id,
            started,
            branch: branch.into(),
            worktree,
            made: Names::new(),
            kept: Names::new(),
            borrowed: Names::new(),
            recorded: Vec::new(),
            submissions: Vec::new(),
            findings: Vec::new(),
            approvals: Vec::new(),
            paused: None,
            stopped: None,
            is_unlinked: false,
            was_reopened: false,
            has_copies: false,
            is_displaced: false,
        }
    }

    pub fn author(&self) -> Person {
        self.started.by
    }

    pub fn has_worktree(&self) -> bool {
        self.worktree.has(".git")
    }

    /// Whether this piece or commit would be the task's to land, as part of `submission`.
    pub fn may_land(&self, submission: &Submission, name: &str) -> bool {
        let is_anothers = submission.borrowed.contains(name) && !self.is_unlinked;
        submission.own.contains(name) || submission.holds.contains(name) && !is_anothers
    }
}

#[derive(Default)]
pub struct Ledger {
    pub tasks: Vec<Task>,
    pub commits: BTreeMap<String, Commit>,
    /// The pieces on the remote's main, as last judged.
    pub on_main: Names,
    /// The pieces that reached the remote's main, and were not reverted.
    pub arrived: Names,
    /// The pieces that have been on any main.
    pub ever_landed: Names,
    /// For each clone, the pieces on its main since it last ran `land --push` to the end.
    pub unpublished: [Names; PEOPLE.len()],
    pub taken_out: Names,
    time: usize,
    /// For each clone and the remote, the time up to which it knows each person's events.
    heard: [[usize; PEOPLE.len()]; PEOPLE.len() + 1],
}

impl Ledger {
    pub fn tick(&mut self) -> usize {
        self.time += 1;
        self.time
    }

    pub fn stamp(&mut self, by: Person) -> Stamp {
        let time = self.tick();
        self.heard[by][by] = time;
        Stamp { by, time }
    }

    pub fn sync(&mut self, person: Person) {
        let both = std::array::from_fn(|by| self.heard[person][by].max(self.heard[REMOTE][by]));
        (self.heard[person], self.heard[REMOTE]) = (both, both);
    }

    pub fn knows(&self, person: Person, stamp: Stamp) -> bool {
        self.heard[person][stamp.by] >= stamp.time
    }

    pub fn knows_after_fetch(&self, person: Person, stamp: Stamp) -> bool {
        self.knows(person, stamp) || self.knows(REMOTE, stamp)
    }

    pub fn has_ever_landed(&self, task: &Task) -> bool {
        !task.made.is_disjoint(&self.ever_landed)
    }

    /// Whether a task other than this one has its branch's name, in any clone.
    pub fn is_name_shared(&self, task: &Task) -> bool {
        self.tasks.iter().any(|other| other.branch == task.branch && other.id != task.id)
    }

    pub fn is_worktree_shared(&self, task: &Task) -> bool {
        self.tasks.iter().filter(|other| other.worktree.path == task.worktree.path).count() > 1
    }

    /// The task with this id, or with a prefix of it of eight characters or more.
    pub fn number_of(&self, id: &str) -> Option<TaskNumber> {
        self.tasks.iter().position(|task| id.len() >= 8 && task.id.starts_with(id))
    }
}
