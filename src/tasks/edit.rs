//! Opening and changing tasks.

use super::Tasks;
use super::list::ME;
use super::write::{Fallback, Step, Subject, Target, Transaction};
use crate::model::binding::{Binding, Bound, Key, Unbound};
use crate::model::details::{Edited, Labeled, NeedAdded, NeedRemoved, Opened, Priority, Unlabeled};
use crate::model::lifecycle::{Reopened, Status};
use crate::model::planning::Planned;
use crate::model::progress::Note;
use crate::model::stage::Stage;
use crate::model::work::Aimed;
use crate::model::{EventId, IdPrefix, Refusal, Task, TaskId};
use crate::review::onto_of;
use crate::store::index::{Index, Link};
use crate::store::{Draft, pick_by_prefix};
use crate::{Error, Result};

/// A task that is about to be opened.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct NewTask {
    /// What it is for.
    pub title: String,
    /// The long description.
    pub body: String,
    /// Its labels.
    pub labels: Vec<String>,
    /// How urgent it is.
    pub priority: Option<Priority>,
    /// The files and folders that its checks cover.
    pub scope: Vec<String>,
    /// The task that it is a part of.
    pub parent: Option<String>,
    /// The tasks that must close first.
    pub needs: Vec<String>,
    /// Its assignee, type and dates. The assignee `me` is the caller.
    pub planning: Planned,
    /// The branch that it lands on. The default is that of its parent, else main.
    pub onto: Option<String>,
    /// The id of its opening event, which makes a retry harmless.
    pub event_id: Option<EventId>,
}

impl NewTask {
    /// A task with nothing but a title.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    /// A task whose title is the first line of `text`, and whose body is the rest.
    pub fn from_text(text: &str) -> Self {
        let text = text.trim_start().replace("\r\n", "\n");
        let (title, body) = text.split_once('\n').unwrap_or((&text, ""));
        Self {
            body: body.trim_start_matches('\n').trim_end().into(),
            ..Self::new(title.trim_end())
        }
    }
}

/// Changes to a task. What is `None` or empty stays as it is.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Edit {
    /// The new title.
    pub title: Option<String>,
    /// The new body.
    pub body: Option<String>,
    /// Labels to add.
    pub add_labels: Vec<String>,
    /// Labels to remove.
    pub remove_labels: Vec<String>,
    /// The new priority.
    pub priority: Option<Priority>,
    /// The new scope, in place of the old.
    pub scope: Option<Vec<String>>,
    /// The new parent. Empty text takes the parent away.
    pub parent: Option<String>,
    /// The branch that it and the tasks below it land on.
    pub onto: Option<String>,
    /// The new assignee, type and dates. The assignee `me` is the caller.
    pub planning: Planned,
}

impl Tasks {
    pub fn start(&self, new: &NewTask) -> Result<Task> {
        self.note_predecessor();
        let transaction = self.transaction()?;
        if let Some(prefix) = IdPrefix::parse(&new.title).filter(|_| new.title.len() >= 8)
            && let Ok(task) = self.store.index(|index| self.store.lookup(index).task(&new.title))
            && prefix.matches(&task)
        {
            return Err(Error::invalid(
                format!("{} is a task's id, and not a title", new.title),
                "`git workit claim TASK` or `git workit adopt TASK` takes that task up",
            ));
        }
        let task = self.open_task(&transaction, new, Some(&transaction.key))?;
        transaction.unbind_others(task)?;
        Ok(self.settling(self.noting_work(transaction.finish(task)?)))
    }

    pub fn add(&self, new: &NewTask) -> Result<Task> {
        let transaction = self.transaction()?;
        let task = self.open_task(&transaction, new, None)?;
        Ok(self.settling(transaction.finish(task)?))
    }

    fn open_task(
        &self,
        transaction: &Transaction,
        new: &NewTask,
        key: Option<&Key>,
    ) -> Result<TaskId> {
        let mut target = Target::current().writing(&["opened"]);
        target.event_id = new.event_id;
        let edit = Edit {
            add_labels: new.labels.clone(),
            priority: new.priority,
            scope: Some(new.scope.clone()),
            parent: new.parent.clone(),
            planning: new.planning.clone(),
            onto: self.onto_for(new)?,
            ..Edit::default()
        };
        transaction.append(
            &target,
            |_| Ok(Subject::New),
            |step| {
                let mut drafts =
                    vec![Opened { title: new.title.clone(), body: new.body.clone() }.into()];
                drafts.extend(key.map(|key| Bound::to(key).into()));
                drafts.extend(self.edits(step, &edit)?);
                let parent = new
                    .parent
                    .as_deref()
                    .filter(|name| !name.is_empty())
                    .map(|name| self.other_task(step, name))
                    .transpose()?;
                let needs = new.needs.iter().map(|name| self.other_task(step, name));
                for need in needs.collect::<Result<std::collections::BTreeSet<_>>>()? {
                    // The parent will wait for the new task, and that for the need.
                    if let Some(parent) = parent {
                        refuse_cycle(step, parent, need)?;
                    }
                    drafts.push(NeedAdded { task: need }.into());
                }
                drafts.extend(self.default_requirements()?);
                Ok(drafts)
            },
        )
    }

