//! The path that every write takes: read the tip, check the rules, write, compare-and-swap.

use super::Tasks;
use super::show::Related;
use crate::error::Fault;
use crate::git::refs;
use crate::model::binding::{Bound, Key, Renamed, Unbound};
use crate::model::details::Opened;
use crate::model::evidence::Required;
use crate::model::secrets::Values;
use crate::model::{Actor, EventId, IdPrefix, State, Task, TaskId, Timestamp, limits, text};
use crate::settings::committed_team_file;
use crate::store::index::Index;
use crate::store::{
    CheckoutBinding, Draft, FoundEvent, Joined, LoadedTask, LogBuilder, Main, Move, Store,
    Variables, Writer, keeps_moving,
};
use crate::{Code, Error, Result};

/// Our own writers take turns, so only another program's can make an attempt fail.
const ATTEMPTS: usize = 200;

/// The task that a write goes to, and the conditions on it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Target {
    /// An id, a unique prefix of one, a branch, or an imported task's old id. `None` is the
    /// checkout's current task.
    pub task: Option<String>,
    /// Write only if the task is still at this revision.
    pub expect: Option<String>,
    /// The id of the event to write. If it is already there nothing is written, so a retry is safe.
    pub event_id: Option<EventId>,
    /// The kinds that the event can be of, by which a retry is told from an id that was used again.
    pub(crate) kinds: &'static [&'static str],
    /// The time of a command that writes to several tasks, by which `undo` knows it for one.
    pub(crate) at: Option<Timestamp>,
}

impl Target {
    /// The checkout's current task.
    pub fn current() -> Self {
        Self::default()
    }

    /// The task that `name` finds.
    pub fn task(name: impl ToString) -> Self {
        Self { task: Some(name.to_string()), ..Self::default() }
    }

    pub(crate) fn writing(&self, kinds: &'static [&'static str]) -> Self {
        Self { kinds, ..self.clone() }
    }
}

/// What a command falls back on when it names no task and the checkout has none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fallback {
    Fail,
    Create,
    /// The task that was closed last on this branch, unless that is main.
    ClosedBranchOrCreate,
    LastClosed,
    LapsedClaim,
}

pub enum Subject {
    Existing(TaskId),
    /// The checkout's first task, which comes into being with the write.
    Implicit,
    /// A task that the write's own events open.
    New,
}

/// The moment at which a rule is checked.
pub struct Step<'a> {
    pub index: &'a Index<'a>,
    pub task: TaskId,
    pub state: &'a State,
    pub now: Timestamp,
}

/// The commits of one write, before its ref moves.
struct Staged {
    step: Move,
    /// Whether the task is then bound here.
    is_bound_here: bool,
    has_masked: bool,
}

/// One turn at the writers' lock.
pub struct Transaction<'a> {
    tasks: &'a Tasks,
    writer: Writer<'a>,
    pub actor: Actor,
    pub checkout: CheckoutBinding,
    pub key: Key,
    /// The time of all its events.
    now: Timestamp,
    /// The process's own. To search the checkout for `.env` files would slow every write.
    secrets: Values,
}

