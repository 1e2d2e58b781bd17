//! An import: read and check everything, stage it in memory, then write it as one batch.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

use super::events::{self, Rebuild};
use super::lines::{self, Flaw, SourceLine};
use super::markdown::{Boxes, WhichPlan};
use super::screening::{Screened, Stored};
use super::source::SourceTask;
use super::{beads, deadlocks, git_bug, github, markdown, taskchef, workit};
use crate::error::Fault;
use crate::git::refs::RefTarget;
use crate::model::lifecycle::Status;
use crate::model::{TaskId, display_as_json, secrets};
use crate::store::{Effect, Incoming, Log, Store, merge_incoming};
use crate::{Error, Result, os};

/// What wrote the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum System {
    /// The TypeScript workit, 2.x to 4.x.
    Workit,
    /// taskchef, schemas 4 to 10.
    Taskchef,
    /// beads.
    Beads,
    /// Our own export.
    Events,
    /// A checklist, or nested lists under headings.
    Markdown,
    /// git-bug.
    #[serde(rename = "git-bug")]
    GitBug,
    /// The JSON of `gh issue list`, or of GitHub's REST API.
    Github,
}

display_as_json!(System);

/// Where the source is. Only [`Import::tick`] changes it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Input<'a> {
    /// A file, or the folder or checkout that holds it.
    Path(&'a Path),
    /// The content of a file.
    Bytes(&'a [u8]),
}

/// What to import.
#[derive(Clone)]
#[non_exhaustive]
pub struct Import<'a> {
    /// What wrote it.
    pub system: System,
    /// Where it is.
    pub input: Input<'a>,
    /// Only the taskchef project with this name or path.
    pub project: Option<String>,
    /// Which plan a Markdown file holds.
    pub plan: WhichPlan,
    /// Afterwards, tick the boxes of closed tasks in the Markdown file.
    pub tick: bool,
    /// Leave out the records that are invalid, instead of failing on the first.
    pub skip_invalid: bool,
    /// Count what would happen, and write nothing.
    pub dry_run: bool,
    /// Told how many of how many steps are done.
    pub progress: Option<&'a dyn Fn(u64, u64)>,
}

impl<'a> Import<'a> {
    /// An import of everything in `input`.
    pub fn new(system: System, input: Input<'a>) -> Self {
        Self {
            system,
            input,
            project: None,
            plan: WhichPlan::ByPath,
            tick: false,
            skip_invalid: false,
            dry_run: false,
            progress: None,
        }
    }
}

/// What an import did. The first three counts add up to `tasks`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ImportReport {
    /// Tasks that are new here.
    pub imported: usize,
    /// Tasks that gained events.
    pub updated: usize,
    /// Tasks that were up to date, newer or deleted here.
    pub unchanged: usize,
    /// The distinct tasks among the source's valid records.
    pub tasks: usize,
    /// The records that were left out as invalid.
    pub skipped: usize,
    /// The boxes that were ticked in the file, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ticked: Option<usize>,
    /// What was left out or read loosely, with its place.
    pub warnings: Vec<String>,
}

struct Run<'a> {
    store: &'a Store,
    options: &'a Import<'a>,
    tips: BTreeMap<TaskId, RefTarget>,
    report: ImportReport,
    boxes: Option<Boxes>,
}

/// With the plan's boxes, if they are to be ticked.
pub fn import(store: &Store, options: &Import) -> Result<(ImportReport, Option<Boxes>)> {
    if options.tick
        && !matches!((options.system, &options.input), (System::Markdown, Input::Path(_)))
    {
        return Err(Error::invalid(
            "only a Markdown file has boxes to tick",
            "give its path, or leave `--tick` out",
        ));
    }
    if options.project.is_some() && options.system != System::Taskchef {
        return Err(Error::invalid("only taskchef has projects", "leave `--project` out"));
    }
    if options.plan != WhichPlan::ByPath && options.system != System::Markdown {
        let hint = "leave `--moved-from` and `--separate` out";
        return Err(Error::invalid("only a plan in Markdown goes by its path", hint));
    }
    let mut run = Run {
        store,
        options,
        tips: store.tasks().tips()?,
        report: ImportReport::default(),
        boxes: None,
    };
    let outcome = run.stage().and_then(|incoming| run.write(&incoming));
    store.repo().objects.discard();
    outcome.map(|()| (run.report, run.boxes))
}

