//! What has happened to a session's task that its agent has not been told.

use std::time::Duration;

use super::AgentSession;
use crate::Result;
use crate::model::finding::Finding;
use crate::model::turn::{TurnFinished, TurnStatus};
use crate::model::{Actor, Change, EventId, GitPath, TaskId};
use crate::os::{Cancellation, OrLog as _};
use crate::review::{self, Branch, Merge, Roster};
use crate::store::LoadedTask;
use crate::tasks::Tasks;

/// A hook has five seconds, and the other news must not be lost to a slow search for conflicts.
const CONFLICT_PATIENCE: Duration = Duration::from_secs(2);
/// How many turns back a question can still get its answer.
const QUESTION_TURNS: usize = 20;
/// How many notes after a question count as answers to it.
const MOST_ANSWERS: usize = 3;

/// One thing that an agent should hear of.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant documents its fields")]
pub enum News {
    /// An open finding, which is a returned landing if it is [`Finding::from_landing`].
    Finding(Box<Finding>),
    /// Somebody's note or decision `id`, after the agent's question or blocker.
    #[non_exhaustive]
    Answer { id: EventId, question: String, text: String },
    /// The task's commits conflict `with` main, or with another worktree's, in these files.
    #[non_exhaustive]
    Conflict { with: String, files: Vec<GitPath> },
}

const CONFLICT_KEY: &str = "conflict:";

impl News {
    fn key(&self) -> String {
        match self {
            Self::Finding(finding) => finding.id.to_string(),
            Self::Answer { id, .. } => id.to_string(),
            Self::Conflict { with, .. } => format!("{CONFLICT_KEY}{with}"),
        }
    }
}