impl Tasks {
    pub fn transaction(&self) -> Result<Transaction<'_>> {
        let secrets = Variables::of_process().made_up_secrets();
        let writer = self.store.writer()?;
        let actor = writer.actor()?;
        let checkout = self.store.bindings().here()?;
        let key = checkout.key.clone().expect("the checkout has an id by now");
        Ok(Transaction { tasks: self, writer, actor, checkout, key, now: self.now(), secrets })
    }

    /// Appends what `decide` returns to one task.
    pub fn write(
        &self,
        target: &Target,
        fallback: Fallback,
        mut decide: impl FnMut(&Step) -> Result<Vec<Draft>>,
    ) -> Result<Task> {
        let transaction = self.transaction()?;
        let mut opened_after = None;
        let choose = |index: &Index| {
            self.expect_one_meant(index, &transaction.checkout, target)?;
            let subject =
                self.subject(index, &transaction.checkout, target.task.as_deref(), fallback)?;
            opened_after = match subject {
                Subject::Implicit => {
                    self.former_task_at(index, &transaction.checkout)?.map(Box::new)
                }
                _ => None,
            };
            Ok(subject)
        };
        let mut changed_nothing = true;
        let decide =
            |step: &Step| decide(step).inspect(|drafts| changed_nothing = drafts.is_empty());
        let task = transaction.append(target, choose, decide)?;
        let task = Task { opened_after, changed_nothing, ..transaction.finish(task)? };
        // It may have ended what kept a heading from following its tasks.
        Ok(if task.children.is_empty() { task } else { self.settling(task) })
    }

    /// Refuses a write that names no task, where several agents have claims and none is the caller.
    pub fn expect_one_meant(
        &self,
        index: &Index,
        checkout: &CheckoutBinding,
        target: &Target,
    ) -> Result<()> {
        if target.task.is_some() {
            return Ok(());
        }
        let mut current = self.store.bindings().current(index, checkout)?;
        if current.task.is_none() && checkout.is_main() {
            let claims = self.store.bindings().claims_of_session(index)?;
            current.rivals = claims.iter().map(|row| row.id).filter(|_| claims.len() > 1).collect();
        }
        match current.rivals[..] {
            [] => Ok(()),
            _ => {
                Err(Fault::WhichClaim(current.task.into_iter().chain(current.rivals).collect())
                    .into())
            }
        }
    }

    pub fn subject(
        &self,
        index: &Index,
        checkout: &CheckoutBinding,
        name: Option<&str>,
        fallback: Fallback,
    ) -> Result<Subject> {
        let store = &self.store;
        let found = match (name, fallback) {
            (Some(name), _) => Some(store.lookup(index).task(name)?),
            (None, _) if let Some(task) = self.task_here(index, checkout)? => Some(task),
            (None, Fallback::Create) => return Ok(Subject::Implicit),
            (None, Fallback::ClosedBranchOrCreate) => {
                let is_own = checkout.key.as_ref().is_some_and(|key| key.own_branch().is_some());
                let closed = store.bindings().last_closed_task(index, checkout)?.filter(|_| is_own);
                return Ok(closed.map_or(Subject::Implicit, Subject::Existing));
            }
            (None, Fallback::LastClosed) => store.bindings().last_closed_task(index, checkout)?,
            (None, Fallback::LapsedClaim) => store.bindings().lapsed_task(index, checkout)?,
            (None, Fallback::Fail) => None,
        };
        Ok(Subject::Existing(found.ok_or(Fault::NoCurrentTask)?))
    }

    /// The task that `name` finds, or the checkout's.
    pub fn load(
        &self,
        index: &Index,
        checkout: &CheckoutBinding,
        name: Option<&str>,
        fallback: Fallback,
    ) -> Result<LoadedTask> {
        match self.subject(index, checkout, name, fallback)? {
            Subject::Existing(task) => index.load(task),
            _ => Err(Fault::NoCurrentTask.into()),
        }
    }

    /// The task that already holds the target's event, if this write is a retry.
    pub fn earlier_attempt(&self, index: &Index, target: &Target) -> Result<Option<TaskId>> {
        let Some(id) = target.event_id else { return Ok(None) };
        let holders = self.store.lookup(index).events(&id.to_string())?;
        let named =
            target.task.as_deref().map(|name| self.store.lookup(index).task(name)).transpose()?;
        let is_this_write = |found: &&FoundEvent| {
            named.is_none_or(|named| named == found.task)
                && target.kinds.contains(&found.kind.as_str())
        };
        match (holders.iter().find(is_this_write), holders.first()) {
            (None, Some(other)) => Err(id_in_use(id, other.task)),
            (found, _) => Ok(found.map(|found| found.task)),
        }
    }

    pub fn show_earlier_attempt(&self, target: &Target) -> Result<Option<Task>> {
        let task = self.store.index(|index| self.earlier_attempt(index, target))?;
        task.map(|task| self.show(Some(&task.to_string()))).transpose()
    }

    /// Settles which task a write goes to, for one that has long work to do before it.
    pub fn pin(&self, target: &Target, fallback: Fallback) -> Result<(LoadedTask, Target)> {
        let checkout = self.store.bindings().here()?;
        let task = self.store.index(|index| {
            self.expect_one_meant(index, &checkout, target)?;
            self.load(index, &checkout, target.task.as_deref(), fallback)
        })?;
        let target = Target { task: Some(task.id.to_string()), ..target.clone() };
        Ok((task, target))
    }

    pub fn event_id(&self, target: &Target) -> EventId {
        target.event_id.unwrap_or_else(|| self.environment().new_event_id())
    }

    pub fn default_requirements(&self) -> Result<Vec<Draft>> {
        let (settings, mut drafts) = (self.store.settings(), Vec::new());
        let has_rules =
            |main: Main| committed_team_file(self.repo(), main.commit).is_ok_and(|it| it.is_some());
        for name in settings.default_requirements()? {
            let by_rules = settings.is_teams_requirement(&name)?
                && self.main().ok().flatten().is_some_and(has_rules);
            drafts.push(Required { name, by_rules }.into());
        }
        Ok(drafts)
    }
}

