//! git-bug: a chain of commits under `refs/bugs/` for each bug, each with a pack of operations.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::lines::{Flaw, or_default, parse};
use super::source::{SourceTask, actor};
use crate::git::{ByteSlice, ObjectKind, Oid, OidSet, Overrides, Repo, View, tree};
use crate::model::lifecycle::{Closed, Outcome, Status};
use crate::model::{Actor, Timestamp, text};
use crate::{Error, Result};

const SYSTEM: &str = "git-bug";
const FORMAT: u64 = 4;

const CREATE: u8 = 1;
const SET_TITLE: u8 = 2;
const ADD_COMMENT: u8 = 3;
const SET_STATUS: u8 = 4;
const CHANGE_LABELS: u8 = 5;
const EDIT_COMMENT: u8 = 6;
const CLOSED: u8 = 2;

#[derive(Deserialize)]
struct Pack {
    author: Identity,
    #[serde(default, deserialize_with = "or_default")]
    ops: Vec<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Identity {
    id: String,
    name: String,
    login: String,
    email: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Operation {
    #[serde(rename = "type")]
    kind: u8,
    timestamp: i64,
    title: String,
    message: String,
    target: String,
    status: u8,
    #[serde(deserialize_with = "or_default")]
    added: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    removed: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    metadata: Map<String, Value>,
    #[serde(deserialize_with = "or_default")]
    files: Vec<String>,
}

struct Comment {
    /// Of the operation that wrote it, by which an edit names it.
    id: String,
    at: Timestamp,
    author: Actor,
    text: String,
}

/// Hands each bug of the repository at `path` to `take`, with its place.
pub fn read(
    path: &Path,
    mut take: impl FnMut(String, Result<SourceTask, Flaw>) -> Result<()>,
) -> Result<()> {
    let hint = "give a clone that has them; `git fetch origin 'refs/bugs/*:refs/bugs/*' 'refs/identities/*:refs/identities/*'` brings them";
    let none =
        || Error::invalid(format!("{} is no repository with refs/bugs", path.display()), hint);
    let dir = path.canonicalize().map_err(|_| none())?;
    let repo = Repo::discover(&dir, &Overrides::default())?.ok_or_else(none)?;
    let bugs = repo.refs.list("refs/bugs/")?;
    if bugs.is_empty() {
        return Err(none());
    }
    let mut reader = Reader { repo: &repo, authors: HashMap::new() };
    for (id, target) in bugs {
        let tip = target.id().ok_or("its ref is empty or garbled".into());
        take(format!("refs/bugs/{id}"), tip.and_then(|tip| reader.bug(id, tip)))?;
    }
    Ok(())
}

struct Reader<'a> {
    repo: &'a Repo,
    authors: HashMap<String, Actor>,
}

impl Reader<'_> {
    fn view(&self) -> View<'_> {
        View::raw(&self.repo.objects)
    }

    fn text(&self, blob: Oid) -> Result<String, Flaw> {
        Ok(String::from_utf8(self.view().read(blob, ObjectKind::Blob)?)?)
    }

    /// In git-bug's own order: by its logical clock, then by digest.
    fn packs(&self, tip: Oid) -> Result<Vec<Pack>, Flaw> {
        let (mut packs, mut pending, mut seen) = (Vec::new(), vec![tip], OidSet::default());
        while let Some(id) = pending.pop() {
            let commit = self.view().commit(id)?;
            pending.extend(commit.parents.iter().filter(|&&parent| seen.insert(parent)));
            let files = tree::entries(self.view(), commit.tree)?;
            let number = |prefix: &str| {
                files.iter().find_map(|(name, _)| {
                    name.to_str().ok()?.strip_prefix(prefix)?.parse::<u64>().ok()
                })
            };
            match number("version-") {
                Some(FORMAT) => {}
                Some(newer @ FORMAT..) => {
                    return Err(Flaw::Newer(format!("git-bug's format {newer}")));
                }
                _ => {
                    return Err(
                        "it is in an old format; run git-bug-migration on that repository".into()
                    );
                }
            }
            let (_, ops) =
                files.iter().find(|(name, _)| name == "ops").ok_or("it has no operations")?;
            let json = self.text(ops.id)?;
            packs.push((number("edit-clock-"), Sha256::digest(&json), parse::<Pack>(&json)?));
        }
        packs.sort_by_key(|&(clock, digest, _)| (clock, digest));
        Ok(packs.into_iter().map(|(.., pack)| pack).collect())
    }

    /// An identity that is not here goes by the start of its id.
    fn author(&mut self, id: &str) -> Actor {
        if let Some(known) = self.authors.get(id) {
            return known.clone();
        }
        let latest = || {
            let tip = self.repo.refs.find(format!("refs/identities/{id}")).ok()??;
            let files = tree::entries(self.view(), self.view().commit(tip).ok()?.tree).ok()?;
            let (_, version) = files.iter().find(|(name, _)| name == "version")?;
            parse::<Identity>(&self.text(version.id).ok()?).ok()
        };
        let Identity { name, login, email, .. } = latest().unwrap_or_default();
        let short = id.chars().take(7).collect();
        let name = [name, login, short].into_iter().find(|name| !name.is_empty());
        let author = Actor { email, ..actor(SYSTEM, &name.unwrap_or_default()) };
        self.authors.insert(id.into(), author.clone());
        author
    }

    fn bug(&mut self, id: String, tip: Oid) -> Result<SourceTask, Flaw> {
        crate::model::limits::check_name("id", &id)?;
        let (mut title, mut labels, mut closed_at) = (None, BTreeSet::new(), None);
        let (mut comments, mut updated_at) = (Vec::<Comment>::new(), Timestamp::default());
        let (mut metadata, mut files) = (Map::new(), Vec::new());
        for pack in self.packs(tip)? {
            let author = self.author(&pack.author.id);
            for json in pack.ops {
                let op: Operation = parse(json.get())?;
                let at = Timestamp::from_millis(op.timestamp.saturating_mul(1000));
                updated_at = updated_at.max(at);
                files.extend(op.files);
                if title.is_none() != (op.kind == CREATE) {
                    return Err("it does not begin with its one creation".into());
                }
                if op.kind == CREATE {
                    metadata = op.metadata;
                }
                if matches!(op.kind, CREATE | SET_TITLE) {
                    title = Some(op.title);
                }
                match op.kind {
                    CREATE | ADD_COMMENT => {
                        let id = text::hex(&Sha256::digest(json.get()));
                        comments.push(Comment { id, at, author: author.clone(), text: op.message });
                    }
                    EDIT_COMMENT => {
                        let edited = comments.iter_mut().rfind(|comment| comment.id == op.target);
                        edited.into_iter().for_each(|comment| comment.text = op.message.clone());
                    }
                    SET_STATUS => closed_at = (op.status == CLOSED).then_some(at),
                    CHANGE_LABELS => {
                        labels.extend(op.added);
                        labels.retain(|label| !op.removed.contains(label));
                    }
                    _ => {}
                }
            }
        }
        let mut comments = comments.into_iter();
        let first = comments.next().ok_or("it has no operations")?;
        let mut task = SourceTask::new(SYSTEM, id, first.at, updated_at);
        task.author = first.author;
        task.describe(&title.unwrap_or_default(), &first.text);
        task.set_labels(labels.iter().map(String::as_str));
        if let Some(at) = closed_at {
            (task.status, task.closure) =
                (Status::Closed, Some((at, Closed::new(Outcome::Done, None))));
        }
        for Comment { id, at, author, text } in comments {
            task.add_comment(at, author, &Some(id), &text);
        }
        task.rest.extend((!metadata.is_empty()).then(|| ("metadata".into(), metadata.into())));
        task.rest.extend((!files.is_empty()).then(|| ("files".into(), files.into())));
        Ok(task)
    }
}
