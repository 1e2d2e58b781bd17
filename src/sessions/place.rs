//! Which worktree an agent is in, for a server that does not follow it there.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::Result;
use crate::error::Fault;
use crate::store::checkout_id;
use crate::tasks::Tasks;

pub fn session_checkout(tasks: &Tasks) -> Result<PathBuf> {
    let mut worktrees = tasks.repo().worktrees()?;
    worktrees.retain(|worktree| worktree.git_dir.is_some());
    if worktrees.len() < 2 || tasks.store.is_standalone() {
        return Ok(tasks.dir.clone());
    }
    let (store, bindings) = (&tasks.store, tasks.store.bindings());
    let claims = store.index(|index| bindings.claims_of_session(index))?;
    let holders: Vec<_> = claims.iter().flat_map(|row| &row.brief.claim).collect();
    let session = tasks.environment().session.as_deref();
    let file = session.and_then(|id| store.sessions().read(Some(id))).unwrap_or_default();

    let mut places = BTreeSet::new();
    for worktree in &worktrees {
        let id = worktree.git_dir.as_deref().and_then(checkout_id);
        let top = worktree.top.to_string_lossy().into_owned();
        let is_seen = file.place.as_ref() == Some(&top) || file.other_places.contains(&top);
        // Some hosts stay on main while their agent works in the worktree that it claimed.
        let is_left_behind = || -> Result<bool> {
            let checkout = bindings.of_worktree(worktree)?;
            let tasks = store.index(|index| bindings.tasks_at(index, &checkout))?;
            Ok(!holders.is_empty() && checkout.is_main() && tasks.is_empty())
        };
        if holders.iter().any(|claim| claim.holder.checkout == id)
            || (is_seen && !is_left_behind()?)
        {
            places.insert(&worktree.top);
        }
    }
    // Hosts make worktrees from the main checkout. A server in any other was put there to stay.
    let is_linked = tasks.repo().git_dir != tasks.repo().common_dir;
    match Vec::from_iter(places)[..] {
        [] if is_linked => Ok(tasks.dir.clone()),
        [top] if Some(&**top) == tasks.top() => Ok(tasks.dir.clone()),
        [top] => Ok(top.clone()),
        [] => Err(Fault::WhichWorktree(worktrees.into_iter().map(|it| it.top).collect()).into()),
        ref tops => Err(Fault::WhichWorktree(tops.iter().copied().cloned().collect()).into()),
    }
}
