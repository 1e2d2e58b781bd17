//! Which of the admitted branches the host would merge, asked before any check is run.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::{Lander, Round};
use crate::forge::Page;
use crate::gate::Offer;
use crate::git::remote::Pushed;
use crate::git::{Composer, Oid, Trial};
use crate::land::{LONGEST_WAIT, QueuedBranch, record};
use crate::model::obstacle::Obstacle;
use crate::model::pull_request::{PullRequestState, Want};
use crate::model::stage::{ABSORBED_TRAILER, LandStrategy};
use crate::model::text::some_of;
use crate::model::{CommitId, TaskId, secrets};
use crate::pulls::{Pages, Pulls, Turn, wrong_base};
use crate::review::BranchReview;
use crate::sync::Direction;
use crate::tasks::Version;
use crate::tasks::trunk::on_one_line;
use crate::{Code, Error, Result};

/// Between looks at the host's CI, at first and at most.
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(30)];
/// Between looks at a page that the host is still working out.
pub(super) const MOMENT: Duration = Duration::from_millis(400);

/// How long a host may go on refusing for lack of a status that it has just been given.
pub(super) const LAG: Duration = Duration::from_secs(10);

/// What a landing through pull requests keeps between its rounds.
#[derive(Default)]
pub(super) struct Hosted<'a> {
    pub pulls: Option<Rc<Pulls<'a>>>,
    /// As last heard.
    pub pages: Pages,
    pub runs_at_hearing: usize,
    /// The state of the tasks when the gate was last asked about the batch.
    pub admitted_at: Option<Version>,
    pub turn: Option<Turn<'a>>,
    /// Whether main may be at content that nothing has tested.
    pub doubts_main: bool,
    /// A commit of main that such a test has failed on.
    pub red_main: Option<(Oid, Obstacle)>,
    pub waiting_since: Option<Instant>,
    /// The tasks that it has tried to get a page for.
    offered: BTreeSet<TaskId>,
    /// Those that it has brought up to date, each with main's tip then.
    updated: BTreeSet<(TaskId, Oid)>,
}

impl<'a> Lander<'a> {
    /// The method that is asked for, or else one that the repository allows.
    pub(super) fn method(
        &self,
        pulls: &Pulls,
        onto: &str,
        usual: LandStrategy,
    ) -> Result<LandStrategy> {
        let allowed = pulls.terms(onto)?.methods;
        match allowed.first() {
            _ if allowed.contains(&usual) => Ok(usual),
            Some(&other) if self.options.strategy.is_none() => Ok(other),
            _ => Err(Error::invalid(
                format!("the host does not allow a {usual} into {onto}"),
                match allowed[..] {
                    [] => "allow a merge method in the repository's settings".into(),
                    _ => format!("give `--strategy` as one of: {}", some_of(&allowed, 3)),
                },
            )),
        }
    }

