//! What a commit changed. Under one interpretation that never changes, so it can be cached.

use serde::{Deserialize, Serialize};

use crate::git::diff_tree::{self, Change, Diffs};
use crate::git::tree::{self, SUBMODULE};
use crate::git::{self, ByteSlice, Commit, Oid, Runner, View};

/// Pinned, so that no setting changes what is cached.
const RENAMES: [&str; 2] = ["-M", "-l1000"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    pub subject: String,
    /// The nodes that its `Spec-OK` trailers name.
    pub confirms: Vec<String>,
    /// The files that differ from its first parent's.
    pub touches: Vec<Touch>,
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
    let firsts = diff_tree::diff(
        git,
        read.iter().map(|(commit, parents)| (parents[0], commit.tree)),
        &RENAMES,
    )?;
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
        facts.push(Facts { subject: commit.subject(), confirms: confirmed_nodes(commit), touches });
    }
    let traced = diff_tree::diff(git, to_trace.iter().map(|&(_, _, pair)| pair), &RENAMES)?;
    for (n, side, pair) in to_trace {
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

fn changes(diffs: &Diffs, pair: diff_tree::Pair) -> git::Result<&[Change]> {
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

fn confirmed_nodes(commit: &Commit) -> Vec<String> {
    let values = commit.trailers("Spec-OK");
    values
        .iter()
        .flat_map(|value| value.split(','))
        .map(str::trim)
        .filter(|node| !node.is_empty())
        .map(String::from)
        .collect()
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
