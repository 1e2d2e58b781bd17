//! "This code changed N times since anyone updated or confirmed its spec." Ancestry decides it,
//! never dates.

mod cache;
mod facts;
pub(crate) mod front_matter;
mod history;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;

use super::node;
use crate::Result;
use crate::git::{ByteSlice, LineRange, Node, ObjectKind, Pathspec, View, tree};
use crate::model::{CommitId, GitPath, lossless, text};
use crate::store::Store;
use history::{CodeHistory, Versions};

/// The drift of every spec at HEAD that claims code.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Drift {
    /// By path.
    pub specs: Vec<SpecDrift>,
    /// Whether this is a shallow clone, in which the counts can be too low.
    pub shallow: bool,
}

/// How far the code has moved on from one spec.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SpecDrift {
    /// The spec's name.
    pub node: String,
    /// The spec file.
    #[serde(flatten, serialize_with = "lossless::path")]
    pub path: GitPath,
    /// How many commits changed its code since it was updated or confirmed.
    pub commits: usize,
    /// Those commits, children before parents.
    pub changes: Vec<DriftCommit>,
    /// The claims that match no file at HEAD.
    pub unmatched: Vec<String>,
    /// The claims of a `path#symbol`, each of which counts for its whole file.
    pub whole_file: Vec<String>,
    /// Why its claims could not be read.
    pub error: Option<String>,
}

/// One commit that a spec has not caught up with.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DriftCommit {
    /// Which.
    pub commit: CommitId,
    /// The first line of its message.
    pub subject: String,
    /// The claimed files that it changed.
    pub files: Vec<DriftFile>,
}

/// One claimed file in one commit.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DriftFile {
    /// Its path in that commit.
    #[serde(flatten, serialize_with = "lossless::path")]
    pub path: GitPath,
    /// The lines that the commit wrote.
    pub ranges: Vec<LineRange>,
}

impl SpecDrift {
    /// Whether the spec needs a look: it has drifted, or a claim of its is wrong.
    pub fn needs_attention(&self) -> bool {
        self.commits > 0 || !self.unmatched.is_empty() || self.error.is_some()
    }
}

/// A file, a folder or a glob.
struct CodePattern {
    /// What every path that it matches begins with.
    prefix: Vec<u8>,
    path: String,
    glob: Option<Pathspec>,
}

impl CodePattern {
    fn new(text: &str) -> Self {
        let path =
            text.split('#').next().unwrap_or_default().trim_start_matches("./").trim_matches('/');
        let path = if path == "." { "" } else { path };
        let magic = path.find(['*', '?', '[']);
        let glob = magic.and_then(|_| Pathspec::globs(&[format!(":(glob){path}")]).ok());
        Self { prefix: path[..magic.unwrap_or(path.len())].into(), path: path.into(), glob }
    }

    fn matches(&self, path: &[u8]) -> bool {
        let rest = path.strip_prefix(self.path.as_bytes());
        rest.is_some_and(|rest| rest.is_empty() || rest[0] == b'/' || self.path.is_empty())
            || self.glob.as_ref().is_some_and(|glob| glob.matches(path.as_bstr()))
    }

    fn select<'a, K: AsRef<[u8]> + Ord + From<Vec<u8>>, V>(
        &self,
        paths: &'a BTreeMap<K, V>,
    ) -> impl Iterator<Item = (&'a K, &'a V)> {
        let candidates = paths
            .range(K::from(self.prefix.clone())..)
            .take_while(|(path, _)| path.as_ref().starts_with(&self.prefix));
        candidates.filter(|(path, _)| self.matches(path.as_ref()))
    }
}

/// A touch, by its commit and its position there.
type Spot = (Node, usize);

