//! The files that a checkout of the project would have.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use gix::glob::pattern::Case;
use gix::glob::wildmatch::Mode;
use toml_edit::{DocumentMut, Item};

use super::IGNORE_FILE;
use crate::git::Repo;
use crate::model::text;
use crate::os::{self, OrLog as _};

/// What lies in these is not the project's to test.
const ASIDE: &str = "bench benches benchmark benchmarks doc docs example examples fixture fixtures \
    __fixtures__ fuzz sample samples template templates testdata third_party vendor";
const TEST_FOLDERS: [&str; 4] = ["test", "tests", "__tests__", "spec"];

pub struct Project<'a> {
    repo: &'a Repo,
    top: &'a Path,
    /// Those that are not ignored, committed or not.
    files: BTreeSet<String>,
    /// Only the `.gitignore` files: teammates do not have this user's other lists.
    ignored: gix::ignore::Search,
}

impl<'a> Project<'a> {
    pub fn read(repo: &'a Repo, top: &'a Path) -> Self {
        let mut project = Self { repo, top, files: BTreeSet::new(), ignored: Default::default() };
        let mut folders = vec![String::new()];
        while let Some(folder) = folders.pop() {
            folders.extend(project.list(&folder));
        }
        project
    }

    /// Takes in the files of one folder, and returns its folders.
    fn list(&mut self, folder: &str) -> Vec<String> {
        let (dir, mut folders) = (self.top.join(folder), Vec::new());
        let (source, root) = (dir.join(IGNORE_FILE), Some(self.top));
        self.ignored
            .add_patterns_buffer(read(&source).as_bytes(), source, root, Default::default())
            .or_log("reading a .gitignore");
        for entry in fs::read_dir(&dir).into_iter().flatten().flatten() {
            // No check could name any other.
            let name = entry.file_name().into_string().ok();
            let Some(name) = name.filter(|name| !name.contains(text::is_control)) else { continue };
            let (path, Ok(kind)) = (join(folder, &name), entry.file_type()) else { continue };
            if self.matches_ignored(&path, kind.is_dir()) {
                continue;
            }
            if kind.is_file() || kind.is_symlink() {
                self.files.insert(path);
            } else if kind.is_dir() && !name.starts_with('.') && !is_foreign(&entry.path()) {
                folders.push(path);
            }
        }
        folders
    }

    fn matches_ignored(&self, path: &str, is_dir: bool) -> bool {
        let found =
            self.ignored.pattern_matching_relative_path(path.into(), Some(is_dir), Case::Sensitive);
        found.is_some_and(|found| !found.pattern.is_negative())
    }

    pub fn top(&self) -> Folder<'_> {
        Folder { project: self, path: "" }
    }

    /// The folders that have one of these files, leaving out examples, fixtures and the like.
    pub fn roots(&self, names: &[&str]) -> Vec<Folder<'_>> {
        Vec::from_iter(self.top().folders_with(names).into_iter().filter(|it| !it.is_aside()))
    }
}

/// Whether a folder is another repository, or holds what a tool has installed or built.
fn is_foreign(dir: &Path) -> bool {
    dir.join(".git").exists() || crate::os::is_made_by_tools(dir)
}

/// Empty for anything but a file that can be read: a named pipe would never end.
fn read(path: &Path) -> String {
    let bytes = path.is_file().then(|| fs::read(path).or_log("reading a file of the project"));
    text::decode(&bytes.flatten().unwrap_or_default()).replace("\r\n", "\n")
}

fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.into() } else { format!("{folder}/{name}") }
}

/// A path's folder, which may be empty, and its last part.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// Whether a folder lies in one of examples or the like.
pub fn is_aside(folder: &str) -> bool {
    folder.split('/').any(|part| ASIDE.split_whitespace().any(|name| name == part))
}

/// Whether a workspace's list of patterns takes in the folder at `path`.
pub fn is_listed(patterns: &[impl AsRef<str>], path: &str) -> bool {
    let matches = |pattern: &str| {
        let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
        gix::glob::wildmatch(pattern.into(), path.into(), Mode::NO_MATCH_SLASH_LITERAL)
    };
    let mut patterns = patterns.iter().map(AsRef::as_ref);
    patterns.clone().any(matches) && !patterns.any(|it| it.strip_prefix('!').is_some_and(matches))
}

