//! Reviews of worktrees and revisions.