pub fn drift(store: &Store, view: View) -> Result<Drift> {
    let shallow = view.shallow_boundary().next().is_some();
    let Some(head) = store.repo().refs.head()?.commit else {
        return Ok(Drift { specs: Vec::new(), shallow });
    };
    let top = view.commit(head)?.tree;
    let mut trees = tree::Reader::default();
    let spec_files = trees.files(view, top, &store.settings().spec_paths()?)?;
    let (mut specs, mut texts) = (Vec::new(), Vec::new());
    for (path, node) in node::names(&spec_files)
        .into_iter()
        .filter(|(path, _)| spec_files[*path].mode != tree::SUBMODULE)
    {
        let claims =
            front_matter::claims(&text::decode(&view.read(spec_files[path].id, ObjectKind::Blob)?));
        if !claims.as_ref().is_ok_and(Vec::is_empty) {
            let (path, error, claims) =
                (GitPath::new(path), claims.as_ref().err().cloned(), claims.unwrap_or_default());
            let whole_file = claims.iter().filter(|claim| claim.contains('#')).cloned().collect();
            specs.push(SpecDrift {
                node,
                path,
                commits: 0,
                changes: Vec::new(),
                unmatched: Vec::new(),
                whole_file,
                error,
            });
            texts.push(claims);
        }
    }
    if specs.is_empty() {
        return Ok(Drift { specs, shallow });
    }
    let files = trees.files(view, top, &Pathspec::literal(&[])?)?;
    let claims: Vec<Vec<_>> = texts
        .iter()
        .map(|texts| texts.iter().map(|text| CodePattern::new(text)).collect())
        .collect();
    for ((spec, texts), claims) in specs.iter_mut().zip(texts).zip(&claims) {
        spec.unmatched = texts
            .into_iter()
            .zip(claims)
            .filter(|(_, claim)| claim.select(&files).next().is_none())
            .map(|(text, _)| text)
            .collect();
    }
    let mut history = CodeHistory::load(store, view, head)?;
    count(&mut history, &mut specs, &claims)?;
    history.save();
    Ok(Drift { specs, shallow })
}

fn count(
    history: &mut CodeHistory,
    specs: &mut [SpecDrift],
    claims: &[Vec<CodePattern>],
) -> Result<()> {
    let versions = specs
        .iter()
        .map(|spec| history.versions(spec.path.as_bytes()))
        .collect::<Result<Vec<_>>>()?;
    let tips: Vec<_> =
        versions.iter().map(|versions| Vec::from_iter(versions.commits.clone())).collect();
    let known = history.topology.ancestors_of_each(&tips);
    let children_first = history.topology.parents_first().0.iter().copied().rev();
    let recent: Vec<_> = children_first.filter(|&node| !known.all_have(node)).collect();
    history.ensure(recent.iter().copied())?;

    let by_path = spots_by_path(history, &recent);
    let confirming: Vec<_> =
        recent.iter().copied().filter(|&node| !history.facts(node).confirms.is_empty()).collect();
    let mut drifted = Vec::new();
    for (set, ((spec, claims), versions)) in specs.iter().zip(claims).zip(&versions).enumerate() {
        let confirmed = confirmed(history, &confirming, &spec.node, versions);
        let mut spots = claimed_spots(history, &by_path, claims, |node| known.has(set, node));
        // A spec that claims the folder that it is in does not drift by moving.
        spots.retain(|&(node, n)| {
            !confirmed(node) && !versions.paths.contains(&history.facts(node).touches[n].new.path)
        });
        drifted.push(spots);
    }

    let touches: Vec<_> =
        drifted.iter().flatten().map(|&(node, n)| history.facts(node).touches[n].clone()).collect();
    let mut written = touches.iter().zip(history.written_by(&touches.iter().collect::<Vec<_>>())?);
    let mut rank = vec![0; history.topology.len()];
    recent.iter().enumerate().for_each(|(position, &node)| rank[node] = position);
    for (spec, spots) in specs.iter_mut().zip(drifted) {
        let mut changes = BTreeMap::new();
        for ((node, _), (touch, ranges)) in spots.into_iter().zip(&mut written) {
            let (Some(ranges), path) = (ranges, GitPath::new(&touch.new.path)) else { continue };
            let new = || DriftCommit {
                commit: CommitId::new(history.topology.id(node)),
                subject: history.facts(node).subject.clone(),
                files: Vec::new(),
            };
            changes.entry(rank[node]).or_insert_with(new).files.push(DriftFile { path, ranges });
        }
        (spec.commits, spec.changes) = (changes.len(), changes.into_values().collect());
    }
    Ok(())
}

