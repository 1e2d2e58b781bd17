//! What the rules ask of each branch, and what its files and its merge with main hold.

use std::collections::BTreeSet;

use super::drift::left_behind;
use super::freshness::{self, with_evidence};
use super::gather::Gathered;
use super::history::History;
use super::specs::Finder;
use super::trials::Trials;
use super::{BranchReview, ContentSource, FreshnessChecker};
use crate::error::Fault;
use crate::gate::{self, Commits, Digests, Kind, Offer, checks};
use crate::git::{Oid, Pathspec, Trial, View, tree};
use crate::model::obstacle::{Obstacle, SpecLeftBehind};
use crate::model::stage::Stage;
use crate::model::{GitPath, Record};
use crate::rules::Rules;
use crate::settings::{TEAM_FILE, TeamFile};
use crate::store::{Main, Store};
use crate::{Result, os};

impl BranchReview {
    pub(super) fn changes_rules(&self) -> bool {
        let mut paths = self.files.iter().flat_map(|file| file.paths());
        paths.any(|path| path.as_bytes() == TEAM_FILE.as_bytes())
    }
}

impl Gathered {
    /// The two sides of its merge into what it would land on, if that is clean.
    pub(super) fn merge(&self, history: &History) -> Option<(Oid, Oid)> {
        let head = self.branch.head.filter(|_| self.line.is_some() && !self.row.landed)?;
        match &self.trial {
            Some((ours, trial)) => matches!(trial, Trial::Clean(_)).then_some((*ours, head)),
            None => Some((history.topology.id(history.target), head)),
        }
    }
}

pub fn read(
    store: &Store,
    history: &History,
    trials: &Trials,
    main: &Main,
    all: &mut [Gathered],
) -> Result<()> {
    let rules = Rules::of(store, Some(main)).map_err(|error| error.to_string());
    let unreadable = store.index(|index| index.unreadable())?.into_iter().next();
    for it in all.iter_mut() {
        let is_at_work = it.branch.task.as_ref().is_some_and(|it| it.state.brief.closure.is_none());
        if it.line.as_ref().is_none_or(|line| history.is_in_main(line.head) && !is_at_work) {
            continue;
        }
        let proposal = proposal(history, trials, it)?;
        let mains = rules.as_ref().map_err(String::clone);
        let doubt = mains
            .and_then(|rules| set_terms(rules, proposal, it).map_err(|error| error.to_string()))
            .err();
        if let Ok(rules) = &rules
            && it.facts.commits == Commits::Own
            && it.facts.kind != Kind::Main
        {
            match super::protected::changed(history, trials, &rules.protected(), it) {
                Ok(paths) => {
                    (it.row.inner.changes_protected, it.facts.protected) =
                        (!paths.is_empty(), paths)
                }
                Err(error) => it.facts.troubles.push(Obstacle::Error { reason: error.to_string() }),
            }
        }
        let lost = unreadable.iter().map(|task| {
            format!("a task that may be this branch's cannot be read: {}", task.message)
        });
        it.facts.troubles.extend(lost.chain(doubt).map(|reason| Obstacle::Unknown { reason }));
    }
    inspect(store, history, all)?;
    inspect_merges(store, history, trials, all)?;
    let patterns = rules.as_ref().map(Rules::spec_patterns).unwrap_or_default();
    forecast_drift(store, history, Finder::with(patterns), all)
}

/// The `.gitworkit` that it would give main, if it changes that file and merges cleanly.
fn proposal(history: &History, trials: &Trials, it: &Gathered) -> Result<Option<TeamFile>> {
    let Some(pair) = it.merge(history).filter(|_| it.row.changes_rules()) else { return Ok(None) };
    let mut files = history.memo.recall("merged rules", &[pair], |_| {
        let (view, tree) = (View::raw(&history.scratch.objects), trials.merged_trees(&[pair])?[0]);
        Ok(vec![tree.map(|it| TeamFile::in_tree(view, it)).transpose()?.ok_or_else(String::new)])
    })?;
    Ok(files.remove(0).ok())
}

fn set_terms(mains: &Rules, proposal: Option<TeamFile>, it: &mut Gathered) -> Result<()> {
    let after = proposal.map(|file| mains.clone().and(file));
    let (after, facts) = (after.as_ref().unwrap_or(mains), &mut it.facts);
    facts.troubles.extend(after.flaw().map(String::from).map(|reason| match mains.flaw() {
        Some(_) => Obstacle::BrokenRules { reason },
        None => Obstacle::BadRules { reason },
    }));
    // Only the mend says what a broken rule was meant to ask.
    let rules = if mains.flaw().is_some() { after } else { mains };
    let mut names = rules.required();
    let shared = facts.carried.iter().filter(|(_, it)| it.brief.stage != Some(Stage::Landed));
    let records = it.branch.record().into_iter().chain(shared.map(|(_, it)| &it.record));
    names.extend(records.flat_map(gate::requirements).cloned());
    for name in names.into_iter().filter(|name| !rules.is_mistaken(name)) {
        facts.terms.checks.insert(name.clone(), rules.check(&name, it.branch.head)?);
    }
    it.row.inner.rules = facts.terms.checks.clone();
    (facts.terms.approvals, facts.terms.forbids_drift) =
        (rules.approvals()?, rules.forbids_drift()?);
    Ok(())
}

/// What one reading of a branch's disk, or of its commit, shows.
struct Inspection {
    judged: Option<Record>,
    uncommitted: Result<Vec<GitPath>, String>,
    digests: Digests,
}

