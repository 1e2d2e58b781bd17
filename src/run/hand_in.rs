//! From what an agent has left to a submission: commit, check, submit.

use super::job::{Job, Message};
use super::leavings::{
    files_with_new_markers, is_unfit, left_conflict, markers_in, while_checking,
};
use super::news::RunEventKind;
use crate::checks::{self, Check};
use crate::error::Fault;
use crate::gate::Commits;
use crate::land::{self, DEFAULT_TIMEOUT};
use crate::model::finding::{Finding, Resolution};
use crate::model::stage::Stage;
use crate::model::text::{self, some_of};

use crate::model::attempt::Role;
use crate::model::{Refusal, State};
use crate::review::BranchReview;
use crate::store::LoadedTask;
use crate::tasks::Tasks;
use crate::{Code, Result};

/// How much of a failure's output the next attempt is told.
const OUTPUT_CHARS: usize = 1500;

const OUTDATED: &str = "The task got a note, a finding or a new text meanwhile.";

pub struct HandIn<'a> {
    pub job: &'a Job<'a>,
    pub there: &'a Tasks,
    pub branch: Option<&'a str>,
    /// The task as the agent was told of it.
    pub briefed: &'a LoadedTask,

    pub has_changed: bool,
}

pub enum Outcome {
    Submitted,
    /// With the reason, for the next attempt.
    Failed(String),
    /// A check fails, and fails on main too.
    MainRed,
    /// Its work is on main, and `land` did not put it there.
    Bypassed(String),
}

