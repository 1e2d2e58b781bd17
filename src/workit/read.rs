//! Reading tasks. Nothing here creates anything.

use serde::Serialize;

use super::write::Fallback;
use super::{Action, Workit};
use crate::git::{Oid, View};
use crate::model::binding::Key;
use crate::model::lifecycle::{Outcome, Status, Unmet};
use crate::model::{
    Actor, CommitId, EventId, Record, State, Summary, Task, TaskId, Timestamp, limits, secrets,
};
use crate::review::{Judge, Place};
use crate::store::index::{Filter, Index, Link, Unreadable};
use crate::store::{Loaded, Log, Seat, checkout_id};
use crate::{Error, Result};

/// Which tasks to list. All conditions must hold.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Query {
    /// Closed tasks too.
    pub all: bool,
    /// Only those with one of these statuses.
    pub statuses: Vec<Status>,
    /// Only those with all of these labels.
    pub labels: Vec<String>,
    /// Only those that this session wrote to.
    pub session: Option<String>,
    /// Only the children of this task.
    pub parent: Option<String>,
    /// Only those that this person has claimed, or else has bound to a checkout.
    pub mine: bool,
    /// Only those that are blocked, or whose latest turn failed or needs input.
    pub waiting: bool,
    /// At most this many.
    pub limit: Option<usize>,
}

/// Some tasks.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Listing {
    /// The first that fit.
    pub tasks: Vec<Summary>,
    /// How many fit in all.
    pub total: u64,
    /// The tasks that are in no list because they cannot be read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unreadable: Vec<Unreadable>,
}

/// Where a checkout stands.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CheckoutStatus {
    /// Its key. A detached checkout has none until its first write.
    pub key: Option<Key>,
    /// Its current task.
    pub task: Option<Task>,
    /// Other unclosed tasks with the same key, as a sync can bring.
    pub others: Vec<TaskId>,
    /// How many tasks are at a revision that no remote is known to hold.
    pub unsynced: u64,
    /// The outside action that holds the checkout, or that was killed while it did.
    pub lock: Option<Action>,
    /// The tasks that cannot be read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unreadable: Vec<Unreadable>,
    /// How many tasks of a TypeScript workit store in this checkout are not imported yet.
    pub unimported: usize,
    /// Whether the repository has a remote to sync with.
    #[serde(skip)]
    pub has_remote: bool,
    /// The tasks that were seen with events that their refs no longer reach.
    #[serde(skip)]
    pub lost: Vec<TaskId>,
}

/// One event of a log.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LogEntry {
    /// Its identity.
    pub id: EventId,
    /// The commit that holds it.
    pub commit: CommitId,
    /// What sort of statement it is.
    pub kind: String,
    /// When it was written, by the writer's clock.
    pub at: Timestamp,
    /// Who wrote it.
    pub actor: Actor,
    /// What it says. `null` once it is redacted.
    pub data: serde_json::Value,
    /// Whether `git replace` has put another commit in its place.
    pub replaced: bool,
    /// What it says, for people.
    #[serde(skip)]
    pub description: String,
}

/// A task, with what the other tasks mean for it.
pub(super) struct Related {
    pub loaded: Loaded,
    children: Vec<TaskId>,
    waiting_on: Vec<TaskId>,
    cycle: Vec<TaskId>,
}

impl Related {
    pub fn read(index: &Index, loaded: Loaded) -> Result<Self> {
        let brief = &loaded.state.brief;
        let children = index.linked_ids(Link::Parent, loaded.id, true)?;
        let waiting_on =
            if brief.needs.is_empty() { Vec::new() } else { index.unmet_needs(loaded.id)? };
        let waits = !children.is_empty() || !waiting_on.is_empty();
        let cycle = if waits { index.cycle(loaded.id, brief)? } else { Vec::new() };
        Ok(Self { loaded, children, waiting_on, cycle })
    }
}

