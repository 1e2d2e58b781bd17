//! What a reviewer objects to, and what becomes of it.

use serde::Serialize;

use super::Tasks;
use super::write::{Fallback, Step, Target};
use crate::git::{ByteSlice, Oid, tree};
use crate::model::finding::{Finding, Found, Resolution, Resolved};
use crate::model::{CommitId, Refusal, State, Task, TaskId, text};
use crate::os::OrLog as _;
use crate::review::{BranchReview, ContentSource, FreshnessChecker, text_in};
use crate::store::index::{Index, Link};
use crate::store::{CheckoutBinding, LoadedTask, pick_by_prefix};
use crate::{Code, Error, Result};

/// A finding to record.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct NewFinding {
    /// What was found.
    pub text: String,
    /// Where: `FILE` or `FILE:LINE`. A column, or the end of a range, after the line is ignored.
    pub at: Option<String>,
    /// In place of `at`, for a program that has shown the place.
    pub sight: Option<Sight>,
    /// The full id of the commit that was read. The finding is refused if the task has another now.
    pub commit: Option<String>,
}

/// A place, in the version in which it was seen.
#[derive(Clone, Debug)]
pub struct Sight {
    /// From the top of the checkout.
    pub file: String,
    /// From 1.
    pub line: Option<u32>,
    /// `None` for the files on the disk of the task's worktree.
    pub commit: Option<CommitId>,
}

impl NewFinding {
    /// A finding about no file in particular.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

/// A finding in a list.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TaskFinding {
    /// The task that has it.
    pub task: TaskId,
    /// The finding.
    #[serde(flatten)]
    pub finding: Finding,
}

impl Tasks {
    pub fn add_finding(&self, target: &Target, text: &str) -> Result<Task> {
        self.record_finding(target, &NewFinding::new(text))
    }

    pub fn record_finding(&self, target: &Target, finding: &NewFinding) -> Result<Task> {
        let target = &target.writing(&["finding"]);
        let typed = finding.at.as_deref().map(|at| self.location(at)).transpose()?;
        let (file, line) = finding.sight.clone().map(|it| (it.file, it.line)).or(typed).unzip();
        let found =
            Found { text: finding.text.clone(), file, line: line.flatten(), ..Found::default() };
        let task = self.pin(target, Fallback::ClosedBranchOrCreate).ok();
        // So that the log says how far the work had got, even if the reviewer saw none of it.
        task.iter().for_each(|(task, _)| {
            drop(self.note_work(task.id).or_log("recording the task's commits"))
        });
        let faulted = task.as_ref().and_then(|(task, _)| self.review_offer_of(task, "review").ok());
        if let Some((read, (task, _))) = finding.commit.as_ref().zip(task.as_ref()) {
            let heads = [
                faulted.as_ref().and_then(|it| it.commit()),
                self.work_of(task)?.and_then(|it| it.head),
            ];
            if heads.iter().flatten().all(|it| CommitId::new(it).as_str() != read) {
                return Err(Refusal::Outdated.into());
            }
        }
        let change = faulted.as_ref().and_then(|row| Some(row.inner.change.clone()?.digest));
        let mut found = Found { change, ..found };
        // The write says what is wrong with a name.
        if let Some(file) = found.file.as_ref().filter(|_| task.is_some() || target.task.is_none())
        {
            self.expect_place(faulted.as_ref(), file, found.line)?;
        }
        if let Some(((task, _), row)) = task.zip(faulted.as_ref()) {
            found.later_change = self.seen_beyond(&task, row);
            found.content = self.uncommitted_content(&task, row);
        }
        let task = self.write(target, Fallback::ClosedBranchOrCreate, |step| {
            // The submitted commit may not have been fetched.
            let State { brief, record, .. } = step.state;
            let submitted = record.submission.as_ref().filter(|_| brief.is_handed_in());
            let commit = faulted.as_ref().and_then(|row| row.head.clone());
            let commit =
                commit.or(submitted.map(|it| it.head.clone())).or(self.commit_of_work(step)?);
            let mut found = Found { commit, ..found.clone() };
            if let Some(text) = self.text_as_read(step, &found, finding.sight.as_ref()) {
                found.mark_line(&text);
            }
            Ok(vec![found.into()])
        })?;
        Ok(self.noting_work(task))
    }