impl HandIn<'_> {
    pub fn is_all_submitted(&self) -> Result<bool> {
        let task = self.job.load(self.there)?;
        let row = self.there.review_tip_of(&task, "submit")?;
        Ok(row.uncommitted.is_empty() && task.state.record.submission.map(|it| it.head) == row.head)
    }

    pub fn run(&self) -> Result<Outcome> {
        let (job, there) = (self.job, self.there);
        if self.is_outdated(&job.load(there)?.state) {
            return Ok(Outcome::Failed(OUTDATED.into()));
        }
        if let Some(why) = self.commit()? {
            return Ok(Outcome::Failed(why));
        }
        let row = there.review_tip_of(&job.load(there)?, "submit")?;
        if matches!(row.inner.commits, Commits::Landed { .. })
            && self.has_changed
            && self.briefed.state.record.landed.is_none()
        {
            let why =
                format!("Its commits are on {}, and `land` did not put them there.", row.onto);
            return Ok(Outcome::Bypassed(why));
        } else if row.error.is_none() && (row.files.is_empty() || !row.has_work_to_land()) {
            return Ok(Outcome::Failed("It changed nothing.".into()));
        }
        let marked = files_with_new_markers(there, &row)?;
        if !marked.is_empty() {
            return Ok(Outcome::Failed(left_conflict(&marked)));
        }
        if self.has_changed {
            self.answer_findings(&row)?;
        }
        if let Some(why) = while_checking(there, || self.check(&row))? {
            return self.unless_main_fails(&row, why);
        }
        job.step("submitting");
        // Another machine may have taken it over, or landed it, and it must not land twice.
        job.crew.remote.iter().try_for_each(|remote| there.fetch_tasks(remote))?;
        let now = job.load(there)?.state;
        if now.brief.claim.as_ref().is_none_or(|it| it.holder.run() != Some(&job.crew.name)) {
            return Err(Refusal::NotDue.into());
        } else if self.is_outdated(&now) {
            return Ok(Outcome::Failed(OUTDATED.into()));
        }
        let submitted = match job.crew.remote {
            Some(_) => there.submit_and_push(&job.target()),
            None => there.submit(&job.target()),
        };
        match submitted {
            Ok(report) if report.task.stage == Some(Stage::Returned) => {
                Ok(Outcome::Failed("A finding is still open.".into()))
            }
            Ok(_) => {
                job.tell(RunEventKind::Submitted, "");
                Ok(Outcome::Submitted)
            }
            Err(error) => match error.fault() {
                Fault::CannotSubmit(advice) => {
                    let lines = Vec::from_iter(
                        advice.iter().map(|it| format!("{}; {}", it.message, it.hint)),
                    );
                    Ok(Outcome::Failed(format!("It could not be submitted: {}", lines.join("\n"))))
                }
                _ => Err(error),
            },
        }
    }

    /// Whether somebody has said something that the agent has not heard.
    fn is_outdated(&self, State { brief, record, .. }: &State) -> bool {
        let told = &self.briefed.state;
        let is_news = record.attempts_used(Role::Worker) == 0
            || (record.renewal, &brief.title, &record.body)
                != (told.record.renewal, &told.brief.title, &told.record.body);
        // What is submitted already has only to be pushed, or restacked.
        is_news && (self.has_changed || brief.stage != Some(Stage::Submitted))
    }

    /// Commits what is left, and sees a rebase through. Returns what is in the way of that.
    fn commit(&self) -> Result<Option<String>> {
        let (repo, title) = (self.there.repo(), &self.briefed.state.brief.title);
        let on = repo.head()?.branch.map(|it| it.to_string());
        if let Some(branch) = self.branch.filter(|&it| on.as_deref() != Some(it)) {
            return Ok(Some(format!("It left the branch {branch}. Its work has to be on that.")));
        }
        let unmerged = repo.unmerged_files()?;
        // Some conflicts have no markers, such as that of a file which one side has deleted.
        let left = Vec::from_iter(
            unmerged.iter().filter(|path| !self.has_changed || markers_in(self.there, path) > 0),
        );
        if !left.is_empty() {
            return Ok(Some(left_conflict(&left)));
        }
        let unfit = Vec::from_iter(
            repo.untracked_files()?.into_iter().filter(|it| is_unfit(self.there, it)),
        );
        if !unfit.is_empty() {
            return Ok(Some(format!(
                "Nothing was committed, since this looks like a secret or another repository: {}. Remove it, have git ignore it, or if it belongs there, `git add` it.",
                some_of(&unfit, 5)
            )));
        }
        self.job.step("committing");
        // Once for the rebase, and once for anything that is left after it.
        for _ in 0..2 {
            match repo.commit_all(&text::headline(title, 200))? {
                Some(output) if output.code != 0 => {
                    let said = self.there.mask_turn_text(&output.said());
                    return Ok(Some(format!("Git did not commit its work: {}", end_of(&said))));
                }
                Some(_) => {}
                None => break,
            }
        }
        Ok(None)
    }

    /// Returns how a check has failed, if one has.
    fn check(&self, row: &BranchReview) -> Result<Option<String>> {
        let (job, there, rules) = (self.job, self.there, self.there.rules()?);
        let mut all = row.inner.rules.clone();
        let failed =
            row.checks.iter().filter(|it| it.shortfall.is_some()).map(|it| it.name.clone());
        for name in rules.for_landing().into_iter().chain(failed) {
            if !all.contains_key(&name) {
                all.insert(name.clone(), rules.check(&name, row.commit())?);
            }
        }
        all.retain(|name, _| {
            !row.checks.iter().any(|it| it.name == *name && it.shortfall.is_none())
        });
        for (name, rule) in all {
            // The branch's own `.gitworkit` may have another.
            let Some(command) = rule.command else { continue };
            job.step(format!("checking {name}"));
            let timeout = Some(rule.timeout.unwrap_or(DEFAULT_TIMEOUT));
            let check = Check {
                name: name.clone(),
                command,
                timeout,
                reuse: true,
                removes_litter: row.uncommitted.is_empty(),
                ..Check::default()
            };
            let checked = match checks::check(there, &job.target(), &check) {
                Err(error) if error.code() == Code::InvalidInput => {
                    return Ok(Some(format!("{name} failed: {error}")));
                }
                checked => checked?,
            };

            if let Some(evidence) = checked.task.evidence.last().filter(|_| checked.exit_code != 0)
            {
                let kept =
                    checks::evidence(there, Some(&job.task.to_string()), &evidence.id.to_string())?;
                let output = text::without_progress(&text::decode(
                    kept.output.as_deref().unwrap_or_default(),
                ));
                return Ok(Some(
                    format!("{name} failed: {}\n{}", evidence.summary, end_of(&output))
                        .trim_end()
                        .into(),
                ));
            }
        }
        Ok(None)
    }

    fn unless_main_fails(&self, row: &BranchReview, why: String) -> Result<Outcome> {
        let (job, there) = (self.job, self.there);
        let trunk = there.trunk(job.crew.remote.as_deref(), None)?;
        if row.onto != trunk.main.branch {
            return Ok(Outcome::Failed(why));
        }
        Ok(match land::trouble_on_main(there, &trunk, &|step| job.step(step))? {
            Some(trouble) => {
                job.send(Message::Red(trunk.base, trouble));
                Outcome::MainRed
            }
            None => Outcome::Failed(why),
        })
    }

    /// An agent that was told of a finding, changed its work and stopped has said that it is mended.
    /// The gate weighs that as it would any author's word.
    fn answer_findings(&self, row: &BranchReview) -> Result<()> {
        let (job, there, told) = (self.job, self.there, &self.briefed.state.record);
        let record = job.load(there)?.state.record;
        let is_mended =
            |it: &&Finding| !it.from_landing && told.open_findings().any(|old| old.id == it.id);
        for finding in record.open_findings().filter(is_mended) {
            let why = format!(
                "its agent was told of it, and went on to {}",
                row.head.as_ref().map_or("", |it| it.short())
            );
            there.resolve_finding(
                &job.target(),
                &finding.id.to_string(),
                Resolution::Fixed,
                &why,
            )?;
        }
        Ok(())
    }
}

/// It says so if it is not the whole, and then starts with a whole line if it can.
fn end_of(output: &str) -> String {
    let output = output.trim();
    let Some((at, _)) = output.char_indices().nth_back(OUTPUT_CHARS) else { return output.into() };
    let end = &output[at..];
    format!("…\n{}", end.split_once('\n').map_or(end, |(_, lines)| lines))
}
