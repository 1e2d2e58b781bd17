//! `Spec-OK` trailers. A name in one means the spec that had it in that commit.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::claims::Claimant;
use super::history::{CodeHistory, Versions};
use crate::Result;
use crate::git::{self, ByteSlice, Commit, Node, Oid, View, tree};
use crate::review::specs::Finder;
use crate::store::cache::Memo;

pub const TRAILER: &str = "Spec-OK";

/// The names in a commit's trailers.
pub fn confirmed_nodes(commit: &Commit) -> Vec<String> {
    let values = commit.trailers(TRAILER);
    let nodes = values.iter().flat_map(|value| value.split(',')).map(str::trim);
    nodes.filter(|node| !node.is_empty()).map(String::from).collect()
}

/// One name in one commit.
struct Confirmation {
    commit: Node,
    name: String,
    meaning: Meaning,
}

/// What a name stood for in a commit.
#[derive(Serialize, Deserialize)]
enum Meaning {
    /// The spec with these files.
    Spec(Vec<Vec<u8>>),
    /// No spec, though several have a folder of that name.
    Ambiguous,
    Nothing,
}

pub struct Confirmations(Vec<Confirmation>);

impl Confirmations {
    /// Those of `commits`, whose facts are known.
    pub fn among(
        history: &CodeHistory,
        memo: &Memo,
        finder: &mut Finder,
        commits: &[Node],
    ) -> Result<Self> {
        let names = |commit| &history.facts(commit).confirms;
        let commits: Vec<_> = commits.iter().copied().filter(|&it| !names(it).is_empty()).collect();
        let ids: Vec<_> = commits.iter().map(|&commit| history.topology.id(commit)).collect();
        let subject = format!("confirmed specs of {:?}", finder.patterns);
        let meanings = memo.recall(&subject, &ids, |open| {
            let mut trees = tree::Reader::default();
            open.iter()
                .map(|&&id| Ok(Ok(meanings(history.view, finder, &mut trees, id)?)))
                .collect()
        })?;
        let of_commit = |(commit, meanings): (Node, Result<Vec<_>, _>)| {
            let meant = names(commit).iter().cloned().zip(meanings.unwrap_or_default());
            meant.map(move |(name, meaning)| Confirmation { commit, name, meaning })
        };
        Ok(Self(commits.into_iter().zip(meanings).flat_map(of_commit).collect()))
    }

    /// Which commits are confirmed for one spec. On an empty commit a trailer covers all its
    /// ancestors, and on any other that commit alone.
    pub fn of(
        &self,
        history: &CodeHistory,
        claimant: &Claimant,
        versions: &Versions,
    ) -> Result<impl Fn(Node) -> bool + use<>> {
        let mut own = BTreeSet::new();
        for confirmation in &self.0 {
            own.extend(
                confirmation.means(history, claimant, versions)?.then_some(confirmation.commit),
            );
        }
        let is_empty = |node: &Node| {
            history.facts(*node).touches.is_empty() && history.topology.parents(*node).len() < 2
        };
        let ancestors = (!own.is_empty())
            .then(|| history.topology.ancestors(own.iter().copied().filter(is_empty)));
        Ok(move |node| own.contains(&node) || ancestors.as_ref().is_some_and(|has| has[node]))
    }
}

impl Confirmation {
    fn means(
        &self,
        history: &CodeHistory,
        claimant: &Claimant,
        versions: &Versions,
    ) -> Result<bool> {
        let files = match &self.meaning {
            Meaning::Spec(files) => files,
            Meaning::Ambiguous => return Ok(false),
            // It may be a name that the spec had earlier, or was about to get.
            Meaning::Nothing => {
                return Ok(self.name == claimant.spec.node
                    || (versions.paths.len() > 1
                        && versions.paths.iter().any(|path| has_folder(path, &self.name))));
            }
        };
        if !files.iter().any(|file| versions.paths.contains(file)) {
            return Ok(false);
        } else if versions.moves.is_empty() {
            return Ok(true);
        }
        // Each of its places may have been another spec's at some time.
        let is_past = history.topology.ancestors([self.commit]);
        let to_come = versions.moves.iter().rfind(|(commit, _)| !is_past[*commit]);
        let path = to_come.map_or(&claimant.path[..], |(_, before)| before);
        let tree = history.view.commit(history.topology.id(self.commit))?.tree;
        Ok(files.iter().any(|file| file == path)
            || tree::Reader::default().file(history.view, tree, path.as_bstr())?.is_none())
    }
}

fn has_folder(path: &[u8], name: &str) -> bool {
    path.rsplit_str("/").nth(1) == Some(name.as_bytes())
}

/// For each name in a commit's trailers, what it meant there.
fn meanings(
    view: View,
    finder: &mut Finder,
    trees: &mut tree::Reader,
    commit: Oid,
) -> git::Result<Vec<Meaning>> {
    let commit = view.commit(commit)?;
    let (layout, files) = finder.read(view, trees, commit.tree)?;
    let catalog = layout.catalog(&files);
    let meaning_of = |name: String| {
        let called = catalog.iter().filter(|(_, spec)| spec.node == name);
        let mut paths = Vec::from_iter(called.map(|(path, _)| path.to_vec()));
        if paths.is_empty() {
            let called = layout.first_names(&files).into_iter().filter(|(_, node)| *node == name);
            paths.extend(called.map(|(path, _)| path.to_vec()));
        }
        let namesakes = catalog.iter().filter(|(path, _)| has_folder(path, &name));
        match BTreeSet::from_iter(namesakes.map(|(_, spec)| &spec.unit)).len() {
            _ if !paths.is_empty() => Meaning::Spec(paths),
            0 | 1 => Meaning::Nothing,
            _ => Meaning::Ambiguous,
        }
    };
    Ok(confirmed_nodes(&commit).into_iter().map(meaning_of).collect())
}
