//! Sorting a checkout's files into those that match the index and those that may not.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gix::index::entry::{Flags, Mode, Stage, Stat};

use super::spelling::Listed;
use super::{Rules, Scanner};
use crate::git::interpretation::Interpretation;
use crate::git::tree::{self, Entry};
use crate::git::worktree::git_dir_of;
use crate::git::{
    BStr, BString, ByteSlice, IoContext, ObjectKind, Oid, Overrides, Pathspec, Repo, Result, View,
};
use crate::os::{self, OrLog as _};

/// Larger files are not hashed here to see if they are clean, since git streams them.
const HASH_LIMIT: u64 = 8 << 20;

/// With fewer tracked files than this, one thread reads the folders.
const WORTH_THREADS: usize = 4000;

pub struct Walk<'a> {
    pub scanner: &'a Scanner,
    pub rules: &'a Rules,
    pub interpretation: &'a Interpretation,
    pub top: &'a Path,
    pub index_time: (i64, i64),
    /// Sorted by path.
    pub tracked: Vec<(&'a BStr, &'a gix::index::Entry)>,
}

/// A folder that is still to be read.
struct Folder {
    /// Empty, or ending in a slash.
    path: BString,
    /// In an ignored folder only tracked files count.
    is_ignored: bool,
    ignores: Arc<gix::ignore::Search>,
}

/// How a tracked file compares with its entry in the index.
enum Likeness {
    /// Git would not even read it.
    Untouched,
    /// It has the bytes of its blob, which an attribute may yet tell git to convert.
    SameBytes {
        has_crlf: bool,
    },
    Doubtful,
}

#[derive(Default)]
pub struct Found {
    pub files: Vec<(BString, Entry)>,
    /// Files that may differ from the index, each with its entry there.
    pub suspects: Vec<(BString, Option<Entry>)>,
    /// The files that are [`Likeness::SameBytes`], and whether each has CRLF in it.
    same_bytes: Vec<(BString, Entry, bool)>,
    /// Those of them that are suspects all the same.
    pub verbatim: tree::Files,
    folders: Vec<Folder>,
    pub dirty_repos: Vec<BString>,
    pub absent: Vec<BString>,
    /// Whether the disk spells a tracked name otherwise.
    is_respelled: bool,
}

impl Found {
    fn add(&mut self, more: Self) {
        self.files.extend(more.files);
        self.suspects.extend(more.suspects);
        self.same_bytes.extend(more.same_bytes);
        self.folders.extend(more.folders);
        self.dirty_repos.extend(more.dirty_repos);
        self.absent.extend(more.absent);
        self.is_respelled |= more.is_respelled;
    }
}

impl<'a> Walk<'a> {
    /// Reads the folders a level at a time, on every core if there are many.
    pub fn run(&self, pathspec: &Pathspec) -> Result<Found> {
        let mut found = Found::default();
        let ignores = Arc::new(self.rules.ignores.clone());
        found.folders.push(Folder { path: BString::default(), is_ignored: false, ignores });
        let batch = if self.tracked.len() > WORTH_THREADS { 8 } else { usize::MAX };
        while !found.folders.is_empty() {
            let level = std::mem::take(&mut found.folders);
            let visit = |pathspec: &mut Pathspec, folder: &Folder| self.visit(folder, pathspec);
            let add = |more: Result<Found>| more.map(|more| found.add(more));
            os::in_parallel(&level, batch, || pathspec.clone(), visit, add)?;
        }
        if found.is_respelled {
            self.rules
                .spelling
                .drop_doubles(&mut found, self.tracked.iter().map(|(path, _)| *path));
        }
        self.sort_same_bytes(&mut found);
        Ok(found)
    }

    /// A file with its blob's bytes is clean, unless git would convert it on the way in.
    fn sort_same_bytes(&self, found: &mut Found) {
        if found.same_bytes.is_empty() {
            return;
        }
        let mut attributes = self.rules.attributes(self.top).or_log("reading attributes");
        for (path, entry, has_crlf) in std::mem::take(&mut found.same_bytes) {
            let may_convert = attributes.as_mut().and_then(|attributes| {
                attributes.may_convert(path.as_ref(), has_crlf).or_log("reading attributes")
            });
            match may_convert {
                Some(false) => found.files.push((path, entry)),
                _ => {
                    found.verbatim.insert(path.clone(), entry);
                    found.suspects.push((path, Some(entry)));
                }
            }
        }
    }

    fn on_disk(&self, path: &[u8]) -> PathBuf {
        self.top.join(os::path_from_bytes(path))
    }