/// The touches of `nodes`, under their paths and their former paths.
fn spots_by_path(history: &CodeHistory, nodes: &[Node]) -> BTreeMap<Vec<u8>, Vec<Spot>> {
    let mut by_path: HashMap<&[u8], Vec<Spot>> = HashMap::new();
    for &node in nodes {
        for (n, touch) in history.facts(node).touches.iter().enumerate() {
            let former =
                touch.old.iter().map(|old| &old.path).filter(|path| **path != touch.new.path);
            for path in former.chain([&touch.new.path]) {
                by_path.entry(path).or_default().push((node, n));
            }
        }
    }
    by_path.into_iter().map(|(path, spots)| (path.into(), spots)).collect()
}

/// `Spec-OK` on an empty commit acknowledges all its ancestors, and on any other that commit alone.
fn confirmed(
    history: &CodeHistory,
    confirming: &[Node],
    name: &str,
    versions: &Versions,
) -> impl Fn(Node) -> bool + use<> {
    let was_called = |said: &String| {
        said == name
            || (versions.paths.len() > 1
                && versions
                    .paths
                    .iter()
                    .any(|path| path.rsplit_str("/").nth(1) == Some(said.as_bytes())))
    };
    let own: BTreeSet<_> = confirming
        .iter()
        .copied()
        .filter(|&node| history.facts(node).confirms.iter().any(was_called))
        .collect();
    let is_empty = |node: &Node| {
        history.facts(*node).touches.is_empty() && history.topology.parents(*node).len() < 2
    };
    let ancestors =
        (!own.is_empty()).then(|| history.topology.ancestors(own.iter().copied().filter(is_empty)));
    move |node| own.contains(&node) || ancestors.as_ref().is_some_and(|ancestors| ancestors[node])
}

/// The touches of claimed files that the spec has not seen. A file that was renamed out of a claim
/// stays claimed after the rename, and one that was renamed into it was claimed before.
fn claimed_spots(
    history: &CodeHistory,
    by_path: &BTreeMap<Vec<u8>, Vec<Spot>>,
    claims: &[CodePattern],
    is_known: impl Fn(Node) -> bool,
) -> BTreeSet<Spot> {
    let selected =
        claims.iter().flat_map(|claim| claim.select(by_path)).flat_map(|(_, spots)| spots);
    let mut spots: BTreeSet<_> = selected.copied().filter(|&(node, _)| !is_known(node)).collect();
    let mut pending: Vec<_> = spots.iter().copied().collect();
    while let Some((rename, n)) = pending.pop() {
        let touch = &history.facts(rename).touches[n];
        let (from, to) = (&touch.old[0].path, &touch.new.path);
        let unseen = |path: &Vec<u8>| {
            let is_claimed = claims.iter().any(|claim| claim.matches(path));
            by_path
                .get(path)
                .filter(|_| !is_claimed)
                .into_iter()
                .flatten()
                .filter(|&&(node, _)| !is_known(node))
        };
        // A side of a merge may have edited the file under a name that the spec has long left behind.
        for (parent, old) in history.topology.parents(rename).zip(&touch.old) {
            if touch.old.len() > 1 && old.path != *to && unseen(&old.path).next().is_some() {
                let side = history.topology.ancestors([parent]);
                pending
                    .extend(unseen(&old.path).filter(|&&spot| side[spot.0] && spots.insert(spot)));
            }
        }
        // A merge only repeats the rename that one of its sides made.
        if from == to
            || (touch.old.len() > 1
                && touch.old.iter().any(|old| old.path == *to && !old.blob.is_null()))
        {
            continue;
        }
        for (path, wants_later) in [(to, true), (from, false)] {
            if unseen(path).next().is_none() {
                continue;
            }
            let later = history.topology.descendants(rename);
            let others = unseen(path).filter(|&&(node, _)| later[node] == wants_later);
            pending.extend(others.filter(|&&spot| spots.insert(spot)));
        }
    }
    spots
}
