//! The drift that a branch's own commits would bring to main.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::cache::FactCache;
use super::claims::{self, Claimant};
use super::count::Counter;
use super::history::{CodeHistory, Stretch};
use super::symbols::Outlines;
use crate::Result;
use crate::git::{Node, Oid, tree};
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
}

/// What a branch would leave behind, and why there may be more.
#[derive(Default, Serialize, Deserialize)]
pub struct Forecast {
    pub specs: Vec<LeftBehind>,
    pub doubts: Vec<String>,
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

pub fn forecast(store: &Store, history: &History, branches: &[Branch]) -> Result<Vec<Forecast>> {
    let (finder, trees) = (Finder::new(store)?, tree::Reader::default());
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
                specs: Vec::new(),
                doubts: vec![error.to_string()],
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
        let (mut forecast, claimants) = (Forecast::default(), self.claimants(line.head)?);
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
        let counts = counter.count(Stretch { head: line.head, only: Some(&own) }, &claimants)?;
        for (Claimant { path, spec, error, .. }, count) in claimants.into_iter().zip(counts) {
            forecast.doubts.extend(error.or(count.error).map(|why| format!("{path}: {why}")));
            let files = count.changes.iter().flat_map(|change| &change.files);
            let files: BTreeSet<_> = files.map(|file| file.path.as_bytes().to_vec()).collect();
            let (node, commits) = (spec.node, count.changes.len());
            forecast.specs.extend((commits > 0).then(|| LeftBehind {
                node,
                path: path.into(),
                commits,
                files,
            }));
        }
        Ok(forecast)
    }

    /// The specs that main would have with the branch, less those that it proposes a change to.
    fn claimants(&mut self, head: Node) -> Result<Vec<Claimant>> {
        let (history, view) = (self.history, self.history.view);
        let tree = |node| history.commit(node).map(|commit| commit.tree);
        let base = history.fork(head, &[])?.map_or(Ok(view.objects.empty_tree()), tree)?;
        let trees = [tree(history.target)?, base, tree(head)?];
        let layout = self.finder.layout(view, &trees, None)?;
        let pathspec = layout.pathspec()?;
        let [main, base, head] = trees.map(|tree| self.trees.files(view, tree, &pathspec));
        let (mut files, base, head) = (main?, base?, head?);
        let changed = tree::differences(&base, &head);
        for (&path, &entry) in &changed {
            match entry {
                Some(entry) => files.insert(path.into(), entry),
                None => files.remove(path),
            };
        }
        let mut catalog = layout.catalog(&files);
        let proposals = changed.keys().filter_map(|&path| catalog.get(path));
        let proposed: BTreeSet<_> =
            proposals.filter(|it| it.role == Role::Proposal).map(|it| it.unit.clone()).collect();
        catalog.retain(|_, spec| !proposed.contains(&spec.unit));
        claims::claimants(view, history.memo, &files, catalog)
    }
}
