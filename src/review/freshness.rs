//! Whether evidence still speaks of the content that is there.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use sha2::{Digest, Sha256};

use crate::gate::{Content as Tested, Digests};
use crate::git::tree::{self, Files};
use crate::git::{self, BString, Content, Oid, Pathspec, Scanner, View, parse_oid};
use crate::model::evidence::{DirtyPath, Evidence, Fingerprint, Freshness, Staleness};
use crate::model::{GitPath, Record, TaskId, text};
use crate::os::OrLog as _;
use crate::store::index::{Index, Link};

/// How many paths an event or an explanation lists.
const MOST_PATHS: usize = 50;

/// The content that evidence is compared with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContentSource {
    pub head: Option<Oid>,
    /// The git folder and top of a checkout. Without one, the content is the head's.
    pub checkout: Option<(PathBuf, PathBuf)>,
}

impl ContentSource {
    pub fn commit(head: Oid) -> Self {
        Self { head: Some(head), checkout: None }
    }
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
    digest: OnceCell<String>,
}

pub fn digest(files: &Files) -> String {
    let mut hasher = Sha256::new();
    for (path, entry) in files {
        hasher.update(entry.mode.to_be_bytes());
        hasher.update(entry.id.as_bytes());
        hasher.update(path);
        hasher.update([0]);
    }
    text::hex(&hasher.finalize())
}

impl Reading {
    pub fn digest(&self) -> &String {
        self.digest.get_or_init(|| digest(&self.content.files))
    }

    pub fn has_dirty_repo(&self) -> bool {
        !self.content.dirty_repos.is_empty()
    }

    /// Names the paths that git counts and the disk lacks.
    pub fn absent(&self) -> String {
        let Content { files, absent, .. } = &self.content;
        let entries = absent.iter().filter_map(|path| Some((path.clone(), *files.get(path)?)));
        if absent.is_empty() { String::new() } else { digest(&entries.collect()) }
    }

    fn is_sparse(&self) -> bool {
        let Content { files, absent, .. } = &self.content;
        absent.iter().any(|path| files.get(path).is_some_and(|entry| entry.mode != tree::SUBMODULE))
    }

    /// Adds to this reading's fingerprint how a later reading differs.
    pub fn note_changes(&self, after: &Self, fingerprint: &mut Fingerprint) {
        let changed = tree::differences(&self.content.files, &after.content.files);
        fingerprint.changed = changed.keys().take(MOST_PATHS).map(ToString::to_string).collect();
        // A check may check submodules out, but files that vanish under it were not tested.
        let has_changed = after.digest() != self.digest()
            || !after.content.absent.is_subset(&self.content.absent);
        fingerprint.digest_after = has_changed.then(|| after.digest().clone());
        fingerprint.dirty_submodule |= after.has_dirty_repo();
        fingerprint.absent = Some(after.absent());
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
                Content { files: self.files_of(self.source.head, scope)?, ..Content::default() }
            }
        };
        Ok(Reading { content, digest: OnceCell::new() })
    }

    pub fn digests<'s>(&self, scopes: impl IntoIterator<Item = &'s [String]>) -> Digests {
        if self.is_disguised().or_log("reading a commit as it is stored") != Some(false) {
            return Digests::new();
        }
        let digest = |scope: &[String]| {
            let reading =
                self.read(scope).or_log("reading a scope").filter(|it| !it.has_dirty_repo())?;
            Some((scope.into(), reading.digest().clone()))
        };
        scopes.into_iter().filter_map(digest).collect()
    }

    /// Whether replace refs give the head other files than a push of it would carry.
    fn is_disguised(&self) -> git::Result<bool> {
        let Some(head) = self.source.head.filter(|_| self.view.has_replacements()) else {
            return Ok(false);
        };
        let raw = View::raw(self.view.objects);
        let stored = tree::files(raw, raw.commit(head)?.tree, &Pathspec::literal(&[])?)?;
        Ok(stored != self.files_of(Some(head), &[])?)
    }

    /// The paths that differ from the head, and the nested repositories that have such paths.
    pub fn uncommitted(&self) -> git::Result<Vec<GitPath>> {
        let reading = self.read(&[])?;
        let changed = self.differences_from_head(&[], &reading)?;
        let paths = changed.iter().map(|(path, _)| path).chain(&reading.content.dirty_repos);
        Ok(BTreeSet::from_iter(paths).into_iter().map(|path| GitPath::new(path)).collect())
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
            digest: reading.digest().clone(),
            digest_after: None,
            dirty_submodule: reading.has_dirty_repo(),
            dirty: dirty.iter().take(MOST_PATHS).map(describe).collect(),
            truncated: dirty.len() > MOST_PATHS,
            changed: Vec::new(),
            absent: Some(reading.absent()),
            sparse: reading.is_sparse(),
            wider: None,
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
            evidence.freshness = self.compare(tested, &now);
            evidence.stale = (is_newest && evidence.freshness == Freshness::Stale)
                .then(|| self.explain(evidence, tested, &now.content, unseen));
        }
    }

    fn compare(&self, tested: &Fingerprint, now: &Reading) -> Freshness {
        if tested.digest != *now.digest() || !tested.is_steady() || now.has_dirty_repo() {
            return Freshness::Stale;
        }
        match &tested.absent {
            // A commit has no disk that could lack anything.
            _ if self.source.checkout.is_none() => Freshness::Fresh,
            // All of it was tested, and a sparse checkout has not deleted what it leaves out.
            Some(absent) if absent.is_empty() && now.content.is_sparse_checkout => Freshness::Fresh,
            Some(absent) if *absent != now.absent() => Freshness::Stale,
            None if now.is_sparse() => Freshness::Unknown,
            _ => Freshness::Fresh,
        }
    }

    /// What was tested is its commit's content, plus the paths that were recorded as differing.
    fn explain(
        &self,
        evidence: &Evidence,
        tested: &Fingerprint,
        content: &Content,
        unseen: &dyn Fn(Oid, Oid) -> Option<u64>,
    ) -> Staleness {
        let now = &content.files;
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
        files.extend(content.dirty_repos.iter().cloned());
        if files.is_empty() && tested.absent.as_deref() == Some("") {
            files.extend(content.absent.iter().cloned());
        }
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

/// A content, with every task but `own` that has evidence for it.
pub fn with_evidence(
    index: &Index,
    digests: Digests,
    own: Option<TaskId>,
) -> crate::Result<Tested> {
    let mut others = BTreeSet::new();
    for digest in digests.values() {
        others.extend(index.linked_tasks(Link::Content, digest)?);
    }
    let others = others.into_iter().filter(|&task| Some(task) != own);
    let tested_by = others.map(|task| Ok((task, index.snapshot(task)?.state.record)));
    Ok(Tested { digests, tested_by: tested_by.collect::<crate::Result<_>>()? })
}