impl<'a> Run<'a> {
    fn stage(&mut self) -> Result<Vec<Incoming>> {
        let mut tasks = Vec::new();
        if let system @ (System::Workit | System::GitBug) = self.options.system {
            let Input::Path(path) = self.options.input else {
                return Err(Error::invalid(
                    format!("a {system} store is a folder"),
                    "give its path in place of `-`",
                ));
            };
            let take = |place: String, task| {
                self.accept(&place, task).map(|task| tasks.extend(task.map(|task| (place, task))))
            };
            if system == System::Workit {
                workit::read(path, take)
            } else {
                git_bug::read(path, take)
            }?;
            return self.stage_tasks(tasks);
        }
        let (file, bytes) = self.read_file()?;
        let text = lines::decode(&bytes);
        if self.options.system == System::Markdown {
            let is_file = matches!(self.options.input, Input::Path(_));
            let name =
                is_file.then(|| markdown::name_of(self.store, Path::new(&file))).transpose()?;
            let (which, warnings) = (&self.options.plan, &mut self.report.warnings);
            let plan = markdown::read(self.store, &file, name, which, &text, warnings)?;
            if self.options.tick {
                let open = plan.open_boxes.ok_or_else(|| {
                    Error::invalid(
                        format!(
                            "{file} holds a secret of several lines, so its boxes cannot be found"
                        ),
                        "take that out of the file",
                    )
                })?;
                self.boxes = Some(Boxes { path: file.into(), bytes: bytes.to_vec(), open });
            }
            return self.stage_tasks(plan.tasks);
        }
        let records = lines::records(&text);
        let has_records = !records.is_empty();
        self.report.warnings.extend(
            (!has_records).then(|| format!("{file} is empty, as a failed export would leave it")),
        );
        if self.options.system == System::Events {
            return self.stage_events(&file, records);
        }
        if self.options.system == System::Github {
            let placed = records
                .into_iter()
                .map(|(line, json)| (SourceLine { file: &file, line }.to_string(), json));
            let warn = &mut |warning| self.report.warnings.push(format!("{file} has {warning}"));
            for (place, task) in github::read(placed.collect(), warn) {
                tasks.extend(self.accept(&place, task)?.map(|task| (place, task)));
            }
            return self.stage_tasks(tasks);
        }
        for (line, json) in records {
            let place = SourceLine { file: &file, line }.to_string();
            let task = json.and_then(|json| match self.options.system {
                System::Taskchef => taskchef::read(json, self.options.project.as_deref()),
                _ => beads::read(json, &mut |warning| {
                    self.report.warnings.push(format!("{place}: {warning}"))
                }),
            });
            tasks.extend(self.accept(&place, task)?.flatten().map(|task| (place, task)));
        }
        if self.options.system == System::Beads {
            beads::hold_back(&mut tasks);
        }
        match &self.options.project {
            Some(project) if has_records && tasks.is_empty() => Err(Error::invalid(
                format!("{file} has no project {project:?}"),
                "give a project's name or path as it is in the file",
            )),
            _ => self.stage_tasks(tasks),
        }
    }