impl AgentSession<'_> {
    /// The findings and answers that the agent has not heard. They count as heard from now on.
    pub fn news(&mut self) -> Result<Vec<News>> {
        let Some(task) = self.load_own_task()? else { return Ok(Vec::new()) };
        let mut news = self.answers(&task)?;
        let me = self.tasks.store.identity().reader();
        let is_anothers = |it: &&Finding| it.from_landing || !it.actor.is_same_session(&me);
        let findings = task.state.record.open_findings().filter(is_anothers);
        news.extend(findings.map(|finding| News::Finding(finding.clone().into())));
        Ok(self.unheard(news))
    }

    /// As [`Self::news`], for conflicts. They are looked for when a worktree or main has moved.
    pub fn new_conflicts(&mut self) -> Result<Vec<News>> {
        let Some(task) = self.load_own_task()? else { return Ok(Vec::new()) };
        let conflicts = self.conflicts(&task).or_log("looking for conflicts").flatten();
        let Some(conflicts) = conflicts else { return Ok(Vec::new()) };
        // One that was mended is news again if it comes back.
        let keys: Vec<_> = conflicts.iter().map(News::key).collect();
        self.file.heard.retain(|key| !key.starts_with(CONFLICT_KEY) || keys.contains(key));
        Ok(self.unheard(conflicts))
    }

    fn load_own_task(&self) -> Result<Option<LoadedTask>> {
        let load = |task: TaskId| self.tasks.store.index(|index| index.load_outline(task));
        self.own_task()?.map(load).transpose()
    }

    fn unheard(&mut self, mut news: Vec<News>) -> Vec<News> {
        news.retain(|item| self.file.heard.insert(item.key()));
        news
    }

    /// What others wrote first after the latest question.
    fn answers(&mut self, task: &LoadedTask) -> Result<Vec<News>> {
        let record = &task.state.record;
        let mut recent = record.turns.iter().rev().take(QUESTION_TURNS);
        self.file.was_blocked |= !task.state.brief.progress.blockers.is_empty();
        if !self.file.was_blocked && !recent.any(|it| it.status() == Some(TurnStatus::NeedsInput)) {
            return Ok(Vec::new());
        }
        // A person may answer from the agent's own checkout, and has no session there.
        let is_reply = |actor: &Actor, asker: &Actor| {
            !record.trail.is_worker(actor) || (actor.session.is_none() && asker.session.is_some())
        };
        self.tasks.with_log(Some(&task.id.to_string()), |_, log| {
            let redacted: Vec<_> = log.graph.redacted().collect();
            let (mut asked, mut answers) = (None, Vec::new());
            // The questions since the last prompt, which one reply may answer together.
            let mut open = Vec::new();
            for (_, event) in log.graph.events().filter(|(_, it)| !redacted.contains(&it.id)) {
                let (actor, change) = (event.actor(), event.change());
                let question = change.as_ref().and_then(question_in);
                match (&asked, change) {
                    (
                        Some((question, asker)),
                        Some(change @ (Change::Note(_) | Change::Decided(_))),
                    ) if is_reply(&actor, asker) => {
                        let (question, text) = (String::clone(question), change.describe());
                        answers.push(News::Answer { id: event.id, question, text });
                        open.clear();
                    }
                    (_, Some(Change::TurnStarted(turn)))
                        if turn.native_id.is_some() || turn.request.is_some() =>
                    {
                        open.clear()
                    }
                    _ if let Some(question) = question => {
                        open.retain(|earlier| *earlier != question);
                        open.push(question);
                        (asked, answers) = (Some((open.join(" "), actor)), Vec::new());
                    }
                    _ => {}
                }
            }
            answers.truncate(MOST_ANSWERS);
            Ok(answers)
        })
    }

    /// `None` if nothing has moved since the last look.
    fn conflicts(&mut self, task: &LoadedTask) -> Result<Option<Vec<News>>> {
        let tasks = self.tasks;
        let own = tasks.work_of(task)?.and_then(|work| work.name.zip(work.head));
        let (Some((own, _)), Some(main)) = (own, tasks.main()?) else { return Ok(None) };
        let branches = tasks.repo().worktrees()?.into_iter().filter_map(|worktree| {
            Some((worktree.head.branch?.to_string(), worktree.head.commit?))
        });
        let branches: Vec<_> = branches.filter(|(name, _)| *name != main.branch).collect();
        let tips = format!("{own} {} {branches:?}", main.commit);
        let compared = xxhash_rust::xxh3::xxh3_64(tips.as_bytes());
        if compared == self.file.compared || branches.iter().all(|(name, _)| own != *name) {
            return Ok(None);
        }
        let cancellation = Cancellation::after(CONFLICT_PATIENCE);
        let environment = tasks.environment().with_cancellation(cancellation);
        let hurried = Tasks::open(&tasks.dir, environment)?;
        // Not again for these commits, even if this is cut short.
        self.file.compared = compared;
        let review = hurried.read_history(|view| {
            let members = branches.iter().map(|(name, tip)| Branch::of_revision(name, Some(*tip)));
            let roster = Roster::for_gate(main.clone(), members.collect());
            review::review(&hurried.store, view, Roster { compares_rows: true, ..roster })
        })?;
        let row = review.rows().find(|row| own == row.name() && !row.landed);
        let Some(row) = row else { return Ok(Some(Vec::new())) };
        let with_main = (row.merge == Merge::Conflict).then(|| (main.name, row.conflicts.clone()));
        let others = row.overlaps.iter().map(|other| (other.name(), other.conflicts.clone()));
        let others = others.filter(|(name, _)| row.conflicts_with.contains(name));
        let conflicts = with_main.into_iter().chain(others);
        Ok(Some(conflicts.map(|(with, files)| News::Conflict { with, files }).collect()))
    }
}

fn question_in(change: &Change) -> Option<String> {
    match change {
        Change::TurnFinished(TurnFinished { status: TurnStatus::NeedsInput, summary, .. }) => {
            Some(summary.clone())
        }
        Change::Note(note) => note.blockers.last().cloned(),
        _ => None,
    }
}
