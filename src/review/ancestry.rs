//! The graph of commits, kept between runs so that git walks only what is new.

use crate::Result;
use crate::git::{Oid, Topology};
use crate::store::Store;
use crate::store::cache::Memo;

const SUBJECT: &str = "ancestry";

/// A larger graph would crowd every other answer out of the cache.
const MOST_COMMITS: usize = 400_000;

/// As [`Topology::walk`].
pub fn of(store: &Store, memo: &Memo, tips: impl IntoIterator<Item = Oid>) -> Result<Topology> {
    let (repo, tips) = (store.repo(), Vec::from_iter(tips));
    let kept = memo.kept(SUBJECT).and_then(|graph| Topology::unpack(repo.hash(), graph));
    let mut all = kept.unwrap_or_default();
    let before = all.len();
    all.extend(&repo.git, tips.iter().copied())?;
    if all.len() > before && all.len() <= MOST_COMMITS {
        memo.keep(SUBJECT, &all.pack());
    }
    // The rest may have been pruned since, and must not change any answer.
    Ok(all.reached_from(&tips))
}