impl Workit {
    /// Where this checkout stands.
    pub fn status(&self) -> Result<CheckoutStatus> {
        let store = &self.store;
        let seat = store.seat()?;
        let old_tasks: std::collections::BTreeSet<_> =
            crate::exchange::workit::tasks_in(&store.repo).into_iter().collect();
        let mut unimported = 0;
        let (task, others, unsynced, unreadable) = store.index(|index| {
            unimported = old_tasks
                .iter()
                .map(|&task| Ok(usize::from(!index.has(task)?)))
                .sum::<Result<_>>()?;
            let current = store.current_task(index, &seat)?;
            let others = store
                .tasks_at(index, &seat)?
                .into_iter()
                .map(|row| row.id)
                .filter(|&id| Some(id) != current);
            let task = current.map(|id| Related::read(index, index.load(id)?)).transpose()?;
            Ok((task, others.collect(), index.unsynced()?, index.unreadable()?))
        })?;
        Ok(CheckoutStatus {
            task: task.map(|task| self.describe(task, &seat)).transpose()?,
            key: seat.key,
            others,
            unsynced,
            lock: self.action(),
            unimported,
            unreadable,
            has_remote: !store.remotes().is_empty()
                || store.repo.config.string("workit.remote").is_some(),
            lost: store.lost_tasks(),
        })
    }

    /// The task that a write with no task named would go to, if it exists yet.
    pub fn current_task(&self) -> Result<Option<TaskId>> {
        let seat = self.store.seat()?;
        self.store.index(|index| self.store.current_task(index, &seat))
    }

    /// The task that `name` finds. With none, the checkout's current task, or the one it closed last.
    pub fn show(&self, name: Option<&str>) -> Result<Task> {
        let seat = self.store.seat()?;
        let related = self.store.index(|index| {
            Related::read(index, self.load(index, &seat, name, Fallback::LastClosed)?)
        })?;
        self.describe(related, &seat)
    }

    /// A task as it was at one of its revisions, which may also be given by its event's id.
    pub fn show_at(&self, name: Option<&str>, revision: &str) -> Result<Task> {
        let (seat, prefix) = (self.store.seat()?, revision.to_lowercase());
        let loaded = self.with_log(name, |view, log| {
            let by_commit = log
                .commits
                .iter()
                .copied()
                .filter(|commit| commit.to_string().starts_with(&prefix));
            let by_event =
                log.event_commits().filter(|(_, event)| event.id.to_string().starts_with(&prefix));
            let found: Vec<_> = by_commit.chain(by_event.map(|(commit, _)| commit)).collect();
            let tip = match found[..] {
                [only] if prefix.len() >= 4 => Some(only),
                _ => self.store.repo.resolve_commits(view, &[revision])?[0]
                    .filter(|commit| log.commits.contains(commit)),
            };
            let tip = tip.ok_or_else(|| Error::unknown("revision of this task", revision))?;
            Ok(Loaded { id: log.task, tip, state: Log::read(view, log.task, tip)?.history.fold() })
        })?;
        let then = loaded.state.brief.updated_at;
        let mut related = self.store.index(|index| Related::read(index, loaded.clone()))?;
        self.judge_here(&mut related.loaded.state, &seat)?;
        self.assemble(related, then)
    }

    /// A task's events, oldest first: all of them, or the newest `limit`.
    pub fn log(&self, name: Option<&str>, limit: Option<usize>) -> Result<Vec<LogEntry>> {
        self.with_log(name, |view, log| {
            let redacted: std::collections::HashSet<_> = log.history.redacted().collect();
            let entry = |(node, event): (usize, &crate::model::Stored)| {
                let data =
                    event.data().filter(|_| !redacted.contains(&event.id) || event.is_erasure());
                LogEntry {
                    id: event.id,
                    commit: CommitId::new(log.commits[node]),
                    kind: event.kind().into(),
                    at: event.at,
                    actor: event.actor(),
                    data: data.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default(),
                    replaced: view.is_replaced(log.commits[node]),
                    description: data.map_or_else(
                        || "(redacted)".into(),
                        |json| event.change().map_or_else(|| json.into(), |c| c.describe()),
                    ),
                }
            };
            let mut entries: Vec<_> =
                log.history.events().rev().take(limit.unwrap_or(usize::MAX)).map(entry).collect();
            entries.reverse();
            Ok(entries)
        })
    }

