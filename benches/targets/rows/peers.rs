//! Other ways to keep a log in git: libgit2 in this process, and grite if it is installed.

use std::path::Path;

use git2::{Repository, Signature};
use serde_json::Value;

use super::Row;
use super::everyday::NOTE;
use crate::beds::Dice;
use crate::beds::store::{Store, TASK_REFS, first_task};
use crate::lab::{Lab, Repo, USER_EMAIL, USER_NAME};
use crate::measure::{Trial, side, timed};
use crate::process::Process;
use crate::report::Target::Ratio;
use crate::{Result, process};

pub fn rows() -> Vec<Row> {
    let mut rows = vec![Row::new("libgit2", "a durable append, in process", [], libgit2)];
    if process::find("grite").is_some() {
        rows.extend([
            Row::new("grite/show", "`grite issue show`", [Ratio(0.1)], |lab| {
                let Grite { command, issue } = Grite::new(lab)?;
                against(lab, &["show", &first_task()], command.args(&["issue", "show", &issue]))
            }),
            Row::new("grite/list-all", "`grite issue list`", [Ratio(1.0 / 6.0)], |lab| {
                let list = Grite::new(lab)?.command.args(&["issue", "list"]);
                against(lab, &["list", "--all", "--limit", "0"], list)
            }),
            Row::new("grite/note", "`grite issue comment`", [Ratio(1.0 / 6.0)], |lab| {
                let Grite { command, issue } = Grite::new(lab)?;
                let comment = command.args(&["issue", "comment", &issue, "--body", NOTE]);
                against(lab, &["note", NOTE], comment)
            }),
        ]);
    }
    rows
}

fn libgit2(lab: &Lab) -> Result<Trial> {
    let theirs = Store::USUAL.untouched(lab)?;
    // In libgit2 this setting covers refs too.
    theirs.git(&["config", "core.fsyncObjectFiles", "true"]).run()?;
    let log = format!("{TASK_REFS}{}", first_task());
    Ok(Trial {
        ours: timed([Store::USUAL.shared(lab)?.workit(&["note", NOTE])]),
        baseline: side(move |meter| meter.time(|| append(&theirs.path, &log))),
    })
}

fn append(path: &Path, log: &str) -> Result {
    let repo = Repository::open(path)?;
    let tip = repo.find_reference(log)?.peel_to_commit()?;
    let author = Signature::now(USER_NAME, USER_EMAIL)?;
    repo.commit(Some(log), &author, &author, NOTE, &tip.tree()?, &[&tip])?;
    Ok(())
}

fn against(lab: &Lab, arguments: &[&str], theirs: Process) -> Result<Trial> {
    let ours = Store::PEER.shared(lab)?.workit(arguments).arg("--json");
    Ok(Trial { ours: timed([ours]), baseline: timed([theirs]) })
}

/// A store of as many issues as `Store::PEER` has tasks.
struct Grite {
    command: Process,
    issue: String,
}

impl Grite {
    fn new(lab: &Lab) -> Result<Self> {
        let program = process::find("grite").ok_or("grite is not on the PATH")?;
        // By default it would start a daemon, and leave it running.
        let grite = |repo: &Repo| repo.process(&program).args(&["--no-daemon", "--json"]);
        let bed = lab.bed("grite", |repo| {
            repo.copy_from(&Store::EMPTY.untouched(lab)?)?;
            grite(repo).args(&["init", "--no-agents-md"]).run()?;
            let mut dice = Dice::new(0);
            (1..Store::PEER.tasks).try_for_each(|_| create(grite(repo), &mut dice).map(drop))
        })?;
        let command = grite(&bed.copy()?);
        Ok(Self { issue: create(command.clone(), &mut Dice::new(1))?, command })
    }
}

/// Returns the new issue's id.
fn create(grite: Process, dice: &mut Dice) -> Result<String> {
    let (title, body) = (dice.words(6), dice.words(30));
    let answer = grite.args(&["issue", "create", "--title", &title, "--body", &body]).run()?;
    let answer: Value = serde_json::from_slice(&answer)?;
    Ok(answer["data"]["issue_id"].as_str().ok_or("grite named no issue")?.into())
}
