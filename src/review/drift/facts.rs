//! What a commit changed. Under one interpretation that never changes, so it can be cached.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::confirm::confirmed_nodes;
use crate::git::diff_tree::{self, Change, Diffs, Pair};
use crate::git::tree::{self, SUBMODULE};
use crate::git::{self, ByteSlice, Oid, Runner, View};

/// Pinned, so that no setting changes what is cached.
const RENAMES: [&str; 2] = ["-M", "-l1000"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    pub subject: String,
    /// The nodes that its `Spec-OK` trailers name.
    pub confirms: Vec<String>,
    /// The files that differ from its first parent's.
    pub touches: Vec<Touch>,
    /// Whether a blob could not be read, so that a rename with edits shows as two touches.
    #[serde(skip)]
    pub lacks_renames: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Touch {
    pub new: Version,
    /// The same file in each parent. A root commit has one, which is absent.
    pub old: Vec<Version>,
}

/// A file in one commit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Version {
    #[serde(with = "serde_bytes")]
    pub path: Vec<u8>,
    /// Null if it is absent.
    #[serde(with = "raw_id")]
    pub blob: Oid,
    pub is_submodule: bool,
}

impl Touch {
    pub fn versions(&self) -> impl Iterator<Item = &Version> {
        self.old.iter().chain([&self.new])
    }

    pub fn is_inherited_by_merge(&self) -> bool {
        self.old.len() > 1 && self.inherited_from().is_some()
    }

    /// The first parent that has the very same content.
    pub fn inherited_from(&self) -> Option<usize> {
        self.old.iter().position(|old| old.blob == self.new.blob)
    }
}

pub fn read(view: View, git: &Runner, commits: &[Oid]) -> git::Result<Vec<Facts>> {
    let tree_of = |&parent: &Oid| view.commit(parent).map(|parent| parent.tree);
    let mut read = Vec::new();
    for &id in commits {
        let commit = view.commit(id)?;
        let mut parents = commit.parents.iter().map(tree_of).collect::<git::Result<Vec<_>>>()?;
        parents.extend(parents.is_empty().then(|| view.objects.empty_tree()));
        read.push((commit, parents));
    }
    let pairs = Vec::from_iter(read.iter().map(|(commit, parents)| (parents[0], commit.tree)));
    let (firsts, inexact) = diff_with_renames(git, &pairs)?;
    let (mut facts, mut to_trace) = (Vec::new(), Vec::new());
    for (n, (commit, parents)) in read.iter().enumerate() {
        let mut touches: Vec<_> =
            changes(&firsts, (parents[0], commit.tree))?.iter().map(touch).collect();
        for (side, &parent) in parents.iter().enumerate().skip(1) {
            let mut lookup = tree::Reader::default();
            for touch in &mut touches {
                let entry = lookup.file(view, parent, touch.new.path.as_bstr())?;
                let blob = entry.map_or(parent.kind().null(), |entry| entry.id);
                touch.old.push(Version {
                    path: touch.new.path.clone(),
                    blob,
                    is_submodule: entry.is_some_and(|entry| entry.mode == SUBMODULE),
                });
            }
            // That side may have the file under another name. Only then is it worth a diff.
            if touches
                .iter()
                .any(|touch| touch.old[side].blob.is_null() && touch.inherited_from().is_none())
            {
                to_trace.push((n, side, (parent, commit.tree)));
            }
        }
        let (subject, confirms) = (commit.subject(), confirmed_nodes(commit));
        facts.push(Facts {
            subject,
            confirms,
            touches,
            lacks_renames: inexact.contains(&pairs[n]),
        });
    }
    let pairs = Vec::from_iter(to_trace.iter().map(|&(_, _, pair)| pair));
    let (traced, inexact) = diff_with_renames(git, &pairs)?;
    for (n, side, pair) in to_trace {
        facts[n].lacks_renames |= inexact.contains(&pair);
        for mut moved in
            changes(&traced, pair)?.iter().filter(|change| change.from.is_some()).map(touch)
        {
            if let Some(touch) =
                facts[n].touches.iter_mut().find(|touch| touch.new.path == moved.new.path)
            {
                touch.old[side] = moved.old.remove(0);
            }
        }
    }
    Ok(facts)
}

/// Also returns the pairs in which only exact renames could be looked for, which need no blob.
fn diff_with_renames(git: &Runner, pairs: &[Pair]) -> git::Result<(Diffs, HashSet<Pair>)> {
    let mut diffs = diff_tree::diff_in_parallel(git, pairs, &RENAMES)?;
    let failed: HashSet<_> = pairs.iter().copied().filter(|pair| diffs[pair].is_err()).collect();
    diffs.extend(diff_tree::diff(git, failed.iter().copied(), &["-M100%"])?);
    Ok((diffs, failed))
}

fn changes(diffs: &Diffs, pair: Pair) -> git::Result<&[Change]> {
    diffs[&pair].as_deref().map_err(|reason| git::Error::Unreadable {
        what: format!("tree {}", pair.1),
        reason: reason.clone(),
    })
}

fn touch(change: &Change) -> Touch {
    let version = |path: &[u8], entry: tree::Entry| Version {
        path: path.into(),
        blob: entry.id,
        is_submodule: entry.mode == SUBMODULE,
    };
    Touch {
        new: version(&change.path, change.new),
        old: vec![version(change.from.as_ref().unwrap_or(&change.path), change.old)],
    }
}

mod raw_id {
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::git::Oid;

    pub fn serialize<S: Serializer>(id: &Oid, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(id.as_bytes())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Oid, D::Error> {
        Oid::try_from(<&[u8]>::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
