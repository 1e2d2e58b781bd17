//! Logs as JSON Lines that hold no object id but as a label, so that either hash can read them.

use std::collections::{BTreeMap, HashMap};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::lines::{Flaw, parse};
use crate::Result;
use crate::error::Fault;
use crate::git::{Commit, ObjectKind, Objects, Oid, View};
use crate::model::{StoredEvent, TaskId, limits, text};
use crate::store::commit::{self, stage_attachments, stage_merge};
use crate::store::{Attachment, Incoming, Log, join};

pub const VERSION: u64 = 1;

/// One raw commit. Parents come on earlier lines.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Line {
    pub v: u64,
    pub task: TaskId,
    pub label: String,
    #[serde(default)]
    pub parents: Vec<String>,
    /// A merge has none, and is made again from its parents.
    #[serde(default)]
    pub event: Option<Box<RawValue>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    /// Each file's content in base64, by its name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub attachments: BTreeMap<String, String>,
}

/// Each event is read again from its commit, one at a time, so `log` may be an outline.
pub fn lines<'a>(view: View<'a>, log: &'a Log) -> impl Iterator<Item = Result<Line>> + 'a {
    log.commits.iter().zip(log.graph.nodes()).enumerate().map(move |(n, (&id, node))| {
        let commit = node.event.as_ref().map(|_| view.commit(id)).transpose()?;
        let event = commit.as_ref().and_then(commit::event_json);
        let attachments = log.attachments(view, n)?.into_iter();
        Ok(Line {
            v: VERSION,
            task: log.task,
            label: id.to_string(),
            parents: node.parents.iter().map(|&parent| log.commits[parent].to_string()).collect(),
            event: event
                .map(|json| RawValue::from_string(json.into()).expect("it was parsed as JSON")),
            subject: commit.as_ref().map(Commit::subject),
            author: commit.map(|commit| commit.author.to_string()),
            attachments: attachments
                .map(|file| (file.name, BASE64_STANDARD.encode(file.content)))
                .collect(),
        })
    })
}

/// A line that has passed every check that needs no other line.
pub struct Checked {
    pub(super) line: Line,
    pub(super) event: Option<StoredEvent>,
    pub(super) attachments: Vec<Attachment>,
}

impl Checked {
    pub fn read(json: &str) -> Result<Self, Flaw> {
        let newer = |version| Flaw::Newer(format!("export format {version}"));
        let line: Line = parse(json).map_err(|flaw| {
            let version = parse::<serde_json::Value>(json).ok().and_then(|line| line["v"].as_u64());
            version.filter(|&version| version > VERSION).map_or(flaw, newer)
        })?;
        if line.v > VERSION { Err(newer(line.v)) } else { Self::new(line) }
    }

    pub fn new(mut line: Line) -> Result<Self, Flaw> {
        // A formatter may have spread the event over several lines.
        let parse = |json: Box<RawValue>| {
            StoredEvent::parse_for(line.task, &json.get().replace(['\r', '\n'], " "))
        };
        let event = line.event.take().map(parse).transpose()?;
        match &event {
            Some(event) => event.check_limits()?,
            None if line.parents.len() < 2 => {
                return Err("it holds no event, and is not a merge".into());
            }
            None => {}
        }
        let decode = |(name, content): (String, String)| match BASE64_STANDARD.decode(content) {
            Ok(content) if is_file_name(&name) => Ok(Attachment { name, content }),
            _ => Err(format!("its attachment {name:?} has a bad name, or is not base64")),
        };
        let attachments = std::mem::take(&mut line.attachments)
            .into_iter()
            .map(decode)
            .collect::<Result<_, _>>()?;
        Ok(Self { line, event, attachments })
    }

    pub fn task(&self) -> TaskId {
        self.line.task
    }
}

/// Makes one task's commits again from its lines.
#[derive(Default)]
pub struct Rebuild {
    commits: HashMap<String, Oid>,
    /// The commits that no line has named as a parent yet.
    tips: Vec<Oid>,
    is_opened: bool,
    /// Whether it has an erasure, or a file that the log has yet to be checked for.
    needs_a_look: bool,
    bytes: u64,
}

