//! Writing evidence into a task. Secrets are masked on the way.

use serde::{Deserialize, Serialize};

use super::report::Report;
use super::reuse::RunKey;
use super::run::Run;
use super::snapshot::Snapshot;
use crate::git::Oid;
use crate::model::evidence::{Fingerprint, Recorded, Verdict};
use crate::model::stage::Stage;
use crate::model::{CommitId, EventId, Task, secrets};
use crate::store::index::Index;
use crate::store::{Attachment, CheckoutBinding, Draft, LogBuilder, Search, secrets_around};
use crate::tasks::Tasks;
use crate::tasks::write::{Fallback, Subject, Target, check_revision, check_writable};
use crate::{Error, Result};

const OUTPUT: &str = "output";

/// Where new evidence will go, settled before a command gets the chance to switch branches.
pub struct Destination {
    pub target: Target,
    pub scope: Vec<String>,
}

/// Evidence that is ready to be written, to any number of tasks.
#[derive(Clone, Serialize, Deserialize)]
pub struct NewEvidence {
    recorded: Recorded,
    /// The journal of a landing does without it.
    #[serde(skip)]
    output: Option<Vec<u8>>,
    #[serde(skip)]
    has_masked: bool,
}

impl From<NewEvidence> for Draft {
    fn from(NewEvidence { recorded, output, .. }: NewEvidence) -> Self {
        let attachment = output.map(|content| Attachment { name: OUTPUT.into(), content });
        Self { change: recorded.into(), attachment }
    }
}

impl NewEvidence {
    pub fn observed(
        name: &str,
        before: &Snapshot,
        run: &Run,
        configured: Option<&[String]>,
        content: Option<Fingerprint>,
    ) -> Self {
        let verdict = if run.exit_code == 0 { Verdict::Passed } else { Verdict::Failed };
        let secrets =
            run.tail.secrets.clone().unwrap_or_else(|| secrets_around(&before.top, Search::Whole));
        let command = secrets::Recording::new(&run.command, configured, &secrets);
        let output = run.tail.masked();
        let has_masked = command.words != run.command || !run.tail.is_kept_as(&output);
        let recorded = Recorded {
            observed: true,
            command: command.words,
            configured: command.configured,
            exit_code: Some(run.exit_code),
            head: before.head(),
            content: content.map(Box::new),
            scope: before.scope().into(),
            ..Recorded::reported(name, verdict, &secrets.mask(&run.summary))
        };
        Self { recorded, output: Some(output).filter(|output| !output.is_empty()), has_masked }
    }

    pub fn reported(report: &Report, snapshot: &Snapshot, content: Fingerprint) -> Self {
        let secrets = secrets_around(&snapshot.top, Search::Whole);
        let recorded = Recorded {
            head: snapshot.head(),
            content: Some(Box::new(content)),
            scope: snapshot.scope().into(),
            ..Recorded::reported(&report.name, report.result, &secrets.mask(&report.summary))
        };
        let output = report.attachment.as_deref().map(|file| secrets.mask_bytes(file));
        let has_masked = recorded.summary != report.summary || output != report.attachment;
        Self { recorded, output, has_masked }
    }

    /// With the conditions of the run, and the evidence that stood in for it if any did.
    pub fn under(mut self, key: &RunKey, reused_from: Option<EventId>) -> Self {
        self.recorded.conditions = Some(Box::new(key.conditions.clone()));
        self.recorded.reused_from = reused_from;
        self
    }

    /// For another commit with the same content.
    pub fn at(mut self, commit: Oid) -> Self {
        self.recorded.head = Some(CommitId::new(commit));
        self
    }

    /// For a commit that no branch will ever have.
    pub fn off_history(mut self) -> Self {
        self.recorded.head = None;
        self
    }
}

/// Fails now for every reason that would make the write fail later.
pub fn destination(tasks: &Tasks, target: &Target, scope: &[String]) -> Result<Destination> {
    tasks.repo().check_writable()?;
    let checkout = tasks.transaction()?.checkout;
    let task = tasks.store.index(|index| {
        tasks.expect_one_meant(index, &checkout, target)?;
        let may_be_astray = target.task.is_none() && checkout.is_main();
        match tasks.subject(index, &checkout, target.task.as_deref(), Fallback::Create)? {
            Subject::Existing(task)
                if may_be_astray
                    && tasks.store.bindings().current_task(index, &checkout)?.is_none()
                    && tasks.store.bindings().claim_elsewhere(index, &checkout)? == Some(task) =>
            {
                Err(Error::invalid(
                    format!(
                        "this session's task {} is in another worktree, and these are main's files",
                        task.short()
                    ),
                    "run it in that worktree, which `git worktree list` shows",
                ))
            }
            Subject::Existing(task) => index.load(task).map(Some),
            _ => expect_no_late_commits(tasks, index, &checkout).map(|()| None),
        }
    })?;
    let Some(task) = task else {
        check_revision(None, target)?;
        return Ok(Destination { target: target.clone(), scope: tasks.scope_from_top(scope)? });
    };
    let log = LogBuilder::on(&tasks.repo().objects, task);
    check_writable(&log, target)?;
    let scope =
        if scope.is_empty() { log.state.record.scope } else { tasks.scope_from_top(scope)? };
    let mut target = target.clone();
    target.task = Some(log.task.to_string());
    Ok(Destination { target, scope })
}

/// What a task has recorded beyond its landing can land only through it, so a new task would be stuck.
fn expect_no_late_commits(tasks: &Tasks, index: &Index, checkout: &CheckoutBinding) -> Result<()> {
    let Some(task) = tasks.store.bindings().last_closed_task(index, checkout)? else {
        return Ok(());
    };
    let (state, repo) = (index.snapshot(task)?.state, tasks.repo());
    let landed = state.record.landed.filter(|_| state.brief.stage == Some(Stage::Landed));
    let oid = |it: Option<CommitId>| tasks.store.commit(&it?);
    if let Some((landed, last)) =
        oid(landed.and_then(|it| it.head)).zip(oid(state.record.work.head))
        && state.record.work.commits.get(&CommitId::new(last)).is_some_and(|it| it.made)
        && !checkout.is_main()
        && landed != last
        && repo.is_ancestor(landed, last)
        && repo.head()?.commit.is_some_and(|head| repo.is_ancestor(last, head))
    {
        return Err(Error::invalid(
            format!("task {} has landed, and this branch has later commits of it", task.short()),
            "`git workit reopen` goes on with that task",
        ));
    }
    Ok(())
}

pub fn record_evidence(tasks: &Tasks, target: &Target, evidence: &NewEvidence) -> Result<Task> {
    let task = tasks.write(target, Fallback::Create, |_| Ok(vec![evidence.clone().into()]))?;
    if evidence.has_masked {
        tasks.environment().tell_of_masking();
    }
    Ok(tasks.noting_work(task))
}
