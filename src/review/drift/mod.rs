//! "This code changed N times since anyone updated or confirmed its spec." Ancestry decides it,
//! never dates.

mod cache;
mod claims;
pub(crate) mod confirm;
mod count;
mod coverage;
mod facts;
pub(crate) mod front_matter;
mod history;
pub(super) mod left_behind;
mod spots;
mod symbols;

use std::collections::BTreeSet;

use cache::FactCache;
use claims::{Claimant, CodeClaim};
use count::{Count, Counter};
pub use coverage::Coverage;
use history::{CodeHistory, Stretch};
use serde::Serialize;
use symbols::{Outlines, Sighting};

use super::specs::Finder;
use crate::Result;
use crate::git::tree::{self, Files};
use crate::git::{LineRange, Pathspec, View};
use crate::model::{CommitId, GitPath, lossless};
use crate::store::Store;
use crate::store::cache::Memo;

/// What to find out about drift.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DriftOptions {
    /// Only the specs that claim one of these files, or a file in one of these folders. They are
    /// relative to the folder that was opened.
    pub paths: Vec<String>,
    /// Whether to find the code that no spec claims.
    pub coverage: bool,
    /// How many of each spec's newest commits get their [`DriftFile::ranges`]. The default is all,
    /// which takes several times as long as counting them.
    pub commits_with_ranges: Option<usize>,
}

/// The drift of every spec at HEAD that claims code.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Drift {
    /// By path.
    pub specs: Vec<SpecDrift>,
    /// Whether this is a shallow clone, in which the counts can be too low.
    pub shallow: bool,
    /// If [`DriftOptions::coverage`] asks for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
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
    /// Its claims, as they are written.
    pub claims: Vec<String>,
    /// The claims that match no file at HEAD.
    pub unmatched: Vec<String>,
    /// The claims of a `path#symbol` whose file at HEAD has no such symbol.
    pub missing: Vec<String>,
    /// Those that fit several symbols, all of which count.
    pub ambiguous: Vec<AmbiguousClaim>,
    /// Those that count for the whole file, because it could not be parsed.
    pub whole_file: Vec<String>,
    /// Why its claims or their history could not be read, so that its count can be too low.
    pub error: Option<String>,
}

/// A claim of a `path#symbol` that fits several.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AmbiguousClaim {
    /// As it is written.
    pub claim: String,
    /// The full names that it fits.
    pub symbols: Vec<String>,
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
    /// The claimed symbols in it that the commit changed.
    pub symbols: Vec<String>,
}

impl SpecDrift {
    /// Whether the spec needs a look: it has drifted, or a claim of its is wrong.
    pub fn needs_attention(&self) -> bool {
        let is_sound =
            self.unmatched.is_empty() && self.missing.is_empty() && self.ambiguous.is_empty();
        self.commits > 0 || !is_sound || self.error.is_some()
    }

    fn new(claimant: Claimant, count: Count, files: &Files, outlines: &Outlines) -> Self {
        let mut spec = Self {
            node: claimant.spec.node,
            path: GitPath::new(&claimant.path),
            commits: count.changes.len(),
            changes: count.changes,
            claims: claimant.claims.iter().map(|claim| claim.text.clone()).collect(),
            unmatched: Vec::new(),
            missing: Vec::new(),
            ambiguous: Vec::new(),
            whole_file: Vec::new(),
            error: claimant.error.or(count.error),
        };
        for claim in &claimant.claims {
            if let Err(reason) = spec.judge(claim, files, outlines) {
                spec.error.get_or_insert(reason);
            }
        }
        spec
    }

    /// Notes what is wrong with a claim at HEAD.
    fn judge(
        &mut self,
        claim: &CodeClaim,
        files: &Files,
        outlines: &Outlines,
    ) -> Result<(), String> {
        let text = || claim.text.clone();
        if claim.select(files).next().is_none() {
            self.unmatched.push(text());
            return Ok(());
        }
        let Some(symbol) = &claim.symbol else { return Ok(()) };
        let (mut found, mut is_unsure) = (BTreeSet::new(), false);
        for (path, file) in claim.select(files) {
            match outlines.find(path, file.id, symbol)? {
                Sighting::Sure { names, .. } => found.extend(names),
                Sighting::Unsure => is_unsure = true,
            }
        }
        self.whole_file.extend(is_unsure.then(text));
        self.missing.extend((found.is_empty() && !is_unsure).then(text));
        let symbols: Vec<_> = found.iter().map(ToString::to_string).collect();
        self.ambiguous
            .extend((symbols.len() > 1).then(|| AmbiguousClaim { claim: text(), symbols }));
        Ok(())
    }
}

pub fn drift(store: &Store, view: View, options: &DriftOptions) -> Result<Drift> {
    let shallow = view.shallow_boundary().next().is_some();
    let head = store.repo().refs.head()?.commit;
    let top = head.map_or(Ok(view.objects.empty_tree()), |it| view.commit(it).map(|it| it.tree))?;
    let (memo, mut finder) = (Memo::open(store, view), Finder::new(store)?);
    let mut trees = tree::Reader::default();
    let (layout, spec_files) = finder.read(view, &mut trees, top)?;
    let catalog = layout.catalog(&spec_files);
    let mut claimants = claims::claimants(view, &memo, &spec_files, catalog.clone())?;
    let files = match options.coverage || !claimants.is_empty() {
        true => trees.files(view, top, &Pathspec::literal(&[])?)?,
        false => Files::new(),
    };
    let paths = &options.paths;
    let coverage = options.coverage.then(|| Coverage::of(&files, &catalog, &claimants, paths));
    // Claims that cannot be read may be of any path.
    claimants.retain(|it| {
        let is_asked = |claim: &CodeClaim| paths.iter().any(|path| claim.reaches(path, &files));
        paths.is_empty() || it.error.is_some() || it.claims.iter().any(is_asked)
    });
    let Some(head) = head.filter(|_| !claimants.is_empty()) else {
        return Ok(Drift { specs: Vec::new(), shallow, coverage });
    };

    let mut cache = FactCache::load(store, view);
    let topology = cache.topology(view, head)?;
    let mut counter = Counter {
        history: CodeHistory::new(store, view, &topology, cache),
        outlines: Outlines::new(view, &memo),
        finder,
        memo: &memo,
        with_ranges: options.commits_with_ranges.unwrap_or(usize::MAX),
    };
    let stretch = Stretch { head: topology.node(head)?, only: None, beside: &BTreeSet::new() };
    let counts = counter.count(stretch, &claimants)?;
    let by_symbol = claimants.iter().flat_map(|it| &it.claims).filter(|it| it.symbol.is_some());
    let with_symbols = by_symbol.flat_map(|claim| claim.select(&files));
    counter.outlines.prepare(with_symbols.map(|(path, file)| (&path[..], file.id)))?;
    let spec = |(claimant, count)| SpecDrift::new(claimant, count, &files, &counter.outlines);
    let specs = claimants.into_iter().zip(counts).map(spec).collect();
    counter.history.save();
    memo.save();
    Ok(Drift { specs, shallow, coverage })
}
