//! The text of the hook.

use crate::setup::section::{self, Found};

pub const SHEBANG: &str = "#!/bin/sh\n";
/// Where a hook that is no shell script goes.
pub const SET_ASIDE: &str = "pre-push.before-workit";
const BEGIN: &str = "# git workit: begin\n";
const END: &str = "# git workit: end\n";
/// Starts a line that names a clone which has set up a shared hook.
pub const USED_BY: &str = "# Set up by ";

/// A push that carries task refs itself would lose a race with ours. Git does not tell a hook of a
/// dry run, but its command line does.
const PUBLISH: &str = r#"case "$workit_refs $(ps -ww -o args= -p $PPID 2>/dev/null) " in
*refs/workit/* | *" --dry-run "* | *" -n "*) ;;
*) WORKIT_CODE_URL=${2-} git workit push </dev/null >&2 || echo "git workit: the tasks were not published" >&2 ;;
esac
"#;
const IF_SET_UP_HERE: &str = r#"# Only in clones that have run `git workit setup git-hook`.
if [ -e "$(git rev-parse --git-common-dir)/workit/git-hook" ]; then
"#;
/// Git LFS installs its hook only where there is none, and without it uploads nothing.
const LFS: &str = r#"if [ -d "$(git rev-parse --git-common-dir)/lfs/objects" ] && command -v git-lfs >/dev/null; then
printf '%s\n' "$workit_refs" | git lfs pre-push "$@" || exit
fi
"#;
/// Puts the hook's input back for the user's own lines.
const RESTORE_INPUT: &str = r#"[ -z "$workit_refs" ] || exec <<WORKIT_REFS
$workit_refs
WORKIT_REFS
"#;

/// What our section holds.
pub struct Section {
    /// Whether other clones run this file too.
    pub is_guarded: bool,
    pub runs_lfs: bool,
    /// Whole lines that start with [`USED_BY`].
    pub users: Vec<String>,
}

impl Section {
    pub fn text(&self) -> String {
        let (open, close) = if self.is_guarded { (IF_SET_UP_HERE, "fi\n") } else { ("", "") };
        let (users, lfs) = (self.users.concat(), if self.runs_lfs { LFS } else { "" });
        format!("{BEGIN}{users}workit_refs=$(cat)\n{lfs}{open}{PUBLISH}{close}{RESTORE_INPUT}{END}")
    }
}

pub fn find(text: &str) -> Option<Found<'_>> {
    section::find(text, &format!("{BEGIN}{END}"))
}

pub fn users(section: &str) -> Vec<String> {
    section.split_inclusive('\n').filter(|line| line.starts_with(USED_BY)).map(Into::into).collect()
}

/// The last line of a script that stands in for a hook that was set aside.
pub fn hand_over() -> String {
    format!("exec \"$(dirname \"$0\")/{SET_ASIDE}\" \"$@\"\n")
}

pub fn is_shell(hook: &[u8]) -> bool {
    let Ok(text) = std::str::from_utf8(hook) else { return false };
    let Some(interpreter) = text.lines().next().and_then(|line| line.strip_prefix("#!")) else {
        return true;
    };
    interpreter.split([' ', '/']).any(|word| ["sh", "bash", "dash", "ksh", "zsh"].contains(&word))
}

/// Our lines go first, since the user's may end in `exit` or `exec`. Only the `#!` line stays
/// before them, and the line by which husky 8 starts the script again.
pub fn with_section(text: &str, section: &str) -> String {
    if let Some(found) = find(text) {
        return format!("{}{section}{}", found.before, found.after);
    }
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let husky = lines.iter().position(|line| line.starts_with(". ") && line.contains("/husky.sh"));
    let (head, tail) = lines.split_at(husky.map_or(text.starts_with("#!").into(), |n| n + 1));
    let head = head.concat();
    let newline = if head.is_empty() || head.ends_with('\n') { "" } else { "\n" };
    format!("{head}{newline}{section}{}", tail.concat())
}
