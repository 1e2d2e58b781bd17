//! A checkout's files as `git add -A` would see them, without touching its index.
//!
//! The folders are walked here, so a clean checkout costs no process. Only files that may have
//! changed go to git, which alone knows the filters, line endings and modes that apply to them.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gix::glob::pattern::Case;
use gix::index::entry::{Flags, Mode, Stage, Stat};

use super::tree::{self, Entry, Files};
use super::worktree::git_dir_of;
use super::{
    BStr, BString, ByteSlice, Error, IoContext, ObjectKind, Oid, Overrides, Pathspec, Repo, Result,
    Runner, View,
};
use crate::os;

/// Larger files are not hashed here to see if they are clean, since git streams them.
const HASH_LIMIT: u64 = 8 << 20;

/// With fewer tracked files than this, one thread reads the folders.
const WORTH_THREADS: usize = 4000;

#[derive(Clone, Debug, Default)]
pub struct Content {
    pub files: Files,
    /// Whether a submodule has changes that its commit does not cover.
    pub dirty_submodule: bool,
}

/// What a scan needs of a repository, in a form that other threads can use.
#[derive(Clone)]
pub struct Scanner {
    git: Runner,
    keeps_blobs: bool,
    hash: gix::hash::Kind,
    ignores: gix::ignore::Search,
    case: Case,
    trusts_modes: bool,
}

impl Repo {
    pub fn scanner(&self) -> Result<Scanner> {
        let config = &self.config;
        let excludes = self
            .excludes_file
            .clone()
            .or_else(|| gix::path::env::xdg_config("ignore", &mut |name| std::env::var_os(name)));
        let ignores = gix::ignore::Search::from_git_dir(
            &self.common_dir,
            excludes,
            &mut Vec::new(),
            Default::default(),
        );
        Ok(Scanner {
            git: self.git.clone(),
            keeps_blobs: false,
            hash: self.hash(),
            ignores: ignores.reading(&self.common_dir.join("info/exclude"))?,
            case: if config.boolean("core.ignoreCase")? == Some(true) {
                Case::Fold
            } else {
                Case::Sensitive
            },
            trusts_modes: config.boolean("core.fileMode")?.unwrap_or(true),
        })
    }
}

impl Scanner {
    /// Has `git` store the changed files, which otherwise are only hashed.
    pub fn keeping_blobs(self, git: Runner) -> Self {
        Self { git, keeps_blobs: true, ..self }
    }

    pub fn scan(
        &self,
        view: View,
        git_dir: &Path,
        top: &Path,
        pathspec: &Pathspec,
    ) -> Result<Content> {
        let index_path = git_dir.join("index");
        // Taken first: if git replaces the index meanwhile, more files are hashed, never fewer.
        let index_time =
            fs::metadata(&index_path).map_or((0, 0), |index| os::change_times(&index)[0]);
        let index = self.read_index(&index_path)?;
        let (mut found, mut tracked) = (Found::default(), Vec::new());
        for entry in index.entries() {
            let (path, stored) =
                (entry.path(&index), Entry { mode: entry.mode.bits(), id: entry.id });
            if entry.mode.is_sparse() {
                found.files.extend(tree::files_under(entry.id, path, pathspec, |tree| {
                    tree::entries(view, tree).map(Into::into)
                })?);
            } else if !pathspec.matches(path) && entry.mode != Mode::COMMIT {
                continue;
            } else if entry.flags.contains(Flags::SKIP_WORKTREE) {
                found.files.extend(pathspec.matches(path).then(|| (path.into(), stored)));
            } else if tracked.last().is_none_or(|(last, _)| *last != path) {
                tracked.push((path, entry));
            }
        }
        let outside_sparse: BTreeSet<_> =
            found.files.iter().map(|(path, _)| path.clone()).collect();
        let walk = Walk { scanner: self, top, index_time, tracked };
        let ignores = Arc::new(self.ignores.clone());
        found.folders.push(Folder { path: BString::default(), is_ignored: false, ignores });
        let batch = if walk.tracked.len() > WORTH_THREADS { 8 } else { usize::MAX };
        while !found.folders.is_empty() {
            let level = std::mem::take(&mut found.folders);
            let visit = |pathspec: &mut Pathspec, folder: &Folder| walk.visit(folder, pathspec);
            os::in_parallel(
                &level,
                batch,
                || pathspec.clone(),
                visit,
                |more| more.map(|more| found.add(more)),
            )?;
        }
        let Found { mut files, mut suspects, dirty_submodule, .. } = found;
        suspects.retain(|(path, _)| !outside_sparse.contains(path));
        if !suspects.is_empty() {
            files.extend(self.ask_git(git_dir, top, suspects)?);
        }
        Ok(Content { files: files.into_iter().collect(), dirty_submodule })
    }

