//! Finding and opening a repository.

use std::path::{Path, PathBuf};

use gix::odb::store::init::Slots;
use tempfile::TempDir;

use super::error::explain;
use super::format::{Format, RefStorage};
use super::merge_rules::{Attributes, DRIVER_LOG, MergeRules};
use super::refs::Refs;
use super::system_files::reading_system_files;
use super::{
    ByteSlice, Config, Error, IoContext, Objects, Oid, Overrides, Result, Runner, parse_oid,
};
use crate::os::{self, Disk, OrLog as _};

/// One checkout of a repository, or a bare repository.
///
/// Deviation: `gix::Repository` serves for discovery and configuration only. Its refs misread
/// reftable and race `git pack-refs`, and its objects follow one replacement where git follows four.
pub struct Repo {
    pub config: Config,
    pub(super) format: Format,
    pub git_dir: PathBuf,
    pub common_dir: PathBuf,
    pub work_dir: Option<PathBuf>,
    /// The folder from which it was discovered.
    pub(super) started_in: Option<PathBuf>,
    pub objects: Objects,
    pub refs: Refs,
    pub git: Runner,
    pub disk: Disk,
    pub(super) overrides: Overrides,
}

fn options(overrides: &Overrides) -> gix::open::Options {
    reading_system_files(gix::open::Options::default())
        .bail_if_untrusted(true)
        .lossy_config(true)
        .cli_overrides(overrides.config.iter().map(String::as_str))
        .object_store_slots(Slots::Given(1))
}

/// For a repository whose owner has been vouched for, or is about to be.
fn trusting_options(overrides: &Overrides) -> gix::open::Options {
    options(overrides).bail_if_untrusted(false).filter_config_section(|_| true)
}

fn not_opened(error: gix::Error) -> Error {
    Error::NoRepository(explain(&error))
}

impl Repo {
    /// The repository that `dir` is in, or `None` if it is in none.
    pub fn discover(dir: &Path, overrides: &Overrides) -> Result<Option<Self>> {
        use gix::ThreadSafeRepository as Shared;
        let search = |options: gix::open::Options| {
            let upwards = gix::discover::upwards::Options {
                match_ceiling_dir_or_error: false,
                ..Default::default()
            };
            let choose = |_, _| options;
            match overrides.from_process {
                true => Shared::discover_with_environment_overrides_opts(dir, upwards, choose),
                false => Shared::discover_opts(dir, upwards, choose),
            }
        };
        let (found, is_foreign) = match search(options(overrides)) {
            Err(error) if error.is_not_found() => return Ok(None),
            Err(error) if error.is_permission_denied() => {
                (search(trusting_options(overrides)), true)
            }
            found => (found, false),
        };
        let mut repo = Self::new(found.map_err(not_opened)?.into(), None, overrides)?;
        if is_foreign || repo.may_be_refused_from(dir) {
            repo.check_accepted_from(dir, overrides)?;
        }
        repo.started_in = Some(dir.into());
        Ok(Some(repo))
    }

    pub fn init_bare(dir: &Path) -> Result<()> {
        Runner::outside(dir).command(["init", "--quiet", "--bare", "--template="]).read().map(drop)
    }

    /// The repository at exactly `git_dir`, with `work_dir` as its checkout.
    pub fn open(git_dir: &Path, work_dir: &Path, overrides: &Overrides) -> Result<Self> {
        match options(overrides).open_path_as_is(true).open(git_dir) {
            Err(error) if error.is_permission_denied() => {
                let repo = Self::open_trusted(git_dir, work_dir, overrides)?;
                // `GIT_DIR` is about the repository that we were started in, not this one.
                let unaimed = Overrides::default();
                repo.check_accepted_from(work_dir, &unaimed)
                    .or_else(|_| repo.check_accepted_from(git_dir, &unaimed))?;
                Ok(repo)
            }
            opened => Self::new(opened.map_err(not_opened)?, Some(work_dir), overrides),
        }
    }

    /// As [`Self::open`], for a checkout of a repository that is open already.
    pub(super) fn open_trusted(
        git_dir: &Path,
        work_dir: &Path,
        overrides: &Overrides,
    ) -> Result<Self> {
        let opened = trusting_options(overrides).open_path_as_is(true).open(git_dir);
        Self::new(opened.map_err(not_opened)?, Some(work_dir), overrides)
    }