    /// Those that can be merged one straight after the other. If there are none, it has refused
    /// some, changed something or waited, so that the next round is another.
    pub(super) fn admit_on_host(
        &mut self,
        pulls: &Pulls,
        (round, composer, method): (&Round, &Composer, LandStrategy),
        rows: Vec<BranchReview>,
    ) -> Result<Vec<BranchReview>> {
        if self.offer(pulls, &rows)? {
            return Ok(Vec::new());
        }
        // What the host asks of a stacked request shows only once it is against main.
        let rows = Vec::from_iter(rows.into_iter().filter(|it| it.bases().next().is_none()));
        let changed = pulls
            .tell(&|task| rows.iter().any(|it| it.task_id() == Some(task)), &self.hosted.pages)?;
        let (mut ready, mut waiting, told_at) = (Vec::new(), Vec::new(), Instant::now());
        for row in rows {
            let Some((task, mut page)) = self.page_of(pulls, &row)? else { continue };
            if changed.contains(&task) {
                page = pulls.page(page.number)?;
            }
            if page.state == PullRequestState::Queued {
                self.note_queued(&row, &page);
                continue;
            }
            let mut wants =
                self.settled_wants(pulls, (round, composer, method), &row, &mut page)?;
            while changed.contains(&task)
                && matches!(wants[..], [Want::Other { .. }])
                && told_at.elapsed() < LAG
            {
                self.tasks.environment().cancellation.sleep(MOMENT);
                page = pulls.page(page.number)?;
                wants = self.settled_wants(pulls, (round, composer, method), &row, &mut page)?;
            }
            let terms = pulls.terms(&row.onto)?;
            // A stop between two merges would leave main at content that was never tested alone.
            let can_follow =
                page.has_queue || terms.wants_update == Some(false) || !terms.has_ci(&page);
            // An update is wasted if another request is merged first.
            let is_next =
                ready.is_empty() && (waiting.is_empty() || terms.wants_update == Some(false));
            match &wants[..] {
                [] if ready.is_empty() || can_follow => ready.push(row),
                [] => {}
                [Want::Update] if is_next => {
                    return self.update_first(round, composer, &row, &page).map(|()| Vec::new());
                }
                [Want::Update] if !ready.is_empty() && !terms.has_ci(&page) => ready.push(row),
                _ if wants.iter().all(Want::passes) => waiting.push((row, obstacles(&page, wants))),
                _ => self.refuse(&row, obstacles(&page, wants)),
            }
        }
        if ready.is_empty() && !waiting.is_empty() && !self.wait_for(pulls, &waiting)? {
            waiting.into_iter().for_each(|(row, obstacles)| self.refuse(&row, obstacles));
        }
        Ok(ready)
    }

    /// Does what `submit --push` has yet to, once for each task. Says whether it did anything.
    fn offer(&mut self, pulls: &Pulls, rows: &[BranchReview]) -> Result<bool> {
        let mut due = Vec::new();
        for row in rows {
            let Some(task) = &row.inner.task else { continue };
            let is_current = self.hosted.pages.get(&task.id).is_some_and(|page| {
                is_offered(row) && !task.state.record.replaced.contains(&page.head)
            });
            if is_current || !self.hosted.offered.insert(task.id) {
                continue;
            }
            match record::submit_and_push(self.tasks, pulls.remote(), row) {
                Err(error) if error.code() != Code::Cancelled => {
                    self.refuse(row, vec![Obstacle::NoPullRequest { reason: error.to_string() }])
                }
                outcome => outcome?,
            }
            due.push(task.id);
        }
        if !due.is_empty() {
            pulls.open_missing(&|task| due.contains(&task), true, &mut self.hosted.pages)?;
            self.tasks.sync_all(Direction::Both)?;
            self.fetch()?;
        }
        Ok(!due.is_empty())
    }

    /// Refuses a row that has none.
    fn page_of(&mut self, pulls: &Pulls, row: &BranchReview) -> Result<Option<(TaskId, Page)>> {
        let Some(task) = row.task_id() else {
            self.refuse(
                row,
                vec![Obstacle::NoPullRequest { reason: "only a task can have one".into() }],
            );
            return Ok(None);
        };
        let page = self.hosted.pages.get(&task).cloned();
        if page.is_none() {
            let reason = pulls
                .problem_of(task)
                .unwrap_or_else(|| "its submission is not on the remote".into());
            self.refuse(row, vec![Obstacle::NoPullRequest { reason }]);
        }
        Ok(page.map(|it| (task, it)))
    }

    pub(super) fn note_queued(&mut self, row: &BranchReview, page: &Page) {
        self.queue.retain(|it| !it.is_for(row.task_id(), &row.name()));
        self.report.queued.push(QueuedBranch {
            branch: row.name(),
            task: row.task_id(),
            url: page.url.clone(),
        });
    }