impl Transaction<'_> {
    pub fn store(&self) -> &Store {
        &self.tasks.store
    }

    /// Both closures run again after a lost race, against the new tip. The first of the drafts
    /// gets the target's event id. If there are none, nothing is written.
    pub fn append(
        &self,
        target: &Target,
        mut choose: impl FnMut(&Index) -> Result<Subject>,
        mut decide: impl FnMut(&Step) -> Result<Vec<Draft>>,
    ) -> Result<TaskId> {
        let mut last = None;
        for _ in 0..ATTEMPTS {
            let (task, step) = self.store().index(|index| {
                self.tasks.repo().objects.discard();
                match self.tasks.earlier_attempt(index, target)? {
                    Some(task) => Ok((task, None)),
                    None => self.prepare(index, target, choose(index)?, &mut decide),
                }
            })?;
            let Some(Staged { step, is_bound_here, has_masked }) = step else { return Ok(task) };
            if self.writer.advance(&[step])? == [true] {
                if has_masked {
                    self.tasks.environment().tell_of_masking();
                }
                if is_bound_here {
                    self.store().bindings().note_recent(&self.key, task);
                }
                return Ok(task);
            }
            last = Some(task);
        }
        Err(keeps_moving(last.expect("there was an attempt")))
    }

    /// As [`Self::append`] for many tasks, with one wait for the disk. Returns those that refused.
    pub fn append_to_each(
        &self,
        tasks: &[TaskId],
        mut decide: impl FnMut(&Step) -> Result<Vec<Draft>>,
    ) -> Result<Vec<(TaskId, Error)>> {
        let (target, mut refused) = (Target::current(), Vec::new());
        let staged = self.store().index(|index| {
            self.tasks.repo().objects.discard();
            let mut moves = Vec::new();
            refused.clear();
            for &task in tasks {
                match self.prepare(index, &target, Subject::Existing(task), &mut decide) {
                    Ok((_, step)) => moves.extend(step),
                    Err(error) if error.code() == Code::Storage => return Err(error),
                    Err(error) => refused.push((task, error)),
                }
            }
            Ok(moves)
        })?;
        if staged.iter().any(|staged| staged.has_masked) {
            self.tasks.environment().tell_of_masking();
        }
        let moves = Vec::from_iter(staged.into_iter().map(|staged| staged.step));
        for (step, _) in moves.iter().zip(self.writer.advance(&moves)?).filter(|(_, won)| !won) {
            self.append(&target, |_| Ok(Subject::Existing(step.task)), &mut decide)?;
        }
        Ok(refused)
    }

    /// Stages the commits, if there are any to write.
    fn prepare(
        &self,
        index: &Index,
        target: &Target,
        subject: Subject,
        decide: &mut impl FnMut(&Step) -> Result<Vec<Draft>>,
    ) -> Result<(TaskId, Option<Staged>)> {
        let (repo, environment) = (self.tasks.repo(), self.tasks.environment());
        let now = target.at.unwrap_or(self.now);
        // A retry on another clone must make the same task.
        let new_id = || {
            target.event_id.map_or_else(
                || environment.new_task_id(),
                |id| TaskId::derive(&[b"opened by", id.as_bytes()]),
            )
        };
        let mut log = match subject {
            Subject::Existing(task) => LogBuilder::on(&repo.objects, index.load(task)?),
            Subject::Implicit | Subject::New => LogBuilder::root(&repo.objects, new_id()),
        };
        log.values = Some(&self.secrets);
        let (task, old) = (log.task, log.tip);
        if old.is_none() && index.is_deleted(task)? {
            return Err(Fault::Deleted(task).into());
        }
        check_writable(&log, target)?;
        let push = |log: &mut LogBuilder, id: Option<EventId>, draft| {
            log.push(id.unwrap_or_else(|| environment.new_event_id()), now, &self.actor, draft)
        };
        for draft in self.prelude(&subject, &log.state, now)? {
            push(&mut log, None, draft)?;
        }
        let step = Step { index, task, state: &log.state, now };
        let drafts = decide(&step)?;
        if let Some(mark) = environment.mark() {
            if let Subject::Implicit = subject {
                environment.expect_outside_run("work outside its own worktree")?;
            }
            drafts.iter().try_for_each(|it| mark.expect_allowed(task, &log.state, &it.change))?;
        }
        for (actor, draft) in self.lease_events(&step, &drafts)? {
            log.push(environment.new_event_id(), now, &actor, draft)?;
        }
        let mut tip = None;
        for draft in drafts {
            log.state.check_room(&draft.change)?;
            tip = Some(push(&mut log, target.event_id.filter(|_| tip.is_none()), draft)?);
        }
        let is_bound_here =
            log.state.brief.binding_at(now).is_some_and(|binding| self.checkout.holds(binding));
        // A task that came into being is kept, even if the write itself had nothing to add.
        let tip = tip.or(log.tip.filter(|_| old.is_none()));
        let staged = tip.map(|tip| Staged {
            step: Move { task, old: old.map(refs::RefTarget::Object), new: Joined::at(tip) },
            is_bound_here,
            has_masked: log.has_masked,
        });
        Ok((task, staged))
    }

    /// What goes before the write's own events: the opening of an implicit task, or a rename of
    /// its branch that the log does not know yet.
    fn prelude(&self, subject: &Subject, state: &State, now: Timestamp) -> Result<Vec<Draft>> {
        let key = self.key.clone();
        if let Subject::Implicit = subject {
            let folder = self.tasks.top().and_then(|top| top.file_name()).unwrap_or_default();
            let title =
                key.branch().map_or_else(|| format!("Work in {}", folder.display()), String::from);
            let opened = Opened {
                title: text::clip(&title, limits::TITLE_CHARS).into(),
                ..Opened::default()
            };
            return Ok([opened.into(), Bound::to(&key).into()]
                .into_iter()
                .chain(self.tasks.default_requirements()?)
                .collect());
        }
        let Some(binding) = state.brief.binding_at(now) else { return Ok(Vec::new()) };
        let key = match self.checkout.holds(binding) {
            true => Some(key),
            false => {
                self.store().bindings().branch_holding(binding)?.and_then(|checkout| checkout.key)
            }
        };
        let key = key.filter(|key| key.branch() != binding.key.branch());
        Ok(Vec::from_iter(key.map(|key| Renamed { from: binding.key.clone(), key }.into())))
    }

    /// Takes this checkout's key from every unclosed task but `keeper`.
    pub fn unbind_others(&self, keeper: TaskId) -> Result<()> {
        let holders =
            self.store().index(|index| self.store().bindings().tasks_at(index, &self.checkout))?;
        // After a retry the keeper may have been closed or displaced since.
        if holders.iter().all(|row| row.id != keeper) {
            return Ok(());
        }
        for task in holders.iter().map(|row| row.id).filter(|&task| task != keeper) {
            let unbind = |step: &Step| {
                Ok(Vec::from_iter(
                    step.state
                        .brief
                        .binding_at(step.now)
                        .map(|binding| Unbound { key: binding.key.clone() }.into()),
                ))
            };
            match self.append(&Target::current(), |_| Ok(Subject::Existing(task)), unbind) {
                // The keeper is current all the same, as the task that was written to last.
                Err(error) if matches!(error.fault(), Fault::Newer(_)) => {}
                result => drop(result?),
            }
        }
        Ok(())
    }

    /// Reads the task as the write left it, and only then lets the next writer in.
    pub fn finish(self, task: TaskId) -> Result<Task> {
        let related =
            self.store().index(|index| Related::read(index, index.load(task)?, self.now))?;
        drop(self.writer);
        self.tasks.describe(related, &self.checkout)
    }
}

pub fn check_writable(log: &LogBuilder, target: &Target) -> Result<()> {
    if log.state.record.needs_newer_reader {
        return Err(Fault::Newer(format!("task {}", log.task)).into());
    }
    check_revision(log.tip, target)
}

pub fn check_revision(tip: Option<crate::git::Oid>, target: &Target) -> Result<()> {
    let Some(expected) = target.expect.as_deref().map(str::to_lowercase) else { return Ok(()) };
    // With hyphens it is an event's id, given by mistake.
    let Some(prefix) = IdPrefix::parse(&expected).filter(|_| !expected.contains('-')) else {
        return Err(Error::invalid(
            format!("{expected:?} is not a revision"),
            "`git workit show` prints the task's revision",
        ));
    };
    let actual = tip.map_or_else(|| "none".into(), |tip| tip.to_string());
    if tip.is_some_and(|tip| prefix.matches(&tip)) {
        Ok(())
    } else {
        Err(Fault::RevisionConflict { expected, actual }.into())
    }
}

fn id_in_use(id: EventId, task: TaskId) -> Error {
    let message = format!("event {id} is another write, in task {}", task.short());
    Error::invalid(message, "give each write an event id of its own")
}
