//! What agents have said, and the conversations to go on with. None of it leaves the clone.

use std::fs::File;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::checks::Tail;
use crate::git::IoContext as _;
use crate::host::{Heard, Host};
use crate::model::TaskId;
use crate::model::attempt::{Role, Usage};
use crate::model::secrets::Values;
use crate::os::{self, OrLog as _, Stream};
use crate::tasks::Tasks;

const FOLDER: &str = "run/tasks";
/// An agent that loops must not fill the disk, or the memory.
const MOST_BYTES: usize = 32 << 20;
const MOST_LINE_BYTES: usize = 4 << 20;
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);

/// A host's conversation, and what it has used so far.
#[derive(Serialize, Deserialize)]
pub struct Conversation {
    pub agent: String,
    pub id: String,
    pub usage: Usage,
}

/// The files of one role in one task.
pub struct Folder {
    dir: PathBuf,
    role: Role,
}

impl Folder {
    pub fn of(tasks: &Tasks, task: TaskId, role: Role) -> Result<Self> {
        let dir = tasks.store.local().path(&format!("{FOLDER}/{task}"));
        // Nothing in a transcript is masked.
        os::create_private_dirs(&dir).writing(&dir)?;
        Ok(Self { dir, role })
    }

    fn file(&self, name: impl std::fmt::Display) -> PathBuf {
        self.dir.join(format!("{}-{name}", self.role))
    }

    /// Gemini reads only a policy that is named so.
    pub fn hosts_file(&self) -> PathBuf {
        self.file("host.toml")
    }

    pub fn litter(&self) -> PathBuf {
        self.dir.join("untracked")
    }

    pub fn conversation(&self) -> Option<Conversation> {
        serde_json::from_slice(&std::fs::read(self.file("conversation")).ok()?).ok()
    }

    pub fn remember(&self, conversation: Option<Conversation>) {
        let text = serde_json::to_vec(&conversation).expect("all keys are strings");
        std::fs::write(self.file("conversation"), text).or_log("remembering a conversation");
    }
}

pub fn remove_old(tasks: &Tasks) {
    for dir in os::entries_of(&tasks.store.local().path(FOLDER)) {
        if os::is_older(&dir.path(), KEPT_FOR) {
            os::remove_all(&dir.path()).or_log("removing old transcripts");
        }
    }
}

pub struct Transcript {
    file: File,
    room: usize,
    host: Option<Host>,
    line: Vec<u8>,
    /// The end of what it printed for people.
    tail: Tail,
    pub heard: Heard,
}

impl Transcript {
    pub fn begin(folder: &Folder, host: Option<Host>, brief: &str) -> Result<Self> {
        let paths = (1..).map(|n| folder.file(format!("{n}.log")));
        let path = paths.into_iter().find(|it| !it.exists()).unwrap_or_default();
        let mut file = File::create(&path).writing(&path)?;
        writeln!(file, "{brief}\n---").writing(&path)?;
        let (line, tail, heard) = Default::default();
        Ok(Self { file, room: MOST_BYTES, host, line, tail, heard })
    }

    /// Says whether the host has told anything new.
    pub fn push(&mut self, stream: Stream, chunk: &[u8]) -> bool {
        let kept = &chunk[..chunk.len().min(self.room)];
        self.room -= kept.len();
        self.file.write_all(kept).or_log("writing a transcript");
        if self.host.is_none() || stream == Stream::Err {
            self.tail.push(stream, chunk);
            return false;
        }
        let before = (self.heard.doing.clone(), self.heard.cost_usd);
        for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(piece.iter().take(MOST_LINE_BYTES - self.line.len()));
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
        before != (self.heard.doing.clone(), self.heard.cost_usd)
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        match (self.host, serde_json::from_slice(&line)) {
            (Some(host), Ok(event)) => host.hear(&event, &mut self.heard),
            _ if line.starts_with(b"{") => {}
            _ => self.tail.push(Stream::Out, &line),
        }
    }

    /// All that was heard, and the last lines that were not the host's events, masked.
    pub fn end(mut self, hosts_file: &Path, secrets: Values) -> (Heard, String) {
        self.end_line();
        let usage = std::fs::read(hosts_file).ok().and_then(|it| serde_json::from_slice(&it).ok());
        self.host.zip(usage).into_iter().for_each(|(host, it)| host.hear(&it, &mut self.heard));
        self.tail.secrets = Some(secrets);
        (self.heard, self.tail.last_lines(10, 1000).trim().into())
    }
}
