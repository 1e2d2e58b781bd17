//! The content that a piece of evidence speaks of.

use std::path::PathBuf;

use super::reuse::Seeing;
use crate::gate::CheckRule;
use crate::git::{Oid, Repo, View};
use crate::model::CommitId;
use crate::model::evidence::{Fingerprint, Wider};
use crate::os::OrLog as _;
use crate::review::{ContentSource, FreshnessChecker, Reading};
use crate::{Error, Result};

/// What a piece of evidence covers.
#[derive(Clone)]
pub struct Scopes {
    own: Vec<String>,
    /// What the gate asks for, if that is more.
    wider: Option<Vec<String>>,
}

impl Scopes {
    pub fn exactly(own: Vec<String>) -> Self {
        Self { own, wider: None }
    }

    /// The task's scope, else the rule's. The command runs on the whole checkout either way, so a
    /// narrow task does not keep its evidence from counting at the gate.
    pub fn by_default(of_task: Vec<String>, rule: &CheckRule) -> Self {
        let own = if of_task.is_empty() { rule.scope.clone() } else { of_task };
        Self { wider: (!rule.is_covered_by(&own)).then(|| rule.scope.clone()), own }
    }
}

/// What one checkout held in one scope, at one moment.
pub struct Snapshot {
    /// The checkout that it was taken from.
    pub top: PathBuf,
    source: ContentSource,
    scope: Vec<String>,
    reading: Reading,
    wider: Option<Box<Snapshot>>,
}

impl Snapshot {
    pub fn take(
        repo: &Repo,
        source: ContentSource,
        Scopes { own: scope, wider }: Scopes,
    ) -> Result<Self> {
        let reading = with_checker(repo, &source, |checker| checker.read_anew(&scope))?;
        let wider = wider.map(|wider| Self::take(repo, source.clone(), Scopes::exactly(wider)));
        let wider = wider.and_then(|wider| wider.or_log("reading beyond the scope"));
        let wider = wider.filter(|wider| wider.check_covers_files().is_ok()).map(Box::new);
        Ok(Self { top: repo.top_or_home(), source, scope, reading, wider })
    }

    /// Of a commit as it is stored.
    pub fn of_commit(repo: &Repo, commit: Oid, scope: &[String]) -> Result<Self> {
        let (source, scanner) = (ContentSource::commit(commit), repo.scanner()?);
        let checker = FreshnessChecker::new(View::raw(&repo.objects), &scanner, source.clone());
        let reading = checker.read_anew(scope)?;
        Ok(Self { top: repo.top_or_home(), source, scope: scope.into(), reading, wider: None })
    }

    fn widest(&self) -> &Self {
        self.wider.as_deref().unwrap_or(self)
    }

    pub fn seeing(&self) -> Seeing<'_> {
        let Self { scope, reading, .. } = self.widest();
        Seeing { scope, digest: reading.digest(), absent: reading.absent() }
    }

    /// Whether [`Self::seeing`] names all that a check would see.
    pub fn is_whole(&self) -> bool {
        !self.widest().reading.has_dirty_repo()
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
        self.in_each_scope(|snapshot| snapshot.own_fingerprint(repo))
    }

    /// The fingerprint, with whatever has changed in the checkout since the snapshot.
    pub fn compare_with_now(&self, repo: &Repo) -> Result<Fingerprint> {
        self.in_each_scope(|snapshot| {
            let now =
                with_checker(repo, &snapshot.source, |checker| checker.read_anew(&snapshot.scope))?;
            let mut fingerprint = snapshot.own_fingerprint(repo)?;
            snapshot.reading.note_changes(&now, &mut fingerprint);
            Ok(fingerprint)
        })
    }

    fn own_fingerprint(&self, repo: &Repo) -> Result<Fingerprint> {
        with_checker(repo, &self.source, |checker| checker.fingerprint(&self.scope, &self.reading))
    }

    fn in_each_scope(
        &self,
        fingerprint: impl Fn(&Self) -> Result<Fingerprint>,
    ) -> Result<Fingerprint> {
        let wider = self.wider.as_ref().and_then(|wider| {
            let content = fingerprint(wider).or_log("reading beyond the scope")?;
            Some(Box::new(Wider { scope: wider.scope.clone(), content }))
        });
        Ok(Fingerprint { wider, ..fingerprint(self)? })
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
