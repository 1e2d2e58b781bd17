//! Events as commits: a subject for people, a blank line, and one line of JSON.

use crate::git::tree::{self, Entry};
use crate::git::{ByteSlice, Commit, ObjectKind, Objects, Oid};
use crate::model::secrets::Values;
use crate::model::{
    Actor, Change, Event, EventId, State, StoredEvent, TaskId, Timestamp, limits, secrets, text,
};
use crate::{Result, store::LoadedTask};

const MERGE_MESSAGE: &str = "Merge task logs\n";
const SUBJECT_CHARS: usize = 72;

/// A file in an event's tree.
#[derive(Clone, Debug, PartialEq)]
pub struct Attachment {
    pub name: String,
    pub content: Vec<u8>,
}

impl Attachment {
    /// This with its tokens masked, if it has any.
    pub fn masked(&self) -> Option<Self> {
        let content = secrets::masked_file(&self.name, &self.content)?;
        Some(Self { name: self.name.clone(), content })
    }
}

/// An event that has no id, time or actor yet.
#[derive(Clone, Debug)]
pub struct Draft {
    pub change: Change,
    pub attachment: Option<Attachment>,
}

impl<T: Into<Change>> From<T> for Draft {
    fn from(change: T) -> Self {
        Self { change: change.into(), attachment: None }
    }
}

/// A log that is being added to. Its new commits are only staged.
pub struct LogBuilder<'a> {
    objects: &'a Objects,
    pub task: TaskId,
    pub tip: Option<Oid>,
    pub state: State,
    /// What to mask besides tokens. An import has none, so that it is the same on every machine.
    pub values: Option<&'a Values>,
    /// Whether a secret was masked in any of the new events.
    pub has_masked: bool,
}

impl<'a> LogBuilder<'a> {
    pub fn root(objects: &'a Objects, task: TaskId) -> Self {
        Self { objects, task, tip: None, state: State::default(), values: None, has_masked: false }
    }

    pub fn on(objects: &'a Objects, LoadedTask { id, tip, state }: LoadedTask) -> Self {
        Self { objects, task: id, tip: Some(tip), state, values: None, has_masked: false }
    }

    /// Every event that is made here comes this way, so this is where its secrets are masked.
    pub fn push(&mut self, id: EventId, at: Timestamp, actor: &Actor, draft: Draft) -> Result<Oid> {
        let Draft { change, attachment } = draft;
        let masked = (
            change.masked(self.values.unwrap_or(&Values::default())),
            attachment.as_ref().and_then(Attachment::masked),
        );
        self.has_masked |= masked.0.is_some() || masked.1.is_some();
        let (change, attachment) = (masked.0.unwrap_or(change), masked.1.or(attachment));
        change.check()?;
        let subject = subject(&change);
        let json = Event { id, task: self.task, at, actor: actor.clone(), change }.to_json()?;
        let author = Commit::signature(
            text::clip(&actor.name, limits::NAME_CHARS).as_bytes(),
            text::clip(&actor.email, limits::NAME_CHARS).as_bytes(),
            at.seconds(),
        );
        let commit = Commit {
            // The log's root has stored the empty tree already.
            tree: match (attachment, self.tip) {
                (None, Some(_)) => self.objects.empty_tree(),
                (attachment, _) => stage_attachments(self.objects, attachment)?,
            },
            parents: self.tip.into_iter().collect(),
            committer: author.clone(),
            author,
            message: message(&subject, &json).into(),
        };
        let tip = self.objects.stage(ObjectKind::Commit, commit.to_bytes())?;
        self.state.extend(
            &StoredEvent::parse_for(self.task, &json)
                .expect("it was just written within the limits"),
        );
        Ok(*self.tip.insert(tip))
    }
}

/// The empty tree is stored too, so that `git fsck` and libgit2 find it.
pub fn stage_attachments(
    objects: &Objects,
    attachments: impl IntoIterator<Item = Attachment>,
) -> Result<Oid> {
    let mut entries = Vec::new();
    for Attachment { name, content } in attachments {
        limits::check_bytes("attachment", content.len(), limits::ATTACHMENT_BYTES)?;
        entries.push((
            name.into(),
            Entry { mode: tree::FILE, id: objects.stage(ObjectKind::Blob, content)? },
        ));
    }
    Ok(tree::stage(objects, entries)?)
}

pub fn subject(change: &Change) -> String {
    match text::headline(&change.describe(), SUBJECT_CHARS) {
        words if words.is_empty() => change.kind().to_owned(),
        words => format!("{}: {words}", change.kind()),
    }
}

pub fn message(subject: &str, json: &str) -> String {
    format!("{subject}\n\n{json}\n")
}

/// The JSON in a commit's message, if there is any.
pub fn event_json(commit: &Commit) -> Option<&str> {
    let mut body = commit.message.lines().skip_while(|line| !line.trim_ascii().is_empty());
    body.find(|line| !line.trim_ascii().is_empty())?
        .trim_ascii()
        .to_str()
        .ok()
        .filter(|line| line.starts_with('{'))
}

/// A merge's bytes are a pure function of its parents, so that two clones that merge the same tips
/// get the same commit. Of one distinct parent there is nothing to merge.
pub fn stage_merge(objects: &Objects, mut parents: Vec<Oid>) -> Result<Oid> {
    parents.sort();
    parents.dedup();
    if let [only] = parents[..] {
        return Ok(only);
    }
    let commits =
        parents.iter().map(|&parent| objects.commit(parent)).collect::<Result<Vec<_>, _>>()?;
    let (name, email) = commits.first().map(Commit::author_identity).unwrap_or_default();
    let author =
        Commit::signature(name, email, commits.iter().map(Commit::time).max().unwrap_or(0));
    let tree = stage_attachments(objects, None)?;
    let merge =
        Commit { tree, parents, committer: author.clone(), author, message: MERGE_MESSAGE.into() };
    Ok(objects.stage(ObjectKind::Commit, merge.to_bytes())?)
}

/// Whether this is a merge of task logs and not of code.
pub fn is_merge(commit: &Commit) -> bool {
    commit.parents.len() > 1 && commit.tree.is_empty_tree() && commit.message == MERGE_MESSAGE
}
