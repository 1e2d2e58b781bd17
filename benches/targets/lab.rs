//! Where repositories live: beds that are kept between runs, and copies that end with this one.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;
use std::{env, fs, io, thread};

use tempfile::{NamedTempFile, TempDir};

use crate::Result;
use crate::process::{self, Process};

pub const USER_NAME: &str = "Ada Lovelace";
pub const USER_EMAIL: &str = "ada@example.com";

/// Neither git nor workit trusts the stat stamp of a file that is younger than this.
const STAMP_AGE: Duration = Duration::from_millis(2100);

#[derive(Clone)]
pub struct Lab {
    git: PathBuf,
    workit: PathBuf,
    beds: PathBuf,
    scratch: Rc<TempDir>,
}

impl Lab {
    pub fn new() -> Result<Self> {
        let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("bench");
        let beds = root.join("beds");
        fs::create_dir_all(&beds)?;
        let scratch = TempDir::with_prefix_in("run-", root)?;
        // Upkeep in the background would take a core from whatever is timed next.
        let config = format!(
            "[user]\nname = {USER_NAME}\nemail = {USER_EMAIL}\n\
             [init]\ndefaultBranch = main\n[gc]\nauto = 0\n[maintenance]\nauto = false\n"
        );
        fs::write(scratch.path().join(".gitconfig"), config)?;
        let workit = env::var_os("WORKIT_BENCH_BINARY")
            .unwrap_or_else(|| env!("CARGO_BIN_EXE_git-workit").into());
        Ok(Self {
            git: process::find("git").ok_or("git is not on the PATH")?,
            workit: std::path::absolute(workit)?,
            beds,
            scratch: Rc::new(scratch),
        })
    }

    /// A repository that is built once and kept. A row that writes must work on a copy.
    pub fn bed(&self, name: &str, build: impl FnOnce(&Repo) -> Result) -> Result<Repo> {
        self.once(&self.beds.join(name), |repo| {
            eprintln!("building the bed {name}");
            build(repo)
        })
    }

    /// A repository that the rows of this run share.
    pub fn shared(&self, name: &str, build: impl FnOnce(&Repo) -> Result) -> Result<Repo> {
        self.once(&self.scratch.path().join(name), build)
    }

    /// An empty folder for one row.
    pub fn private(&self) -> Result<Repo> {
        Ok(self.repo(TempDir::new_in(self.scratch.path())?.keep()))
    }

    /// A file that lasts as long as this run.
    pub fn file(&self, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = NamedTempFile::new_in(self.scratch.path())?.into_temp_path().keep()?;
        fs::write(&path, content)?;
        Ok(path)
    }

    /// The mark is written last, so that an interrupted build starts again.
    fn once(&self, dir: &Path, build: impl FnOnce(&Repo) -> Result) -> Result<Repo> {
        let (repo, mark) = (self.repo(dir.join("repo")), dir.join("built"));
        if !mark.exists() {
            remove_dir(dir)?;
            fs::create_dir_all(&repo.path)?;
            build(&repo)?;
            fs::write(mark, "")?;
        }
        Ok(repo)
    }

    fn repo(&self, path: PathBuf) -> Repo {
        Repo { lab: self.clone(), path }
    }
}

#[derive(Clone)]
pub struct Repo {
    pub lab: Lab,
    pub path: PathBuf,
}

impl Repo {
    pub fn process(&self, program: &Path) -> Process {
        Process::new(program, &self.path, self.lab.scratch.path())
    }

    pub fn git(&self, arguments: &[&str]) -> Process {
        self.process(&self.lab.git).args(arguments)
    }

    pub fn workit(&self, arguments: &[&str]) -> Process {
        self.process(&self.lab.workit).args(arguments)
    }

    /// The folder of that name beside this one, for a linked worktree.
    pub fn sibling(&self, name: &str) -> Self {
        self.lab.repo(self.path.with_file_name(name))
    }

    /// Replaces whatever is here with an empty repository.
    pub fn reset(&self) -> Result {
        remove_dir(&self.path.join(".git"))?;
        self.git(&["init"]).run().map(drop)
    }

    /// Fills this empty folder from `bed`, and checks its branch out.
    pub fn copy_from(&self, bed: &Self) -> Result {
        copy_dir(&bed.path.join(".git"), &self.path.join(".git"))?;
        self.git(&["reset", "--hard"]).run().map(drop)
    }

    pub fn copy(&self) -> Result<Self> {
        let copy = self.lab.private()?;
        copy.copy_from(self)?;
        Ok(copy)
    }

    pub fn drop_cache(&self) -> Result {
        self.drop_from_git_dir("workit/cache")
    }

    pub fn drop_from_git_dir(&self, folder: &str) -> Result {
        remove_dir(&self.path.join(".git").join(folder))
    }

    /// Removes the loose task refs and the local files that an earlier run left in a bed.
    pub fn drop_workit(&self) -> Result {
        self.drop_from_git_dir("refs/workit")?;
        self.drop_from_git_dir("workit")
    }

    /// Waits until stat stamps can be trusted, and lets git record them.
    pub fn settle(&self) -> Result {
        thread::sleep(STAMP_AGE);
        self.git(&["status"]).run().map(drop)
    }
}

fn remove_dir(dir: &Path) -> Result {
    match fs::remove_dir_all(dir) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    }
}

/// Packs are large and never change, so they are linked.
fn copy_dir(from: &Path, to: &Path) -> Result {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (source, target) = (entry.path(), to.join(entry.file_name()));
        if entry.file_type()?.is_dir() {
            copy_dir(&source, &target)?;
        } else if from.ends_with("objects/pack") {
            fs::hard_link(source, target)?;
        } else {
            fs::copy(source, target)?;
        }
    }
    Ok(())
}