fn inspect(store: &Store, history: &History, all: &mut [Gathered]) -> Result<()> {
    let (view, topology) = (history.view, &history.topology);
    let (scanner, interpretation) = (store.repo().scanner()?, view.interpretation);
    let unseen = |tested: Oid, head: Oid| {
        Some(topology.ahead_behind(topology.node(head).ok()?, topology.node(tested).ok()?).0)
    };
    let jobs =
        Vec::from_iter(all.iter().map(|it| (&it.branch, &it.facts.terms, &it.row.inner.checkout)));
    let inspections = os::map_in_parallel(
        &jobs,
        1,
        || view.objects.clone(),
        |objects, &(branch, terms, checkout)| {
            let checker = |checkout| {
                FreshnessChecker::new(
                    View::new(objects, interpretation),
                    &scanner,
                    ContentSource { head: branch.head, checkout },
                )
            };
            let on_disk = checker(checkout.clone());
            let uncommitted = match checkout.is_some() && branch.base.is_ok() {
                true => on_disk.uncommitted().map_err(|error| error.to_string()),
                false => Ok(Vec::new()),
            };
            // A submission is its commit, whatever has happened on disk since.
            let is_apart = matches!(branch.offer, Offer::Submitted { .. })
                && uncommitted.as_ref().is_ok_and(|it| !it.is_empty());
            let content = if is_apart { checker(None) } else { on_disk };
            let mut judged =
                branch.record().filter(|_| checkout.is_some() || branch.head.is_some()).cloned();
            judged.iter_mut().for_each(|record| content.set_freshness(record, &unseen));
            let scopes = checks::scopes(terms.checks.values(), branch.record())
                .into_iter()
                .filter(|_| branch.base.is_ok());
            Inspection { judged, uncommitted, digests: content.digests(scopes) }
        },
    );
    for (Gathered { row, facts, .. }, found) in all.iter_mut().zip(inspections) {
        match found.uncommitted {
            Ok(paths) => (row.uncommitted, facts.uncommitted) = (paths.clone(), paths),
            Err(reason) => drop(row.delta.error.get_or_insert(reason)),
        }
        let own = row.inner.task.as_ref().map(|it| it.id);
        facts.content = store.index(|index| with_evidence(index, found.digests.clone(), own))?;
        if let Some(task) = &mut row.inner.task {
            // What was cut from an outline may be what is in the way.
            if task.state.record.is_abridged {
                (row.delta.error, row.merge) =
                    (Some(Fault::Oversized(task.id).to_string()), super::Merge::Unknown);
            }
            found.judged.into_iter().for_each(|judged| task.state.record = judged);
        }
    }
    Ok(())
}

/// The content that each branch would give main.
fn inspect_merges(
    store: &Store,
    history: &History,
    trials: &Trials,
    all: &mut [Gathered],
) -> Result<()> {
    let (mut asked, mut questions) = (Vec::new(), Vec::new());
    for (n, it) in all.iter_mut().enumerate() {
        if it.trial.is_none() && it.row.uncommitted.is_empty() {
            it.facts.merged = Some(it.facts.content.clone());
        } else if let Some(pair) = it.merge(history) {
            let scopes = checks::scopes(it.facts.terms.checks.values(), None);
            asked.extend(scopes.iter().map(|_| n));
            questions.extend(scopes.into_iter().map(|scope| (pair, scope.to_vec())));
        }
    }
    let answers = history.memo.recall("merged content", &questions, |open| {
        let trees = trials.merged_trees(&Vec::from_iter(open.iter().map(|(pair, _)| *pair)))?;
        let (view, mut reader) = (
            View::new(&history.scratch.objects, history.view.interpretation),
            tree::Reader::default(),
        );
        let mut digest = |tree, scope: &[String]| {
            Ok(freshness::digest(&reader.files(view, tree, &Pathspec::literal(scope)?)?))
        };
        let answer = |(tree, (_, scope)): (Option<Oid>, &&(_, Vec<String>))| {
            digest(tree.ok_or_else(String::new)?, scope)
                .map_err(|error: crate::Error| error.to_string())
        };
        Ok(trees.into_iter().zip(open).map(answer).collect())
    })?;
    let mut digests = vec![Digests::new(); all.len()];
    for ((&n, (_, scope)), digest) in asked.iter().zip(questions).zip(answers) {
        digests[n].extend(digest.map(|digest| (scope, digest)));
    }
    for n in BTreeSet::from_iter(asked) {
        let own = all[n].branch.task.as_ref().map(|it| it.id);
        all[n].facts.merged =
            Some(store.index(|index| with_evidence(index, digests[n].clone(), own))?);
    }
    Ok(())
}

fn forecast_drift(
    store: &Store,
    history: &History,
    finder: Finder,
    all: &mut [Gathered],
) -> Result<()> {
    let is_to_land = |it: &&mut Gathered| {
        matches!(it.facts.commits, Commits::Own | Commits::Borrowed) && it.facts.kind != Kind::Main
    };
    let mut landing = Vec::from_iter(all.iter_mut().filter(is_to_land));
    let branches = landing.iter().filter_map(|it| {
        let has_landed = it.facts.links.iter().all(|link| link.has_landed);
        Some((it.line.as_ref()?, if has_landed { &it.row.inner.work.borrowed[..] } else { &[] }))
    });
    let forecasts = left_behind::forecast(store, history, finder, &Vec::from_iter(branches))?;
    for (it, forecast) in landing.iter_mut().zip(forecasts) {
        let specs = forecast.specs.into_iter().map(|spec| SpecLeftBehind {
            node: spec.node,
            path: GitPath::new(&spec.path),
            commits: spec.commits,
            is_newer_on_main: spec.is_newer_on_main,
            files: spec.files.iter().map(|path| GitPath::new(path)).collect(),
        });
        (it.facts.left_behind, it.facts.drift_doubts) = (specs.collect(), forecast.doubts);
        it.row.inner.confirmed = forecast.confirmed;
    }
    Ok(())
}
