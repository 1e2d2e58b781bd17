//! One task, whole: its own state, and what the other tasks and the checkout mean for it.

use super::Tasks;
use super::write::Fallback;
use crate::git::parse_oid;
use crate::model::lifecycle::Outcome;
use crate::model::stage::Stage;
use crate::model::{CommitId, Held, State, Task, TaskId, Timestamp};
use crate::store::index::{Index, Link};
use crate::store::{CheckoutBinding, LoadedTask, Log, pick_by_prefix};
use crate::{Error, Result};

/// A task, with what the other tasks mean for it.
pub struct Related {
    pub loaded: LoadedTask,
    children: Vec<TaskId>,
    unclosed_children: Vec<TaskId>,
    waiting_on: Vec<TaskId>,
    cycle: Vec<TaskId>,
    is_held_from_above: bool,
}

impl Related {
    pub fn read(index: &Index, loaded: LoadedTask, now: Timestamp) -> Result<Self> {
        let is_held = |parent| index.is_held_back(loaded.id, parent, now);
        let is_held_from_above = loaded.state.brief.parent.map_or(Ok(false), is_held)?;
        Ok(Self { is_held_from_above, ..Self::read_own(index, loaded, true)? })
    }

    /// Walks the plans once for all of them.
    pub fn read_all(index: &Index, tasks: Vec<LoadedTask>, now: Timestamp) -> Result<Vec<Self>> {
        let (held, stuck) = (index.held_back(now)?, index.stuck(tasks.iter().map(|it| it.id))?);
        let read = |loaded: LoadedTask| {
            let is_held_from_above = loaded.state.brief.parent.is_some() && held.has(loaded.id);
            let may_be_on_cycle = stuck.contains(&loaded.id);
            Ok(Self { is_held_from_above, ..Self::read_own(index, loaded, may_be_on_cycle)? })
        };
        tasks.into_iter().map(read).collect()
    }

    fn read_own(index: &Index, loaded: LoadedTask, may_be_on_cycle: bool) -> Result<Self> {
        let brief = &loaded.state.brief;
        let children = index.linked_ids(Link::Parent, loaded.id, false)?;
        let unclosed_children = if children.is_empty() {
            Vec::new()
        } else {
            index.linked_ids(Link::Parent, loaded.id, true)?
        };
        let waiting_on =
            if brief.needs.is_empty() { Vec::new() } else { index.unmet_needs(loaded.id)? };
        let waits = !unclosed_children.is_empty() || !waiting_on.is_empty();
        let cycle =
            if waits && may_be_on_cycle { index.cycle(loaded.id, brief)? } else { Vec::new() };
        Ok(Self {
            loaded,
            children,
            unclosed_children,
            waiting_on,
            cycle,
            is_held_from_above: false,
        })
    }
}

impl Tasks {
    pub fn show(&self, name: Option<&str>) -> Result<Task> {
        let checkout = self.store.bindings().here()?;
        let related = self.store.index(|index| {
            Related::read(
                index,
                self.load(index, &checkout, name, Fallback::LastClosed)?,
                self.now(),
            )
        })?;
        let unpushed = self.is_unpushed(&related.loaded.state);
        Ok(Task { unpushed, ..self.describe(related, &checkout)? })
    }

    /// A landing is synced with its task, and whoever made it may not have pushed main.
    fn is_unpushed(&self, State { brief, record, .. }: &State) -> bool {
        let landed = record.landed.as_ref().filter(|_| brief.stage == Some(Stage::Landed));
        let commit = landed.and_then(|it| parse_oid(self.repo().hash(), it.commit.as_str()));
        commit.is_some_and(|commit| {
            self.teams_tip(record.onto.as_deref())
                .is_ok_and(|it| !self.repo().is_ancestor(commit, it))
        })
    }

    pub fn show_at(&self, name: Option<&str>, revision: &str) -> Result<Task> {
        let checkout = self.store.bindings().here()?;
        let loaded = self.with_log(name, |view, log| {
            let by_commit = log.commits.iter().map(|&commit| (commit, commit.to_string()));
            let by_event =
                log.event_commits().map(|(commit, event)| (commit, event.id.to_string()));
            let tip =
                match pick_by_prefix("revision", revision, by_commit.chain(by_event), |(_, id)| {
                    id.clone()
                }) {
                    Ok((commit, _)) => Some(commit),
                    Err(_) => self.repo().resolve_commits(view, &[revision])?[0]
                        .filter(|commit| log.commits.contains(commit)),
                };
            let tip = tip.ok_or_else(|| Error::unknown("revision of this task", revision))?;
            Ok(LoadedTask {
                id: log.task,
                tip,
                state: Log::read_whole(view, log.task, tip)?.graph.fold(),
            })
        })?;
        let then = loaded.state.brief.updated_at;
        let mut related = self.store.index(|index| Related::read(index, loaded.clone(), then))?;
        self.set_freshness_here(&mut related.loaded.state, &checkout)?;
        self.assemble(related, None, then)
    }

    pub fn describe(&self, mut related: Related, checkout: &CheckoutBinding) -> Result<Task> {
        self.set_freshness_here(&mut related.loaded.state, checkout)?;
        self.assemble(related, Some(checkout), self.now())
    }

    /// For a task whose evidence has been judged.
    pub fn assemble(
        &self,
        related: Related,
        checkout: Option<&CheckoutBinding>,
        now: Timestamp,
    ) -> Result<Task> {
        let Related {
            loaded: LoadedTask { id, tip, state },
            children,
            unclosed_children,
            waiting_on,
            cycle,
            is_held_from_above,
        } = related;
        let is_waived =
            state.brief.closure.as_ref().is_some_and(|end| end.outcome == Outcome::Limited);
        let mut unmet =
            if is_waived { Vec::new() } else { self.unmet(id, &state, &unclosed_children)? };
        if !children.is_empty() {
            self.spare_parent(&state, &mut unmet)?;
        }
        // The log learns of a branch's new name only at the next write.
        let checkout = checkout.filter(|checkout| {
            state.brief.binding_at(now).is_some_and(|binding| checkout.holds(binding))
        });
        let mut task = Task::new(id, CommitId::new(tip), state, now);
        task.summary = self.store.sessions().annotate(task.summary);
        task.summary.branch =
            checkout.and_then(CheckoutBinding::branch).map(String::from).or(task.summary.branch);
        let holds = [
            (!unclosed_children.is_empty(), Held::Children),
            (!waiting_on.is_empty(), Held::Needs),
            (!children.is_empty(), Held::Children),
            (is_held_from_above, Held::Parent),
        ];
        let hold = holds.into_iter().find(|(is, _)| *is && task.outcome.is_none());
        task.summary.held = task.held.or(hold.map(|(_, why)| why));
        Ok(Task { unmet, children, waiting_on, cycle, ..task })
    }
}