    /// A slip in the place would hide the finding from whoever reads the change. And a reviewer who
    /// has read a newer commit than this clone has would fault the wrong one.
    fn expect_place(
        &self,
        row: Option<&BranchReview>,
        file: &str,
        line: Option<u32>,
    ) -> Result<()> {
        let view = self.store.raw();
        let in_commit = |&commit: &Oid| {
            let tree = view.commit(commit).ok()?.tree;
            tree::Reader::default().has(view, tree, file).ok()?.then_some(())?;
            Some(tree::read_file(view, tree, file).ok().flatten().unwrap_or_default())
        };
        let (commits, top) = match row.and_then(|it| it.inner.task.as_ref().zip(row)) {
            Some((task, row)) => {
                let work = self.work_of(task)?;
                let top = work.as_ref().and_then(|it| Some(it.checkout()?.1.to_owned()));
                ([row.commit(), work.and_then(|it| it.head)], top)
            }
            None => ([self.repo().refs.head()?.commit, None], self.top().map(Into::into)),
        };
        let on_disk = top.map(|top| top.join(file)).filter(|it| it.symlink_metadata().is_ok());
        let on_disk = on_disk.map(|path| std::fs::read(path).unwrap_or_default());
        let mut versions =
            Vec::from_iter(commits.iter().flatten().filter_map(in_commit).chain(on_disk));
        if versions.is_empty() {
            // The change may be at fault for removing it.
            versions.extend(row.iter().flat_map(|it| &it.inner.work.bases).filter_map(in_commit));
        }
        let name = row.map_or("this checkout".into(), |it| it.name());
        let flaw = match versions.iter().map(|it| it.lines().count()).max() {
            None => format!("{name} has no file {file}"),
            Some(last) if line.is_some_and(|it| it as usize > last) => {
                format!("{file} ends at line {last} in {name}")
            }
            Some(_) => return Ok(()),
        };
        Err(Error::invalid(
            format!("{flaw}, as far as this clone has it"),
            "check the place, or run `git fetch` if it was pushed since; or leave `--at` out",
        ))
    }

    /// The digest of the task's change, if its branch has more than was submitted. The reviewer may
    /// have read that.
    fn seen_beyond(&self, task: &LoadedTask, submitted: &BranchReview) -> Option<String> {
        self.work_of(task).ok()??.head.filter(|&tip| Some(tip) != submitted.commit())?;
        Some(self.review_tip_of(task, "review").ok()?.inner.change?.digest)
    }

    /// The fingerprint of the task's worktree, if the reviewer may have read more there than is committed.
    fn uncommitted_content(&self, task: &LoadedTask, row: &BranchReview) -> Option<String> {
        let work = (!row.uncommitted.is_empty()).then(|| self.work_of(task))?.ok()??;
        let (git_dir, top) = work.checkout()?;
        let source =
            ContentSource { head: work.head, checkout: Some((git_dir.into(), top.into())) };
        let scanner = self.repo().scanner().ok()?;
        FreshnessChecker::new(self.store.raw(), &scanner, source)
            .digests([&[][..]])
            .into_values()
            .next()
    }

    /// The text that a finding's line is counted in, unless its commit will do for that.
    fn text_as_read(&self, step: &Step, found: &Found, sight: Option<&Sight>) -> Option<String> {
        let (file, line, view) = (found.file.as_deref()?, found.line? as usize, self.store.raw());
        let text_at = |commit: Oid| text_in(view, view.commit(commit).ok()?.tree, file);
        let work = || self.work_in(step.index, &step.index.snapshot(step.task).ok()?).ok()?;
        let read = match sight.and_then(|it| it.commit.as_ref()) {
            Some(commit) => text_at(self.store.commit(commit)?)?,
            None => text::decode(&std::fs::read(work()?.checkout()?.1.join(file)).ok()?).into(),
        };
        // Whoever types a line may have counted it in the commit as well as on the disk.
        let is_committed = match sight {
            Some(_) => {
                found.commit.as_ref().and_then(|it| text_at(self.store.commit(it)?)).as_ref()
                    == Some(&read)
            }
            None => work()?
                .head
                .and_then(text_at)
                .is_some_and(|it| it.lines().nth(line - 1) == read.lines().nth(line - 1)),
        };
        (!is_committed).then_some(read)
    }

