//! The merges that bring a pull request up to date. They are nobody's work, and need no submission.

use super::Tasks;
use crate::Result;
use crate::git::{Commit, Oid, Trial, parse_oid};
use crate::model::stage::ABSORBED_TRAILER;

impl Tasks {
    /// `tip`, and each commit that it is an update of. An update merges a commit of `main` in, and
    /// changes nothing of its own.
    pub fn below_updates(&self, mut tip: Oid, main: Oid) -> Result<Vec<Oid>> {
        let (repo, mut all) = (self.repo(), vec![tip]);
        let absorbed = |commit: &Commit, own| {
            let named = commit
                .trailers(ABSORBED_TRAILER)
                .into_iter()
                .filter_map(|it| parse_oid(repo.hash(), it));
            Vec::from_iter(named.filter(|&it| repo.is_ancestor(it, own)))
        };
        while let Ok(commit) = repo.objects.commit(tip)
            && let [own, merged] = commit.parents[..]
            && repo.is_ancestor(merged, main)
            && repo.reading_composer()?.merge(merged, own, &absorbed(&commit, own))?
                == Trial::Clean(commit.tree)
        {
            tip = own;
            all.push(own);
        }
        Ok(all)
    }
}
