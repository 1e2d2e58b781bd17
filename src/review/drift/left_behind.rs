//! The drift that a branch's own commits would bring to main.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::cache::FactCache;
use super::claims::{self, Claimant};
use super::count::Counter;
use super::history::{CodeHistory, Stretch};
use super::symbols::Outlines;
use crate::Result;
use crate::git::{BString, ByteSlice, Node, Oid, tree};
use crate::review::history::{History, Line};
use crate::review::specs::{Finder, Role};
use crate::store::Store;

/// A spec whose code a branch changes, and which it neither updates nor confirms afterwards.
#[derive(Serialize, Deserialize)]
pub struct LeftBehind {
    pub node: String,
    pub path: Vec<u8>,
    pub commits: usize,
    /// The claimed files that those commits change.
    pub files: BTreeSet<Vec<u8>>,
    /// Whether main has it otherwise than the branch found it.
    pub is_newer_on_main: bool,
}

/// What a branch would leave behind, and why there may be more.
#[derive(Default, Serialize, Deserialize)]
pub struct Forecast {
    pub specs: Vec<LeftBehind>,
    pub doubts: Vec<String>,
    /// The specs that its trailers confirm for all its commits, by their names on main.
    pub confirmed: BTreeSet<String>,
}

/// A branch, with the commits of it that a squash or a rebase has brought to main already.
pub type Branch<'a> = (&'a Line, &'a [Oid]);

struct Forecaster<'a> {
    store: &'a Store,
    history: &'a History<'a>,
    finder: Finder,
    trees: tree::Reader,
    /// Made once a spec claims something, since its cache is read whole.
    counter: Option<Counter<'a>>,
}

/// The specs of main with a branch merged in.
struct Merged {
    claimants: Vec<Claimant>,
    /// The units that the branch proposes a change to.
    proposed: BTreeSet<BString>,
    newer_on_main: BTreeSet<BString>,
}

pub fn forecast(
    store: &Store,
    history: &History,
    finder: Finder,
    branches: &[Branch],
) -> Result<Vec<Forecast>> {
    let trees = tree::Reader::default();
    let id = |node| history.topology.id(node);
    let subject =
        format!("drift of {:?} on {:?}", finder.patterns, Vec::from_iter(history.mains().map(id)));
    let mut forecaster = Forecaster { store, history, finder, trees, counter: None };
    let mut forecasts = Vec::new();
    for &(line, absorbed) in branches {
        // What could not be read may be there next time, so an answer in doubt is not kept.
        let mut in_doubt = Forecast::default();
        let kept = history.memo.recall(&subject, &[(id(line.head), absorbed)], |_| {
            let forecast = forecaster.forecast(line, absorbed).unwrap_or_else(|error| Forecast {
                doubts: vec![error.to_string()],
                ..Forecast::default()
            });
            if forecast.doubts.is_empty() {
                return Ok(vec![Ok(forecast)]);
            }
            in_doubt = forecast;
            Ok(Vec::new())
        })?;
        forecasts.push(kept.into_iter().flatten().next().unwrap_or(in_doubt));
    }
    forecaster.counter.into_iter().for_each(|counter| counter.history.save());
    Ok(forecasts)
}

impl Forecaster<'_> {
    fn forecast(&mut self, line: &Line, absorbed: &[Oid]) -> Result<Forecast> {
        let Merged { claimants, proposed, newer_on_main } = self.merge(line.head)?;
        let mut forecast = Forecast::default();
        if claimants.is_empty() {
            return Ok(forecast);
        }
        let History { view, memo, topology, .. } = self.history;
        let landed = topology.ancestors(absorbed.iter().filter_map(|&id| topology.node(id).ok()));
        let own = line.own.iter().copied().filter(|&node| !landed[node]).collect();
        let counter = self.counter.get_or_insert_with(|| Counter {
            history: CodeHistory::new(
                self.store,
                *view,
                topology,
                FactCache::load(self.store, *view),
            ),
            outlines: Outlines::new(*view, memo),
            finder: self.finder.clone(),
            memo,
            with_ranges: 0,
        });
        let beside = &topology.only_in(self.history.target, &topology.ancestors([line.head]));
        let counts =
            counter.count(Stretch { head: line.head, only: Some(&own), beside }, &claimants)?;
        let mut unconfirmed = BTreeSet::new();
        for (Claimant { path, spec, error, .. }, count) in claimants.into_iter().zip(counts) {
            let (node, commits, doubt) = (spec.node, count.changes.len(), error.or(count.error));
            forecast.confirmed.extend(count.has_confirmation.then(|| node.clone()));
            unconfirmed.extend((commits > 0 || doubt.is_some()).then(|| node.clone()));
            forecast.doubts.extend(doubt.map(|why| format!("{path}: {why}")));
            if commits > 0 && !proposed.contains(&spec.unit) {
                let files = count.changes.iter().flat_map(|change| &change.files);
                let files = files.map(|file| file.path.as_bytes().to_vec()).collect();
                let is_newer_on_main = newer_on_main.contains(&path);
                forecast.specs.push(LeftBehind {
                    node,
                    path: path.into(),
                    commits,
                    files,
                    is_newer_on_main,
                });
            }
        }
        forecast.confirmed.retain(|node| !unconfirmed.contains(node));
        Ok(forecast)
    }

    fn merge(&mut self, head: Node) -> Result<Merged> {
        let (history, view) = (self.history, self.history.view);
        let tree = |node| history.commit(node).map(|commit| commit.tree);
        let base = history.fork(head, &[])?.map_or(Ok(view.objects.empty_tree()), tree)?;
        let trees = [tree(history.target)?, base, tree(head)?];
        let layout = self.finder.layout(view, &trees, None)?;
        let pathspec = layout.pathspec()?;
        let [main, base, head] = trees.map(|tree| self.trees.files(view, tree, &pathspec));
        let (main, base, head) = (main?, base?, head?);
        let (ours, theirs) = (tree::differences(&base, &head), tree::differences(&base, &main));
        let mut files = main.clone();
        for (&path, &entry) in &ours {
            match entry {
                Some(entry) => files.insert(path.into(), entry),
                None => files.remove(path),
            };
        }
        let catalog = layout.catalog(&files);
        // A proposal that is only moved proposes nothing new.
        let old_texts: BTreeSet<_> = base.values().map(|file| file.id).collect();
        let written =
            ours.iter().filter(|(_, file)| file.is_some_and(|it| !old_texts.contains(&it.id)));
        let proposals = written.filter_map(|(&path, _)| catalog.get(path));
        let proposed =
            proposals.filter(|it| it.role == Role::Proposal).map(|it| it.unit.clone()).collect();

        // Where both have edited a spec, the merge has the claims of both.
        let mut contested = catalog.clone();
        contested.retain(|path, _| {
            ours.contains_key(path.as_bstr())
                && theirs.get(path.as_bstr()).is_some_and(Option::is_some)
        });
        let mut claimants = claims::claimants(view, history.memo, &files, catalog)?;
        for mains in claims::claimants(view, history.memo, &main, contested)? {
            match claimants.iter_mut().find(|it| it.path == mains.path) {
                Some(both) => both.claims.extend(mains.claims),
                None => claimants.push(mains),
            }
        }
        let newer_on_main = theirs.into_keys().map(BString::from).collect();
        Ok(Merged { claimants, proposed, newer_on_main })
    }
}