    /// The branch that a new task lands on, unless that is main by default.
    pub fn onto_for(&self, new: &NewTask) -> Result<Option<String>> {
        let Some(parent) = new.parent.as_deref().filter(|it| new.onto.is_none() && !it.is_empty())
        else {
            return Ok(new.onto.clone());
        };
        self.store.index(|index| {
            onto_of(index, &index.snapshot(self.store.lookup(index).task(parent)?)?.state)
        })
    }

    fn other_task(&self, step: &Step, name: &str) -> Result<TaskId> {
        Ok(step.index.load(self.store.lookup(step.index).task(name)?)?.id)
    }

    pub fn note(&self, target: &Target, note: &Note) -> Result<Task> {
        let target = &target.writing(&["note"]);
        self.write(target, Fallback::Create, |_| Ok(vec![note.clone().into()]))
    }

    pub fn edit(&self, target: &Target, edit: &Edit) -> Result<Task> {
        let target = &target.writing(&["edited", "aimed", "planned", "labeled", "unlabeled"]);
        if let Some(label) = edit.add_labels.iter().find(|label| edit.remove_labels.contains(label))
        {
            return Err(Error::invalid(
                format!("the label {label:?} is both added and removed"),
                "give it once",
            ));
        }
        // The write says what is wrong with a name.
        let moved = edit.parent.as_ref().and_then(|_| self.pin(target, Fallback::Fail).ok());
        let mut bar = moved.map(|(it, _)| self.bar_to_moving(it.id)).transpose()?.flatten();
        let mut old = None;
        let task = self.write(target, Fallback::Create, |step| {
            old = step.state.record.onto.clone();
            let drafts = self.edits(step, edit)?;
            let bar = bar.take_if(|_| drafts.iter().any(|it| it.change.sets_parent()));
            bar.map_or(Ok(drafts), |refusal| Err(refusal.into()))
        })?;
        if edit.parent.is_some() && !task.changed_nothing {
            self.hold_moved(task.id)?;
            self.settle()?;
        }
        if let Some(onto) = task.onto.as_ref().filter(|_| edit.onto.is_some()) {
            self.pass_onto_down(task.id, &old, onto)?;
        }
        Ok(task)
    }

    fn edits(&self, step: &Step, edit: &Edit) -> Result<Vec<Draft>> {
        let parent = edit
            .parent
            .as_deref()
            .map(|name| (!name.is_empty()).then(|| self.other_task(step, name)).transpose())
            .transpose()?;
        let scope = edit.scope.as_deref().map(|paths| self.scope_from_top(paths)).transpose()?;
        let edited = Edited {
            title: edit.title.clone(),
            body: edit.body.clone(),
            priority: edit.priority,
            scope,
            parent,
        }
        .news_to(step.state);
        if let Some(Some(parent)) = edited.as_ref().and_then(|edited| edited.parent) {
            refuse_cycle(step, parent, step.task)?;
        }

        let mut labels = step.state.brief.labels.clone();
        let mut drafts = Vec::from_iter(edited.map(Draft::from));
        let onto = edit.onto.as_deref().map(|name| self.branch_to_land_on(name)).transpose()?;
        let onto = onto.filter(|onto| step.state.record.onto.as_ref() != Some(onto));
        if onto.is_some() && step.state.brief.stage == Some(Stage::Landed) {
            return Err(Error::invalid(
                "the task has landed, so the branch that it lands on is settled",
                "start another task with `--onto`, and cherry-pick the work there",
            ));
        }
        drafts.extend(onto.map(|onto| Aimed { onto }.into()));
        let mut planned = edit.planning.clone();
        if let Some(Some(name)) = planned.assignee.as_mut().filter(|it| it.as_deref() == Some(ME)) {
            *name = self.store.identity().reader().email;
        }
        drafts.extend(planned.news_to(step.state).map(Draft::from));
        drafts.extend(
            edit.remove_labels
                .iter()
                .filter(|label| labels.remove(*label))
                .map(|label| Unlabeled { label: label.clone() }.into()),
        );
        drafts.extend(
            edit.add_labels
                .iter()
                .filter(|label| labels.insert((*label).clone()))
                .map(|label| Labeled { label: label.clone() }.into()),
        );
        Ok(drafts)
    }

