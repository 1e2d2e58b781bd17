//! The writes that a page can ask for. Each is one call of the library, with that one's rules.

use git_workit::{
    ChangeOptions, ChangeScope, Code, NewFinding, Note, Resolution, Review, Sight, Target, TaskId,
    Workit,
};

use super::address::{Request, encode, scope_word};
use super::pages;
use super::view::diff::line_ids;
use crate::failure::{Failure, Result};

pub const RESOLUTIONS: [Resolution; 3] =
    [Resolution::Fixed, Resolution::Dismissed, Resolution::Deferred];

/// What a control stands for. The script adds what the reader has typed or chosen.
#[derive(Clone, Copy)]
pub enum Act<'a> {
    /// To what the task asked at this revision.
    Answer {
        revision: &'a str,
    },
    Find,
    /// At a line of this file, in this change of this row.
    FindAt {
        name: &'a str,
        scope: ChangeScope,
        file: &'a str,
    },
    Resolve {
        finding: &'a str,
    },
    Approve {
        commit: &'a str,
    },
    Pause,
    Resume,
}

impl<'a> Act<'a> {
    pub fn encode(self, task: TaskId) -> String {
        let (task, word) = (task.to_string(), &mut String::new());
        let (act, pairs) = match self {
            Self::Answer { revision } => ("answer", vec![("revision", revision)]),
            Self::Find => ("find", vec![]),
            Self::FindAt { name, scope, file } => {
                *word = scope_word(scope);
                ("find-at", vec![("name", name), ("scope", word.as_str()), ("file", file)])
            }
            Self::Resolve { finding } => ("resolve", vec![("finding", finding)]),
            Self::Approve { commit } => ("approve", vec![("commit", commit)]),
            Self::Pause => ("pause", vec![]),
            Self::Resume => ("resume", vec![]),
        };
        encode([("act", act), ("task", &*task)].into_iter().chain(pairs))
    }

    fn decode(form: &'a Request) -> Option<Self> {
        let given = |key| Some(form.get(key)).filter(|it| !it.is_empty());
        Some(match form.get("act") {
            "answer" => Self::Answer { revision: given("revision")? },
            "find" => Self::Find,
            "find-at" => {
                Self::FindAt { name: given("name")?, scope: form.scope(), file: given("file")? }
            }
            "resolve" => Self::Resolve { finding: given("finding")? },
            "approve" => Self::Approve { commit: given("commit")? },
            "pause" => Self::Pause,
            "resume" => Self::Resume,
            _ => return None,
        })
    }
}

/// Makes the write, and says in a word what was done.
pub fn perform(workit: &Workit, form: &Request, review: Option<&Review>) -> Result<&'static str> {
    let unknown = || Failure::invalid("the board has no such action", "reload the page");
    let (act, task) = Act::decode(form).zip(form.task()).ok_or_else(unknown)?;
    let (mut target, text) = (Target::task(task), form.get("text").trim());
    // The script sends the same one again if it has had no answer.
    target.event_id = form.get("event").parse().ok();
    Ok(match act {
        Act::Answer { revision } => {
            let mut note = Note::new(text);
            (note.unblock, target.expect) = (true, Some(revision.into()));
            workit.note(&target, &note).map(|_| "Answered.")
        }
        Act::Find => workit.add_finding(&target, text).map(|_| "Added the finding."),
        Act::FindAt { scope, file, .. } => {
            let mut finding = NewFinding::new(text);
            finding.sight = Some(sight(workit, form, review, scope, file)?);
            workit.record_finding(&target, &finding).map(|_| "Added the finding.")
        }
        Act::Resolve { finding } => {
            let how = RESOLUTIONS.into_iter().find(|it| it.to_string() == form.get("as"));
            let how = how.ok_or_else(unknown)?;
            workit.resolve_finding(&target, finding, how, text).map(|_| "Resolved.")
        }
        Act::Approve { commit } => workit.approve_at(&target, commit).map(|_| "Approved."),
        Act::Pause => workit.pause(&target).map(|_| "Paused."),
        Act::Resume => workit.resume(&target).map(|_| "Resumed."),
    }?)
}

/// Where the line that was clicked is now. The file may have changed while the reader typed.
fn sight(
    workit: &Workit,
    form: &Request,
    review: Option<&Review>,
    scope: ChangeScope,
    file: &str,
) -> Result<Sight> {
    let changed = || {
        let hint = "click the line that it is about now";
        Failure::new(Code::RevisionConflict, "that line has changed since you clicked it", hint)
    };
    let row = review.and_then(|it| pages::row(it, form));
    let row =
        row.filter(|it| it.task.as_ref().map(|it| it.id) == form.task()).ok_or_else(changed)?;
    let mut options = ChangeOptions::default();
    (options.scope, options.whole, options.most_lines) = (scope, vec![file.into()], Some(0));
    let mut files = workit.changes(row, &options)?.files.into_iter();
    let diff = files.find(|it| it.path.to_string() == file).and_then(|it| it.diff);
    let line = diff.iter().flat_map(|it| &it.hunks).find_map(|hunk| {
        let at = line_ids(file, hunk).position(|id| id == form.get("line"))?;
        // A finding cannot name a removed line, so it stands at the nearest one that is left.
        let (before, after) = hunk.lines.split_at(at);
        Some(after.iter().chain(before.iter().rev()).find_map(|it| it.new))
    });
    let line = line.ok_or_else(changed)?.and_then(|it| it.try_into().ok());
    let is_on_disk = scope == ChangeScope::Disk && !row.uncommitted.is_empty();
    Ok(Sight { file: file.into(), line, commit: row.head.clone().filter(|_| !is_on_disk) })
}
