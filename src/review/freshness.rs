//! Whether evidence still speaks of the content that is there.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use sha2::{Digest, Sha256};

use crate::git::tree::{self, Files};
use crate::git::{self, BString, Content, Oid, Pathspec, Scanner, View, parse_oid};
use crate::model::evidence::{DirtyPath, Evidence, Fingerprint, Freshness, Staleness};
use crate::model::{GitPath, Record, text};

/// How many paths an event or an explanation lists.
const MOST_PATHS: usize = 50;

/// The content that evidence is compared with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContentSource {
    pub head: Option<Oid>,
    /// The git folder and top of a checkout. Without one, the content is the head's.
    pub checkout: Option<(PathBuf, PathBuf)>,
}

/// Reads each scope of one place once.
pub struct FreshnessChecker<'a> {
    view: View<'a>,
    scanner: &'a Scanner,
    source: ContentSource,
    readings: RefCell<HashMap<Vec<String>, Rc<Reading>>>,
}

pub struct Reading {
    pub content: Content,
    pub digest: String,
}

impl Reading {
    /// Adds to this reading's fingerprint how a later reading differs.
    pub fn note_changes(&self, after: &Self, fingerprint: &mut Fingerprint) {
        let changed = tree::differences(&self.content.files, &after.content.files);
        fingerprint.changed = changed.keys().take(MOST_PATHS).map(ToString::to_string).collect();
        fingerprint.digest_after = (after.digest != self.digest).then(|| after.digest.clone());
        fingerprint.dirty_submodule |= after.content.dirty_submodule;
    }
}

impl<'a> FreshnessChecker<'a> {
    pub fn new(view: View<'a>, scanner: &'a Scanner, source: ContentSource) -> Self {
        Self { view, scanner, source, readings: RefCell::default() }
    }

    fn files_of(&self, commit: Option<Oid>, scope: &[String]) -> git::Result<Files> {
        let Some(commit) = commit else { return Ok(Files::new()) };
        tree::files(self.view, self.view.commit(commit)?.tree, &Pathspec::literal(scope)?)
    }

    fn read(&self, scope: &[String]) -> git::Result<Rc<Reading>> {
        if let Some(reading) = self.readings.borrow().get(scope) {
            return Ok(reading.clone());
        }
        let reading = Rc::new(self.read_anew(scope)?);
        self.readings.borrow_mut().insert(scope.into(), reading.clone());
        Ok(reading)
    }

    /// What is there now, whatever was read before.
    pub fn read_anew(&self, scope: &[String]) -> git::Result<Reading> {
        let content = match &self.source.checkout {
            Some((git_dir, top)) => {
                self.scanner.scan(self.view, git_dir, top, &Pathspec::literal(scope)?)?
            }
            None => {
                Content { files: self.files_of(self.source.head, scope)?, dirty_submodule: false }
            }
        };
        let mut hasher = Sha256::new();
        for (path, entry) in &content.files {
            hasher.update(entry.mode.to_be_bytes());
            hasher.update(entry.id.as_bytes());
            hasher.update(path);
            hasher.update([0]);
        }
        Ok(Reading { digest: text::hex(&hasher.finalize()), content })
    }

    /// The paths in scope that differ from the head, each with what is there now.
    pub fn uncommitted(
        &self,
        scope: &[String],
    ) -> git::Result<Vec<(BString, Option<tree::Entry>)>> {
        self.differences_from_head(scope, &*self.read(scope)?)
    }

    fn differences_from_head(
        &self,
        scope: &[String],
        reading: &Reading,
    ) -> git::Result<Vec<(BString, Option<tree::Entry>)>> {
        let head = self.files_of(self.source.head, scope)?;
        Ok(tree::differences(&head, &reading.content.files)
            .into_iter()
            .map(|(path, entry)| (path.into(), entry))
            .collect())
    }