    fn read_index(&self, path: &Path) -> Result<gix::index::File> {
        let options = gix::index::decode::Options { thread_limit: Some(1), ..Default::default() };
        let length = fs::metadata(path).map_or(u64::MAX, |index| index.len());
        if length < 12 + self.hash.len_in_bytes() as u64 {
            return Err(Error::unreadable(path.display(), "it is too short to be an index"));
        }
        gix::index::File::at_or_default(path, self.hash, true, options)
            .map_err(|error| Error::unreadable(path.display(), error))
    }

    /// Adds the suspects to a scratch index that holds their old entries and nothing else.
    fn ask_git(
        &self,
        git_dir: &Path,
        top: &Path,
        suspects: Vec<(BString, Option<Entry>)>,
    ) -> Result<Vec<(BString, Entry)>> {
        let scratch = tempfile::tempdir().writing(&std::env::temp_dir())?;
        let index_path = scratch.path().join("index");
        let mut state = gix::index::State::new(self.hash);
        let mut input = Vec::new();
        for (path, old) in &suspects {
            if let Some(old) = old {
                state.dangerously_push_entry(
                    Stat::default(),
                    old.id,
                    Flags::empty(),
                    Mode::from_bits_retain(old.mode),
                    path.as_ref(),
                );
            }
            input.extend(path.iter().chain(b"\0"));
        }
        state.sort_entries();
        let mut bytes = Vec::new();
        let index = gix::index::File::from_state(state, &index_path);
        index
            .write_to(&mut bytes, Default::default())
            .map_err(|error| Error::unreadable("a scratch index", error))?;
        fs::write(&index_path, bytes).writing(&index_path)?;

        let switched_off = [
            "safecrlf",
            "fsmonitor",
            "splitIndex",
            "sparseCheckout",
            "untrackedCache",
            "ignoreStat",
        ];
        let git = self
            .git
            .clone()
            .in_worktree(git_dir, top)
            .without_hooks()
            .variable("GIT_INDEX_FILE", &index_path);
        let git = switched_off.iter().fold(git, |git, key| git.config(format!("core.{key}=false")));
        let update = git.command(["update-index", "--add", "--remove", "--replace"]);
        update
            .args((!self.keeps_blobs).then_some("--info-only"))
            .args(["-z", "--stdin"])
            .input(input)
            .read()?;
        let index = self.read_index(&index_path)?;
        let entries = index.entries().iter();
        Ok(entries
            .map(|entry| {
                (entry.path(&index).into(), Entry { mode: entry.mode.bits(), id: entry.id })
            })
            .collect())
    }
}

struct Walk<'a> {
    scanner: &'a Scanner,
    top: &'a Path,
    index_time: (i64, i64),
    /// Sorted by path.
    tracked: Vec<(&'a BStr, &'a gix::index::Entry)>,
}

/// A folder that is still to be read.
struct Folder {
    /// Empty, or ending in a slash.
    path: BString,
    /// In an ignored folder only tracked files count.
    is_ignored: bool,
    ignores: Arc<gix::ignore::Search>,
}

#[derive(Default)]
struct Found {
    files: Vec<(BString, Entry)>,
    /// Files that may differ from the index, each with its entry there.
    suspects: Vec<(BString, Option<Entry>)>,
    folders: Vec<Folder>,
    dirty_submodule: bool,
}

impl Found {
    fn add(&mut self, more: Self) {
        self.files.extend(more.files);
        self.suspects.extend(more.suspects);
        self.folders.extend(more.folders);
        self.dirty_submodule |= more.dirty_submodule;
    }
}

impl<'a> Walk<'a> {
    fn on_disk(&self, path: &[u8]) -> PathBuf {
        self.top.join(os::path_from_bytes(path))
    }

    /// The first tracked path that does not sort below `path`.
    fn tracked_from(&self, path: &[u8]) -> Option<(&'a BStr, &'a gix::index::Entry)> {
        self.tracked
            .get(self.tracked.partition_point(|(tracked, _)| tracked.as_bytes() < path))
            .copied()
    }

    fn is_ignored(&self, folder: &Folder, path: &BStr, is_dir: bool) -> bool {
        let rule =
            || folder.ignores.pattern_matching_relative_path(path, Some(is_dir), self.scanner.case);
        folder.is_ignored || rule().is_some_and(|rule| !rule.pattern.is_negative())
    }

