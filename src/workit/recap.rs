//! Leaving agents on a plan, and what came of it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Inbox, InboxItem, Reason, Workit};
use crate::Result;
use crate::model::attempt::{Role, Usage};
use crate::model::lifecycle::Status;
use crate::model::stage::Stage;
use crate::model::text::some_of;
use crate::model::{Brief, Held, State, Summary, TaskId, Timestamp};
use crate::run::{self, Notifier, RunOptions, RunPlan, RunStatus, Stop, StoppedBy};
use crate::store::index::{Filter, Index};
use crate::tasks::Query;

const DAY: i64 = 24 * 3600 * 1000;

/// A task, with where it stands and what it has taken.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TaskRecap {
    /// Which.
    pub task: TaskId,
    /// What it is for.
    pub title: String,
    /// Why it is in the inbox, if it is.
    pub reason: Option<Reason>,
    /// What it waits for. It is stored text.
    pub detail: Option<String>,
    /// The command that deals with it, if it needs a person.
    pub command: Option<String>,
    /// How many attempts have counted, in its whole life.
    pub attempts: usize,
    /// What all its attempts and reviews took.
    #[serde(flatten)]
    pub usage: Usage,
}

/// How a run has left its tasks.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RunOutcome {
    /// Those that have landed meanwhile.
    pub landed: Vec<TaskRecap>,
    /// Those that a run has given up on.
    pub stuck: Vec<TaskRecap>,
    /// The others that are not closed.
    pub waiting: Vec<TaskRecap>,
    /// What this run's agents cost, if their host says.
    pub cost_usd: Option<f64>,
    /// Why it ended early, if it did.
    pub stopped_by: Option<StoppedBy>,
    /// The same, with the facts.
    #[serde(skip)]
    pub stop: Option<Stop>,
}

impl RunOutcome {
    /// Whether nothing is left, and nothing has gone wrong.
    pub fn is_complete(&self) -> bool {
        use StoppedBy::{Budget, Interrupt, Time};
        self.stuck.is_empty()
            && self.waiting.is_empty()
            && matches!(self.stopped_by, None | Some(Interrupt | Time | Budget))
    }
}

/// One sentence.
impl std::fmt::Display for RunOutcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [landed, stuck, waiting] = [&self.landed, &self.stuck, &self.waiting].map(Vec::len);
        write!(f, "{landed} landed, {stuck} stuck, {waiting} waiting")?;
        self.cost_usd.iter().try_for_each(|usd| write!(f, ", for ${usd:.2}"))
    }
}

/// Which part of the past to tell of.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RecapOptions {
    /// The default is a day ago.
    pub since: Option<Timestamp>,
    /// Only the tasks below this one.
    pub under: Option<String>,
}

/// What has happened lately, and what is left.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Recap {
    /// When it begins.
    pub since: Timestamp,
    /// Why this clone's latest run ended early, if it did since then.
    pub stop: Option<Stop>,
    /// What has landed since, in that order.
    pub landed: Vec<TaskRecap>,
    /// What a run has given up on, however long ago.
    pub stuck: Vec<TaskRecap>,
    /// The questions and blockers that wait for an answer.
    pub questions: Vec<TaskRecap>,
    /// The rest of the inbox.
    pub waiting: Vec<TaskRecap>,
    /// One for each flaky check.
    pub flaky: Vec<TaskRecap>,
    /// The other tasks that have had an attempt since.
    pub others: Vec<TaskRecap>,
    /// How many unclosed tasks are in none of these lists.
    pub left: usize,
    /// What the attempts and reviews since then took.
    #[serde(flatten)]
    pub usage: Usage,
}

