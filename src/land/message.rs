//! The messages of the commits that `land` makes.

use crate::forge::Message;
use crate::git::{BString, ByteSlice, Commit};
use crate::model::notice::Notice;
use crate::model::stage::{BRANCH_TRAILER, LandStrategy, TASK_TRAILER};
use crate::model::text::headline;
use crate::pulls::without_references;
use crate::review::BranchReview;
use crate::review::drift::confirm;

/// Every commit that `land` makes has one of these: the second if it has no task.
pub const TRAILERS: [&str; 2] = [TASK_TRAILER, BRANCH_TRAILER];

/// How `git commit --fixup` and its kin begin a subject.
const FIXUPS: [&str; 3] = ["fixup! ", "squash! ", "amend! "];

pub fn is_fixup(subject: &str) -> bool {
    FIXUPS.iter().any(|start| subject.starts_with(start))
}

pub fn of_merge(row: &BranchReview) -> BString {
    let subject = format!("Merge branch '{}'", row.name());
    join([subject, title(row).unwrap_or_default(), trailers(row).join("\n")])
}

/// Each commit's message, and then all their trailers, where git looks for them.
pub fn of_squash(row: &BranchReview, commits: &[Commit], lander: &BString) -> BString {
    let first = commits.iter().map(Commit::subject).find(|subject| !is_fixup(subject));
    let subject = title(row).or(first).unwrap_or_else(|| row.name());
    let (mut paragraphs, mut all) = (vec![subject.clone()], Vec::new());
    for commit in commits {
        let (text, trailers) = commit.text_and_trailers();
        paragraphs.push(match (commits.len(), text.strip_prefix(&subject)) {
            (1, Some(body)) if body.is_empty() || body.starts_with('\n') => body.trim().into(),
            (1, _) => text,
            _ => format!("* {text}"),
        });
        // What one commit confirms or belongs to would be claimed for all of them.
        let is_its_alone = |line: &String| {
            TRAILERS.iter().chain([&confirm::TRAILER]).any(|name| is_trailer(line.as_bytes(), name))
        };
        all.extend(trailers.into_iter().filter(|line| !is_its_alone(line)));
    }
    all.extend(trailers(row).into_iter().chain(confirmations(row)));
    let others = commits.iter().filter_map(|commit| person(&commit.author));
    let others = others.filter(|author| Some(author) != person(lander).as_ref());
    all.extend(others.map(|author| format!("Co-authored-by: {author}")));
    let mut seen = std::collections::HashSet::new();
    all.retain(|line| seen.insert(line.to_lowercase()));
    join(paragraphs.into_iter().chain([all.join("\n")]))
}

/// On main, a name in a trailer may be that of another spec, which the branch leaves behind. And
/// on an empty commit it would vouch for other branches too.
pub fn of_copy(row: &BranchReview, mut commit: Commit, is_empty: bool) -> BString {
    let named = confirm::confirmed_nodes(&commit);
    let is_named = |notice: &Notice| matches!(notice, Notice::Drift(it) if it.is_newer_on_main && named.contains(&it.node));
    if is_empty || row.notices.iter().any(is_named) {
        let lines = commit.message.lines_with_terminator();
        commit.message = lines.filter(|line| !is_trailer(line, confirm::TRAILER)).collect();
    }
    let confirmations = if is_empty { Vec::new() } else { confirmations(row) };
    commit.message_with(&[trailers(row), confirmations].concat())
}

/// For a merge on the host. `built` is the last commit that was made for the row here.
pub fn for_host(row: &BranchReview, method: LandStrategy, built: &Commit) -> Message {
    let text = if method == LandStrategy::Squash { built.message.clone() } else { of_merge(row) };
    let title = title(row).unwrap_or_default();
    let text = text.to_str_lossy().replace(&title, &without_references(&title));
    let (subject, body) = text.split_once("\n\n").unwrap_or((&text, ""));
    Message { subject: subject.into(), body: body.trim_end().into() }
}

fn title(row: &BranchReview) -> Option<String> {
    row.inner.task.as_ref().map(|task| headline(&task.state.brief.title, 200))
}

fn trailers(row: &BranchReview) -> Vec<String> {
    let [of_task, of_branch] = TRAILERS;
    vec![
        row.task_id()
            .map_or(format!("{of_branch}: {}", row.name()), |it| format!("{of_task}: {it}")),
    ]
}

/// The trailers of the specs that are confirmed for all of a branch.
fn confirmations(row: &BranchReview) -> Vec<String> {
    row.inner.confirmed.iter().map(|node| format!("{}: {node}", confirm::TRAILER)).collect()
}

fn is_trailer(line: &[u8], name: &str) -> bool {
    line.split_once_str(":")
        .is_some_and(|(key, _)| key.trim().eq_ignore_ascii_case(name.as_bytes()))
}

fn person(signature: &BString) -> Option<String> {
    signature.rsplit_once_str("> ").map(|(who, _)| format!("{}>", who.as_bstr()))
}

fn join(paragraphs: impl IntoIterator<Item = String>) -> BString {
    let paragraphs = Vec::from_iter(paragraphs.into_iter().filter(|it| !it.is_empty()));
    format!("{}\n", paragraphs.join("\n\n").replace('\0', "")).into()
}