    fn location(&self, typed: &str) -> Result<(String, Option<u32>)> {
        let invalid = || {
            Error::invalid(
                format!("{typed:?} is no place in a file"),
                "give FILE or FILE:LINE, with lines from 1",
            )
        };
        let is_position = |rest: &str| {
            rest.starts_with(|c: char| c.is_ascii_digit())
                && rest.chars().all(|c| c.is_ascii_digit() || ":-".contains(c))
        };
        let mut splits = typed.match_indices(':').map(|(at, _)| (&typed[..at], &typed[at + 1..]));
        let (file, position) = splits.find(|(_, rest)| is_position(rest)).unzip();
        let line = position.and_then(|position| position.split([':', '-']).next());
        let line = line
            .map(|line| line.parse().ok().filter(|&line| line > 0).ok_or_else(invalid))
            .transpose()?;
        let mut paths =
            self.paths_from_top(&[file.unwrap_or(typed).into()]).map_err(|_| invalid())?;
        Ok((paths.pop().ok_or_else(invalid)?, line))
    }

    /// The commit that a task's work is at, as far as this clone knows.
    fn commit_of_work(&self, step: &Step) -> Result<Option<CommitId>> {
        let State { brief, record, .. } = step.state;
        let checkout = self.store.bindings().here()?;
        let head = match brief.bindings().any(|binding| checkout.holds(binding)) {
            true if self.store.is_standalone() => None,
            true => self.repo().refs.head()?.commit,
            false => self
                .work_in(step.index, &step.index.snapshot(step.task)?)?
                .and_then(|work| work.head),
        };
        Ok(head.map(CommitId::new).or(record.work.head.as_ref().or(record.last_commit()).cloned()))
    }

    pub fn resolve_finding(
        &self,
        target: &Target,
        id: &str,
        resolution: Resolution,
        why: &str,
    ) -> Result<Task> {
        let mut target = target.writing(&["finding_resolved"]);
        if target.task.is_none() {
            let owner = self.store.index(|index| self.store.lookup(index).event(None, id));
            target.task = owner.ok().map(|(task, _)| task.to_string());
        }
        let above = self.workers_above(&target)?;
        let task = self.write(&target, Fallback::Fail, |step| {
            let record = &step.state.record;
            // What its author did with it stands only once a reviewer agrees.
            let known = record
                .findings
                .iter()
                .map(|it| (it.id, it.resolution.filter(|_| !it.awaits_reviewer)));
            let all = known.chain(record.redacted_finders.keys().map(|&id| (id, None)));
            let (finding, old) = pick_by_prefix("finding", id, all, |&(id, _)| id)?;
            let resolved = Resolved {
                finding,
                resolution,
                why: why.into(),
                commit: self.commit_of_work(step)?,
                on_page: None,
            };
            resolved.check_follows(old)?;
            self.ending_holds(step, &above, vec![resolved.into()])
        })?;
        Ok(self.noting_work(task))
    }

    pub fn findings(&self, name: Option<&str>) -> Result<Vec<TaskFinding>> {
        let checkout = self.store.bindings().here()?;
        let mut findings = self.store.index(|index| self.findings_for(index, &checkout, name))?;
        findings.sort_by_key(|found| found.finding.at);
        Ok(findings)
    }

    fn findings_for(
        &self,
        index: &Index,
        checkout: &CheckoutBinding,
        name: Option<&str>,
    ) -> Result<Vec<TaskFinding>> {
        let in_task = |task| move |finding| TaskFinding { task, finding };
        match self.load(index, checkout, name, Fallback::Fail) {
            Ok(task) => Ok(task.state.record.findings.into_iter().map(in_task(task.id)).collect()),
            Err(error) if name.is_none() && error.code() == Code::NotFound => {
                let mut open = Vec::new();
                for task in index.linked_tasks(Link::OpenFinding, "")? {
                    open.extend(
                        index
                            .load_remains(task)?
                            .state
                            .record
                            .open_findings()
                            .cloned()
                            .map(in_task(task)),
                    );
                }
                Ok(open)
            }
            Err(error) => Err(error),
        }
    }
}
