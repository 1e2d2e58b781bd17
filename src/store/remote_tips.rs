//! The tips that each remote was last seen to hold: in one file, not a second ref for each task.

use std::collections::BTreeMap;
use std::io::Read as _;

use xxhash_rust::xxh3::xxh3_64;

use super::{LocalFiles, task_of};
use crate::git::{Oid, Repo, parse_oid};
use crate::model::TaskId;

/// A digest of the rest of the file, then a line `<remote> <task> <tip>` for each.
const FILE: &str = "remote-tips";
const DIGEST_DIGITS: usize = 16;

pub type Tips = BTreeMap<TaskId, Oid>;

/// A URL may hold a password, so it is not written out.
pub(super) fn label(remote: &str) -> String {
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

    pub(super) fn anywhere(&self) -> Vec<Oid> {
        let lines = self.lines();
        lines
            .lines()
            .filter_map(|line| parse_oid(self.repo.hash(), line.rsplit(' ').next()?))
            .collect()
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

    pub fn on(&self, remote: &str) -> Tips {
        let (label, lines) = (label(remote) + " ", self.lines());
        let tips = lines.lines().filter_map(|line| line.strip_prefix(&label)?.split_once(' '));
        tips.filter_map(|(task, tip)| Some((task_of(task)?, parse_oid(self.repo.hash(), tip)?)))
            .collect()
    }

    pub fn record(&self, remote: &str, tips: &Tips) {
        let label = label(remote) + " ";
        let mut lines: String =
            self.lines().split_inclusive('\n').filter(|line| !line.starts_with(&label)).collect();
        lines.extend(tips.iter().map(|(task, tip)| format!("{label}{task} {tip}\n")));
        self.files().write(FILE, &format!("{}\n{lines}", digest(&lines)));
    }
}
