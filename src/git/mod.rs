//! Objects, refs, processes, interpretation, topology and tree diffs. It knows nothing of tasks.

mod blame;
mod checkouts;
mod commit;
mod committing;
mod compose;
mod config;
mod credentials;
pub mod diff_tree;
mod error;
mod format;
mod index;
mod interpretation;
mod jj;
pub mod line_counts;
mod line_ranges;
mod merge_rules;
mod merge_tree;
mod objects;
mod only_copies;
mod pack;
mod patch;
mod pathspec;
pub mod pre_push;
mod preferences;
mod rebase;
pub mod refs;
pub mod remote;
mod repack;
mod repo;
mod revision;
mod runner;
mod scan;
mod scratch_worktree;
mod settings;
mod show;
mod submodules;
mod system_files;
mod topology;
pub mod tree;
mod trust;
mod worktree;

pub use checkouts::Start;
pub use commit::Commit;
pub use compose::Composer;
pub use config::{Config, Overrides, OwnNames, expand_home};
pub use error::{Error, IoContext, Result};
pub use gix::ObjectId as Oid;
pub use gix::bstr::{BStr, BString, ByteSlice};
pub use gix::objs::Kind as ObjectKind;
pub use interpretation::View;
pub use jj::is_jj_workspace;
pub use line_ranges::{LineRange, line_ranges};
pub use merge_rules::Attributes;
pub use merge_tree::{Trial, draft_merges, trial_merges};
pub use objects::Objects;
pub use patch::{patch_digest, patch_digests};
pub use pathspec::{Pathspec, escape_glob};
pub use preferences::users_paths;
pub use repo::{Repo, Scratch};
pub use runner::{Output, Runner, forget_checkout};
pub use scan::{Content, Scanner};
pub use settings::{Setting, settings_in};
pub use show::Showing;
pub use submodules::Gitlink;
pub use topology::{Node, Topology};
pub use worktree::Worktree;

pub type OidMap<T> = gix::hashtable::HashMap<Oid, T>;
pub type OidSet = gix::hashtable::HashSet<Oid>;

/// Reads a full object id of this repository's hash.
pub fn parse_oid(hash: gix::hash::Kind, hex: impl AsRef<[u8]>) -> Option<Oid> {
    Oid::from_hex(hex.as_ref()).ok().filter(|id| id.kind() == hash)
}

/// The ids of a listing that has one on each line.
fn parse_oids<C: FromIterator<Oid>>(hash: gix::hash::Kind, listing: &[u8]) -> C {
    listing.lines().filter_map(|hex| parse_oid(hash, hex)).collect()
}

/// Runs `attempt` on all of `items`; where it fails, on each half, down to single items, so that
/// one bad item costs the others nothing. An outer error ends the whole search.
pub fn isolate_failures<'a, T, E, Fatal>(
    items: &'a [T],
    attempt: &mut dyn FnMut(&'a [T]) -> Result<Result<(), E>, Fatal>,
) -> Result<Vec<(&'a T, E)>, Fatal> {
    if items.is_empty() {
        return Ok(Vec::new());
    }
    match (attempt(items)?, items) {
        (Ok(()), _) => Ok(Vec::new()),
        (Err(error), [item]) => Ok(vec![(item, error)]),
        (Err(_), _) => {
            let (first, second) = items.split_at(items.len() / 2);
            let mut failures = isolate_failures(first, attempt)?;
            failures.extend(isolate_failures(second, attempt)?);
            Ok(failures)
        }
    }
}
pub use worktree::git_dir_of;