impl Workit {
    /// Starts agents on the ready tasks, and checks, submits and lands what they leave, until
    /// nothing more can be done without a person. The environment's cancellation stops the agents,
    /// and releases their claims.
    ///
    /// ```
    /// use git_workit::{NewTask, RecapOptions, RunOptions};
    ///
    /// # let (workit, sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// sh("git config workit.agent.greeter.command 'echo hi > greeting'");
    /// # let workit = git_workit::Workit::open(workit.home())?;
    /// workit.add(&NewTask::new("Greet"))?;
    /// let mut options = RunOptions::default();
    /// options.agent = Some("greeter".into());
    /// assert!(workit.run(&options)?.is_complete());
    /// assert_eq!(workit.recap(&RecapOptions::default())?.landed[0].attempts, 1);
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn run(&self, options: &RunOptions) -> Result<RunOutcome> {
        // It is read first, since an agent could set it.
        let notifier = Notifier::of(&self.tasks);
        let run::Ended { tasks, usage, stop } = run::run(&self.tasks, options)?;
        let environment = self.tasks.environment().with_cancellation(Default::default());
        let after = Self::open_with(&self.tasks.dir, environment)?;
        let (mut landed, mut stuck, mut waiting) = (Vec::new(), Vec::new(), Vec::new());
        let filter =
            Filter { with_closed: true, among: Some(Vec::from_iter(tasks)), ..Filter::default() };
        for (summary, _, recap) in after.recaps(&filter, &after.inbox(None)?.items)? {
            match (summary.status, summary.stage, recap.reason) {
                (Status::Closed, Some(Stage::Landed), _) => landed.push(recap),
                (Status::Closed, ..) => {}
                (_, _, Some(Reason::Stuck)) => stuck.push(recap),
                _ => waiting.push(recap),
            }
        }
        waiting.sort_by_key(|it| (it.reason.is_none(), it.reason));
        let (cost_usd, stopped_by) = (usage.cost_usd, stop.as_ref().map(|it| it.by));
        let outcome = RunOutcome { landed, stuck, waiting, cost_usd, stopped_by, stop };
        let why = outcome.stop.iter().map(|it| format!(" It stopped early: {}", it.message));
        let text = format!("The run has ended: {outcome}.{}", String::from_iter(why));
        if let Some((Err(detail), tell)) = notifier.map(|it| it.tell(&text)).zip(options.on_event) {
            tell(&run::RunEvent { kind: run::RunEventKind::Note, task: None, detail });
        }
        Ok(outcome)
    }

    /// What [`Self::run`] would begin with. It changes nothing.
    pub fn plan_run(&self, options: &RunOptions) -> Result<RunPlan> {
        run::plan(&self.tasks, options)
    }

    /// The runs that are going on, here or in another clone.
    pub fn runs(&self) -> Result<Vec<RunStatus>> {
        run::runs(&self.tasks)
    }

    /// The answer of `git workit report`.
    pub fn recap(&self, options: &RecapOptions) -> Result<Recap> {
        self.recap_with(&self.inbox(None)?, options)
    }

    /// The same, for a caller that has the whole inbox already.
    pub fn recap_with(&self, inbox: &Inbox, options: &RecapOptions) -> Result<Recap> {
        let since = options.since.unwrap_or(self.now().plus_millis(-DAY));
        let query = Query { under: options.under.clone(), ..Query::default() };
        let (inbox, store) = (&inbox.items, &self.tasks.store);
        let (among, unclosed) = store.index(|index| {
            let scope = self.tasks.filter(index, &query)?;
            let ids = |filter: Filter, fits: fn(&Brief) -> bool| -> Result<BTreeSet<_>> {
                let rows = index.list(&filter, self.now())?.rows.into_iter();
                Ok(rows
                    .filter(|it| !it.brief.is_heading && fits(&it.brief))
                    .map(|it| it.id)
                    .collect())
            };
            let has_news = |it: &Brief| it.turn.is_some() || it.stage.is_some();
            let listed = Some(inbox.iter().map(|it| it.task.id).collect());
            let all = Filter { with_closed: true, ..scope.clone() };
            let mut among = ids(Filter { changed_since: Some(since), ..all.clone() }, has_news)?;
            among.extend(ids(Filter { among: listed, ..all }, |_| true)?);
            Ok((among, ids(scope, |_| true)?))
        })?;
        let mut recap = Recap {
            since,
            stop: run::last_stop(&self.tasks).filter(|it| it.at >= since),
            landed: Vec::new(),
            stuck: Vec::new(),
            questions: Vec::new(),
            waiting: Vec::new(),
            flaky: Vec::new(),
            others: Vec::new(),
            left: unclosed.len(),
            usage: Usage::default(),
        };
        let filter =
            Filter { with_closed: true, among: Some(Vec::from_iter(among)), ..Filter::default() };
        for (summary, times, task) in self.recaps(&filter, inbox)? {
            let flaky =
                inbox.iter().filter(|it| it.reason == Reason::Flaky && it.task.id == summary.id);
            recap.flaky.extend(flaky.map(|item| task.clone().for_item(item)));
            let recent = times.attempts.iter().filter(|(at, _)| *at >= since).map(|(_, it)| *it);
            let recent = recent.reduce(Usage::plus);
            recap.usage = recap.usage.plus(recent.unwrap_or_default());
            let list = match task.reason {
                Some(Reason::Stuck) => &mut recap.stuck,
                Some(Reason::Question | Reason::Blocked) => &mut recap.questions,
                Some(_) => &mut recap.waiting,
                None if summary.stage == Some(Stage::Landed) && times.closed >= Some(since) => {
                    &mut recap.landed
                }
                None if recent.is_some() => &mut recap.others,
                None => continue,
            };
            list.push(task);
            recap.left -= usize::from(unclosed.contains(&summary.id) && recap.left > 0);
        }
        recap.waiting.sort_by_key(|it| it.reason);
        Ok(recap)
    }

