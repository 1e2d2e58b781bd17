//! The content that a piece of evidence speaks of.

use crate::git::Repo;
use crate::model::CommitId;
use crate::model::evidence::Fingerprint;
use crate::review::{ContentSource, FreshnessChecker, Reading};
use crate::{Error, Result};

/// What one checkout held in one scope, at one moment.
pub struct Snapshot {
    source: ContentSource,
    scope: Vec<String>,
    reading: Reading,
}

impl Snapshot {
    pub fn take(repo: &Repo, source: ContentSource, scope: Vec<String>) -> Result<Self> {
        let reading = with_checker(repo, &source, |checker| checker.read_anew(&scope))?;
        Ok(Self { source, scope, reading })
    }

    pub fn head(&self) -> Option<CommitId> {
        self.source.head.map(CommitId::new)
    }

    pub fn scope(&self) -> &[String] {
        &self.scope
    }

    /// Evidence about nothing would stay fresh for ever.
    pub fn check_covers_files(&self) -> Result<()> {
        if self.reading.content.files.is_empty() && !self.scope.is_empty() {
            return Err(Error::invalid(
                format!("git sees no file in the scope {}", self.scope.join(", ")),
                "give `--scope` a path that exists and is not ignored",
            ));
        }
        Ok(())
    }

    pub fn fingerprint(&self, repo: &Repo) -> Result<Fingerprint> {
        with_checker(repo, &self.source, |checker| checker.fingerprint(&self.scope, &self.reading))
    }

    /// The fingerprint, with whatever has changed in the checkout since the snapshot.
    pub fn compare_with_now(&self, repo: &Repo) -> Result<Fingerprint> {
        let now = Self::take(repo, self.source.clone(), self.scope.clone())?;
        let mut fingerprint = self.fingerprint(repo)?;
        self.reading.note_changes(&now.reading, &mut fingerprint);
        Ok(fingerprint)
    }
}

fn with_checker<T>(
    repo: &Repo,
    source: &ContentSource,
    ask: impl Fn(&FreshnessChecker) -> crate::git::Result<T>,
) -> Result<T> {
    let scanner = repo.scanner()?;
    Ok(repo.interpreted(|view| ask(&FreshnessChecker::new(view, &scanner, source.clone())))?)
}