    /// The first tracked path that does not sort below `path`.
    fn tracked_from(&self, path: &[u8]) -> Option<(&'a BStr, &'a gix::index::Entry)> {
        self.tracked
            .get(self.tracked.partition_point(|(tracked, _)| tracked.as_bytes() < path))
            .copied()
    }

    /// The names of the tracked files in a folder, and of its folders that hold some.
    fn tracked_in(&self, folder: &[u8]) -> HashSet<&'a [u8]> {
        let (mut names, mut from) = (HashSet::new(), folder.to_vec());
        while let Some(rest) =
            self.tracked_from(&from).and_then(|(path, _)| path.strip_prefix(folder))
        {
            // `0` is the byte after the slash, and so follows all that is in a folder.
            let (name, next) =
                rest.split_once_str("/").map_or((rest, b"\0"), |(name, _)| (name, b"0"));
            names.insert(name);
            from = [folder, name, next].concat();
        }
        names
    }

    fn is_ignored(&self, folder: &Folder, path: &BStr, is_dir: bool) -> bool {
        let rule =
            || folder.ignores.pattern_matching_relative_path(path, Some(is_dir), self.rules.case);
        folder.is_ignored || rule().is_some_and(|rule| !rule.pattern.is_negative())
    }

    fn visit(&self, folder: &Folder, pathspec: &Pathspec) -> Result<Found> {
        let (dir, mut found) = (self.on_disk(&folder.path), Found::default());
        let entries =
            match fs::read_dir(&dir).and_then(Iterator::collect::<std::io::Result<Vec<_>>>) {
                // Git passes over such a folder with a warning. So can we, unless a program that
                // knows a name in it could still read that file.
                Err(error)
                    if !folder.path.is_empty()
                        && matches!(
                            error.kind(),
                            ErrorKind::NotFound | ErrorKind::PermissionDenied
                        )
                        && dir.join(".").metadata().is_err() =>
                {
                    tracing::debug!(%error, ?dir, "passing over a folder");
                    return Ok(found);
                }
                result => result.reading(&dir)?,
            };
        let named = entries.into_iter().filter_map(|entry| {
            let kind = entry.file_type().or_log("reading a file's type")?;
            Some(Listed { name: os::bytes_of(&entry.file_name()).into(), kind, entry: Some(entry) })
        });
        let mut entries: Vec<_> = named.filter(|it| it.name != ".git").collect();
        if self.rules.spelling.may_differ() {
            found.is_respelled =
                self.rules.spelling.respell(&dir, &mut entries, &self.tracked_in(&folder.path));
        }
        // Sorted runs make the final sort cheap.
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let mut folder =
            Folder { path: folder.path.clone(), ignores: folder.ignores.clone(), ..*folder };
        if entries.iter().any(|it| it.name == ".gitignore" && it.kind.is_file()) {
            let file = dir.join(".gitignore");
            let (ignores, patterns) = (
                Arc::make_mut(&mut folder.ignores),
                fs::read(&file).or_log("reading .gitignore").unwrap_or_default(),
            );
            ignores
                .add_patterns_buffer(&patterns, &file, Some(self.top), Default::default())
                .reading(&file)?;
        }
        for Listed { name, kind, entry } in entries {
            let path = BString::from([&folder.path[..], &name].concat());
            let is_selected = pathspec.matches(path.as_ref());
            let tracked = || {
                self.tracked_from(&path)
                    .filter(|(tracked, _)| *tracked == *path)
                    .map(|(_, entry)| entry)
            };
            if kind.is_dir() && (is_selected || pathspec.may_match_under(path.as_ref())) {
                self.sort_dir(&folder, &path, tracked(), pathspec, &mut found)?;
            } else if (kind.is_file() || kind.is_symlink()) && is_selected {
                let Some(tracked) = tracked() else {
                    if !self.is_ignored(&folder, path.as_ref(), false) {
                        found.suspects.push((path, None));
                    }
                    continue;
                };
                let old = Entry { mode: tracked.mode.bits(), id: tracked.id };
                let now = entry
                    .map_or_else(|| self.on_disk(&path).symlink_metadata(), |it| it.metadata());
                match now.map_or(Likeness::Doubtful, |now| self.compare(&path, tracked, &now)) {
                    Likeness::Untouched => found.files.push((path, old)),
                    Likeness::SameBytes { has_crlf } => {
                        found.same_bytes.push((path, old, has_crlf))
                    }
                    Likeness::Doubtful => found.suspects.push((path, Some(old))),
                }
            }
        }
        Ok(found)
    }

    /// A folder is passed over, or is to be read, or is a repository and counts as its commit.
    fn sort_dir(
        &self,
        parent: &Folder,
        path: &BString,
        tracked: Option<&gix::index::Entry>,
        pathspec: &Pathspec,
        found: &mut Found,
    ) -> Result<()> {
        let is_ignored = self.is_ignored(parent, path.as_ref(), true);
        let inside = [&path[..], b"/"].concat();
        let holds_tracked =
            self.tracked_from(&inside).is_some_and(|(next, _)| next.starts_with(&inside));
        let submodule = tracked.filter(|entry| entry.mode == Mode::COMMIT).map(|entry| entry.id);
        if submodule.is_none() && is_ignored && !holds_tracked {
            return Ok(());
        }
        let top = self.on_disk(path);
        let nested = if holds_tracked { None } else { git_dir_of(&top) };
        if submodule.is_none() && nested.is_none() {
            found.folders.push(Folder {
                path: inside.into(),
                is_ignored,
                ignores: parent.ignores.clone(),
            });
        } else if pathspec.matches_submodule(path.as_ref()) {
            let commit = match nested {
                Some(git_dir) if self.scanner.is_own_checkout(&git_dir) => submodule,
                Some(git_dir) => {
                    let (head, is_dirty) = inspect(&git_dir, &top)?;
                    found.dirty_repos.extend(is_dirty.then(|| path.clone()));
                    head.or(submodule)
                }
                None if fs::read_dir(&top).is_ok_and(|mut files| files.next().is_none()) => {
                    found.absent.push(path.clone());
                    submodule
                }
                // Git does not see files that lie where a submodule is not checked out.
                None => {
                    found.dirty_repos.push(path.clone());
                    submodule
                }
            };
            found
                .files
                .extend(commit.map(|id| (path.clone(), Entry { mode: tree::SUBMODULE, id })));
        }
        Ok(())
    }

    /// Assume-unchanged is disregarded: it is a promise that people break.
    fn compare(&self, path: &[u8], entry: &gix::index::Entry, now: &Metadata) -> Likeness {
        let mode = match entry.mode {
            _ if now.is_symlink() => Mode::SYMLINK,
            Mode::FILE_EXECUTABLE if !self.rules.trusts_modes => Mode::FILE_EXECUTABLE,
            _ if self.rules.trusts_modes && os::is_executable(now) => Mode::FILE_EXECUTABLE,
            _ => Mode::FILE,
        };
        if mode != entry.mode
            || entry.stage() != Stage::Unconflicted
            || entry.flags.contains(Flags::INTENT_TO_ADD)
            // Git checks out the replacement, and keeps the old id in the index.
            || self.interpretation.replaces(entry.id)
        {
            return Likeness::Doubtful;
        }
        let Stat { mtime, ctime, ino, size, .. } = entry.stat;
        let times = [mtime, ctime].map(|time| (i64::from(time.secs), i64::from(time.nsecs)));
        let is_same = times == os::change_times(now)
            && (ino, size) == (os::file_id(now).1 as u32, now.len() as u32);
        // A file changed in the same tick as the index was written looks unchanged. Git looks out
        // for that when it next writes the index, but not for an entry with this flag.
        if is_same && times[0] < self.index_time && !entry.flags.contains(Flags::ASSUME_VALID) {
            return Likeness::Untouched;
        }
        if now.len() > HASH_LIMIT || (size != 0 && u64::from(size) != now.len()) {
            return Likeness::Doubtful;
        }
        let file = self.on_disk(path);
        let data = if now.is_symlink() {
            fs::read_link(file).map(|to| os::bytes_of(&to).to_vec())
        } else {
            fs::read(file)
        };
        let hash = |data: &[u8]| gix::objs::compute_hash(self.scanner.hash, ObjectKind::Blob, data);
        match data {
            Ok(data) if hash(&data).is_ok_and(|id| id == entry.id) => {
                Likeness::SameBytes { has_crlf: data.contains_str("\r\n") }
            }
            _ => Likeness::Doubtful,
        }
    }
}

/// A nested repository's commit, and whether its files differ from that.
fn inspect(git_dir: &Path, top: &Path) -> Result<(Option<Oid>, bool)> {
    let repo = Repo::open(git_dir, top, &Overrides::default());
    // Nothing says that it is clean if we cannot look into it.
    let Some(repo) = repo.or_log("opening a nested repository") else { return Ok((None, true)) };
    let head = repo.refs.head().or_log("reading a nested HEAD").and_then(|head| head.commit);
    let (view, everything) = (View::raw(&repo.objects), Pathspec::literal(&[])?);
    let content = repo.scanner()?.scan(view, git_dir, top, &everything)?;
    let committed = head.map(|head| tree::files(view, view.commit(head)?.tree, &everything));
    let is_dirty = content.files != committed.transpose()?.unwrap_or_default();
    Ok((head, is_dirty || !content.dirty_repos.is_empty()))
}
