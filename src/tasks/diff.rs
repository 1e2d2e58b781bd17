//! A task's change as a reviewer reads it: whole, or since they last did.

use serde::Serialize;

use super::Tasks;
use super::write::{Fallback, Target};
use crate::git::{BString, ByteSlice as _, Composer, Oid, Showing, Trial, tree};
use crate::model::approval::Reviewer;
use crate::model::finding::Finding;
use crate::model::stage::Stage;
use crate::model::{CommitId, GitPath, Record, Refusal, TaskId, Timestamp};
use crate::review::{
    self, Branch, BranchChanges, BranchReview, ChangeOptions, ChangeScope, Extent, Locator, Look,
    Looks, Since, Span,
};
use crate::store::LoadedTask;
use crate::{Code, Error, Result, gate};

/// How to show a change.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DiffOptions {
    /// Only what has changed since the caller last read it, approved it or objected to it.
    pub since_review: bool,
    /// Only how much each file changes.
    pub stat: bool,
    /// Only these files and folders.
    pub paths: Vec<String>,
    /// Whether to fill in [`TaskDiff::styled`].
    pub styled: bool,
}

/// What a task's own commits change.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TaskDiff {
    /// The task, unless the branch has none.
    pub task: Option<TaskId>,
    /// That task's title.
    pub title: Option<String>,
    /// Its branch.
    pub branch: String,
    /// The commit that is shown.
    pub head: CommitId,
    /// Whether that is its submission.
    pub submitted: bool,
    /// The branch that it builds on, whose change is left out.
    pub stacked_on: Option<String>,
    /// The version that it is compared with, if that was asked for and there is one.
    pub since: Option<Since>,
    /// The output of `git diff`, with no colours.
    pub patch: String,
    /// The same as git would give it to a terminal: coloured, or from an outside program.
    #[serde(skip)]
    pub styled: Option<String>,
    /// Its open findings.
    pub findings: Vec<DiffFinding>,
    /// The findings that were resolved since that version, and any whose resolution waits for a reviewer.
    pub resolved: Vec<Finding>,
    /// What is not shown, in sentences.
    pub remarks: Vec<String>,
}

/// An open finding, where its line is now.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DiffFinding {
    /// The finding, with the line that it was made at.
    #[serde(flatten)]
    pub finding: Finding,
    /// Its file's name in the commit that is shown, if that has moved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file_now: Option<String>,
    /// That line's number in the commit that is shown, unless it has changed.
    pub line_now: Option<usize>,
    /// Which line of the patch that is, from 0, if the patch has it.
    pub patch_line: Option<usize>,
}

impl Tasks {
    pub fn diff(&self, name: Option<&str>, options: &DiffOptions) -> Result<TaskDiff> {
        let row = self.row_to_read(name)?;
        let (task, span) = (row.inner.task.as_ref(), self.span_of(&row)?);
        let (composer, view) = (self.repo().reading_composer()?, self.store.raw());
        let (start, tree) = (composer.start(&span.bases)?, view.commit(span.head)?.tree);
        let (mut old, mut since, mut remarks) =
            (composer.read(start)?.tree, None, remarks_on(&row));
        let last = task.filter(|_| options.since_review).and_then(|it| self.last_review(it, None));
        match last.as_ref().map(|it| self.rebased(&composer, &row, it, start)).transpose()? {
            Some(Some((rebased, how))) => (old, since) = (rebased, Some(how)),
            Some(None) => remarks.push(
                "It cannot be compared with what you last saw, so this is the whole change.".into(),
            ),
            None if options.since_review => {
                remarks.push("You have not reviewed it yet, so this is the whole change.".into())
            }
            None => {}
        }
        let paths = &self.paths_from_top(&options.paths)?;
        let showing = Showing { trees: [old, tree], paths, is_stat: options.stat };
        let (patch, prefix) = (composer.plain_diff(&showing)?, self.repo().new_file_prefix()?);
        let (positions, empty) = (review::positions(&patch, &prefix), Record::default());
        let record = task.map_or(&empty, |it| &it.state.record);
        let place = |finding: &Finding| {
            let place = review::place_in(view, &composer.scratch.reader, tree, finding);
            let (file, line_now) = place.map_or((None, None), |it| (Some(it.file), it.line));
            let patch_line =
                file.as_deref().zip(line_now).and_then(|it| positions.get(&it)).copied();
            let file_now = file.filter(|it| Some(it) != finding.file.as_ref());
            DiffFinding { finding: finding.clone(), file_now, line_now, patch_line }
        };
        let findings = record.open_findings().map(place).collect();
        let is_news = |it: &&Finding| {
            let is_since =
                |last: &Look| last.open.contains(&it.id) || it.resolved_at >= Some(last.at);
            it.resolution.is_some() && (it.awaits_reviewer || last.as_ref().is_some_and(is_since))
        };
        let diff = TaskDiff {
            task: row.task_id(),
            title: task.map(|it| it.state.brief.title.clone()),
            branch: row.name(),
            head: CommitId::new(span.head),
            submitted: row.submitted,
            stacked_on: row.stacked_on.clone(),
            since,
            styled: options.styled.then(|| composer.styled_diff(&showing)).transpose()?,
            findings,
            resolved: record.findings.iter().filter(is_news).cloned().collect(),
            remarks,
            patch,
        };
        let extent = match () {
            () if options.stat => Extent::FileNames,
            () if paths.is_empty() => Extent::Whole,
            () => Extent::SomeFiles,
        };
        self.note_look(&row, &span, extent);
        Ok(diff)
    }

