//! What this machine knows of the agent sessions that its hooks have seen. None of it is synced.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Store, Waiter};
use crate::Result;
use crate::git::IoContext as _;
use crate::host::Host;
use crate::model::turn::Turn;
use crate::model::{Actor, Brief, Summary, TaskId, Timestamp, Waiting};
use crate::os::{self, Disk, OrLog as _};

/// A file for each session, from its first hook to its end.
const DIR: &str = "sessions";
/// A session that was killed leaves its file, until it is this old.
const KEPT_FOR: Duration = Duration::from_hours(7 * 24);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionFile {
    pub id: Option<String>,
    pub host: Option<String>,
    pub process: Option<Process>,
    /// The checkout that the agent was last seen in.
    pub place: Option<String>,
    /// Those that its subagents were seen in, during this turn.
    pub other_places: BTreeSet<String>,
    pub turn: Option<LocalTurn>,
    pub asks_permission: bool,
    /// The keys of the news that the agent has been told.
    pub heard: BTreeSet<String>,
    /// Whether its task has had a blocker, to which a note may be the answer.
    pub was_blocked: bool,
    /// A hash of the commits that conflicts were last looked for among.
    pub compared: u64,
}

/// The latest turn, which may begin before there is a task to record it on.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LocalTurn {
    pub reference: String,
    pub is_native: bool,
    /// Kept back until it is clear that no other hook has blocked the prompt.
    pub request: Option<String>,
    pub answer: Option<String>,
    pub is_question: bool,
    /// The length and the hash of the answer at the last stop, which Gemini repeats at the next.
    pub answered: (usize, u64),
    pub since: Timestamp,
    pub is_open: bool,
    /// The tasks that have its start, with the request.
    pub recorded_on: BTreeSet<TaskId>,
    /// Those on which a hook has ended it, as opposed to the agent.
    pub ended_on: BTreeSet<TaskId>,
    pub was_sent_back: bool,
}

/// A host's process. Its id means something only on one machine, and outside any sandbox.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Process {
    id: u32,
    space: String,
}

impl Process {
    pub fn here(id: u32) -> Self {
        Self { id, space: os::process_space() }
    }
}

impl SessionFile {
    /// `None` if there is no telling from here.
    fn is_running(&self) -> Option<bool> {
        let process = self.process.as_ref().filter(|it| it.space == os::process_space())?;
        Some(os::is_running(process.id))
    }

    fn may_be_running(&self) -> bool {
        self.is_running() != Some(false)
    }
}

/// An event's place among those of its session, for a hook that leaves it to another process.
#[derive(Clone, Debug)]
pub struct PlaceInLine {
    path: PathBuf,
    disk: Disk,
}

impl PlaceInLine {
    /// The session's later events wait for as long as any process has this file open.
    pub fn hold(&self) -> Result<File> {
        let dir = self.path.parent().unwrap_or(&self.path);
        let file = self.disk.within(dir, || self.disk.open_in_place(&self.path));
        Ok(file.and_then(|file| file.lock().map(|()| file)).writing(&self.path)?)
    }

    /// The event has been handled.
    pub fn leave(self) {
        os::remove_if_present(&self.path).or_log("leaving the line of a session's events");
    }
}

#[derive(Clone, Copy)]
pub struct Sessions<'a> {
    store: &'a Store,
}

impl<'a> Sessions<'a> {
    pub(super) fn new(store: &'a Store) -> Self {
        Self { store }
    }

    /// Stands for the session in file names. A host that tells no id has one session a checkout.
    pub fn hash(self, session: Option<&str>) -> u64 {
        let checkout = os::bytes_of(&self.store.repo.git_dir);
        xxhash_rust::xxh3::xxh3_64(session.map_or(checkout, str::as_bytes))
    }

    fn name(self, session: Option<&str>) -> String {
        format!("{DIR}/{:016x}", self.hash(session))
    }

    pub fn read(self, session: Option<&str>) -> Option<SessionFile> {
        serde_json::from_str(&self.store.local().read(&self.name(session))).ok()
    }

    pub fn write(self, file: &SessionFile) {
        let text = serde_json::to_string(file).expect("all keys are strings");
        self.store.local().write(&self.name(file.id.as_deref()), &text);
    }

    pub fn remove(self, session: Option<&str>) {
        self.store.local().write(&self.name(session), "");
    }

