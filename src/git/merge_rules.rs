//! Having `git merge-tree` merge as `git merge` on main would.
//!
//! It reads attributes from the folder that it runs in, and git 2.39 cannot be told otherwise. So
//! it gets a folder that holds main's attributes and nothing else.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::tree::{self, FILE};
use super::{ByteSlice, IoContext, ObjectKind, Oid, Pathspec, Repo, Result, Runner, View};
use crate::os;

const NAME: &str = ".gitattributes";
/// What merge drivers print, beside the folders of attributes.
pub(super) const DRIVER_LOG: &str = "driver-log";

/// The path and the text of each `.gitattributes` in a tree.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Attributes(Vec<(Vec<u8>, Vec<u8>)>);

impl Attributes {
    pub fn of(view: View, tree: Oid) -> Result<Self> {
        let mut files = tree::files(view, tree, &Pathspec::globs(&[format!("**/{NAME}")])?)?;
        // Git follows no link to attributes, and checks out no path that leaves the folder.
        files.retain(|path, entry| {
            let stays_inside = path.split_str("/").all(|it| !matches!(it, b"" | b".." | b".git"));
            entry.mode & !0o111 == FILE && Self::are_in(path) && stays_inside
        });
        let read = |(path, entry): (super::BString, tree::Entry)| {
            Ok((path.into(), view.read(entry.id, ObjectKind::Blob)?))
        };
        files.into_iter().map(read).collect::<Result<_>>().map(Self)
    }

    pub fn are_in(path: &[u8]) -> bool {
        path.rsplit_str("/").next() == Some(NAME.as_bytes())
    }

    /// The names of the filters that they use.
    pub(super) fn filters(&self) -> impl Iterator<Item = String> {
        let lines = self.0.iter().flat_map(|(_, text)| text.lines());
        let words =
            lines.filter(|line| !line.trim().starts_with(b"#")).flat_map(|line| line.fields());
        words.filter_map(|word| Some(word.strip_prefix(b"filter=")?.to_str_lossy().into_owned()))
    }

    /// The same with no merge driver of the team's own, if they name any. Such a one may drop a side.
    pub fn without_drivers(&self) -> Option<Self> {
        let is_driver = |word: &[u8]| {
            word.strip_prefix(b"merge=")
                .is_some_and(|it| !matches!(it, b"text" | b"binary" | b"union"))
        };
        let plain = |(path, text): &(Vec<u8>, Vec<u8>)| {
            let drivers = text.fields().filter(|it| is_driver(it));
            (path.clone(), drivers.fold(text.clone(), |text, it| text.replacen(it, "!merge", 1)))
        };
        let plain = Vec::from_iter(self.0.iter().map(plain));
        (plain != self.0).then_some(Self(plain))
    }

    pub fn digest(&self) -> String {
        let bytes = postcard::to_allocvec(self).expect("every list has a length");
        format!("{:032x}", xxhash_rust::xxh3::xxh3_128(&bytes))
    }
}

/// What a merge needs of the repository.
pub(super) struct MergeRules {
    common_dir: PathBuf,
    home: PathBuf,
    /// The key and the command of each merge driver.
    drivers: Vec<(String, String)>,
}

impl MergeRules {
    pub(super) fn of(repo: &Repo) -> Self {
        let keys =
            repo.config.subsections("merge").into_iter().map(|it| format!("merge.{it}.driver"));
        let drivers = keys.filter_map(|key| repo.config.string(&key).map(|it| (key, it))).collect();
        Self { common_dir: repo.common_dir.clone(), home: repo.home(), drivers }
    }

    /// `git`, merging by `attributes`, which go into a folder under `scratch`.
    pub(super) fn apply(
        &self,
        git: Runner,
        attributes: &Attributes,
        scratch: &Path,
    ) -> Result<Runner> {
        let top = scratch.join(attributes.digest());
        if !top.exists() {
            std::fs::create_dir(&top).writing(&top)?;
            for (path, text) in &attributes.0 {
                let file = top.join(os::path_from_bytes(path));
                std::fs::create_dir_all(file.parent().unwrap_or(&top)).writing(&file)?;
                std::fs::write(&file, text).writing(&file)?;
            }
        }
        let mut git = git.in_worktree(&self.common_dir, &top);
        for (n, (key, command)) in self.drivers.iter().enumerate() {
            git = git.config_from_variable(
                key,
                &format!("MERGE_DRIVER_{n}"),
                &self.wrap(command, &top),
            );
        }
        Ok(git)
    }

    /// A driver may be a script in the checkout, so it runs there. It must keep off the streams by
    /// which we talk to git. If it cannot be started, git would call that a conflict.
    fn wrap(&self, driver: &str, top: &Path) -> String {
        let quote = |path: &Path| shell_words::quote(&path.to_string_lossy()).replace('%', "%%");
        let with_folder = |part: &str| {
            let files = ["%O", "%A", "%B"].into_iter();
            files.fold(part.to_owned(), |part, file| {
                part.replace(file, &format!("{}/{file}", quote(top)))
            })
        };
        let driver = Vec::from_iter(driver.split("%%").map(with_folder)).join("%%");
        let (log, home) = (quote(&top.with_file_name(DRIVER_LOG)), quote(&self.home));
        format!(
            "exec </dev/null >>{log} 2>&1; unset GIT_DIR GIT_WORK_TREE
            (cd {home} || exit 126\n{driver}\n)
            status=$?; case $status in 126 | 127) kill $PPID; esac; exit $status"
        )
    }
}
