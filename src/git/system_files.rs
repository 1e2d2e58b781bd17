//! Where the user's git keeps the system's settings, which is decided when git is built.
//!
//! Deviation: gix reads `/etc/gitconfig`. It can ask git instead, but would in each of our commands,
//! since it does not recognise the git that a subcommand finds first on its `PATH`. So we ask each
//! git once, and keep the answer in the user's cache folder.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use gix::config::Source;
use gix::fs::SharedPermissions;
use serde::{Deserialize, Serialize};

use super::Runner;
use crate::os::{self, Disk, OrLog as _};

#[derive(Default, Serialize, Deserialize)]
struct SystemFiles {
    /// What `git config --system` writes. It need not exist.
    system: Option<PathBuf>,
    /// Apple's git reads one more, before that.
    installation: Option<PathBuf>,
}

/// Has gix read the files that git does.
pub fn reading_system_files(mut options: gix::open::Options) -> gix::open::Options {
    static FILES: LazyLock<SystemFiles> = LazyLock::new(SystemFiles::find);
    if let Some(path) = &FILES.system {
        options = options.system_config_path(path);
    }
    if let Some(path) = &FILES.installation {
        options.permissions.config.git_binary = true;
        options = options.git_installation_config_path(path);
    }
    options
}

impl SystemFiles {
    fn find() -> Self {
        // Gix follows the variables that name another file or none, and they hold only for now.
        let is_off = Source::System.storage_location(&mut |name| std::env::var_os(name)).is_none();
        if is_off || std::env::var_os("GIT_CONFIG_SYSTEM").is_some() {
            return Self::default();
        }
        let Some(cache) = cache_file() else { return Self::ask_git() };
        let kept = std::fs::read(&cache).ok().and_then(|json| serde_json::from_slice(&json).ok());
        kept.unwrap_or_else(|| {
            let files = Self::ask_git();
            files.keep_in(&cache).or_log("remembering where git's settings are");
            files
        })
    }

    fn ask_git() -> Self {
        let git = Runner::outside(Path::new("/")).variable("GIT_EDITOR", "echo");
        // Before 2.42, git names the file only to an editor.
        let system = (git.command(["var", "GIT_CONFIG_SYSTEM"]).line())
            .or_else(|_| git.command(["config", "--system", "--edit"]).line());
        let installation = gix::path::env::installation_config()
            .filter(|_| !gix::path::env::installation_config_is_system());
        Self {
            system: system.or_log("asking git for the system's settings").map(PathBuf::from),
            installation: installation.map(PathBuf::from),
        }
    }

    fn keep_in(&self, cache: &Path) -> std::io::Result<()> {
        let disk = Disk { fsync: false, sharing: SharedPermissions::Umask };
        disk.replace(cache, &serde_json::to_vec(self)?)
    }
}

/// Another git, or a newer one in the same place, has another file.
fn cache_file() -> Option<PathBuf> {
    let folders = std::env::var_os("PATH")?;
    let mut programs = std::env::split_paths(&folders).map(|folder| folder.join("git"));
    let git = programs.find(|git| git.is_file())?.canonicalize().ok()?;
    let changed = format!("{:?}", git.metadata().and_then(|file| file.modified()).ok()?);
    let hash = xxhash_rust::xxh3::xxh3_64(&[os::bytes_of(&git), changed.as_bytes()].concat());
    let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let home = || Some(gix::path::env::home_dir()?.join(".cache"));
    let caches = chosen.into_iter().chain(home()).find(|folder| folder.is_absolute())?;
    Some(caches.join(env!("CARGO_PKG_NAME")).join(format!("git-{hash:016x}")))
}