    pub fn fingerprint(&self, scope: &[String], reading: &Reading) -> git::Result<Fingerprint> {
        let dirty = self.differences_from_head(scope, reading)?;
        let describe = |(path, entry): &(BString, Option<tree::Entry>)| DirtyPath {
            path: path.to_string(),
            entry: entry.map(|entry| entry.to_string()),
        };
        Ok(Fingerprint {
            algorithm: self.view.objects.hash().to_string(),
            digest: reading.digest.clone(),
            digest_after: None,
            dirty_submodule: reading.content.dirty_submodule,
            dirty: dirty.iter().take(MOST_PATHS).map(describe).collect(),
            truncated: dirty.len() > MOST_PATHS,
            changed: Vec::new(),
        })
    }

    /// Sets the freshness of all evidence, and explains the newest of each name if it is stale.
    /// `unseen(tested, head)` counts the commits that the head reaches and the tested one does not.
    pub fn set_freshness(&self, record: &mut Record, unseen: &dyn Fn(Oid, Oid) -> Option<u64>) {
        let mut names = HashSet::new();
        for evidence in record.evidence.iter_mut().rev() {
            let is_newest = names.insert(evidence.name.clone());
            let algorithm = self.view.objects.hash().to_string();
            let Some(tested) =
                evidence.content.as_ref().filter(|content| content.algorithm == algorithm)
            else {
                continue;
            };
            let Ok(now) = self.read(&evidence.scope) else { continue };
            let is_fresh = tested.digest == now.digest
                && tested.digest_after.is_none()
                && !tested.dirty_submodule
                && !now.content.dirty_submodule;
            evidence.stale = (is_newest && !is_fresh)
                .then(|| self.explain(evidence, tested, &now.content.files, unseen));
            evidence.freshness = if is_fresh { Freshness::Fresh } else { Freshness::Stale };
        }
    }

    /// What was tested is its commit's content, plus the paths that were recorded as differing.
    fn explain(
        &self,
        evidence: &Evidence,
        tested: &Fingerprint,
        now: &Files,
        unseen: &dyn Fn(Oid, Oid) -> Option<u64>,
    ) -> Staleness {
        let commit = evidence
            .head
            .as_ref()
            .and_then(|head| parse_oid(self.view.objects.hash(), head.as_str()));
        let committed = self.files_of(commit, &evidence.scope).ok();
        // An event holds its paths as text, so one that is not UTF-8 is looked for among the files.
        let exact = |text: &String| -> BString {
            let mut known = now.keys().chain(committed.iter().flat_map(Files::keys));
            let found = text
                .contains(char::REPLACEMENT_CHARACTER)
                .then(|| known.find(|path| path.to_string() == *text));
            found.flatten().cloned().unwrap_or_else(|| text.as_str().into())
        };
        let dirty: BTreeMap<_, _> =
            tested.dirty.iter().map(|dirty| (exact(&dirty.path), &dirty.entry)).collect();
        let mut files: BTreeSet<_> = tested.changed.iter().map(exact).collect();
        if let Some(committed) = &committed {
            // Past the end of a list that was cut short, nothing says what was tested.
            let last_known = dirty.keys().next_back().filter(|_| tested.truncated);
            let is_told = |path: &BString| last_known.is_none_or(|last| path <= last);
            let differing = tree::differences(committed, now).into_keys().map(BString::from);
            files.extend(differing.filter(|path| is_told(path) && !dirty.contains_key(path)));
        }
        let changed = dirty
            .into_iter()
            .filter(|(path, entry)| now.get(path).map(ToString::to_string) != **entry);
        files.extend(changed.map(|(path, _)| path));
        let commits = commit.zip(self.source.head).filter(|_| committed.is_some());
        Staleness {
            files: files.iter().take(MOST_PATHS).map(|path| GitPath::new(path)).collect(),
            commits: commits.and_then(
                |(tested, head)| if tested == head { Some(0) } else { unseen(tested, head) },
            ),
            changed_during_run: tested.digest_after.is_some(),
        }
    }
}