    /// It runs nothing that the repository's settings name, so it may come before a check of trust.
    fn new(inner: gix::Repository, work_dir: Option<&Path>, overrides: &Overrides) -> Result<Self> {
        let real = |path: &Path| path.canonicalize().reading(path);
        let git_dir = real(inner.git_dir())?;
        let common_dir = real(inner.common_dir())?;
        let work_dir = work_dir.or(inner.workdir()).map(real).transpose()?;
        let mut config = Config(inner.config_snapshot().plumbing().clone());
        let format = Format::read(&config, overrides)?;
        if config.may_differ_from_git(format.ref_storage, git_dir != common_dir) {
            config = Config::from_git(&Runner::at(&git_dir, work_dir.as_deref()))?;
        }
        let names = overrides.own_names;
        let fsync = names.map(|names| config.boolean(names.fsync_key)).transpose()?.flatten();
        let disk = Disk { fsync: fsync.unwrap_or(true), sharing: config.sharing()? };
        let mut overrides = overrides.clone();
        overrides.no_replace_objects |= config.boolean("core.useReplaceRefs")? == Some(false);
        let git = Runner::new(&git_dir, work_dir.as_deref(), &overrides, disk.fsync)
            .knowing_hooks(config.subsections("hook"));
        let hash = inner.object_hash();
        let has_promisor = config.subsections("remote").iter().any(|name| {
            config.boolean(&format!("remote.{name}.promisor")).is_ok_and(|on| on == Some(true))
        });
        let format = Format { is_partial: format.is_partial || has_promisor, ..format };
        let objects = Objects::new(common_dir.join("objects"), hash, disk, git.clone(), format);
        let refs = match format.ref_storage {
            RefStorage::Files => {
                let own_folder = names.map(|names| names.folder);
                Refs::files(&common_dir, &git_dir, own_folder, hash, disk, git.clone())
            }
            RefStorage::Reftable => Refs::reftable(&common_dir, &git_dir, hash, git.clone()),
        };
        // Refs and objects got their git before this, so a write is never cut short half way.
        let git = git.cancelled_by(&overrides.cancellation);
        Ok(Self {
            config,
            format,
            git_dir,
            common_dir,
            work_dir,
            started_in: None,
            objects,
            refs,
            git,
            disk,
            overrides,
        })
    }

    /// The same repository, with its settings as they are now.
    pub fn reopen(&self) -> Result<Self> {
        let top = self.work_dir.as_deref().unwrap_or(&self.git_dir);
        let repo = Self::open_trusted(&self.git_dir, top, &self.overrides)?;
        Ok(Self { started_in: self.started_in.clone(), ..repo })
    }

    /// Git as the user would start it here, so that a hook meets nothing of ours.
    pub(super) fn users_git(&self) -> Runner {
        let top = self.work_dir.as_deref().unwrap_or(&self.git_dir);
        let git = Runner::of_user(top).cancelled_by(&self.overrides.cancellation);
        match super::worktree::git_dir_of(top) {
            Some(found) if found == self.git_dir => git,
            _ if self.work_dir.is_some() => git.in_worktree(&self.git_dir, top),
            _ => git.variable("GIT_DIR", top),
        }
    }

    /// Every commit that is stored, whether anything reaches it or not.
    pub fn all_commits(&self) -> Result<Vec<Oid>> {
        let options = [
            "cat-file",
            "--batch-all-objects",
            "--unordered",
            "--buffer",
            "--batch-check=%(objecttype) %(objectname)",
        ];
        let listing = self.git.clone().raw().command(options).read()?;
        Ok(listing
            .lines()
            .filter_map(|line| parse_oid(self.hash(), line.strip_prefix(b"commit ")?))
            .collect())
    }

    /// Fails as a write would, for commands that should know before they do something long.
    pub fn check_writable(&self) -> Result<()> {
        let dir = self.objects.dir();
        tempfile::tempfile_in(dir).map(drop).writing(dir)
    }

    /// The top of this checkout, or the folder of a bare repository.
    pub fn top_or_home(&self) -> PathBuf {
        self.work_dir.clone().unwrap_or_else(|| self.home())
    }

    pub fn hash(&self) -> gix::hash::Kind {
        self.objects.hash()
    }

    /// The settings and the top-level attributes that bear on diffs and merges, as text to compare.
    pub fn diff_settings(&self) -> Vec<u8> {
        let files = [self.common_dir.join("info/attributes")].into_iter();
        let files = files.chain(self.work_dir.as_ref().map(|top| top.join(".gitattributes")));
        let attributes =
            files.filter_map(|file| os::read_if_present(&file).or_log("attributes")?);
        attributes.flatten().chain(self.config.text_of(&["diff", "merge"])).collect()
    }

    /// An object folder outside the repository that can see the repository's own.
    pub fn scratch(&self) -> Result<Scratch> {
        let prefix = self.overrides.own_names.map_or(".tmp", |names| names.temporary_prefix);
        let dir = TempDir::with_prefix(prefix).writing(&std::env::temp_dir())?;
        let alternates = dir.path().join("info/alternates");
        let disk = self.disk.unsynced();
        let line = [os::bytes_of(self.objects.dir()), b"\n"].concat();
        disk.replace(&alternates, &line).writing(&alternates)?;
        let git = self.git.clone().storing_in(dir.path());
        let objects = self.objects.elsewhere(dir.path().into(), disk, git.clone());
        let reader = self.git.clone().also_reading(dir.path());
        Ok(Scratch { objects, reader, git, merge_rules: MergeRules::of(self), dir })
    }
}

/// A place for objects that the repository must not keep.
pub struct Scratch {
    pub objects: Objects,
    /// Writes new objects here.
    pub git: Runner,
    /// Sees the objects here, but keeps what a partial clone fetches on demand.
    pub reader: Runner,
    merge_rules: MergeRules,
    dir: TempDir,
}

impl Scratch {
    /// The last words of the merge drivers that have run since this was asked.
    pub fn drivers_said(&self) -> Option<String> {
        let path = self.dir.path().join(DRIVER_LOG);
        let said = std::fs::read(&path).ok()?;
        os::remove_if_present(&path).or_log("removing a log");
        said.trim().lines().next_back().map(|line| line.to_str_lossy().into_owned())
    }

    /// As [`Self::git`], for merges into a commit that has these attributes.
    pub fn merger(&self, attributes: &Attributes) -> Result<Runner> {
        self.merge_rules.apply(self.git.clone(), attributes, self.dir.path())
    }
}