/// A folder of the project. Its methods take and give paths from itself.
#[derive(Clone, Copy)]
pub struct Folder<'a> {
    project: &'a Project<'a>,
    /// Empty for the top.
    pub path: &'a str,
}

impl<'a> Folder<'a> {
    /// A lock file may be both ignored and committed.
    pub fn has(&self, name: &str) -> bool {
        let Project { repo, top, files, .. } = self.project;
        let path = join(self.path, name);
        let is_tracked = |file: &Path| {
            file.is_file() && repo.is_tracked(file).or_log("asking for a file") == Some(true)
        };
        files.contains(&path) || is_tracked(&top.join(&path))
    }

    /// Empty for a file that is not there.
    pub fn read(&self, name: &str) -> String {
        let path = self.project.top.join(self.path).join(name);
        if self.has(name) { read(&path) } else { String::new() }
    }

    pub fn toml(&self, name: &str) -> Toml {
        Toml(self.read(name).parse().ok())
    }

    pub fn can_run(&self, name: &str) -> bool {
        let file = self.project.top.join(self.path).join(name).metadata();
        file.is_ok_and(|file| os::is_executable(&file))
    }

    /// Whether git would ignore a file of this name.
    pub fn ignores(&self, name: &str) -> bool {
        let path = join(self.path, name);
        let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        self.project.matches_ignored(&path, false)
            || folders.any(|folder| self.project.matches_ignored(folder, true))
    }

    /// At any depth.
    pub fn files(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let prefix = join(self.path, "");
        let files = self.project.files.range(prefix.clone()..);
        files.map_while(move |file| file.strip_prefix(&prefix))
    }

    /// Whether it has a file with one of these endings, outside examples and the like.
    pub fn has_sources(&self, endings: &[&str]) -> bool {
        let mut files = self.files().filter(|file| !is_aside(split(file).0));
        files.any(|file| endings.iter().any(|ending| file.ends_with(ending)))
    }

    /// This folder and those in it that have one of these files, each before those in itself.
    pub fn folders_with(&self, names: &[&str]) -> Vec<Self> {
        let files = self.project.files.iter().map(|file| split(file));
        let paths = BTreeSet::from_iter(
            files.filter(|(_, name)| names.contains(name)).map(|(path, _)| path),
        );
        let folders = paths.into_iter().map(|path| Self { path, ..*self });
        folders.filter(|it| it.path == self.path || self.path_to(it).is_some()).collect()
    }

    /// The path to a folder that lies in this one.
    pub fn path_to(&self, inner: &Self) -> Option<&'a str> {
        inner.path.strip_prefix(&join(self.path, "")).filter(|path| !path.is_empty())
    }

    /// A project inside a folder of tests is their data.
    fn is_aside(&self) -> bool {
        let mut parents = split(self.path).0.split('/');
        is_aside(self.path) || parents.any(|part| TEST_FOLDERS.contains(&part))
    }
}

/// A TOML file. One that is missing is empty, and so is one that is not valid.
pub struct Toml(Option<DocumentMut>);

impl Toml {
    pub fn is_valid(&self) -> bool {
        self.0.is_some()
    }

    /// `key` has dots between its parts.
    pub fn get(&self, key: &str) -> Option<&Item> {
        key.split('.').try_fold(self.0.as_ref()?.as_item(), |item, part| item.get(part))
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn string(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    pub fn strings(&self, key: &str) -> Vec<&str> {
        let values = self.get(key).and_then(Item::as_array).into_iter().flatten();
        values.filter_map(|value| value.as_str()).collect()
    }

    pub fn keys(&self, key: &str) -> Vec<&str> {
        let table = self.get(key).and_then(Item::as_table_like);
        table.into_iter().flat_map(|table| table.iter()).map(|(key, _)| key).collect()
    }
}
