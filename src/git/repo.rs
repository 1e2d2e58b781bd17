//! Finding and opening a repository.

use std::path::{Path, PathBuf};

use gix::odb::store::init::Slots;
use tempfile::TempDir;

use super::error::explain;
use super::refs::Refs;
use super::{
    ByteSlice, Config, Error, IoContext, Objects, Oid, Overrides, Result, Runner, parse_oid,
};
use crate::os::{self, Disk};

/// One checkout of a repository, or a bare repository.
///
/// Deviation: `gix::Repository` serves for discovery and configuration only. Its refs misread
/// reftable and race `git pack-refs`, and its objects follow one replacement where git follows four.
pub struct Repo {
    pub config: Config,
    pub(super) excludes_file: Option<PathBuf>,
    pub git_dir: PathBuf,
    pub common_dir: PathBuf,
    pub work_dir: Option<PathBuf>,
    pub objects: Objects,
    pub refs: Refs,
    pub git: Runner,
    pub disk: Disk,
    pub(super) overrides: Overrides,
}

fn options(overrides: &Overrides) -> gix::open::Options {
    gix::open::Options::default()
        .bail_if_untrusted(true)
        .lossy_config(true)
        .cli_overrides(overrides.config.iter().map(String::as_str))
        .object_store_slots(Slots::Given(1))
}

impl Repo {
    /// The repository that `dir` is in, or `None` if it is in none.
    pub fn discover(dir: &Path, overrides: &Overrides) -> Result<Option<Self>> {
        use gix::ThreadSafeRepository as Shared;
        let upwards = gix::discover::upwards::Options {
            match_ceiling_dir_or_error: false,
            ..Default::default()
        };
        let choose = |_, _| options(overrides);
        let found = match overrides.from_process {
            true => Shared::discover_with_environment_overrides_opts(dir, upwards, choose),
            false => Shared::discover_opts(dir, upwards, choose),
        };
        match found {
            Ok(shared) => Self::new(shared.into(), None, overrides).map(Some),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(Error::NoRepository(explain(&error))),
        }
    }

    pub fn init_bare(dir: &Path) -> Result<()> {
        Runner::outside(dir).command(["init", "--quiet", "--bare", "--template="]).read().map(drop)
    }

    /// The repository at exactly `git_dir`, with `work_dir` as its checkout.
    pub fn open(git_dir: &Path, work_dir: &Path, overrides: &Overrides) -> Result<Self> {
        let opened = options(overrides).open_path_as_is(true).open(git_dir);
        let inner = opened.map_err(|error| Error::NoRepository(explain(&error)))?;
        Self::new(inner, Some(work_dir), overrides)
    }

    fn new(inner: gix::Repository, work_dir: Option<&Path>, overrides: &Overrides) -> Result<Self> {
        let real = |path: &Path| path.canonicalize().reading(path);
        let git_dir = real(inner.git_dir())?;
        let common_dir = real(inner.common_dir())?;
        let work_dir = work_dir.or(inner.workdir()).map(real).transpose()?;
        let snapshot = inner.config_snapshot();
        let config = Config(snapshot.plumbing().clone());
        let sharing = config.string("core.sharedRepository").and_then(|value| {
            gix::config::tree::Core::SHARED_REPOSITORY
                .try_into_shared_repository(Some(value.as_str()))
                .ok()
        });
        let disk = Disk {
            fsync: config.boolean("workit.fsync")?.unwrap_or(true),
            sharing: sharing.unwrap_or(gix::fs::SharedPermissions::Umask),
        };
        let mut overrides = overrides.clone();
        overrides.no_replace_objects |= config.boolean("core.useReplaceRefs")? == Some(false);
        let git = Runner::new(&git_dir, work_dir.as_deref(), &overrides, disk.fsync);
        let hash = inner.object_hash();
        let is_partial = config.string("extensions.partialClone").is_some()
            || config.subsections("remote").iter().any(|name| {
                config.boolean(&format!("remote.{name}.promisor")).is_ok_and(|on| on == Some(true))
            });
        let objects = Objects::new(common_dir.join("objects"), hash, disk, git.clone(), is_partial);
        let refs = match config.string("extensions.refStorage").as_deref() {
            None | Some("files") => Refs::files(&common_dir, &git_dir, hash, disk, git.clone()),
            Some("reftable") => Refs::reftable(&common_dir, &git_dir, hash, git.clone()),
            Some(other) => {
                return Err(Error::NoRepository(format!(
                    "the ref storage {other:?} is unknown to this version"
                )));
            }
        };
        // Refs and objects got their git before this, so a write is never cut short half way.
        let git = git.cancelled_by(&overrides.cancellation);
        let excludes_file = snapshot.trusted_path("core.excludesFile").ok().flatten();
        Ok(Self {
            config,
            excludes_file,
            git_dir,
            common_dir,
            work_dir,
            objects,
            refs,
            git,
            disk,
            overrides,
        })
    }

    /// The same repository, with its settings as they are now.
    pub fn reopen(&self) -> Result<Self> {
        Self::open(
            &self.git_dir,
            self.work_dir.as_deref().unwrap_or(&self.git_dir),
            &self.overrides,
        )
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

    pub fn hash(&self) -> gix::hash::Kind {
        self.objects.hash()
    }

    /// An object folder outside the repository that can see the repository's own.
    pub fn scratch(&self) -> Result<Scratch> {
        let dir =
            tempfile::Builder::new().prefix("workit-").tempdir().writing(&std::env::temp_dir())?;
        let alternates = dir.path().join("info/alternates");
        let disk = self.disk.unsynced();
        let line = [os::bytes_of(self.objects.dir()), b"\n"].concat();
        disk.replace(&alternates, &line).writing(&alternates)?;
        let git = self.git.clone().storing_in(dir.path());
        let objects = self.objects.elsewhere(dir.path().into(), disk, git.clone());
        Ok(Scratch { objects, reader: self.git.clone().also_reading(dir.path()), git, _dir: dir })
    }
}

/// A place for objects that the repository must not keep.
pub struct Scratch {
    pub objects: Objects,
    /// Writes new objects here.
    pub git: Runner,
    /// Sees the objects here, but keeps what a partial clone fetches on demand.
    pub reader: Runner,
    _dir: TempDir,
}
