//! The steps of a review, in order. Each git command serves all rows at once.

use std::collections::{BTreeSet, HashMap};

use super::branch::{Inner, Landing};
use super::deltas::spec_changes;
use super::drift::left_behind::{self, Forecast};
use super::freshness::{self, Digests};
use super::gate::carried::{self, Faulted};
use super::gate::{self, Applicant, Gate, Survey, Terms};
use super::history::{History, Line};
use super::place::Place;
use super::specs::Finder;
use super::stacks::{self, Candidate, Stack};
use super::trials::Trials;
use super::{
    BranchReview, ContentSource, Delta, FreshnessChecker, Member, Merge, Review, ReviewState,
    Roster, files, landed, order, overlaps, proposals,
};
use crate::error::Fault;
use crate::git::refs::ReflogEntry;
use crate::git::{Node, Oid, Pathspec, Trial, View, parse_oid, tree};
use crate::model::stage::Stage;
use crate::model::{GitPath, Record};
use crate::rules::Rules;
use crate::store::cache::Memo;
use crate::store::index::Index;
use crate::store::{CheckoutBinding, LoadedTask, Store};
use crate::{Result, os};

/// A row's task, with its evidence judged against that row, and where it is bound.
pub type RowTask = Option<(LoadedTask, Option<CheckoutBinding>)>;

/// Reviews the roster's members. The rows come back with no task; each one's is beside them.
pub fn review(store: &Store, view: View, mut roster: Roster) -> Result<(Review, Vec<RowTask>)> {
    let known = store.index(|index| Known::read(store, index, view, &roster))?;
    let (scratch, memo) = (store.repo().scratch()?, Memo::open(store, view));
    let commits = known.commits(view).chain(roster.main.local);
    let topology = roster.find_bases(store, view, &memo, commits)?;
    let history = History::new(view, &scratch, &memo, topology, &roster.main)?;
    let rules = Rules::of(store, Some(&roster.main)).map_err(|error| error.to_string());

    let deltas = spec_changes(store, view, &roster, &scratch)?;
    let mut rows: Vec<_> = deltas.worktrees.into_iter().zip(0..).map(blank_row).collect();
    for (row, files) in rows.iter_mut().zip(files::changed(&history, &roster.members)?) {
        match files {
            Ok(files) => row.files = files,
            Err(reason) => drop(row.delta.error.get_or_insert(reason)),
        }
    }
    let faulted = Faulted::new(&history, &known.with_findings)?;
    let gate = Gate { store, history: &history, main: &roster.main, rules: &rules, faulted };
    let tasks = Run { gate, trials: Trials::new(&history), roster: &roster, known: &known }
        .judge(&mut rows)?;
    memo.save();

    let order = order::of(&rows);
    let branches = rows.split_off(rows.len() - roster.submitted);
    let review = Review {
        main: deltas.main,
        main_name: deltas.main_name,
        interpretation: deltas.interpretation,
        worktrees: rows,
        landing: Some(Landing { branches, order }),
    };
    Ok((review, tasks))
}

/// What the index tells before any history is read.
struct Known {
    /// For each member.
    places: Vec<Place>,
    branches: Vec<Candidate>,
    with_findings: Vec<LoadedTask>,
}

impl Known {
    fn read(store: &Store, index: &Index, view: View, roster: &Roster) -> Result<Self> {
        let place = |member| Place::of_member(store, index, view, member);
        Ok(Self {
            places: roster.members.iter().map(place).collect::<Result<_>>()?,
            branches: stacks::candidates(store, index, &roster.main)?,
            with_findings: carried::tasks_with_findings(index)?,
        })
    }

    /// The commits whose place in history will be asked for.
    fn commits(&self, view: View) -> impl Iterator<Item = Oid> + use<> {
        let visits = self.places.iter().flat_map(|place| &place.visits);
        let named = visits.map(|visit| &visit.task.state.record).flat_map(|record| {
            let fixes = record.findings.iter().filter_map(|it| it.resolved_commit.as_ref());
            record.commits().into_iter().chain(fixes)
        });
        let faulted =
            self.with_findings.iter().flat_map(|task| carried::faulted_commits(&task.state.record));
        let named =
            named.chain(faulted).filter_map(|it| parse_oid(view.objects.hash(), it.as_str()));
        BTreeSet::from_iter(named.chain(self.branches.iter().map(|branch| branch.tip))).into_iter()
    }
}