    fn read_file(&self) -> Result<(String, std::borrow::Cow<'a, [u8]>)> {
        let path = match self.options.input {
            Input::Bytes(bytes) => return Ok(("standard input".into(), bytes.into())),
            Input::Path(path) => path,
        };
        let (usual, hint): (&[_], _) = match self.options.system {
            System::Beads => (
                &["issues.jsonl", ".beads/issues.jsonl"],
                "write one with `bd export > issues.jsonl`, and give that",
            ),
            System::Markdown => (&["tasks.md"], "give the file itself"),
            System::Github => {
                (&["issues.json"], "write one with `gh issue list --json FIELDS`, and give that")
            }
            _ => (&["tasks.jsonl"], "give the file itself"),
        };
        let path = match usual.iter().map(|name| path.join(name)).find(|file| file.is_file()) {
            Some(file) => file,
            None if path.is_dir() => {
                return Err(Error::invalid(
                    format!("{} holds no {}", path.display(), usual.join(" or ")),
                    hint,
                ));
            }
            None => path.into(),
        };
        let bytes = std::fs::read(&path).map_err(|error| {
            Error::invalid(format!("cannot read {}: {error}", path.display()), "check the path")
        })?;
        Ok((path.display().to_string(), bytes.into()))
    }

    /// Fails on a flaw, or with `skip_invalid` notes it and gives `None`.
    fn accept<T>(
        &mut self,
        place: &dyn std::fmt::Display,
        record: Result<T, Flaw>,
    ) -> Result<Option<T>> {
        match record {
            Ok(record) => Ok(Some(record)),
            Err(Flaw::Newer(format)) => {
                Err(Fault::NewerSource(format!("{place}: {format}")).into())
            }
            Err(Flaw::Invalid(reason)) if self.options.skip_invalid => {
                self.report.skipped += 1;
                self.report.warnings.push(format!("{place}: skipped: {reason}"));
                Ok(None)
            }
            Err(Flaw::Invalid(reason)) => Err(Error::invalid(
                format!("{place}: {reason}"),
                "nothing was written; mend it, or take the rest with `--skip-invalid`",
            )),
        }
    }

    fn advance(&self, done: usize, total: usize) -> Result<()> {
        if let Some(progress) = self.options.progress {
            progress(done as u64, total as u64);
        }
        Ok(self.store.environment().check_cancelled()?)
    }

    fn stage_tasks(&mut self, records: Vec<(String, SourceTask)>) -> Result<Vec<Incoming>> {
        let mut tasks: BTreeMap<TaskId, (String, SourceTask)> = BTreeMap::new();
        for (place, task) in records {
            let earlier = tasks.get(&task.task);
            self.report.warnings.extend(earlier.map(|(first, _)| {
                format!("{place}: {} is also at {first}; the later version counts", task.old_id)
            }));
            if earlier.is_none_or(|(_, earlier)| earlier.updated_at <= task.updated_at) {
                tasks.insert(task.task, (place, task));
            }
        }
        self.report.warnings.extend(deadlocks::warnings(tasks.values().map(|(_, task)| task)));
        let mut known: std::collections::HashSet<_> =
            tasks.keys().chain(self.tips.keys()).copied().collect();
        tasks.retain(|id, (place, task)| {
            let Some(title) = self.namesake_of(task) else { return true };
            self.report.warnings.push(format!(
                "{place}: {} was not imported: another project's issue has that id here, {:?}",
                task.old_id,
                crate::model::text::headline(&title, 50)
            ));
            // Its own project's issues do not mean the one that is here.
            known.remove(id);
            false
        });
        let (total, mut incoming) = (tasks.len(), Vec::new());
        for (done, (place, mut task)) in tasks.into_values().enumerate() {
            self.advance(done, total)?;
            // A need that is nowhere would hold the task up for ever. The attachment still has it.
            let links = task.needs.len() + usize::from(task.parent.is_some());
            task.needs.retain(|need| known.contains(need));
            task.parent.take_if(|parent| !known.contains(parent));
            if task.needs.len() + usize::from(task.parent.is_some()) < links {
                self.report.warnings.push(format!(
                    "{place}: {} is linked to an issue that is not in the source or here",
                    task.old_id
                ));
            }
            if task.status == Status::Open && !task.open_needs.is_subset(&task.needs) {
                task.status = Status::Paused;
                self.report.warnings.push(format!(
                    "{place}: {} is paused, since that issue blocks it",
                    task.old_id
                ));
            }
            let staged = self.stage_task(&mut task, &place).map_err(Flaw::from);
            if let Some(tip) = self.accept(&place, staged)? {
                self.report.tasks += 1;
                incoming.extend(tip.map(|tip| Incoming { task: task.task, tip, is_plain: true }));
            }
        }
        Ok(incoming)
    }

