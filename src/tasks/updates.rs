//! The merges that bring a pull request up to date. They are nobody's work, and need no submission.

use super::Tasks;
use crate::Result;
use crate::git::{Oid, Trial};
use crate::model::stage::UPDATE_TRAILER;

impl Tasks {
    /// `tip`, and each commit that it is an update of. An update merges a commit of `main` in, and
    /// is either `land`'s or changes nothing of its own.
    pub fn below_updates(&self, mut tip: Oid, main: Oid) -> Result<Vec<Oid>> {
        let (repo, mut all) = (self.repo(), vec![tip]);
        while let Ok(commit) = repo.objects.commit(tip)
            && let [own, merged] = commit.parents[..]
            && repo.is_ancestor(merged, main)
            && (!commit.trailers(UPDATE_TRAILER).is_empty()
                || repo.reading_composer()?.merge(merged, own, &[])? == Trial::Clean(commit.tree))
        {
            tip = own;
            all.push(own);
        }
        Ok(all)
    }
}
