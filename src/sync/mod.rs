//! Exchanging task logs with a remote: list, fetch what differs, validate, merge, push, retry.

mod pull;
mod push;
mod report;
mod route;

use std::collections::BTreeMap;
use std::time::Duration;

use self::report::Tally;
pub use self::report::{Rejection, SyncReport};
pub use self::route::Route;
use self::route::logged;
use crate::error::Fault;
use crate::git::remote::{Remote, Url};
use crate::git::{self, Objects, Runner};
use crate::model::{TaskId, secrets};
use crate::os::OrLog as _;
use crate::store::{Store, TASKS, Tips, task_of};
use crate::{Error, Result};

/// Some pusher wins every round, so this many can race on one task.
const ROUNDS: usize = 40;
/// Set for our pushes, so that a `pre-push` hook that syncs does not call itself for ever.
const SYNCING: &str = "WORKIT_SYNCING";

/// A ref that cannot be written looks like a lost race, except that nobody wins it. After this many
/// rounds in which the remote's tips stay the same, there is taken to be no race.
pub const STILL_ROUNDS: usize = 3;
pub const NOT_KEPT: &str = "the remote accepted the push but does not list it, so no other clone \
    can fetch it; the host may hide refs/workit (uploadpack.hideRefs) or drop it";

/// Which way tasks go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Direction {
    /// In and out.
    #[default]
    Both,
    /// In only.
    Fetch,
    /// Out only. A task that changed on both sides is still merged, since it could not go otherwise.
    Push,
}

/// How to sync.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct SyncOptions<'a> {
    /// A remote's name, a URL or a bundle. The default is `workit.remote`, else the remote that
    /// this clone syncs tasks with, else the main branch's, `origin` or the only one.
    pub remote: Option<String>,
    /// Which way tasks go.
    pub direction: Direction,
    /// Count what would happen, and change nothing.
    pub dry_run: bool,
    /// For a `pre-push` hook: the URL that code is being pushed to. A clone that has not published
    /// tasks yet does not begin to with a push that goes elsewhere.
    pub code_url: Option<String>,
    /// Told what is going on, a line at a time.
    pub progress: Option<&'a dyn Fn(&str)>,
}

/// One conversation with one of a remote's repositories.
pub struct RemoteSync<'a> {
    store: &'a Store,
    /// Where fetched and merged commits go: a scratch folder in a dry run.
    objects: &'a Objects,
    pub remote: Remote<'a>,
    route: &'a Route,
    /// What its tips are kept under, and errors call it.
    name: String,
    /// Where pushes go.
    push_url: &'a Url,
    direction: Direction,
    dry_run: bool,
    /// The remote's tips as last seen.
    seen: Tips,
    tally: Tally,
}

pub fn sync(store: &Store, options: &SyncOptions) -> Result<SyncReport> {
    if store.environment().git().from_process && std::env::var_os(SYNCING).is_some() {
        tracing::debug!("a sync's own hook asked for a sync");
        return Ok(SyncReport::default());
    }
    store.environment().check_cancelled()?;
    let route = Route::choose(store, options)?;
    let scratch = options.dry_run.then(|| store.repo().scratch()).transpose()?;
    let (objects, git) =
        scratch.as_ref().map_or((&store.repo().objects, &store.repo().git), |scratch| {
            (&scratch.objects, &scratch.git)
        });
    let mut tally = Tally::default();
    for (n, (only, direction)) in route.visits(store).into_iter().enumerate() {
        let options = SyncOptions { direction, ..options.clone() };
        let sync = RemoteSync::new(store, objects, git, &route, only, &options)?;
        if n == 0 || !sync.is_idle_copy()? {
            tally.add(sync.finish()?);
        }
    }
    if route.is_named && route.direction != Direction::Fetch && !options.dry_run {
        store.remotes().history().note_choice(&route.name);
    }
    Ok(tally.report(store, &route.name, options.dry_run))
}

impl<'a> RemoteSync<'a> {
    /// With `only`, one of the route's push URLs, it both reads and writes there.
    pub fn new(
        store: &'a Store,
        objects: &'a Objects,
        git: &Runner,
        route: &'a Route,
        only: Option<&'a Url>,
        options: &SyncOptions<'a>,
    ) -> Result<Self> {
        let config = &store.repo().config;
        let mut remote = store.repo().remote(git, &route.name, only, TASKS);
        let elsewhere = only.filter(|url| !url.is_same_repository(&route.urls.fetch));
        let name = elsewhere.map_or_else(|| route.name.clone(), Url::to_string);
        remote.push_marker = Some(SYNCING);
        remote.push_options = config.strings("workit.sync.pushOption");
        remote.runs_pre_push = config.boolean("workit.sync.verify")?.unwrap_or(false);
        remote.progress = options.progress.unwrap_or(&|_| {});
        remote.silence_limit =
            (!store.environment().interactive).then_some(store.settings().silence_limit()?);
        Ok(Self {
            seen: store.remote_tips().on(&name),
            direction: options.direction,
            dry_run: options.dry_run,
            store,
            objects,
            remote,
            name,
            route,
            push_url: only.unwrap_or(&route.urls.push[0]),
            tally: Tally::default(),
        })
    }

