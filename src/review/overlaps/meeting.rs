//! What two rows both change, and how to find out whether they conflict.

use std::collections::{BTreeSet, HashMap};

use super::footprint::Footprint;
use super::specs::{SharedSpecs, SpecComparer};
use crate::Result;
use crate::git::tree::{self, Entry};
use crate::git::{BString, ByteSlice, Node, Oid};
use crate::model::GitPath;
use crate::review::history::History;
use crate::review::trials::Versions;

/// Two rows that have to do with each other.
pub struct Meeting {
    pub rows: [usize; 2],
    pub files: Vec<GitPath>,
    pub specs: SharedSpecs,
    pub question: Question,
}

pub enum Question {
    OnTarget((Node, Node)),
    /// Each file on its own. Many pairs have the same versions of one, and it is merged once.
    InFiles(Vec<Versions>),
}

/// Compares rows, and reads each of their folders once.
pub struct Comparer<'a> {
    history: &'a History<'a>,
    trees: tree::Reader,
    target: Oid,
    forks: HashMap<Node, Fork>,
    specs: SpecComparer<'a>,
}

/// The trees of the newest commit that two rows share and main has not, and of its merge base.
#[derive(Clone, Copy)]
struct Fork {
    tree: Oid,
    base: Option<Oid>,
}

#[derive(Clone, Copy)]
struct Pair<'a> {
    sides: [&'a Footprint<'a>; 2],
    fork: Option<Fork>,
}

impl<'a> Comparer<'a> {
    pub fn new(history: &'a History<'a>) -> Result<Self> {
        let target = history.commit(history.target)?.tree;
        Ok(Self {
            history,
            trees: tree::Reader::default(),
            target,
            forks: HashMap::new(),
            specs: SpecComparer::new(history),
        })
    }

    fn fork(&mut self, commit: Node) -> Result<Fork> {
        if let Some(&fork) = self.forks.get(&commit) {
            return Ok(fork);
        }
        let History { view, topology, main, .. } = self.history;
        let tree = |commit| self.history.commit(commit).map(|commit| commit.tree);
        let base = topology.merge_base(*view, *main, &[commit])?;
        let fork = Fork { tree: tree(commit)?, base: base.map(tree).transpose()? };
        self.forks.insert(commit, fork);
        Ok(fork)
    }

    fn entry(&mut self, tree: Oid, path: &[u8]) -> Result<Option<Entry>> {
        Ok(self.trees.file(self.history.view, tree, path.as_bstr())?)
    }

    pub fn meet(&mut self, one: &Footprint, other: &Footprint) -> Result<Option<Meeting>> {
        let fork = self.history.topology.newest_of(one.line.shared_with(&other.line));
        let fork = fork.map(|commit| self.fork(commit)).transpose()?;
        let pair = Pair { sides: [one, other], fork };
        let (mut files, mut contested) = (Vec::new(), Vec::new());
        let (paths, only_edits) = self.common_paths(pair)?;
        for path in paths {
            let (ours, theirs) = (self.entry(one.tree, &path)?, self.entry(other.tree, &path)?);
            let shared = fork.map(|fork| self.entry(fork.tree, &path)).transpose()?;
            let [we_commit, they_commit] = [(one, ours), (other, theirs)].map(|(side, entry)| {
                // To undo a shared commit is a change too, unless it came with a merge of main.
                let is_own = side.committed.contains(&path[..])
                    || fork.is_some_and(|fork| fork.base == Some(side.base));
                is_own && shared != Some(entry)
            });
            if (we_commit || one.uncommitted.contains(&path[..]))
                && (they_commit || other.uncommitted.contains(&path[..]))
            {
                files.push(GitPath::new(&path));
            }
            // A file that both have removed may have been renamed two ways.
            if we_commit && they_commit && (ours != theirs || ours.is_none()) {
                contested.push(path);
            }
        }
        let is_in_the_way =
            !only_edits && (one.builds_in_way_of(other) || other.builds_in_way_of(one));
        let specs = self.specs.shared(pair.sides, fork.map(|fork| fork.tree))?;
        let are_apart = files.is_empty() && !is_in_the_way;
        if are_apart && specs.is_empty() {
            return Ok(None);
        }
        let question = if are_apart || one.line.has(&other.line) || other.line.has(&one.line) {
            Question::InFiles(Vec::new())
        } else if one.merges_with_main()
            && other.merges_with_main()
            && (is_in_the_way || !self.are_plain_edits(pair, &contested)?)
        {
            Question::OnTarget((one.line.head, other.line.head))
        } else {
            Question::InFiles(self.versions(pair, &contested)?)
        };
        Ok(Some(Meeting { rows: [one.row.row, other.row.row], files, specs, question }))
    }

    /// Among these are all the paths that both have touched since they parted. Also says whether
    /// one of them is known to have added no file since, and removed none.
    fn common_paths(
        &mut self,
        Pair { mut sides, fork }: Pair,
    ) -> Result<(BTreeSet<BString>, bool)> {
        sides.sort_by_key(|side| side.line.own.len());
        let ([shorter, longer], mut only_edits) = (sides, fork.is_some());
        let mut paths = match fork {
            Some(fork) => self.trees.changed_paths(self.history.view, fork.tree, shorter.tree)?,
            None => shorter.committed.iter().map(|&path| path.into()).collect(),
        };
        for tree in fork.iter().flat_map(|fork| [fork.tree, shorter.tree]) {
            for path in &paths {
                only_edits &= self.entry(tree, path)?.is_some();
            }
        }
        paths.extend(shorter.uncommitted.iter().map(|&path| BString::from(path)));
        paths.retain(|path| longer.touches(path) || (fork.is_some() && shorter.touches(path)));
        Ok((paths, only_edits))
    }

    /// Whether both keep each of these files where it is, and main has left it alone. Nothing but
    /// their own versions bears on its merge then.
    fn are_plain_edits(&mut self, pair: Pair, paths: &[BString]) -> Result<bool> {
        for path in paths {
            let is_kept = self.entry(pair.sides[0].tree, path)?.is_some()
                && self.entry(pair.sides[1].tree, path)?.is_some();
            if !is_kept || !self.began_as_in(self.target, pair, path)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether both took a file from main as it is in `tree`.
    fn began_as_in(&mut self, tree: Oid, Pair { sides, fork }: Pair, path: &[u8]) -> Result<bool> {
        let version = self.entry(tree, path)?;
        for base in sides.iter().map(|side| side.base).chain(fork.and_then(|fork| fork.base)) {
            if self.entry(base, path)? != version {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Only the files that both began from the same version of. In the rest, a merge would blame
    /// one of them for what main did between their bases.
    fn versions(&mut self, pair: Pair, paths: &[BString]) -> Result<Vec<Versions>> {
        let (Pair { sides, fork }, mut all) = (pair, Vec::new());
        let base = fork.map_or(sides[0].base, |fork| fork.tree);
        for path in paths {
            if !self.began_as_in(sides[0].base, pair, path)? {
                continue;
            }
            let mut names = vec![&path[..]];
            for side in sides {
                // Without its new name, a file that was moved would seem deleted.
                if self.entry(side.tree, path)?.is_none() {
                    names.extend(side.other_names(path));
                }
            }
            let mut versions = Versions::default();
            for name in names {
                for (files, tree) in versions.iter_mut().zip([base, sides[0].tree, sides[1].tree]) {
                    files.extend(self.entry(tree, name)?.map(|entry| (name.into(), entry)));
                }
            }
            versions[1..].sort();
            all.push(versions);
        }
        Ok(all)
    }
}
