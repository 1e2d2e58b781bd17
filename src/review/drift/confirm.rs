//! `Spec-OK` trailers. A name in one means the spec that had it in that commit.

use std::collections::BTreeSet;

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
    /// The files of the spec that had the name then, if one did.
    files: Vec<Vec<u8>>,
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
        let subject = format!("confirmed files of {:?}", finder.patterns);
        let meanings = memo.recall(&subject, &ids, |open| {
            let mut trees = tree::Reader::default();
            open.iter()
                .map(|&&id| Ok(Ok(meanings(history.view, finder, &mut trees, id)?)))
                .collect()
        })?;
        let of_commit = |(commit, meanings): (Node, Result<Vec<_>, _>)| {
            let meant = names(commit).iter().cloned().zip(meanings.unwrap_or_default());
            meant.map(move |(name, files)| Confirmation { commit, name, files })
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
        if self.files.is_empty() {
            let was_folder =
                |path: &Vec<u8>| path.rsplit_str("/").nth(1) == Some(self.name.as_bytes());
            return Ok(self.name == claimant.spec.node
                || (versions.paths.len() > 1 && versions.paths.iter().any(was_folder)));
        }
        if self.files.contains(&claimant.path) {
            return Ok(true);
        } else if !self.files.iter().any(|file| versions.paths.contains(file)) {
            return Ok(false);
        }
        // If it had moved by then, its former place was another spec's.
        let tree = history.view.commit(history.topology.id(self.commit))?.tree;
        Ok(tree::Reader::default().file(history.view, tree, claimant.path.as_bstr())?.is_none())
    }
}

/// For each name in a commit's trailers, the files that it meant there.
fn meanings(
    view: View,
    finder: &mut Finder,
    trees: &mut tree::Reader,
    commit: Oid,
) -> git::Result<Vec<Vec<Vec<u8>>>> {
    let commit = view.commit(commit)?;
    let (layout, files) = finder.read(view, trees, commit.tree)?;
    let catalog = layout.catalog(&files);
    let files_of = |name: String| {
        let called = catalog.iter().filter(|(_, spec)| spec.node == name);
        let mut paths = Vec::from_iter(called.map(|(path, _)| path.to_vec()));
        if paths.is_empty() {
            let called = layout.first_names(&files).into_iter().filter(|(_, node)| *node == name);
            paths.extend(called.map(|(path, _)| path.to_vec()));
        }
        paths
    };
    Ok(confirmed_nodes(&commit).into_iter().map(files_of).collect())
}