impl Rebuild {
    pub fn add(
        &mut self,
        objects: &Objects,
        Checked { line, event, attachments }: Checked,
    ) -> Result<(), Flaw> {
        let parent = |label: &String| {
            self.commits
                .get(label)
                .copied()
                .ok_or_else(|| format!("its parent {label} is on no earlier line"))
        };
        let parents = line.parents.iter().map(parent).collect::<Result<Vec<_>, _>>()?;
        let id = match event {
            None => stage_merge(objects, parents.clone())?,
            Some(event) => {
                self.is_opened |= event.opens_a_log();
                self.bytes += event.bytes();
                self.needs_a_look |= event.is_erasure() || attachments.len() > 1;
                let (tree, author) =
                    (stage_attachments(objects, attachments)?, signature(line.author, &event));
                let subject = text::headline(line.subject.as_deref().unwrap_or_default(), 200);
                let subject = if subject.is_empty() {
                    text::headline(&format!("{}:", event.kind()), 200)
                } else {
                    subject
                };
                let message = commit::message(&subject, event.json()).into();
                let commit = Commit {
                    tree,
                    parents: parents.clone(),
                    committer: author.clone(),
                    author,
                    message,
                };
                objects.stage(ObjectKind::Commit, commit.to_bytes())?
            }
        };
        // Two exports may have been joined into one file.
        if self.commits.insert(line.label, id) != Some(id) {
            self.tips.retain(|tip| !parents.contains(tip));
            self.tips.push(id);
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.tips.is_empty()
    }

    pub fn finish(self, objects: &Objects, task: TaskId) -> Result<Incoming, Flaw> {
        if !self.is_opened {
            return Err(format!("no event opens task {task}").into());
        }
        let tip = stage_merge(objects, self.tips)?;
        // The merge would set such a log aside, but one that was stored here must come back in.
        if self.needs_a_look && self.bytes > limits::LOG_BYTES {
            let log = Log::read_whole(View::raw(objects), task, tip)?;
            log.validate(View::raw(objects))?;
            return Ok(Incoming { task, tip: join(objects, &log, None)?.tip, is_plain: true });
        }
        Ok(Incoming { task, tip, is_plain: !self.needs_a_look })
    }
}

/// Stages a log in another repository, which may have the other hash.
pub fn transplant(view: View, log: &Log, into: &Objects) -> Result<Incoming> {
    let mut rebuild = Rebuild::default();
    let copied = lines(view, log).try_for_each(|line| rebuild.add(into, Checked::new(line?)?));
    copied.and_then(|()| rebuild.finish(into, log.task)).map_err(
        |(Flaw::Invalid(reason) | Flaw::Newer(reason))| {
            Fault::Damaged { task: log.task, reason }.into()
        },
    )
}

fn is_file_name(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with('.')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._- ".contains(&byte))
}

/// The stated signature if git would accept it, so that the commit comes out as it was.
fn signature(stated: Option<String>, event: &StoredEvent) -> crate::git::BString {
    let is_well_formed = |text: &String| {
        let Some((name, (email, time))) =
            text.split_once(" <").and_then(|(name, rest)| Some((name, rest.split_once("> ")?)))
        else {
            return false;
        };
        let Some((seconds, zone)) =
            time.split_once(' ').and_then(|(seconds, zone)| Some((seconds.parse().ok()?, zone)))
        else {
            return false;
        };
        let is_zone = zone.len() == 5
            && zone.starts_with(['+', '-'])
            && zone.bytes().skip(1).all(|byte| byte.is_ascii_digit());
        is_zone
            && Commit::signature(name.as_bytes(), email.as_bytes(), seconds)
                == format!("{}+0000", &text[..text.len() - 5])
    };
    stated.filter(is_well_formed).map(Into::into).unwrap_or_else(|| {
        let actor = event.actor();
        Commit::signature(actor.name.as_bytes(), actor.email.as_bytes(), event.at.seconds())
    })
}