    /// The names of a session's places sort by arrival.
    pub fn place_in_line(self, session: Option<&str>, arrival: u64) -> PlaceInLine {
        let path = self.store.local().path(&format!("{}-{arrival:020}", self.name(session)));
        PlaceInLine { path, disk: self.store.repo.disk.unsynced() }
    }

    /// Waits until no process holds a place before this one.
    pub fn wait_in_line(self, session: Option<&str>, place: &PlaceInLine) -> Result<()> {
        let first = self.place_in_line(session, 0).path;
        for path in self.paths().filter(|path| (&first..&place.path).contains(&path)) {
            if let Ok(file) = File::open(&path) {
                self.store.locks().wait_for_any(&[file], &path, Waiter::default())?;
            }
        }
        Ok(())
    }

    fn paths(self) -> impl Iterator<Item = PathBuf> {
        let entries = std::fs::read_dir(self.store.local().path(DIR)).into_iter().flatten();
        entries.flatten().map(|entry| entry.path())
    }

    fn all(self) -> impl Iterator<Item = SessionFile> {
        self.paths().filter_map(|path| serde_json::from_slice(&std::fs::read(path).ok()?).ok())
    }

    /// Whether an agent may be in the middle of a turn in the worktree at `top`, or on its task.
    pub fn is_turn_open(self, top: &Path, task: Option<&Brief>) -> bool {
        let is_there = |file: SessionFile| {
            let mut places = file.place.iter().chain(&file.other_places);
            places.any(|place| Path::new(place) == top)
                && file.turn.as_ref().is_some_and(|turn| turn.is_open)
                && file.may_be_running()
        };
        let open = task.and_then(|task| task.turn.as_deref()).filter(|turn| turn.result.is_none());
        let file = |session: &Option<String>| self.read(Some(session.as_deref()?));
        let may_go_on = |turn: &Turn| match turn.attempt {
            Some(_) => self.store.runs().is_in(turn),
            None => file(&turn.session).is_none_or(|file| file.may_be_running()),
        };
        open.is_some_and(may_go_on) || self.all().any(is_there)
    }

    pub fn remove_old(self) {
        for path in self.paths() {
            if os::is_older(&path, KEPT_FOR) {
                os::remove_if_present(&path).or_log("removing an old session's file");
            }
        }
    }

    /// This checkout, as [`SessionFile::place`] names it.
    pub fn place(self) -> Option<String> {
        self.store.repo.work_dir.as_ref().map(|top| top.to_string_lossy().into_owned())
    }

    /// For a host that tells its session only to hooks: its only one, in the clone or else here.
    pub fn only_one_of(self, host: Host) -> Option<String> {
        let mut files: Vec<_> = self.all().collect();
        files.retain(|file| file.host.as_deref() == Some(host.name()) && file.may_be_running());
        if files.len() > 1 {
            files.retain(|file| file.place == self.place());
        }
        files.pop().filter(|_| files.is_empty())?.id
    }

    /// Whether hooks have seen the actor's session begin, and nothing shows that it has ended.
    pub fn is_live(self, actor: &Actor) -> bool {
        let file = actor.session.as_deref().and_then(|id| self.read(Some(id)));
        file.is_some_and(|file| file.may_be_running())
    }

    /// Whether `actor` may go on with what `holder` claimed. A host gives a new id after `/clear`
    /// or a restart, and none to a person in the same checkout. An id that a user chose stays apart.
    pub fn can_succeed(self, actor: &Actor, holder: &Actor) -> bool {
        let is_hosts =
            |it: &Actor| it.session.is_none() || it.host.as_deref().and_then(Host::named).is_some();
        Actor { session: holder.session.clone(), ..actor.clone() }.is_same_worker(holder)
            && is_hosts(actor)
            && is_hosts(holder)
            && (actor.session.is_none() || !self.is_live(holder))
    }

    /// Adds what is known here of the session of the task's open turn.
    pub fn annotate(self, mut task: Summary) -> Summary {
        let open = task.turn.as_deref().filter(|_| task.has_open_turn);
        let session = open.and_then(|turn| turn.session.as_deref());
        let is_free =
            task.outcome.is_none() && matches!(task.waiting, None | Some(Waiting::Silent));
        if let Some(file) = session.filter(|_| is_free).and_then(|id| self.read(Some(id))) {
            task.waiting = match file.is_running() {
                Some(false) => task.is_underway().then_some(Waiting::SessionGone),
                _ if file.asks_permission => Some(Waiting::Permission),
                _ => task.waiting,
            };
        }
        task
    }
}