    fn visit(&self, folder: &Folder, pathspec: &Pathspec) -> Result<Found> {
        let (dir, mut found) = (self.on_disk(&folder.path), Found::default());
        let entries =
            match fs::read_dir(&dir).and_then(Iterator::collect::<std::io::Result<Vec<_>>>) {
                // Git passes over such a folder with a warning.
                Err(error)
                    if !folder.path.is_empty()
                        && matches!(
                            error.kind(),
                            ErrorKind::NotFound | ErrorKind::PermissionDenied
                        ) =>
                {
                    return Ok(found);
                }
                result => result.reading(&dir)?,
            };
        let named = entries
            .iter()
            .filter_map(|entry| Some((entry.file_name(), entry.file_type().ok()?, entry)));
        let mut entries: Vec<_> = named.filter(|(name, ..)| name != ".git").collect();
        // Sorted runs make the final sort cheap.
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let mut folder =
            Folder { path: folder.path.clone(), ignores: folder.ignores.clone(), ..*folder };
        if entries.iter().any(|(name, kind, _)| name == ".gitignore" && kind.is_file()) {
            let file = dir.join(".gitignore");
            let (ignores, patterns) =
                (Arc::make_mut(&mut folder.ignores), fs::read(&file).unwrap_or_default());
            ignores
                .add_patterns_buffer(&patterns, &file, Some(self.top), Default::default())
                .reading(&file)?;
        }
        for (name, kind, entry) in entries {
            let path = BString::from([&folder.path[..], os::bytes_of(&name)].concat());
            let is_selected = pathspec.matches(path.as_ref());
            let tracked = || {
                self.tracked_from(&path)
                    .filter(|(tracked, _)| *tracked == *path)
                    .map(|(_, entry)| entry)
            };
            if kind.is_dir() && (is_selected || pathspec.may_match_under(path.as_ref())) {
                self.sort_dir(&folder, &path, tracked(), is_selected, &mut found)?;
            } else if (kind.is_file() || kind.is_symlink()) && is_selected {
                let tracked = tracked();
                let old = tracked.map(|entry| Entry { mode: entry.mode.bits(), id: entry.id });
                match tracked.zip(old) {
                    Some((tracked, old))
                        if entry
                            .metadata()
                            .is_ok_and(|now| self.is_clean(&path, tracked, &now)) =>
                    {
                        found.files.push((path, old))
                    }
                    None if self.is_ignored(&folder, path.as_ref(), false) => {}
                    _ => found.suspects.push((path, old)),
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
        is_selected: bool,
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
        } else if is_selected {
            let nested =
                nested.and_then(|git_dir| Repo::open(&git_dir, &top, &Overrides::default()).ok());
            let head = nested.as_ref().and_then(|repo| repo.refs.head().ok()?.commit);
            if let (Some(repo), Some(head), Some(_)) = (&nested, head, submodule) {
                found.dirty_submodule |= is_dirty(repo, head, &top)?;
            }
            found.files.extend(
                head.or(submodule).map(|id| (path.clone(), Entry { mode: tree::SUBMODULE, id })),
            );
        }
        Ok(())
    }

    /// Assume-unchanged is disregarded: it is a promise that people break.
    fn is_clean(&self, path: &[u8], entry: &gix::index::Entry, now: &Metadata) -> bool {
        let mode = match entry.mode {
            _ if now.is_symlink() => Mode::SYMLINK,
            Mode::FILE_EXECUTABLE if !self.scanner.trusts_modes => Mode::FILE_EXECUTABLE,
            _ if self.scanner.trusts_modes && os::is_executable(now) => Mode::FILE_EXECUTABLE,
            _ => Mode::FILE,
        };
        if mode != entry.mode
            || entry.stage() != Stage::Unconflicted
            || entry.flags.contains(Flags::INTENT_TO_ADD)
        {
            return false;
        }
        let Stat { mtime, ctime, ino, size, .. } = entry.stat;
        let times = [mtime, ctime].map(|time| (i64::from(time.secs), i64::from(time.nsecs)));
        let is_same = times == os::change_times(now)
            && (ino, size) == (os::file_id(now).1 as u32, now.len() as u32);
        // A file changed in the same tick as the index was written looks unchanged.
        if is_same && times[0] < self.index_time {
            return true;
        }
        if now.len() > HASH_LIMIT || (size != 0 && u64::from(size) != now.len()) {
            return false;
        }
        let file = self.on_disk(path);
        let data = if now.is_symlink() {
            fs::read_link(file).map(|to| os::bytes_of(&to).to_vec())
        } else {
            fs::read(file)
        };
        data.is_ok_and(|data| {
            gix::objs::compute_hash(self.scanner.hash, ObjectKind::Blob, &data)
                .is_ok_and(|id| id == entry.id)
        })
    }
}

fn is_dirty(submodule: &Repo, head: Oid, top: &Path) -> Result<bool> {
    let (view, everything) = (View::raw(&submodule.objects), Pathspec::literal(&[])?);
    let content = submodule.scanner()?.scan(view, &submodule.git_dir, top, &everything)?;
    Ok(content.dirty_submodule
        || content.files != tree::files(view, view.commit(head)?.tree, &everything)?)
}