    /// A log that cannot be read fails later, under the record's place.
    fn namesake_of(&self, task: &SourceTask) -> Option<String> {
        let tip = self.tips.get(&task.task)?.id().filter(|_| !task.is_undated)?;
        task.namesake_in(&Log::read_whole(self.store.raw(), task.task, tip).ok()?)
    }

    fn stage_task(
        &mut self,
        task: &mut SourceTask,
        place: &str,
    ) -> Result<Option<crate::git::Oid>> {
        let tip = self.tips.get(&task.task).and_then(|target| target.id());
        let log = tip.map(|tip| Log::read_whole(self.store.raw(), task.task, tip)).transpose()?;
        if log
            .as_ref()
            .is_some_and(|log| log.event_commits().any(|(_, event)| event.is_tombstone()))
        {
            self.report
                .warnings
                .push(format!("{place}: {} was deleted here, and stays deleted", task.old_id));
            return Ok(None);
        }
        log.iter().for_each(|log| task.fill_in(log));
        let (tip, has_masked) = task.stage(&self.store.repo().objects, log.as_ref())?.unzip();
        let notice = || format!("{place}: {}", secrets::NOTICE);
        self.report.warnings.extend((has_masked == Some(true)).then(notice));
        Ok(tip)
    }

    fn stage_events(
        &mut self,
        file: &str,
        records: Vec<(usize, Result<&str, Flaw>)>,
    ) -> Result<Vec<Incoming>> {
        let objects = &self.store.repo().objects;
        let mut rebuilds: BTreeMap<TaskId, (usize, Rebuild)> = BTreeMap::new();
        let (mut done, mut stored) = (0, Stored::new(self.store));
        let read = |(): &mut (), (line, json): &(usize, Result<&str, Flaw>)| {
            (*line, json.clone().and_then(events::Checked::read).map(Screened::new))
        };
        os::in_parallel(
            &records,
            512,
            || (),
            read,
            |(line, screened)| {
                done += 1;
                self.advance(done, records.len())?;
                let added = screened.and_then(|screened| {
                    let (checked, is_masked) = screened.choose(&mut stored);
                    let notice = || format!("{}: {}", SourceLine { file, line }, secrets::NOTICE);
                    self.report.warnings.extend(is_masked.then(notice));
                    rebuilds
                        .entry(checked.task())
                        .or_insert((line, Rebuild::default()))
                        .1
                        .add(objects, checked)
                });
                self.accept(&SourceLine { file, line }, added).map(drop)
            },
        )?;
        let mut incoming = Vec::new();
        for (task, (line, rebuild)) in
            rebuilds.into_iter().filter(|(_, (_, rebuild))| !rebuild.is_empty())
        {
            incoming
                .extend(self.accept(&SourceLine { file, line }, rebuild.finish(objects, task))?);
        }
        self.report.tasks = incoming.len();
        Ok(incoming)
    }

    fn write(&mut self, incoming: &[Incoming]) -> Result<()> {
        let results = merge_incoming(self.store, &self.store.repo().objects, incoming, |_, _| {
            !self.options.dry_run
        })?;
        let report = &mut self.report;
        report.unchanged = report.tasks - incoming.len();
        let mut failures = Vec::new();
        for result in results.into_values() {
            match result.map(|outcome| outcome.effect) {
                Ok(Effect::New) => report.imported += 1,
                Ok(Effect::Unchanged) => report.unchanged += 1,
                Ok(_) => report.updated += 1,
                Err(error) => failures.push(error),
            }
        }
        match failures.first() {
            Some(first) => Err(Fault::PartialImport {
                stored: report.tasks - failures.len(),
                tasks: report.tasks,
                reason: first.to_string(),
            }
            .into()),
            None => Ok(()),
        }
    }
}
