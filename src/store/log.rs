//! A task's commits, read into a history.

use super::commit::{Attachment, event_json};
use crate::error::Fault;
use crate::git::refs::RefTarget;
use crate::git::{ObjectKind, Oid, OidMap, OidSet, View, tree};
use crate::model::{EventGraph, EventId, EventNode, Malformed, StoredEvent, TaskId, limits};
use crate::{Error, Result};

/// More files than this in one event are taken for somebody's source tree.
const MOST_ATTACHMENTS: usize = 16;

/// What each parent after a commit's second counts towards the size of its log.
const PARENT_BYTES: u64 = 64;

pub struct Log {
    pub task: TaskId,
    pub graph: EventGraph,
    /// The commit of each node of `history`. The tip is the last.
    pub commits: Vec<Oid>,
    /// The nodes whose trees are not empty.
    trees: Vec<(usize, Oid)>,
    /// Whether the walk stopped at a base, so that this is only the end of the log.
    is_partial: bool,
}

/// A commit whose parents are still being read.
struct Frame {
    id: Oid,
    tree: Oid,
    unread_parents: Vec<Oid>,
    node: EventNode,
}

impl Frame {
    fn abridge(&mut self) {
        self.node.event = self.node.event.take().map(StoredEvent::abridged);
        let mut met = OidSet::default();
        self.unread_parents.retain(|&parent| met.insert(parent));
        self.unread_parents.shrink_to_fit();
        self.node.parents.shrink_to(self.unread_parents.len());
    }
}

/// What a walk does about the size of a log.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Size {
    Any,
    AtMost(u64),
    /// Long events are cut short as they are read.
    Abridged,
}

impl Log {
    /// All of a log, whatever its size: for a task that the user has asked for.
    pub fn read_whole(view: View, task: TaskId, tip: Oid) -> Result<Self> {
        Self::walk(view, task, tip, None, Size::Any)
    }

    /// Gives up as soon as the log is past the limit.
    pub fn read(view: View, task: TaskId, tip: Oid) -> Result<Self> {
        Self::walk(view, task, tip, None, Size::AtMost(limits::LOG_BYTES))
    }

    /// For work on every task, which one large log must not stop. A log past the limit has all of
    /// its commits and events, but with their long texts cut short.
    pub fn outline(view: View, task: TaskId, tip: Oid) -> Result<Self> {
        match Self::read(view, task, tip) {
            Err(error) if matches!(error.fault(), Fault::Oversized(_)) => {
                Self::walk(view, task, tip, None, Size::Abridged)
            }
            whole => whole,
        }
    }

    /// Whether it is valid, and holds no erasure.
    pub fn is_plain(view: View, task: TaskId, tip: Oid) -> bool {
        Self::read(view, task, tip).is_ok_and(|log| {
            log.validate(view).is_ok() && !log.event_commits().any(|(_, event)| event.is_erasure())
        })
    }

    pub fn tip_of(task: TaskId, target: RefTarget) -> Result<Oid> {
        let broken = || Fault::Damaged { task, reason: "its ref is empty or garbled".into() };
        Ok(target.id().ok_or_else(broken)?)
    }

    /// The events from `base` to `tip`, if `tip` follows it in a straight line with no erasure.
    /// Nothing before `base` then needs another look. So much news that the log may have outgrown
    /// its limit does not count.
    pub fn read_extension(view: View, task: TaskId, base: Oid, tip: Oid) -> Option<Self> {
        let log = Self::walk(
            view,
            task,
            tip,
            Some(base),
            Size::AtMost(limits::LOG_BYTES - limits::FULL_LOG_BYTES),
        )
        .ok()?;
        (log.is_partial && !log.graph.events().any(|(_, event)| event.is_erasure())).then_some(log)
    }

    fn walk(view: View, task: TaskId, tip: Oid, base: Option<Oid>, size: Size) -> Result<Self> {
        let mut bytes = 0;
        let mut read = |id| -> Result<Frame> {
            let mut frame = read_frame(view, task, id)?;
            bytes += frame.node.event.as_ref().map_or(0, StoredEvent::bytes);
            bytes += frame.unread_parents.len().saturating_sub(2) as u64 * PARENT_BYTES;
            match size {
                Size::AtMost(limit) if bytes > limit => return Err(Fault::Oversized(task).into()),
                Size::Abridged => frame.abridge(),
                _ => {}
            }
            Ok(frame)
        };
        let (mut nodes, mut commits, mut trees) = (Vec::new(), Vec::new(), Vec::new());
        // `None` while a commit's ancestors are being read.
        let mut positions: OidMap<Option<usize>> = [(tip, None)].into_iter().collect();
        let mut stack = vec![read(tip)?];
        let mut is_partial = false;
        while let Some(frame) = stack.last_mut() {
            if base.is_some() && frame.unread_parents.len() > 1 {
                return Err(damaged(task, frame.id, "it is a merge"));
            }
            let Some(&parent) = frame.unread_parents.last() else {
                let Frame { id, tree, node, .. } = stack.pop().expect("it was just looked at");
                positions.insert(id, Some(nodes.len()));
                trees.extend((tree != view.objects.empty_tree()).then_some((nodes.len(), tree)));
                nodes.push(node);
                commits.push(id);
                continue;
            };
            match positions.get(&parent) {
                _ if base == Some(parent) => is_partial = true,
                Some(Some(position)) => frame.node.parents.push(*position),
                Some(None) => {
                    return Err(damaged(task, parent, "a replacement makes it its own ancestor"));
                }
                None => {
                    positions.insert(parent, None);
                    stack.push(read(parent)?);
                    continue;
                }
            }
            frame.unread_parents.pop();
        }
        Ok(Self { task, graph: EventGraph::new(nodes), commits, trees, is_partial })
    }