    pub(super) fn with_log<T>(
        &self,
        name: Option<&str>,
        read: impl Fn(View, &Log) -> Result<T>,
    ) -> Result<T> {
        let seat = self.store.seat()?;
        let Loaded { id, tip, .. } =
            self.store.index(|index| self.load(index, &seat, name, Fallback::LastClosed))?;
        self.store.repo.interpreted(|view| read(view, &Log::read(view, id, tip)?))
    }

    /// Unclosed tasks unless the query says otherwise, the latest first.
    pub fn list(&self, query: &Query) -> Result<Listing> {
        self.store.index(|index| self.listing(index, &self.filter(index, query)?))
    }

    /// The tasks that can be taken up, the most urgent first: open, unclaimed, with no unclosed
    /// child, and with every need closed other than as stopped.
    pub fn ready(&self, query: &Query) -> Result<Listing> {
        self.store.index(|index| {
            self.listing(index, &Filter { ready: true, ..self.filter(index, query)? })
        })
    }

    /// As [`Self::list`], for tasks whose title, body, notes, decisions or findings hold a word
    /// that starts with each of `words`.
    pub fn search(&self, words: &str, query: &Query) -> Result<Listing> {
        limits::check_present("search", words)?;
        limits::check_chars("search", words, limits::TITLE_CHARS)?;
        self.store.index_with_text(|index| {
            self.listing(index, &Filter { words: Some(words.into()), ..self.filter(index, query)? })
        })
    }

    /// The summaries of those of `tasks` that are here.
    pub fn summaries(&self, tasks: &[TaskId]) -> Result<Vec<Summary>> {
        if tasks.is_empty() {
            return Ok(Vec::new());
        }
        let rows = self
            .store
            .index(|index| tasks.iter().map(|&task| index.row(task)).collect::<Result<Vec<_>>>())?;
        Ok(rows.into_iter().flatten().map(|row| row.summary(self.now())).collect())
    }

    pub(super) fn filter(&self, index: &Index, query: &Query) -> Result<Filter> {
        let parent =
            query.parent.as_deref().map(|name| self.store.find_task(index, name)).transpose()?;
        let links = (query.labels.iter().map(|label| (Link::Label, label.clone())))
            .chain(query.session.clone().map(|session| (Link::Session, session)))
            .chain(parent.map(|parent| (Link::Parent, parent.to_string())));
        Ok(Filter {
            with_closed: query.all,
            statuses: query.statuses.clone(),
            links: links.collect(),
            owner: query.mine.then(|| self.store.reader().email.to_lowercase()),
            waiting: query.waiting,
            limit: query.limit,
            ..Filter::default()
        })
    }

    fn listing(&self, index: &Index, filter: &Filter) -> Result<Listing> {
        let now = self.now();
        let listed = index.list(filter, now)?;
        let tasks = listed.rows.into_iter().map(|row| row.summary(now)).collect();
        Ok(Listing { tasks, total: listed.total, unreadable: index.unreadable()? })
    }

    pub(super) fn describe(&self, mut related: Related, seat: &Seat) -> Result<Task> {
        self.judge_here(&mut related.loaded.state, seat)?;
        self.assemble(related, self.now())
    }

    /// For a task whose evidence has been judged.
    pub(super) fn assemble(&self, related: Related, now: Timestamp) -> Result<Task> {
        let Related { loaded: Loaded { id, tip, state }, children, waiting_on, cycle } = related;
        let is_waived = state
            .brief
            .closure
            .as_ref()
            .is_some_and(|end| matches!(end.outcome, Outcome::Limited | Outcome::Stopped));
        let unmet = if is_waived { Vec::new() } else { self.unmet(&state.record, &children)? };
        Ok(Task { unmet, waiting_on, cycle, ..Task::new(id, CommitId::new(tip), state, now) })
    }