    /// As [`Self::wants`], once the host has had its moment.
    fn settled_wants(
        &self,
        pulls: &Pulls,
        (round, composer, method): (&Round, &Composer, LandStrategy),
        row: &BranchReview,
        page: &mut Page,
    ) -> Result<Vec<Want>> {
        let (began, patience) = (Instant::now(), self.tasks.store.settings().silence_limit()?);
        let base = round.trunk.base;
        // The batch finds a conflict again, and sends it back.
        let Some(tree) = merged_tree(composer, base, row)? else { return Ok(Vec::new()) };
        loop {
            let wants = self.wants(pulls, composer, (row, page), (base, tree))?;
            let is_behind = self.is_behind(page, base);
            let wants_update = pulls.terms(&row.onto)?.wants_update;
            let is_in_doubt =
                page.objection.is_some() || page.is_in_doubt || self.options.waive.is_some();
            if !wants.is_empty() || !(is_in_doubt || is_behind && wants_update.is_none()) {
                return Ok(wants);
            }
            match pulls.forge()?.objection(page, method)? {
                Some(Want::Time) if began.elapsed() < patience => {
                    self.tasks.environment().cancellation.sleep(MOMENT)
                }
                // Gitea says no more than that of a conflict that only it sees.
                Some(Want::Time) if is_behind => return Ok(vec![Want::Update]),
                // It may want only the gate's yes, which it gets once the checks have passed.
                Some(Want::Other { .. }) if !page.is_gate_green() => return Ok(Vec::new()),
                Some(want) => return Ok(vec![want]),
                None => {
                    if is_behind {
                        pulls.note_lenient(&row.onto);
                    }
                    return Ok(Vec::new());
                }
            }
            *page = pulls.page(page.number)?;
        }
    }

    /// What is known to keep the host from merging a page into `base` so as to give `tree`.
    pub(super) fn wants(
        &self,
        pulls: &Pulls,
        composer: &Composer,
        (row, page): (&BranchReview, &Page),
        (base, tree): (Oid, Oid),
    ) -> Result<Vec<Want>> {
        let is_submission =
            row.inner.task.as_ref().map_or(Ok(false), |it| pulls.is_submission(it, &page.head))?;
        let Some(head) =
            self.tasks.store.commit(&page.head).filter(|_| is_submission && is_offered(row))
        else {
            return Ok(vec![Want::Submission { commit: page.head.clone() }]);
        };
        if page.base != row.onto {
            return Ok(vec![Want::Other { reason: wrong_base(page, &row.onto) }]);
        }
        let terms = pulls.terms(&row.onto)?;
        let mut wants = terms.wants(page);
        // Their words must reach no agent, and must not be passed over either.
        wants.extend(page.stranger.clone().map(|by| Want::Review { by }));
        // A waiver leaves it to the host whether these are a must.
        wants.retain(|it| {
            self.options.waive.is_none() || matches!(it, Want::Approval | Want::Readiness)
        });
        // The host does not know that a squash has brought in what it builds on.
        let is_plain = Some(head) == row.commit() && row.inner.work.borrowed.is_empty();
        let needs_update = wants.is_empty()
            && ((terms.wants_update == Some(true)
                && !page.has_queue
                && self.is_behind(page, base))
                || (!is_plain && composer.merge(base, head, &[])? != Trial::Clean(tree)));
        Ok(if needs_update { vec![Want::Update] } else { wants })
    }

    fn is_behind(&self, page: &Page, base: Oid) -> bool {
        self.tasks
            .store
            .commit(&page.head)
            .is_none_or(|head| !self.tasks.repo().is_ancestor(base, head))
    }

    fn update_first(
        &mut self,
        round: &Round,
        composer: &Composer,
        row: &BranchReview,
        page: &Page,
    ) -> Result<()> {
        let base = round.trunk.base;
        let updated = match merged_tree(composer, base, row)? {
            Some(tree) => self.update(composer, row, page, (base, tree))?,
            None => Err(Want::Update),
        };
        match updated {
            Ok(()) => self.fetch(),
            Err(want) => {
                self.refuse(row, obstacles(page, vec![want]));
                Ok(())
            }
        }
    }