    pub fn tip(&self) -> Oid {
        *self.commits.last().expect("a walk reads its tip")
    }

    /// The commits that hold events, each with its event.
    pub fn event_commits(&self) -> impl Iterator<Item = (Oid, &StoredEvent)> {
        self.commits
            .iter()
            .zip(self.graph.nodes())
            .filter_map(|(&id, node)| Some((id, node.event.as_ref()?)))
    }

    pub fn attachments(&self, view: View, node: usize) -> Result<Vec<Attachment>> {
        let Ok(found) = self.trees.binary_search_by_key(&node, |&(node, _)| node) else {
            return Ok(Vec::new());
        };
        let read = |(name, entry): (crate::git::BString, tree::Entry)| {
            Ok(Attachment {
                name: name.to_string(),
                content: view.read(entry.id, ObjectKind::Blob)?,
            })
        };
        tree::entries(view, self.trees[found].1)?.into_iter().map(read).collect()
    }

    /// What was kept with a piece of evidence.
    pub fn output_of(&self, view: View, evidence: EventId) -> Result<Option<Vec<u8>>> {
        let files = self.graph.find(evidence).map(|(node, _)| self.attachments(view, node));
        Ok(files.transpose()?.unwrap_or_default().pop().map(|file| file.content))
    }

    /// What a log must meet to be fetched or pushed, beyond being readable: the limits, an opening
    /// event, and no tree but a few attachments.
    pub fn validate(&self, view: View) -> Result<()> {
        let mut is_opened = self.is_partial;
        for (commit, event) in self.event_commits() {
            is_opened |= event.opens_a_log();
            event.check_limits().map_err(|refusal| damaged(self.task, commit, refusal))?;
        }
        for &(node, tree) in &self.trees {
            let checked = match self.graph.nodes()[node].event {
                Some(_) => check_attachments(view, tree),
                None => Err("it is a merge with files".into()),
            };
            checked.map_err(|reason| damaged(self.task, self.commits[node], reason))?;
        }
        if is_opened {
            Ok(())
        } else {
            Err(damaged(self.task, self.tip(), "no event before it opens the task"))
        }
    }
}

fn check_attachments(view: View, tree: Oid) -> Result<(), String> {
    let entries = tree::entries(view, tree).map_err(|error| error.to_string())?;
    if entries.len() > MOST_ATTACHMENTS {
        return Err(format!("it has more than {MOST_ATTACHMENTS} attachments"));
    }
    for (name, entry) in entries {
        match view.objects.header(entry.id).map_err(|error| error.to_string())? {
            Some((ObjectKind::Blob, size)) if entry.mode == tree::FILE => {
                let size = usize::try_from(size).unwrap_or(usize::MAX);
                limits::check_bytes("attachment", size, limits::ATTACHMENT_BYTES)
                    .map_err(|refusal| refusal.to_string())?;
            }
            _ => return Err(format!("its attachment {name:?} is missing or not a plain file")),
        }
    }
    Ok(())
}

fn read_frame(view: View, task: TaskId, id: Oid) -> Result<Frame> {
    let commit =
        view.commit(id).map_err(|error| Fault::Damaged { task, reason: error.to_string() })?;
    if commit.message.len() + commit.author.len() + commit.committer.len() > limits::COMMIT_BYTES {
        return Err(damaged(task, id, Malformed::TooLarge));
    }
    let event = match event_json(&commit).map(|json| StoredEvent::parse_for(task, json)) {
        Some(Ok(event)) => Some(event),
        Some(Err(Malformed::Newer(_))) => return Err(Fault::Newer(format!("task {task}")).into()),
        Some(Err(reason)) => return Err(damaged(task, id, reason)),
        None if commit.parents.len() > 1 => None,
        None => return Err(damaged(task, id, "it holds no event")),
    };
    let mut unread_parents = commit.parents;
    unread_parents.reverse();
    let node = EventNode { parents: Vec::with_capacity(unread_parents.len()), event };
    Ok(Frame { id, tree: commit.tree, unread_parents, node })
}

fn damaged(task: TaskId, commit: Oid, reason: impl std::fmt::Display) -> Error {
    Fault::Damaged { task, reason: format!("commit {}: {reason}", commit.to_hex_with_len(12)) }
        .into()
}