    /// Whether the remote, and also this further push URL of it, were last seen to hold our tips.
    fn is_idle_copy(&self) -> Result<bool> {
        let ours = self.store.tasks().tips()?;
        let holds_ours =
            |tips: &Tips| ours.iter().all(|(task, ours)| tips.get(task).copied() == ours.id());
        Ok(self.route.direction == Direction::Both
            && holds_ours(&self.seen)
            && holds_ours(&self.store.remote_tips().on(&self.route.name)))
    }

    /// Runs the conversation, and keeps what it has learned even if it fails part way.
    fn finish(mut self) -> Result<Tally> {
        let before = self.seen.clone();
        let outcome = self.run();
        self.store.repo().objects.discard();
        for (task, reason) in &self.tally.rejected {
            tracing::debug!("task {task} is set aside: {}", secrets::mask(reason));
        }
        if let Err(error) = &outcome {
            tracing::debug!("the sync stopped: {}", secrets::mask(&error.to_string()));
        }
        let tips_changed = self.seen != before;
        let has_answered = outcome.is_ok() || tips_changed || !self.tally.pushed.is_empty();
        if has_answered && !self.dry_run {
            self.record(tips_changed);
        }
        if !self.tally.pushed.is_empty() {
            self.tally.published_to.push(self.push_url.to_string());
        }
        outcome.map(|()| self.tally)
    }

    fn record(&self, tips_changed: bool) {
        let history = self.store.remotes().history();
        if self.tally.pushed.is_empty() {
            history.note_contact(&self.route.name);
        } else {
            history.note_choice(&self.route.name);
        }
        if tips_changed {
            self.store.remote_tips().record(&self.name, &self.seen);
        }
    }

    fn run(&mut self) -> Result<()> {
        let mut raced = BTreeMap::<TaskId, String>::new();
        let (mut last, mut still_rounds) = (None, 0);
        for round in 0..ROUNDS {
            let (theirs, outgoing) = self.pull()?;
            tracing::debug!(
                listed = theirs.len(),
                fetched = self.tally.fetched.len(),
                merged = self.tally.merged.len(),
                to_push = outgoing.len(),
                push_url = logged(self.push_url),
                "round {}",
                round + 1
            );
            still_rounds = if last.as_ref() == Some(&theirs) { still_rounds + 1 } else { 0 };
            if still_rounds == STILL_ROUNDS {
                for (_, reason) in raced.iter_mut().filter(|(task, _)| !theirs.contains_key(task)) {
                    *reason = format!("{reason}; it lists no such ref, so it may hide refs/workit");
                }
                break;
            }
            if self.direction == Direction::Fetch {
                return Ok(());
            }
            if !outgoing.is_empty() {
                self.check_chosen(&theirs)?;
            }
            raced = self.push(outgoing, &theirs)?;
            if raced.is_empty() {
                return Ok(());
            }
            for (task, reason) in &raced {
                tracing::debug!("task {task} lost a race: {}", secrets::mask(reason));
            }
            last = Some(theirs);
            self.back_off(round);
        }
        self.tally.rejected.extend(raced);
        Ok(())
    }

    /// Fails unless tasks may be published here.
    fn check_chosen(&self, theirs: &Tips) -> Result<()> {
        let Some(doubt) = self.route.doubt(self.store, theirs) else { return Ok(()) };
        if !self.dry_run {
            self.store.remotes().history().note_question(&self.route.name);
        }
        Err(self.route.unchosen(&doubt))
    }

    /// Keeps racers from meeting again in step.
    pub fn back_off(&self, round: usize) {
        let jitter = u64::from((self.store.environment().random)()[0]);
        std::thread::sleep(Duration::from_micros(jitter * 100 * (round as u64 + 1).min(10)));
    }

    pub fn list(&self) -> Result<Tips> {
        (self.remote.progress)("Listing the remote's tasks");
        let refs = self.remote.list().map_err(|error| self.unreachable(error))?;
        Ok(refs.into_iter().filter_map(|(name, tip)| Some((task_of(&name)?, tip))).collect())
    }

    /// The tips after a push that was accepted. Failing to get them does not undo that push.
    pub fn list_again(&self) -> Result<Option<Tips>> {
        let tips = self.list();
        self.store.environment().check_cancelled()?;
        Ok(tips.or_log("confirming a push"))
    }

    /// Why a task was set aside, if it was.
    pub fn rejection(&self, task: TaskId) -> Option<&String> {
        self.tally.rejected.get(&task)
    }

    /// Notes the push of a claim, which does not choose where other tasks go.
    pub fn record_push(mut self, task: TaskId, tip: git::Oid) {
        self.seen.insert(task, tip);
        self.record(true);
    }

    pub fn failed(&self, reason: &str) -> Error {
        Fault::Remote { remote: secrets::mask(&self.name), reason: secrets::mask(reason) }.into()
    }

    fn unreachable(&self, error: git::Error) -> Error {
        match error {
            git::Error::Io { .. } | git::Error::Cancelled => error.into(),
            git::Error::Command { stderr, .. } => self.failed(&stderr),
            error => self.failed(&error.to_string()),
        }
    }
}
