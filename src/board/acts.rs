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
    /// With the commit that is shown, if the page holds on to one.
    Find {
        commit: Option<&'a str>,
    },
    /// At a line of this version of this file, in this change of this row.
    FindAt {
        commit: Option<&'a str>,
        name: &'a str,
        scope: ChangeScope,
        file: &'a str,
        version: &'a str,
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
            Self::Find { commit } => ("find", vec![("commit", commit.unwrap_or_default())]),
            Self::FindAt { commit, name, scope, file, version } => {
                *word = scope_word(scope);
                let pairs = vec![
                    ("commit", commit.unwrap_or_default()),
                    ("name", name),
                    ("scope", word),
                    ("file", file),
                    ("version", version),
                ];
                ("find-at", pairs)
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
            "find" => Self::Find { commit: given("commit") },
            "find-at" => Self::FindAt {
                commit: given("commit"),
                name: given("name")?,
                scope: form.scope(),
                file: given("file")?,
                version: given("version")?,
            },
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
    let done = match act {
        Act::Answer { revision } => {
            let mut note = Note::new(text);
            (note.unblock, target.expect) = (true, Some(revision.into()));
            workit.note(&target, &note).map(|_| "Answered.")
        }
        Act::Find { commit } | Act::FindAt { commit, .. } => {
            let mut finding = NewFinding::new(text);
            finding.commit = commit.map(String::from);
            if let Act::FindAt { scope, file, version, .. } = act {
                finding.sight = Some(sight(workit, form, review, scope, (file, version))?);
            }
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
    };
    done.map_err(|error| match error.code() {
        code @ Code::RevisionConflict => {
            Failure::new(code, "the task has just changed", "read it, and save again")
        }
        _ => error.into(),
    })
}

/// The line that was clicked. In a file that has changed since, an equal line could pass for it.
fn sight(
    workit: &Workit,
    form: &Request,
    review: Option<&Review>,
    scope: ChangeScope,
    (file, version): (&str, &str),
) -> Result<Sight> {
    let changed = || {
        let hint = "click the line that it is about now";
        Failure::new(Code::RevisionConflict, "the file has changed since you clicked", hint)
    };
    let row = review.and_then(|it| pages::row(it, form));
    let row =
        row.filter(|it| it.task.as_ref().map(|it| it.id) == form.task()).ok_or_else(changed)?;
    let mut options = ChangeOptions::default();
    (options.scope, options.whole, options.most_lines) = (scope, vec![file.into()], Some(0));
    let mut files = workit.changes(row, &options)?.files.into_iter();
    let diff = files.find(|it| it.path.to_string() == file).and_then(|it| it.diff);
    let diff = diff.filter(|it| it.version == version);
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
