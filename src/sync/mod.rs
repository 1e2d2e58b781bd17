//! Exchanging task logs with a remote: list, fetch what differs, validate, merge, push, retry.

mod archive;
mod pull;
mod push;
mod report;
mod route;
mod transport;

use std::collections::BTreeMap;
use std::time::Duration;

use self::archive::Archives;
use self::report::Tally;
pub use self::report::{
    ArchiveReport, PullRequestProblem, PullRequestReport, Rejection, SyncReport,
};
pub use self::route::Route;
use self::route::logged;
pub use self::transport::Outgoing;
use self::transport::{Branch, Pace};
use crate::error::Fault;
use crate::git::remote::{Remote, Url};
use crate::git::{self, Objects, Runner};
use crate::model::{TaskId, secrets};
use crate::os::OrLog as _;
use crate::store::{self, Listing, NAMESPACE, Store};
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
    /// What the remote was last seen to hold.
    seen: Listing,
    branch: Option<Branch>,
    archives: Archives,
    pace: Pace,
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
    let _turn = (!options.dry_run).then(|| take_turn(store));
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

/// The syncs and remote claims of one clone go one at a time. Side by side they would only race
/// each other, and one could lose again and again. Nothing but speed depends on it.
pub fn take_turn(store: &Store) -> Option<std::fs::File> {
    store.locks().queue("sync")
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
        // A tracking ref of the tasks' branch would keep text that is erased later.
        let untouched = if route.branch.is_some() { "refs/" } else { NAMESPACE };
        let mut remote = store.repo().remote(git, &route.name, only, untouched);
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
            branch: route
                .branch
                .as_ref()
                .map(|branch| Branch::new(store, branch, &name))
                .transpose()?,
            archives: Archives::default(),
            pace: Pace::default(),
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
        let (ours, archive) = (self.our_tips()?, self.store.tasks().archive()?.tip);
        let holds_ours = |seen: &Listing| {
            (self.branch.is_some() || seen.archive == archive)
                && ours.iter().all(|(task, ours)| seen.tasks.get(task).copied() == ours.id())
        };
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
        let has_answered = outcome.is_ok() || tips_changed || self.tally.has_published();
        if has_answered && !self.dry_run {
            self.record(tips_changed);
        }
        self.tally.archive.problem = self.archives.problem.take();
        if self.tally.has_published() {
            self.tally.published_to.push(self.push_url.to_string());
        }
        outcome.map(|()| self.tally)
    }

    fn record(&self, tips_changed: bool) {
        let history = self.store.remotes().history();
        if self.tally.has_published() {
            history.note_choice(&self.route.name);
        } else {
            history.note_contact(&self.route.name);
        }
        if tips_changed {
            self.store.remote_tips().record(&self.name, &self.seen);
        }
    }

    fn run(&mut self) -> Result<()> {
        let mut raced = BTreeMap::<TaskId, String>::new();
        let (mut last, mut still_rounds) = (None, 0);
        for round in 0..ROUNDS {
            let (mut theirs, mut outgoing) = self.pull()?;
            if round == 0 && self.archive_what_is_due(&theirs)? {
                (theirs, outgoing) = self.pull()?;
            }
            tracing::debug!(
                listed = theirs.tasks.len(),
                fetched = self.tally.fetched.len(),
                merged = self.tally.merged.len(),
                to_push = outgoing.len(),
                push_url = logged(self.push_url),
                "round {}",
                round + 1
            );
            still_rounds = if last.as_ref() == Some(&theirs) { still_rounds + 1 } else { 0 };
            if still_rounds == STILL_ROUNDS {
                for (_, reason) in
                    raced.iter_mut().filter(|(task, _)| !theirs.tasks.contains_key(task))
                {
                    *reason = format!("{reason}; it lists no such ref, so it may hide refs/workit");
                }
                break;
            }
            if self.direction == Direction::Fetch {
                return Ok(());
            }
            let spare = self.plan_sweep(&theirs, &mut outgoing);
            let has_archive_news = self.branch.is_none() && self.archives.is_to_publish();
            if !outgoing.is_empty() || !spare.is_empty() || has_archive_news {
                self.check_chosen(&theirs)?;
            }
            raced = self.push(outgoing, &theirs)?;
            if raced.is_empty() {
                match self.publish_archive(&theirs, &spare)? {
                    true => continue,
                    false => return Ok(()),
                }
            }
            for (task, reason) in &raced {
                tracing::debug!("task {task} lost a race: {}", secrets::mask(reason));
            }
            last = Some(theirs);
            self.back_off(round);
        }
        if self.branch.is_none() && self.archives.is_to_publish() {
            self.archives.problem =
                Some("the archive was not published, since the remote kept changing".into());
        }
        self.tally.rejected.extend(raced);
        Ok(())
    }

    /// Archives as `workit.archive` asks, or else may suggest it. Says whether it moved any task.
    fn archive_what_is_due(&mut self, theirs: &Listing) -> Result<bool> {
        if self.direction == Direction::Fetch {
            return Ok(false);
        }
        let Some(age) = self.route.archive_age else {
            // In a first sync, the count would cost a whole index.
            if self.tally.fetched.len() < theirs.tasks.len() && !self.dry_run {
                let advice = store::archive::advice(self.store, theirs.tasks.len());
                self.tally.advice.extend(advice.or_log("counting closed tasks").flatten());
            }
            return Ok(false);
        };
        let archived = store::archive::archive(self.store, age, self.dry_run)?.archived;
        self.tally.archive.archived += archived;
        Ok(archived > 0 && !self.dry_run)
    }

    /// Fails unless tasks may be published here.
    fn check_chosen(&self, theirs: &Listing) -> Result<()> {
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

    /// Why a task was set aside, if it was.
    pub fn rejection(&self, task: TaskId) -> Option<&String> {
        self.tally.rejected.get(&task)
    }

    /// Notes the push of a claim, which does not choose where other tasks go.
    pub fn record_push(mut self, task: TaskId, tip: git::Oid) {
        self.seen.tasks.insert(task, tip);
        self.record(true);
    }

    pub fn failed(&self, reason: &str) -> Error {
        Fault::Remote { remote: secrets::mask(&self.name), reason: secrets::mask(reason) }.into()
    }

    /// For a push that the remote would not take.
    pub fn refused(&self, reason: &str) -> Error {
        let (remote, hint) = (secrets::mask(&self.name), self.way_out(reason));
        Fault::PushRefused { remote, reason: secrets::mask(reason), hint }.into()
    }

    fn unreachable(&self, error: git::Error) -> Error {
        match error {
            git::Error::Io { .. } | git::Error::Cancelled => error.into(),
            git::Error::Command { stderr, .. } => self.failed(&stderr),
            error => self.failed(&error.to_string()),
        }
    }
}