    /// The earliest to change come first.
    fn recaps(
        &self,
        filter: &Filter,
        inbox: &[InboxItem],
    ) -> Result<Vec<(Summary, Times, TaskRecap)>> {
        let items = inbox.iter().filter(|it| it.reason != Reason::Flaky);
        let refusals = run::last_refusals(&self.tasks);
        let items = BTreeMap::from_iter(items.map(|it| (it.task.id, it)));
        self.tasks.store.index(|index| {
            let rows = index.list(filter, self.now())?.rows;
            let recap = |summary: Summary| {
                let state = index.snapshot(summary.id)?.state;
                let turns = state.record.turns.iter();
                let attempts = Vec::from_iter(
                    turns.filter_map(|it| Some((it.started_at, it.attempt.as_ref()?.usage))),
                );
                let mut task = TaskRecap {
                    task: summary.id,
                    title: summary.title.clone(),
                    reason: None,
                    detail: standing(index, &summary, &state)?,
                    command: None,
                    attempts: state
                        .record
                        .attempts(Role::Worker)
                        .filter(|(_, it)| it.counts())
                        .count(),
                    usage: attempts.iter().map(|it| it.1).sum(),
                };
                if let Some(item) = items.get(&summary.id) {
                    task = task.for_item(item);
                }
                if let Some(why) =
                    refusals.get(&summary.revision).filter(|_| task.reason == Some(Reason::ToLand))
                {
                    (task.reason, task.detail) = (Some(Reason::Held), Some(why.clone()));
                }
                Ok((summary, Times { attempts, closed: state.brief.closure.map(|it| it.at) }, task))
            };
            self.tasks.summarise(index, rows)?.into_iter().rev().map(recap).collect()
        })
    }
}

struct Times {
    /// When each attempt or review began, and what it took.
    attempts: Vec<(Timestamp, Usage)>,
    closed: Option<Timestamp>,
}

impl TaskRecap {
    fn for_item(self, item: &InboxItem) -> Self {
        Self {
            reason: Some(item.reason),
            detail: item.detail.clone(),
            command: Some(item.command.clone()),
            ..self
        }
    }
}

/// For a task that needs no person.
fn standing(index: &Index, task: &Summary, state: &State) -> Result<Option<String>> {
    let needs = Vec::from_iter(index.unmet_needs(task.id)?.iter().map(TaskId::short));
    Ok(Some(match (&task.claim, task.status, task.held) {
        _ if task.stage == Some(Stage::Landed) && task.outcome.is_some() => return Ok(None),
        _ if let Some(outcome) = task.outcome => format!("it is closed as {outcome}"),
        (_, Status::Paused, _) => "it is paused".into(),
        (Some(claim), ..) if claim.holder.run().is_some() => "a run is at it".into(),
        (Some(claim), ..) => format!("{} has it", claim.holder),
        (_, _, Some(Held::Needs)) => format!("it needs {}", some_of(&needs, 3)),
        (_, _, Some(Held::Deferred)) => "it is deferred".into(),
        (_, _, Some(Held::Children)) => "it waits for its children".into(),
        (_, _, Some(Held::Parent)) => "it waits with its parent".into(),
        (_, Status::Active, _) if state.record.last_run.is_none() => "somebody has begun it".into(),
        _ if state.record.is_proposed && state.record.last_run.is_none() => {
            "an agent has proposed it; the next run takes it".into()
        }
        _ => "it is ready".into(),
    }))
}