    pub fn changes(&self, row: &BranchReview, options: &ChangeOptions) -> Result<BranchChanges> {
        let composer = self.repo().reading_composer()?;
        let last = |until| self.last_review(row.inner.task.as_ref()?, until);
        let mut then = None;
        if let ChangeScope::SinceReview(until) = options.scope
            && let Some(look) = last(Some(until))
        {
            then =
                self.rebased(&composer, row, &look, composer.start(&self.span_of(row)?.bases)?)?;
        }
        let (old, since) = then.unzip();
        let changes = self.read_history(|view| {
            review::changes(&self.store, view, &composer.scratch, row, old, options)
        })?;
        Ok(BranchChanges { since, last_review: last(None).map(|it| it.at), ..changes })
    }

    /// For a row of a review that was shown in detail.
    pub fn note_shown(&self, row: &BranchReview) {
        let bases = row.inner.work.bases.clone();
        row.commit().into_iter().for_each(|head| {
            self.note_look(row, &Span { bases: bases.clone(), head }, Extent::FileNames)
        });
    }

    fn note_look(&self, row: &BranchReview, span: &Span, extent: Extent) {
        let task = row.inner.task.as_ref();
        let looks = task.map_or_else(
            || Looks::of_branch(&self.store, &row.name()),
            |it| Looks::of(&self.store, it.id),
        );
        looks.note(Look {
            bases: span.bases.iter().map(CommitId::new).collect(),
            head: CommitId::new(span.head),
            at: self.now(),
            extent,
            open: task
                .iter()
                .flat_map(|it| it.state.record.open_findings())
                .map(|it| it.id)
                .collect(),
        });
    }

    /// Refuses if the row makes another change than the one that this checkout last showed of it.
    pub(super) fn expect_as_shown(&self, task: TaskId, row: &BranchReview) -> Result<()> {
        let (Some(look), span) = (Looks::of(&self.store, task).latest(), self.span_of(row)?) else {
            return Ok(());
        };
        let composer = self.repo().reading_composer()?;
        let (start, tree) = (composer.start(&span.bases)?, composer.read(span.head)?.tree);
        match self.rebased(&composer, row, &look, start)? {
            Some((then, since)) if then == tree && since.conflicts.is_empty() => Ok(()),
            _ => {
                Err(Refusal::Unseen { task, seen: look.head, now: CommitId::new(span.head) }.into())
            }
        }
    }

    /// What would land of the task that `name` finds, or else the branch of that name.
    fn row_to_read(&self, name: Option<&str>) -> Result<BranchReview> {
        let target = name.map_or_else(Target::current, Target::task);
        let task = match self.pin(&target, Fallback::LastClosed) {
            Ok((task, _)) => task,
            Err(error) if error.code() == Code::NotFound && !self.store.is_standalone() => {
                let here = self.repo().head()?.branch.map(|it| it.to_string());
                let Some(name) = name.or(here.as_deref()) else { return Err(error) };
                let branch = Some(Locator::new(&self.store)?.named(name)?);
                let branch = branch.filter(|it| it.head.is_some());
                return self.review_one(branch, "show").or(Err(error));
            }
            Err(error) => return Err(error),
        };
        let row = self.review_offer_of(&task, "show")?;
        if self.span_of(&row).is_ok() {
            return Ok(row);
        }
        self.fetch_earlier_work(&task, self.remote_of_main().ok())?;
        self.review_offer_of(&task, "show")
    }