fn blank_row((delta, row): (Delta, usize)) -> BranchReview {
    BranchReview {
        delta,
        state: ReviewState::Unknown,
        obstacles: Vec::new(),
        notices: Vec::new(),
        checks: Vec::new(),
        merge_checked: false,
        conflicts_with: Vec::new(),
        stacked_on: None,
        tasks: Vec::new(),
        task: None,
        ahead: None,
        behind: None,
        files: Vec::new(),
        uncommitted: Vec::new(),
        merge: Merge::Unknown,
        landed: false,
        conflicts: Vec::new(),
        overlaps: Vec::new(),
        row,
        inner: Inner::default(),
    }
}

struct Run<'a> {
    gate: Gate<'a>,
    trials: Trials<'a>,
    roster: &'a Roster,
    known: &'a Known,
}

/// A row that shares history with main.
struct Placed {
    row: usize,
    line: Line,
    reflog: Vec<ReflogEntry>,
}

/// What one reading of a row's disk, or of its commit, shows.
struct Inspection {
    judged: Option<Record>,
    uncommitted: Result<Vec<GitPath>, String>,
    digests: Digests,
}

impl Run<'_> {
    fn judge(&self, rows: &mut [BranchReview]) -> Result<Vec<RowTask>> {
        let (Gate { store, history, .. }, places) = (&self.gate, &self.known.places);
        let placed = self.place(rows)?;
        let target_trials = self.try_merges(rows, &placed)?;

        let lines: Vec<_> = placed
            .iter()
            .filter(|it| !rows[it.row].inner.is_main)
            .map(|it| (&it.line, &places[it.row]))
            .collect();
        let neighbours = store.index(|index| {
            stacks::neighbours(store, index, history, &self.known.branches, &lines)
        })?;
        let stack = |it: &Placed| Stack::of(history, &it.line, &places[it.row], &neighbours);
        let mut stacks = placed.iter().map(stack).collect::<Result<Vec<_>>>()?;
        let pushed = self.find_landed(rows, &placed, &mut stacks)?;

        let proposals = proposals::of(history, &self.trials, rows, &self.roster.members)?;
        let applicants: Vec<_> = (placed.iter().zip(&stacks))
            .map(|(Placed { row, line, reflog }, stack)| {
                (
                    *row,
                    Applicant {
                        member: &self.roster.members[*row],
                        line,
                        place: &places[*row],
                        stack,
                        reflog,
                        proposal: proposals.get(row),
                    },
                )
            })
            .collect();
        let terms: HashMap<_, _> = store.index(|index| {
            applicants
                .iter()
                .map(|(row, applicant)| Ok((*row, self.gate.terms(index, applicant)?)))
                .collect()
        })?;
        let mut inspections = self.inspect(&terms)?;
        for (row, inspection) in rows.iter_mut().zip(&inspections) {
            match &inspection.uncommitted {
                Ok(paths) => row.uncommitted = paths.clone(),
                Err(reason) => drop(row.delta.error.get_or_insert_with(|| reason.clone())),
            }
        }
        let merged = self.merged_digests(rows, &terms, &target_trials)?;
        let forecasts = self.forecast_drift(rows, &placed)?;
        store.index(|index| {
            applicants.iter().try_for_each(|(row, applicant)| {
                let survey = Survey {
                    digests: &inspections[*row].digests,
                    trial: target_trials.get(row),
                    merged: merged.get(row),
                    is_pushed: pushed.contains(row),
                    forecast: forecasts.get(row),
                };
                self.gate.judge(index, &mut rows[*row], applicant, &terms[row], &survey)
            })
        })?;

        let mut tasks = Vec::new();
        for ((row, place), inspection) in rows.iter_mut().zip(places).zip(&mut inspections) {
            let mut task = place.latest_task().cloned();
            if let Some(task) = &mut task {
                // What was cut from an outline may be what is in the way.
                if task.state.record.is_abridged {
                    (row.delta.error, row.merge) =
                        (Some(Fault::Oversized(task.id).to_string()), Merge::Unknown);
                }
                inspection.judged.take().into_iter().for_each(|judged| task.state.record = judged);
            }
            gate::conclude(row);
            tasks.push(task.map(|task| (task, place.checkouts.first().cloned())));
        }
        if self.roster.compares_rows {
            let mut heads = vec![None; rows.len()];
            placed.iter().for_each(|it| heads[it.row] = Some(it.line.head));
            overlaps::find(history, &self.trials, rows, &heads)?;
        }
        Ok(tasks)
    }

    /// Sets each row's distance from main.
    fn place(&self, rows: &mut [BranchReview]) -> Result<Vec<Placed>> {
        let Gate { store, history, main, .. } = self.gate;
        let mut placed = Vec::new();
        for ((row, member), place) in
            rows.iter_mut().zip(&self.roster.members).zip(&self.known.places)
        {
            row.inner.checkout =
                member.checkout().map(|(git_dir, top)| (git_dir.into(), top.into()));
            let head = member.head.filter(|_| member.base.is_ok());
            let Some(head) = head.and_then(|head| history.topology.node(head).ok()) else {
                continue;
            };
            (row.ahead, row.behind) =
                Some(history.topology.ahead_behind(head, history.main)).unzip();
            row.inner.is_main = place.branches().next() == Some(&main.branch);
            let line =
                if row.inner.is_main { history.unpushed_line(head) } else { history.line(head) };
            row.inner.has_own_commits = !line.own.is_empty();
            placed.push(Placed { row: row.row, line, reflog: place.reflog(store)? });
        }
        Ok(placed)
    }

    /// Sets how each row merges into main. Returns the merges into the target, for the rows that
    /// have forked from that.
    fn try_merges(
        &self,
        rows: &mut [BranchReview],
        placed: &[Placed],
    ) -> Result<HashMap<usize, Trial>> {
        let history = self.gate.history;
        let merge_into =
            |main: Node, has_forked: &dyn Fn(&Placed) -> bool| -> Result<HashMap<_, _>> {
                let forked: Vec<_> = placed.iter().filter(|it| has_forked(it)).collect();
                let pairs: Vec<_> = forked.iter().map(|it| (main, it.line.head)).collect();
                Ok(forked.iter().map(|it| it.row).zip(self.trials.merge(&pairs)?).collect())
            };
        let into_main = merge_into(history.main, &|it| {
            rows[it.row].ahead > Some(0) && rows[it.row].behind > Some(0)
        })?;
        let into_target = match history.target == history.main {
            true => into_main.clone(),
            false => merge_into(history.target, &|it| {
                !it.line.own.is_empty()
                    && !history.topology.ancestors([it.line.head])[history.target]
            })?,
        };
        for Placed { row, .. } in placed {
            (rows[*row].merge, rows[*row].conflicts) = match into_main.get(row) {
                Some(Trial::Conflict(paths)) => {
                    (Merge::Conflict, paths.iter().map(|path| GitPath::new(path)).collect())
                }
                Some(Trial::Failed) => (Merge::Unknown, Vec::new()),
                _ => (Merge::Clean, Vec::new()),
            };
        }
        Ok(into_target)
    }

    /// Sets which rows have landed, and what the others are stacked on. Returns the rows whose
    /// landing has reached the remote's main too.
    fn find_landed(
        &self,
        rows: &mut [BranchReview],
        placed: &[Placed],
        stacks: &mut [Stack],
    ) -> Result<BTreeSet<usize>> {
        let history = self.gate.history;
        let tips = placed
            .iter()
            .zip(stacks.iter())
            .flat_map(|(it, stack)| stack.commits_to_look_for(&it.line).chain([it.line.head]));
        let own = placed.iter().flat_map(|it| it.line.own.iter().copied());
        let own = BTreeSet::from_iter(own);
        let recorded = self.gate.store.index(|index| landed::recorded(index, history, &own))?;
        let tips = tips.filter(|tip| !recorded.contains_key(tip));
        let mut landings = landed::landings(history, &self.trials, tips)?;
        landings.extend(&recorded);
        let mut pushed = BTreeSet::new();
        for (it, stack) in placed.iter().zip(stacks) {
            let (row, head) = (&mut rows[it.row], it.line.head);
            let landing = [head]
                .into_iter()
                .chain(stack.carriers(&it.line))
                .find_map(|tip| landings.get(&tip).copied());
            let landing = landing.filter(|&at| match row.inner.is_main {
                true => at != head && history.is_in_main(at),
                false => at != head || self.was_merged(it),
            });
            row.landed = landing.is_some();
            pushed.extend(landing.filter(|&at| history.is_in_main(at)).map(|_| it.row));
            row.inner.landed_at = landing.map(|at| history.topology.id(at));
            let absorbed = it.line.own.iter().copied().filter(|it| recorded.contains_key(it));
            let absorbed = absorbed.chain(stack.drop_landed(&landings));
            row.inner.absorbed = absorbed.map(|commit| history.topology.id(commit)).collect();
            let base = stack.bases.last().filter(|_| !row.landed);
            row.stacked_on = base.map(|base| base.branch.name.clone());
            let start = match base.filter(|base| base.fork != head) {
                Some(base) => Some(base.fork),
                None if it.line.own.is_empty() => None,
                None => history.fork(head, &[])?,
            };
            row.inner.start = start.map(|start| history.topology.id(start));
        }
        Ok(pushed)
    }

    fn forecast_drift(
        &self,
        rows: &[BranchReview],
        placed: &[Placed],
    ) -> Result<HashMap<usize, Forecast>> {
        let is_to_land = |it: &&Placed| {
            !it.line.own.is_empty() && !rows[it.row].landed && !rows[it.row].inner.is_main
        };
        let placed = placed.iter().filter(is_to_land);
        let branches = placed.clone().map(|it| (&it.line, &rows[it.row].inner.absorbed[..]));
        let Gate { store, history, rules, .. } = self.gate;
        let finder = Finder::with(rules.as_ref().map(Rules::spec_patterns).unwrap_or_default());
        let forecasts = left_behind::forecast(store, history, finder, &Vec::from_iter(branches))?;
        Ok(placed.map(|it| it.row).zip(forecasts).collect())
    }

    fn was_merged(&self, it: &Placed) -> bool {
        let history = self.gate.history;
        let by_task = self.known.places[it.row].latest_task().is_some_and(|task| {
            let submission = task.state.record.submission.as_ref().filter(|it| !it.empty);
            let submitted = submission.and_then(|it| history.find(&it.head));
            task.state.brief.stage == Some(Stage::Landed)
                || submitted.is_some_and(|at| history.is_in_either_main(at))
        });
        by_task || landed::was_merged(history, it.line.head, &it.reflog)
    }

    fn inspect(&self, terms: &HashMap<usize, Terms>) -> Result<Vec<Inspection>> {
        let (view, topology) = (self.gate.history.view, &self.gate.history.topology);
        let (scanner, interpretation) = (self.gate.store.repo().scanner()?, view.interpretation);
        let unseen = |tested: Oid, head: Oid| {
            Some(topology.ahead_behind(topology.node(head).ok()?, topology.node(tested).ok()?).0)
        };
        let job = |(row, (member, place)): (usize, (_, &'_ Place))| {
            let record = place.latest_task().map(|task| task.state.record.clone());
            (member, record, terms.get(&row).map(Terms::scopes).unwrap_or_default())
        };
        let jobs: Vec<(&Member, _, _)> =
            self.roster.members.iter().zip(&self.known.places).enumerate().map(job).collect();
        Ok(os::map_in_parallel(
            &jobs,
            1,
            || view.objects.clone(),
            |objects, (member, record, scopes)| {
                let checkout = member.checkout().map(|(git_dir, top)| (git_dir.into(), top.into()));
                let has_disk = checkout.is_some();
                let source = ContentSource { head: member.head, checkout };
                let checker =
                    FreshnessChecker::new(View::new(objects, interpretation), &scanner, source);
                let mut judged = record.clone().filter(|_| has_disk || member.head.is_some());
                judged.iter_mut().for_each(|record| checker.set_freshness(record, &unseen));
                let uncommitted = match has_disk && member.base.is_ok() {
                    true => checker.uncommitted().map_err(|error| error.to_string()),
                    false => Ok(Vec::new()),
                };
                Inspection { judged, uncommitted, digests: checker.digests(scopes.iter().copied()) }
            },
        ))
    }

    /// The content that each row would give main, where that is not the row's own.
    fn merged_digests(
        &self,
        rows: &[BranchReview],
        terms: &HashMap<usize, Terms>,
        trials: &HashMap<usize, Trial>,
    ) -> Result<HashMap<usize, Digests>> {
        let history = self.gate.history;
        let (mut asked, mut questions) = (Vec::new(), Vec::new());
        for (&row, terms) in terms.iter().filter(|&(&row, _)| !rows[row].landed) {
            let is_clean = trials.get(&row).map_or(!rows[row].uncommitted.is_empty(), |trial| {
                matches!(trial, Trial::Clean(_))
            });
            let Some(head) = self.roster.members[row].head.filter(|_| is_clean) else { continue };
            for scope in terms.merge_scopes() {
                asked.push(row);
                questions.push((history.topology.id(history.target), head, scope));
            }
        }
        let answers = history.memo.recall("merged content", &questions, |open| {
            let trees =
                self.trials.merged_trees(&Vec::from_iter(open.iter().map(|(_, head, _)| *head)))?;
            let (view, mut reader) = (
                View::new(&history.scratch.objects, history.view.interpretation),
                tree::Reader::default(),
            );
            let mut digest = |tree, scope| {
                Ok(freshness::digest(&reader.files(view, tree, &Pathspec::literal(scope)?)?))
            };
            let answer = |(tree, &&(_, _, scope)): (Option<Oid>, &&(Oid, Oid, _))| {
                digest(tree.ok_or_else(String::new)?, scope)
                    .map_err(|error: crate::Error| error.to_string())
            };
            Ok(trees.into_iter().zip(open).map(answer).collect())
        })?;
        let mut merged = HashMap::<_, Digests>::new();
        for ((row, (_, _, scope)), digest) in asked.into_iter().zip(questions).zip(answers) {
            merged.entry(row).or_default().extend(digest.map(|digest| (scope.to_vec(), digest)));
        }
        Ok(merged)
    }
}
