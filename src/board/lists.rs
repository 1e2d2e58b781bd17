//! Every list that a page may cut short. Each has a way to the rest.

/// How long a list is until the reader asks for more.
#[derive(Clone, Copy)]
pub struct List {
    /// Its key in an address.
    pub name: &'static str,
    pub served: usize,
    pub written: usize,
    /// What has the rest, for the reader of a written file.
    pub command: &'static str,
}

const fn list(name: &'static str, [served, written]: [usize; 2], command: &'static str) -> List {
    List { name, served, written, command }
}

pub const INBOX: List = list("inbox", [8, 100], "inbox --limit 0");
pub const STUCK: List = list("stuck", [4, 100], "report --format markdown");
pub const LANDED: List = list("landed", [5, 100], "report --format markdown");
pub const READY: List = list("ready", [6, 30], "ready --limit 0");
pub const PLANS: List = list("plans", [6, 30], "list --tree");
pub const ACTIVITY: List = list("activity", [6, 30], "log --all");
pub const CARDS: List = list("cards", [100, usize::MAX], "list --all");

pub const CAUSES: List = list("causes", [5, 20], "list --tree");
pub const PARTS: List = list("parts", [400, 400], "list --tree --limit 0");
pub const FINISHED: List = list("finished", [100, 100], "list --tree --all --limit 0");
pub const BOXES: List = list("boxes", [40, 40], "board");
pub const EVENTS: List = list("events", [200, 200], "log --limit 0");
/// Each other list of a task or a branch.
pub const ROWS: List = list("rows", [100, 100], "show --full");
/// Of one note, in characters.
pub const TEXT: List = list("text", [20_000, 4000], "log");
/// Of a check, in bytes.
pub const OUTPUT: List = list("output", [64 << 10, 4 << 10], "evidence show");

pub const OVERLAPS: List = list("overlaps", [20, 20], "review --json");
pub const CONFLICTS: List = list("conflicts", [40, 40], "review");
pub const COMMITS: List = list("commits", [100, 100], "review");
pub const FILES: List = list("files", [500, 500], "diff");
pub const LINES: List = list("lines", [5000, 500], "diff");
