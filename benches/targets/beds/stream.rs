//! Input for `git fast-import`.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use chrono::{DateTime, TimeDelta, Utc};

use crate::Result;
use crate::lab::{Lab, Repo, USER_EMAIL, USER_NAME};

/// The start of 2024.
const START: TimeDelta = TimeDelta::seconds(1_704_067_200);
const BETWEEN_COMMITS: TimeDelta = TimeDelta::seconds(20);

/// A commit of this stream.
#[derive(Clone, Copy)]
pub struct Mark(i32);

pub struct Blob {
    pub path: String,
    pub content: String,
}

pub struct Stream {
    path: PathBuf,
    out: BufWriter<File>,
    commits: i32,
}

impl Stream {
    pub fn new(lab: &Lab) -> Result<Self> {
        let path = lab.file("")?;
        Ok(Self { out: BufWriter::new(File::create(&path)?), path, commits: 0 })
    }

    /// The time of the next commit.
    pub fn now(&self) -> DateTime<Utc> {
        DateTime::UNIX_EPOCH + START + BETWEEN_COMMITS * self.commits
    }

    /// Adds a commit to the ref `name`, on top of `from` or else of that ref's last commit.
    pub fn commit(
        &mut self,
        name: &str,
        from: Option<Mark>,
        message: &str,
        files: impl IntoIterator<Item = Blob>,
    ) -> Result<Mark> {
        let seconds = self.now().timestamp();
        self.commits += 1;
        writeln!(self.out, "commit {name}\nmark :{}", self.commits)?;
        writeln!(self.out, "committer {USER_NAME} <{USER_EMAIL}> {seconds} +0000")?;
        self.data(message)?;
        if let Some(Mark(parent)) = from {
            writeln!(self.out, "from :{parent}")?;
        }
        for Blob { path, content } in files {
            writeln!(self.out, "M 100644 inline {path}")?;
            self.data(&content)?;
        }
        Ok(Mark(self.commits))
    }

    fn data(&mut self, text: &str) -> Result {
        Ok(writeln!(self.out, "data {}\n{text}", text.len())?)
    }

    pub fn finish(mut self) -> Result<PathBuf> {
        self.out.flush()?;
        Ok(self.path)
    }

    pub fn import_into(self, repo: &Repo) -> Result {
        repo.git(&["fast-import", "--quiet"]).stdin(&self.finish()?).run()?;
        repo.git(&["pack-refs", "--all"]).run().map(drop)
    }
}
