//! The tips that each remote was last seen to hold: in one file, not a second ref for each task.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read as _;

use xxhash_rust::xxh3::xxh3_64;

use super::archive::{Archive, OWN_CACHE};
use super::{LocalFiles, task_of};
use crate::git::{Oid, Repo, parse_oid};
use crate::model::TaskId;
use crate::os::OrLog as _;

/// A digest of the rest of the file, then a line `<remote> <task> <tip>` for each.
const FILE: &str = "remote-tips";
/// In place of a task, on the line of the remote's archive.
const ARCHIVE: &str = "archive";
/// The remotes that have far more refs of other kinds than of ours.
const CROWDED_FILE: &str = "crowded-remotes";
const DIGEST_DIGITS: usize = 16;

pub type Tips = BTreeMap<TaskId, Oid>;

/// What a remote holds.
#[derive(Clone, Default, PartialEq)]
pub struct Listing {
    /// Its task refs, or the entries of the branch that stands in for them.
    pub tasks: Tips,
    pub archive: Option<Oid>,
}

/// A URL may hold a password, so it is not written out.
pub fn label(remote: &str) -> String {
    format!("{:08x}", xxh3_64(remote.as_bytes()) >> 32)
}

fn digest(lines: &str) -> String {
    format!("{:016x}", xxh3_64(lines.as_bytes()))
}

#[derive(Clone, Copy)]
pub struct RemoteTips<'a> {
    repo: &'a Repo,
}

impl<'a> RemoteTips<'a> {
    pub(super) fn new(repo: &'a Repo) -> Self {
        Self { repo }
    }

    fn files(&self) -> LocalFiles<'a> {
        LocalFiles::new(self.repo)
    }

    fn lines(&self) -> String {
        let text = self.files().read(FILE);
        let lines = text.split_once('\n').filter(|(stated, lines)| *stated == digest(lines));
        lines.map(|(_, lines)| lines.to_owned()).unwrap_or_default()
    }

    /// Changes whenever the tips do, and costs no more with many of them.
    pub(super) fn version(&self) -> String {
        let mut start = [0; DIGEST_DIGITS];
        let read = std::fs::File::open(self.files().path(FILE))
            .and_then(|mut file| file.read_exact(&mut start));
        read.map(|()| String::from_utf8_lossy(&start).into_owned()).unwrap_or_default()
    }

    pub fn has_any(&self) -> bool {
        !self.lines().is_empty()
    }

    pub fn has(&self, task: TaskId) -> bool {
        self.anywhere().0.iter().any(|(it, _)| *it == task)
    }

    /// The task refs of all remotes, and the tips of their archives.
    pub(super) fn anywhere(&self) -> (BTreeSet<(TaskId, Oid)>, BTreeSet<Oid>) {
        let (mut refs, mut archives) = (BTreeSet::new(), BTreeSet::new());
        for line in self.lines().lines() {
            let [_, name, tip] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
            let tip = parse_oid(self.repo.hash(), tip);
            refs.extend(task_of(name).zip(tip));
            archives.extend(tip.filter(|_| name == ARCHIVE));
        }
        (refs, archives)
    }

    /// One of those archives, or an empty one if git has pruned it.
    pub(super) fn archive(&self, tip: Oid) -> Archive {
        let reading = Archive::saved(self.repo, OWN_CACHE).read_on(&self.repo.objects, tip);
        reading.or_log("reading a remote's archive").map(|it| it.archive).unwrap_or_default()
    }

    /// Those of `remotes` that have tips here.
    pub(super) fn known(&self, mut remotes: Vec<String>) -> Vec<String> {
        if !remotes.is_empty() {
            let lines = self.lines();
            remotes.retain(|remote| {
                let label = label(remote);
                lines.lines().any(|line| line.starts_with(&label))
            });
        }
        remotes
    }

    pub fn on(&self, remote: &str) -> Listing {
        let (label, lines) = (label(remote) + " ", self.lines());
        let tips = || lines.lines().filter_map(|line| line.strip_prefix(&label)?.split_once(' '));
        let parse = |tip| parse_oid(self.repo.hash(), tip);
        Listing {
            tasks: tips().filter_map(|(task, tip)| Some((task_of(task)?, parse(tip)?))).collect(),
            archive: tips().find(|(name, _)| *name == ARCHIVE).and_then(|(_, tip)| parse(tip)),
        }
    }

    pub fn record(&self, remote: &str, listing: &Listing) {
        let label = label(remote) + " ";
        let mut lines: String =
            self.lines().split_inclusive('\n').filter(|line| !line.starts_with(&label)).collect();
        lines.extend(listing.archive.map(|tip| format!("{label}{ARCHIVE} {tip}\n")));
        lines.extend(listing.tasks.iter().map(|(task, tip)| format!("{label}{task} {tip}\n")));
        self.files().write(FILE, &format!("{}\n{lines}", digest(&lines)));
    }

    pub fn is_crowded(&self, remote: &str) -> bool {
        self.files().read(CROWDED_FILE).contains(&label(remote))
    }

    pub fn note_crowded(&self, remote: &str) {
        if !self.is_crowded(remote) {
            let labels = self.files().read(CROWDED_FILE) + &label(remote) + "\n";
            self.files().write(CROWDED_FILE, &labels);
        }
    }
}