    fn span_of(&self, row: &BranchReview) -> Result<Span> {
        let task = row.inner.task.as_ref();
        if let Some(task) = task.filter(|it| it.state.brief.stage == Some(Stage::Landed)) {
            return review::gain(&self.store, task);
        }
        // Once main has a submission, only its record says where it began.
        let submission = task.and_then(|it| it.state.record.submission.as_ref());
        let recorded = submission.filter(|it| row.landed && Some(&it.head) == row.head.as_ref());
        let recorded = recorded.and_then(|it| self.commits(&it.bases));
        let bases = recorded.unwrap_or_else(|| row.inner.work.bases.clone());
        let head = row.commit().filter(|_| !bases.is_empty()).ok_or_else(|| {
            let why = row.error.clone().unwrap_or_default();
            let hint = "have its author submit it with `--push`, then run `git fetch`";
            Error::invalid(format!("{} cannot be shown: {why}", row.name()), hint)
        })?;
        Ok(Span { bases, head })
    }

    /// `None` unless there are some, and all are here.
    fn commits(&self, ids: &[CommitId]) -> Option<Vec<Oid>> {
        ids.iter()
            .map(|it| self.store.commit(it))
            .collect::<Option<Vec<_>>>()
            .filter(|it| !it.is_empty())
    }

    /// A finding may be made on a newer commit than was read, or on some files only, so it
    /// counts only if the text was not read here.
    fn last_review(&self, task: &LoadedTask, until: Option<Timestamp>) -> Option<Look> {
        let (record, me) = (&task.state.record, Reviewer::of(&self.store.identity().reader()));
        let seen = |bases, head: &CommitId, at| Look {
            bases,
            head: head.clone(),
            at,
            extent: Extent::Whole,
            open: Vec::new(),
        };
        let look = Looks::of(&self.store, task.id).own().cloned();
        let approvals = record.approvals.iter().filter(|it| it.reviewer() == me);
        let approvals =
            approvals.map(|it| seen(vec![it.change.base.clone()], &it.change.head, it.at));
        let has_read = look.as_ref().is_some_and(|it| it.extent > Extent::FileNames);
        let findings = record
            .findings
            .iter()
            .filter(|it| !has_read && !it.from_landing && Reviewer::of(&it.actor) == me);
        let findings = findings.filter_map(|it| Some(seen(Vec::new(), it.commit.as_ref()?, it.at)));
        look.into_iter()
            .filter(|it| it.extent == Extent::Whole)
            .chain(approvals)
            .chain(findings)
            .filter(|it| until.is_none_or(|until| it.at <= until))
            .max_by_key(|it| it.at)
    }

    /// The tree that the change of `look` gives on `start`. `None` if its commits are gone, or a
    /// conflict leaves no markers, as over a deleted file, so that a diff would not show its end.
    fn rebased(
        &self,
        composer: &Composer,
        row: &BranchReview,
        look: &Look,
        start: Oid,
    ) -> Result<Option<(Oid, Since)>> {
        let Some(head) = self.store.commit(&look.head) else { return Ok(None) };
        let bases = match self.commits(&look.bases) {
            _ if Some(head) == row.commit() && look.bases.is_empty() => Some(vec![start]),
            None => self.bases_then(row, head)?,
            known => known,
        };
        let Some(bases) = bases else { return Ok(None) };
        let (trial, Some(tree)) = composer.draft(start, composer.start(&bases)?, head)? else {
            return Ok(None);
        };
        let paths = if let Trial::Conflict(paths) = trial { paths } else { Vec::new() };
        let is_marked = |path: &BString| {
            let file = tree::read_file(composer.view(), tree, &path.to_string()).ok().flatten();
            file.is_some_and(|it| it.lines().any(|line| line.starts_with(b"<<<<<<<")))
        };
        let conflicts = paths.iter().map(|it| GitPath::new(it)).collect();
        let since = Since { head: look.head.clone(), at: look.at, conflicts };
        Ok(paths.iter().all(is_marked).then_some((tree, since)))
    }

    /// Where the task's own commits began, when its branch was at `head`.
    fn bases_then(&self, row: &BranchReview, head: Oid) -> Result<Option<Vec<Oid>>> {
        let (task, place) = (row.inner.task.clone(), row.inner.place.clone());
        let branch = Branch { task, place, ..Branch::of_revision(&row.name(), Some(head)) };
        Ok(Some(self.review_one(Some(branch), "show")?.inner.work.bases)
            .filter(|it| !it.is_empty()))
    }
}

fn remarks_on(row: &BranchReview) -> Vec<String> {
    let has_gone_on = row.inner.offer == gate::Offer::Submitted { has_gone_on: true };
    let remarks = [
        (has_gone_on, "Its branch has later commits, which are not submitted and not shown."),
        (!row.uncommitted.is_empty(), "Its worktree has uncommitted changes, which are not shown."),
        (row.inner.work.has_hidden_base, "Some of this is the work of a task that it builds on."),
    ];
    remarks.into_iter().filter(|(is_so, _)| *is_so).map(|(_, words)| words.into()).collect()
}