    pub(super) fn unmet(
        &self,
        record: &Record,
        unclosed_children: &[TaskId],
    ) -> Result<Vec<Unmet>> {
        let command =
            |name: &String| Ok(self.store.check_command(name)?.map(|words| (name.clone(), words)));
        let commands: Vec<_> = record
            .requirements
            .iter()
            .filter_map(|name| command(name).transpose())
            .collect::<Result<_>>()?;
        let find = |name: &str| {
            commands.iter().find(|(known, _)| known == name).map(|(_, words)| words.clone())
        };
        // Masking is slow to start, and needed only where the command holds a secret.
        let as_recorded = |name: &str| {
            find(name).map(|words| match record.newest_evidence(name) {
                Some(evidence) if evidence.observed && evidence.command != words => {
                    secrets::mask_arguments(&words)
                }
                _ => words,
            })
        };
        Ok(record.unmet(unclosed_children, as_recorded))
    }

    fn judge_here(&self, state: &mut State, seat: &Seat) -> Result<()> {
        if state.record.evidence.iter().all(|evidence| evidence.content.is_none()) {
            return Ok(());
        }
        let repo = &self.store.repo;
        let unseen = |tested: Oid, head: Oid| {
            let count = repo.git.command([
                "rev-list",
                "--count",
                &head.to_string(),
                &format!("^{tested}"),
                "--",
            ]);
            count.line().ok()?.parse().ok()
        };
        repo.interpreted(|view| self.judge(view, state, seat, None, &unseen))
    }

    /// Judges a task's evidence against `place`, or else against the task's own checkout or branch.
    pub(super) fn judge(
        &self,
        view: View,
        state: &mut State,
        seat: &Seat,
        place: Option<Place>,
        unseen: &dyn Fn(Oid, Oid) -> Option<u64>,
    ) -> Result<()> {
        let place = if place.is_some() { place } else { self.place_of(state, seat)? };
        if let Some(place) = place {
            Judge::new(view, &self.store.repo.scanner()?, place).judge(&mut state.record, unseen);
        }
        Ok(())
    }

    pub(super) fn place_here(&self) -> Result<Place> {
        let repo = &self.store.repo;
        Ok(Place {
            head: repo.refs.head()?.commit,
            checkout: repo.work_dir.clone().map(|top| (repo.git_dir.clone(), top)),
        })
    }

    /// The checkout that a task is bound to, else its branch. One that is bound to nothing belongs
    /// where its latest evidence was recorded.
    fn place_of(&self, state: &State, seat: &Seat) -> Result<Option<Place>> {
        let store = &self.store;
        let binding = state.brief.binding_at(self.now());
        let recorded_in =
            state.record.evidence.last().and_then(|evidence| evidence.actor.checkout.as_ref());
        let is_recorded_in =
            |git_dir| recorded_in.is_some() && checkout_id(git_dir).as_ref() == recorded_in;
        if binding
            .map_or_else(|| is_recorded_in(&store.repo.git_dir), |binding| seat.holds(binding))
        {
            return self.place_here().map(Some);
        }
        let worktrees = if store.is_standalone { Vec::new() } else { store.repo.worktrees()? };
        for worktree in &worktrees {
            let Some(git_dir) = &worktree.git_dir else { continue };
            let is_its = match binding {
                Some(binding) => store.seat_of_worktree(worktree)?.holds(binding),
                None => is_recorded_in(git_dir),
            };
            if is_its {
                return Ok(Some(Place {
                    head: worktree.head.commit,
                    checkout: Some((git_dir.clone(), worktree.top.clone())),
                }));
            }
        }
        let Some((binding, branch)) =
            binding.and_then(|binding| Some((binding, binding.key.branch()?)))
        else {
            return Ok(None);
        };
        let tip = store.repo.refs.find(format!("refs/heads/{branch}"))?;
        let is_same_branch = store.seat_of_branch(branch.as_bytes())?.is_older_than(binding);
        Ok(tip.filter(|_| is_same_branch).map(|tip| Place { head: Some(tip), checkout: None }))
    }
}
