//! Turns as hooks see them. A turn may begin before its task does, and end more than once.

use std::collections::BTreeSet;

use super::AgentSession;
use crate::Result;
use crate::model::stage::Stage;
use crate::model::turn::{NewTurn, Turn, TurnFinished, TurnStarted, TurnStatus};
use crate::model::{State, TaskId, secrets, text};
use crate::store::index::{Filter, Link};
use crate::store::{Draft, LoadedTask, LocalTurn};
use crate::tasks::write::{Fallback, Target};

/// How much of a prompt or an answer is kept.
const SUMMARY_CHARS: usize = 200;
/// How much of its line is searched for secrets first, since half a secret has no shape.
const MASKED_CHARS: usize = 20_000;
/// How many of a session's tasks, the latest, can have a part in one turn.
const RECENT_TASKS: usize = 20;

/// A prompt that a host is about to send.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Prompt {
    /// What was typed.
    pub text: Option<String>,
    /// The host's own id for the turn.
    pub native_id: Option<String>,
    /// Whether another hook may yet block it. Its text is then stored only once the agent acts.
    pub may_be_blocked: bool,
}

impl AgentSession<'_> {
    /// Opens a turn on the session's task. With no task yet, the turn goes to the one that the
    /// agent takes up during it.
    pub fn begin_turn(&mut self, prompt: &Prompt) -> Result<()> {
        let tasks = self.tasks;
        let new = NewTurn { native_id: prompt.native_id.clone(), ..NewTurn::default() };
        let start = TurnStarted::new(&new, tasks.environment().new_uuid())?;
        if self.file.turn.as_ref().is_some_and(|turn| turn.reference == start.reference) {
            return Ok(());
        }
        self.file.turn = Some(LocalTurn {
            reference: start.reference.clone(),
            is_native: start.native_id.is_some(),
            request: prompt.text.as_deref().and_then(|text| self.summary(&self.masked(text))),
            since: tasks.now(),
            is_open: true,
            ..LocalTurn::default()
        });
        self.file.place = tasks.store.sessions().place();
        (self.file.other_places, self.file.asks_permission) = Default::default();
        match prompt.may_be_blocked {
            true => self.own_task()?.map_or(Ok(()), |task| self.write_start(task, &start)),
            false => self.record_turn(),
        }
    }

    fn masked(&self, text: &str) -> String {
        self.tasks.mask_turn_text(&text::clip(text, MASKED_CHARS))
    }

    /// The first line of a masked text, cut short, since sync publishes it.
    fn summary(&self, masked: &str) -> Option<String> {
        let line = text::headline(masked, SUMMARY_CHARS);
        let line =
            Some(line).filter(|line| !line.is_empty() && super::keeps_prompts(self.tasks))?;
        if line.contains(secrets::MASK) {
            self.tasks.environment().tell_of_masking();
        }
        Some(line)
    }

    /// Makes sure that the session's task has the turn, and its request.
    pub fn record_turn(&mut self) -> Result<()> {
        match self.own_task()? {
            Some(task) => self.record_turn_on(task),
            None => Ok(()),
        }
    }

    fn record_turn_on(&mut self, task: TaskId) -> Result<()> {
        let is_due = |turn: &&LocalTurn| {
            !turn.reference.is_empty()
                && turn.ended_on.is_empty()
                && !turn.recorded_on.contains(&task)
        };
        let Some(turn) = self.file.turn.as_ref().filter(is_due) else { return Ok(()) };
        let start = TurnStarted {
            reference: turn.reference.clone(),
            native_id: turn.is_native.then(|| turn.reference.clone()),
            request: turn.request.clone(),
            role: None,
        };
        self.write_start(task, &start)?;
        self.file.turn.get_or_insert_default().recorded_on.insert(task);
        Ok(())
    }

    /// Unlike `start_turn` it takes a closed task, which the turn itself may have closed.
    fn write_start(&self, task: TaskId, start: &TurnStarted) -> Result<()> {
        let since = self.file.turn.as_ref().map(|turn| turn.since);
        let write = self.tasks.write(&Target::task(task), Fallback::Fail, |step| {
            let mut turns = step.state.turns_of(&self.file.id);
            let is_due = match turns.clone().find(|turn| turn.reference == start.reference) {
                Some(turn) => turn.request.is_none() && start.request.is_some(),
                // The agent may have recorded this turn itself, under another ref.
                None => turns.next().is_none_or(|turn| Some(turn.started_at) <= since),
            };
            Ok(Vec::from_iter(is_due.then(|| Draft::from(start.clone()))))
        });
        write.map(drop)
    }

    /// The agent has said `text`. It is the answer if the host's stop brings none.
    pub fn note_answer(&mut self, text: &str) {
        let (status, summary) = self.result_of(Some(text));
        let turn = self.file.turn.get_or_insert_default();
        (turn.answer, turn.is_question) = (Some(summary), status == TurnStatus::NeedsInput);
    }

    /// An answer whose last line asks something waits for a person.
    fn result_of(&self, answer: Option<&str>) -> (TurnStatus, String) {
        let answer = answer.unwrap_or_default();
        // The end of a longer one would not be masked.
        let is_whole = answer.chars().count() <= MASKED_CHARS;
        let answer = self.masked(answer);
        let mut lines = answer.lines().filter(|line| !line.trim().is_empty());
        let asks =
            |line: &&str| line.trim_end_matches(['*', '_', ' ', ')', '"']).ends_with(['?', '？']);
        let (status, line, unsaid) =
            match lines.clone().next_back().filter(|line| is_whole && asks(line)) {
                Some(question) => {
                    (TurnStatus::NeedsInput, Some(question), "The agent asked a question.")
                }
                None => (TurnStatus::Completed, lines.next(), "The agent stopped."),
            };
        (status, line.and_then(|line| self.summary(line)).unwrap_or_else(|| unsaid.into()))
    }

    /// The agent has stopped. If another hook sends it on and it stops again, the later answer
    /// stands. A result that the agent recorded itself is kept.
    pub fn finish_turn(&mut self, answer: Option<&str>) -> Result<()> {
        let answer = answer.map(|answer| self.new_part_of(answer));
        let heard = self.file.turn.as_ref().and_then(|turn| {
            let status =
                if turn.is_question { TurnStatus::NeedsInput } else { TurnStatus::Completed };
            Some((status, turn.answer.clone()?))
        });
        let (status, summary) =
            heard.filter(|_| answer.is_none()).unwrap_or_else(|| self.result_of(answer));
        self.record_late()?;
        self.end_turns(status, &summary)
    }

    fn new_part_of<'t>(&mut self, answer: &'t str) -> &'t str {
        let mark = |text: &str| (text.len(), xxhash_rust::xxh3::xxh3_64(text.as_bytes()));
        let turn = self.file.turn.get_or_insert_default();
        let before = std::mem::replace(&mut turn.answered, mark(answer));
        match answer.split_at_checked(before.0) {
            Some((old, new)) if mark(old) == before && !new.trim().is_empty() => new,
            _ => answer,
        }
    }

    /// The turn has ended in an error.
    pub fn fail_turn(&mut self, reason: Option<&str>) -> Result<()> {
        let reason = reason.and_then(|reason| self.summary(&self.masked(reason)));
        self.record_late()?;
        self.end_turns(
            TurnStatus::Failed,
            reason.as_deref().unwrap_or("The turn ended in an error."),
        )
    }

    /// The session is over. A turn that is still open has failed.
    pub fn end(mut self) -> Result<()> {
        self.has_ended = true;
        for task in self.recent_tasks()? {
            if let Some(turn) = self.latest_turn(&task.state).filter(|turn| turn.result.is_none()) {
                let why = "The session ended before the turn did.";
                self.write_end(&task, turn, TurnStatus::Failed, why)?;
            }
        }
        Ok(())
    }

    /// Records the turn on the tasks that it worked on, even if it closed them between two hooks.
    fn record_late(&mut self) -> Result<()> {
        self.record_turn()?;
        let Some(since) = self.file.turn.as_ref().map(|turn| turn.since) else { return Ok(()) };
        for LoadedTask { id, state, .. } in self.recent_tasks()? {
            let me = self.tasks.store.identity().reader();
            let closed_now = state.brief.closure.as_ref().is_some_and(|end| end.at >= since);
            if closed_now && state.record.trail.is_worker(&me) && state.brief.turn.is_none() {
                self.record_turn_on(id)?;
            }
        }
        Ok(())
    }

    fn end_turns(&mut self, status: TurnStatus, summary: &str) -> Result<()> {
        self.file.asks_permission = false;
        let local = self.file.turn.clone().unwrap_or_default();
        for task in self.recent_tasks()? {
            let is_this = |turn: &&Turn| match turn.result {
                None => turn.reference == local.reference || turn.started_at >= local.since,
                Some(_) => turn.reference == local.reference && local.ended_on.contains(&task.id),
            };
            if let Some(turn) = self.latest_turn(&task.state).filter(is_this) {
                self.write_end(&task, turn, status, summary)?;
                self.file.was_blocked |= !task.state.brief.progress.blockers.is_empty();
                self.file.turn.get_or_insert_default().ended_on.insert(task.id);
            }
        }
        if let Some(turn) = &mut self.file.turn {
            // The texts are where they belong, and must not outlive an erasure here.
            (turn.request, turn.answer) = (None, None);
            turn.is_open = false;
        }
        Ok(())
    }

    fn write_end(
        &self,
        task: &LoadedTask,
        turn: &Turn,
        status: TurnStatus,
        summary: &str,
    ) -> Result<()> {
        // What a host says after the work is handed in must not keep that from landing.
        let brief = &task.state.brief;
        let is_handed_in = brief.stage == Some(Stage::Submitted) || brief.closure.is_some();
        let status = match status {
            TurnStatus::NeedsInput if is_handed_in => TurnStatus::Completed,
            TurnStatus::Failed if is_handed_in && brief.closure.is_none() => return Ok(()),
            status => status,
        };
        if turn.result.as_ref().is_some_and(|old| (old.status, &*old.summary) == (status, summary))
        {
            return Ok(());
        }
        let end =
            TurnFinished { reference: turn.reference.clone(), status, summary: summary.into() };
        self.tasks
            .write(&Target::task(task.id), Fallback::Fail, |_| Ok(vec![end.clone().into()]))?;
        Ok(())
    }

    fn latest_turn<'s>(&self, state: &'s State) -> Option<&'s Turn> {
        state.record.turns.iter().rfind(|turn| turn.session == self.file.id)
    }

    /// Those that the session wrote to last, and the checkout's.
    fn recent_tasks(&self) -> Result<Vec<LoadedTask>> {
        let (tasks, checkout) = (self.tasks, self.tasks.store.bindings().here()?);
        tasks.store.index(|index| {
            let mut ids = BTreeSet::from_iter(tasks.task_here(index, &checkout)?);
            ids.extend(self.file.turn.iter().flat_map(|turn| &turn.recorded_on));
            match &self.file.id {
                Some(session) => {
                    let filter = Filter {
                        with_closed: true,
                        links: vec![(Link::Session, session.clone())],
                        limit: Some(RECENT_TASKS),
                        ..Filter::default()
                    };
                    ids.extend(index.list(&filter, tasks.now())?.rows.iter().map(|row| row.id));
                }
                None => ids.extend(tasks.store.bindings().last_closed_task(index, &checkout)?),
            }
            // One may have been deleted meanwhile.
            Ok(ids.into_iter().filter_map(|task| index.load_outline(task).ok()).collect())
        })
    }
}