    pub fn add_need(&self, target: &Target, other: &str) -> Result<Task> {
        let target = &target.writing(&["need_added"]);
        self.write(target, Fallback::Create, |step| {
            let task = self.other_task(step, other)?;
            if step.state.brief.needs.contains(&task) {
                return Ok(Vec::new());
            }
            refuse_cycle(step, step.task, task)?;
            Ok(vec![NeedAdded { task }.into()])
        })
    }

    pub fn remove_need(&self, target: &Target, other: &str) -> Result<Task> {
        let target = &target.writing(&["need_removed"]);
        self.write(target, Fallback::Fail, |step| {
            let needs = &step.state.brief.needs;
            let task = self.store.lookup(step.index).task(other).or_else(|error| {
                pick_by_prefix("need", other, needs.iter().copied(), |&need| need).or(Err(error))
            })?;
            Ok(Vec::from_iter(needs.contains(&task).then(|| NeedRemoved { task }.into())))
        })
    }

    pub fn adopt(&self, target: &Target, force: bool) -> Result<Task> {
        let target = &target.writing(&["bound"]);
        if force && target.expect.is_none() {
            self.note_predecessor();
        }
        let transaction = self.transaction()?;
        let choose = |index: &Index| {
            self.subject(index, &transaction.checkout, target.task.as_deref(), Fallback::Fail)
        };
        let task = transaction.append(target, choose, |step| {
            let brief = &step.state.brief;
            brief.expect_unclosed("adopt")?;
            let holders = self.store.bindings().tasks_at(step.index, &transaction.checkout)?;
            if let Some(holder) = holders.iter().find(|row| row.id != step.task && !force) {
                return Err(Refusal::KeyHeld { holder: holder.id }.into());
            }
            let is_settled =
                brief.binding.as_ref().is_some_and(|own| transaction.checkout.holds(own))
                    && step.state.record.trail.is_worker(&transaction.actor)
                    && brief.binding_at(step.now) == brief.binding.as_ref()
                    && !step.state.record.is_disputed(crate::model::Field::Binding);
            Ok(Vec::from_iter((!is_settled).then(|| Bound::to(&transaction.key).into())))
        })?;
        if force {
            transaction.unbind_others(task)?;
        }
        Ok(self.noting_work(transaction.finish(task)?))
    }

    /// Binds here the unclosed tasks of a key that is no more.
    pub fn rebind(&self, old: &Key) -> Result<()> {
        let transaction = self.transaction()?;
        for row in self.store.index(|index| index.linked(Link::Key, old.lookup_name()))? {
            let bind = |_: &Step| Ok(vec![Bound::to(&transaction.key).into()]);
            transaction.append(&Target::current(), |_| Ok(Subject::Existing(row.id)), bind)?;
        }
        Ok(())
    }

    pub fn reopen(&self, target: &Target) -> Result<Task> {
        let (target, here) =
            (&target.writing(&["reopened", "unbound"]), self.store.bindings().here()?);
        let task = self.write(target, Fallback::LastClosed, |step| {
            step.state.expect_status("reopen", &[Status::Closed], step.now)?;
            super::settle::expect_to_stay_open(step)?;
            let queued = step.state.brief.binding.as_ref().is_some_and(|it| !here.holds(it));
            self.reopening(step, Reopened { queued, ..Reopened::default() })
        })?;
        Ok(self.settling(task))
    }

    /// `reopened`, after giving up a branch that another task has taken since.
    pub(super) fn reopening(&self, step: &Step, reopened: Reopened) -> Result<Vec<Draft>> {
        let mut drafts = vec![reopened.into()];
        // A teammate's task may have a branch of the same name.
        if let Some(Binding { key, by, .. }) = &step.state.brief.binding {
            let rows = step.index.linked(Link::Key, key.lookup_name())?;
            if rows.iter().filter(|row| row.id != step.task).any(|row| {
                row.brief
                    .binding_at(step.now)
                    .is_some_and(|other| other.key == *key && other.by == *by)
            }) {
                drafts.insert(0, Unbound { key: key.clone() }.into());
            }
        }
        Ok(drafts)
    }
}

/// Refuses to make `waiter` wait for `awaited` if that already waits for it.
pub fn refuse_cycle(step: &Step, waiter: TaskId, awaited: TaskId) -> Result<()> {
    let back = if waiter == awaited {
        Some(vec![waiter])
    } else {
        step.index.wait_chain(awaited, waiter, false)?
    };
    match back {
        Some(chain) => Err(Refusal::Cycle([waiter].into_iter().chain(chain).collect()).into()),
        None => Ok(()),
    }
}