    /// Pushes a merge of `base` that has `tree` to the request's branch, and waits for its page.
    pub(super) fn update(
        &mut self,
        composer: &Composer,
        row: &BranchReview,
        page: &Page,
        (base, tree): (Oid, Oid),
    ) -> Result<Result<(), Want>> {
        let other = |reason: &str| {
            Ok(Err(Want::Other { reason: format!("it cannot be brought up to date: {reason}") }))
        };
        let (Some(pulls), Some(task), Some(head)) =
            (self.hosted.pulls.clone(), row.task_id(), self.tasks.store.commit(&page.head))
        else {
            return other("its commit is not here");
        };
        if !self.hosted.updated.insert((task, base)) {
            return other("the host still takes it to be behind");
        }
        (self.say)(&format!("Bringing {} up to date", page.branch));
        let borrowed = &row.inner.work.borrowed;
        if composer.merge(base, head, borrowed)? != Trial::Clean(tree) {
            return other("its merges of main are in the way; restack it");
        }
        let trailers = borrowed.iter().map(|it| format!("\n{ABSORBED_TRAILER}: {it}"));
        let message =
            format!("Merge {} into {}\n{}\n", row.onto, page.branch, String::from_iter(trailers));
        let new =
            composer.commit(tree, vec![head, base], composer.author.clone(), message.into())?;
        composer.keep(base, new)?;
        match self.tasks.remote_branch(pulls.remote(), &page.branch)?.push(head, new)? {
            (Some(Pushed::Accepted), _) => {}
            // Another lander may have done the same.
            (Some(Pushed::Raced(_)), _) => self.tasks.fetch_code(pulls.remote())?,
            (_, said) => return other(&on_one_line(&secrets::mask(&said))),
        }
        let (began, patience) = (Instant::now(), self.tasks.store.settings().silence_limit()?);
        while pulls.page(page.number)?.head == CommitId::new(head) && began.elapsed() < patience {
            self.tasks.environment().cancellation.sleep(MOMENT);
        }
        Ok(Ok(()))
    }

    /// Says whether it has waited, and looked again.
    fn wait_for(
        &mut self,
        pulls: &Pulls,
        waiting: &[(BranchReview, Vec<Obstacle>)],
    ) -> Result<bool> {
        let is_first = self.hosted.waiting_since.is_none();
        let waited = self.hosted.waiting_since.get_or_insert_with(Instant::now).elapsed();
        if !self.options.wait || waited > LONGEST_WAIT {
            return Ok(false);
        }
        if is_first {
            let names = Vec::from_iter(waiting.iter().map(|(row, _)| row.name()));
            (self.say)(&format!("Waiting for the host's checks of {}", some_of(&names, 3)));
        }
        self.tasks.environment().cancellation.sleep((waited / 4).clamp(PAUSES[0], PAUSES[1]));
        self.fetch()?;
        // What it has just heard must not stay green for the hour.
        pulls.tell(&|_| true, &self.hosted.pages).map(|_| true)
    }
}

/// Whether it is at its task's submission, even if that was sent back.
fn is_offered(row: &BranchReview) -> bool {
    matches!(row.inner.offer, Offer::Submitted { .. })
}

pub(super) fn obstacles(page: &Page, wants: Vec<Want>) -> Vec<Obstacle> {
    wants.into_iter().map(|want| Obstacle::PullRequest { url: page.url.clone(), want }).collect()
}

/// What `base` would be with the row, unless they conflict.
pub(super) fn merged_tree(
    composer: &Composer,
    base: Oid,
    row: &BranchReview,
) -> Result<Option<Oid>> {
    let trial = row
        .commit()
        .map(|head| composer.merge(base, head, &row.inner.work.borrowed))
        .transpose()?;
    Ok(match trial {
        Some(Trial::Clean(tree)) => Some(tree),
        _ => None,
    })
}
