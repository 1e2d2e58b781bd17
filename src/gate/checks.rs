//! Whether a check has passed on some content. The evidence may be in any task.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use serde::Serialize;

use crate::model::evidence::{Evidence, Freshness, Verdict};
use crate::model::lifecycle::Lack;
use crate::model::obstacle::Shortfall;
use crate::model::{EventId, Record, TaskId};

/// The digest of one content in each of some scopes. A scope that no digest can stand for is left out.
pub type Digests = HashMap<Vec<String>, String>;

/// What evidence of one name has to be.
#[derive(Clone, Debug, Default)]
pub struct CheckRule {
    /// `None` if any command will do.
    pub command: Option<Vec<String>>,
    /// Empty for everything.
    pub scope: Vec<String>,
    /// Whether main requires it or gives it a command.
    pub is_mains: bool,
    /// The names of the variables that bear on its result, sorted.
    pub variables: Vec<String>,
    pub timeout: Option<Duration>,
}

impl CheckRule {
    /// Whether evidence of this scope covers all that the rule asks for.
    pub fn is_covered_by(&self, scope: &[String]) -> bool {
        crate::model::scope::covers(scope, &self.scope)
    }
}

/// How one check stands on a branch's content.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CheckResult {
    /// The check.
    pub name: String,
    /// Why it does not count as passed, or `None` if it does.
    pub shortfall: Option<Shortfall>,
    /// The evidence that decides, or else the nearest there is.
    pub evidence: Option<EventId>,
    /// The task that holds that evidence.
    pub task: Option<TaskId>,
    /// Whether `check` observed that evidence.
    pub observed: bool,
    /// Whether it has both passed and failed on this content.
    pub flaky: bool,
    /// Whether the evidence is for this very content.
    #[serde(skip)]
    pub(crate) is_current: bool,
}

/// One content, and the other tasks that have evidence for it.
#[derive(Clone, Default)]
pub struct Content {
    pub digests: Digests,
    pub tested_by: Vec<(TaskId, Record)>,
}

impl Content {
    /// The digest of all of it, if a check or a finding has made that matter.
    pub fn whole(&self) -> Option<&String> {
        self.digests.get(&[][..])
    }
}

/// The evidence that may bear on one content.
pub struct Runs<'a> {
    digests: &'a Digests,
    /// The task that the content is the work of.
    own: Option<(TaskId, &'a Record)>,
    others: &'a [(TaskId, Record)],
}

#[derive(Clone, Copy)]
struct Run<'a> {
    task: TaskId,
    is_own: bool,
    evidence: &'a Evidence,
}

/// The scopes in which the content must be read, to judge these checks and tasks.
pub fn scopes<'a>(
    rules: impl IntoIterator<Item = &'a CheckRule>,
    own: Option<&'a Record>,
) -> BTreeSet<&'a [String]> {
    let evidence = own.into_iter().flat_map(|record| &record.evidence);
    let tested = evidence.flat_map(Evidence::fingerprints).map(|(scope, _)| scope);
    let findings = own.into_iter().flat_map(|record| &record.findings);
    let faulted = findings.filter(|it| it.content.is_some()).map(|_| &[][..]);
    rules.into_iter().flat_map(|rule| [&rule.scope[..], &[]]).chain(tested).chain(faulted).collect()
}

impl<'a> Runs<'a> {
    pub fn on(content: &'a Content, own: Option<(TaskId, &'a Record)>) -> Self {
        Self { digests: &content.digests, own, others: &content.tested_by }
    }

    /// Task by task, each in the order of its log.
    fn all(&self) -> impl Iterator<Item = Run<'_>> {
        let others = self.others.iter().map(|(task, record)| (*task, record, false));
        let tasks = self.own.map(|(task, record)| (task, record, true)).into_iter().chain(others);
        tasks.flat_map(|(task, record, is_own)| {
            record.results().map(move |evidence| Run { task, is_own, evidence })
        })
    }

    fn is_on_content(&self, run: &Run) -> bool {
        run.evidence
            .fingerprints()
            .any(|(scope, content)| self.digests.get(scope) == Some(&content.digest))
    }

    /// The names whose newest result on this content, in the content's own tasks, is a failure.
    pub fn failing(&self) -> Vec<&str> {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for run in self.all().filter(|run| run.is_own && self.is_on_content(run)) {
            by_name.entry(run.evidence.name.as_str()).or_default().push(run);
        }
        by_name.retain(|_, runs| newest(runs).is_some_and(Run::has_failed));
        by_name.into_keys().collect()
    }

    pub fn judge(&self, name: &str, rule: &CheckRule) -> CheckResult {
        let named: Vec<_> = self.all().filter(|run| run.evidence.name == name).collect();
        let on_content: Vec<_> =
            named.iter().copied().filter(|run| self.is_on_content(run)).collect();
        // A failure needs no credentials, unless it is another task's run of another command.
        let counts = |run: &Run| match run.evidence.result {
            Verdict::Failed => run.is_own || origin_shortfall(rule, run.evidence).is_none(),
            _ => shortfall(rule, run.evidence, self.digests).is_none(),
        };
        let counting: Vec<_> = on_content.iter().copied().filter(counts).collect();

        let (run, shortfall) =
            match (newest(&counting), newest_own(&on_content), newest_own(&named)) {
                (Some(run), ..) => (Some(run), run.has_failed().then_some(Shortfall::Failed)),
                (_, Some(run), _) => (Some(run), shortfall(rule, run.evidence, self.digests)),
                (_, _, Some(run)) => (Some(run), Some(self.shortfall_elsewhere(run))),
                _ => (None, Some(Shortfall::Missing)),
            };
        let telling = counting.iter().filter(|run| {
            run.evidence.is_conclusive() && origin_shortfall(rule, run.evidence).is_none()
        });
        let results: BTreeSet<_> =
            telling.map(|run| (&run.evidence.command, run.has_failed())).collect();
        CheckResult {
            name: name.into(),
            shortfall,
            evidence: run.map(|run| run.evidence.id),
            task: run.map(|run| run.task),
            observed: run.is_some_and(|run| run.evidence.observed),
            is_current: run.is_some_and(|run| self.is_on_content(&run)),
            flaky: results
                .iter()
                .any(|&(command, has_failed)| results.contains(&(command, !has_failed))),
        }
    }

    fn shortfall_elsewhere(&self, run: Run) -> Shortfall {
        let is_comparable =
            run.evidence.fingerprints().any(|(scope, _)| self.digests.contains_key(scope));
        match run.evidence.result {
            Verdict::Failed => Shortfall::Failed,
            _ if is_comparable => Shortfall::Stale,
            _ => Shortfall::Unknown,
        }
    }
}

impl Run<'_> {
    fn has_failed(self) -> bool {
        self.evidence.result == Verdict::Failed
    }
}

/// A log orders its own runs, whatever the clocks say. Between tasks, a failure wins a tie.
fn newest<'a>(runs: &[Run<'a>]) -> Option<Run<'a>> {
    let last_of_each: BTreeMap<_, _> = runs.iter().map(|run| (run.task, *run)).collect();
    last_of_each.into_values().max_by_key(|run| (run.evidence.at, run.has_failed()))
}

fn newest_own<'a>(runs: &[Run<'a>]) -> Option<Run<'a>> {
    newest(&Vec::from_iter(runs.iter().copied().filter(|run| run.is_own)))
}

/// What is wrong with the way in which the evidence came about.
fn origin_shortfall(rule: &CheckRule, evidence: &Evidence) -> Option<Shortfall> {
    match &rule.command {
        Some(command) if evidence.observed && !evidence.is_run_of(command) => {
            Some(Shortfall::OtherCommand)
        }
        _ if !evidence.observed && (rule.is_mains || rule.command.is_some()) => {
            Some(Shortfall::Reported)
        }
        _ => None,
    }
}

/// Why a pass does not count for this content, if it does not.
pub fn shortfall(rule: &CheckRule, evidence: &Evidence, digests: &Digests) -> Option<Shortfall> {
    let mut covering = evidence.fingerprints().filter(|(scope, _)| rule.is_covered_by(scope));
    let of_content = match covering.next() {
        None => Some(Shortfall::NarrowScope),
        Some((scope, content)) => match digests.get(scope) {
            None => Some(Shortfall::Unknown),
            Some(digest) if *digest != content.digest || !content.is_steady() => {
                Some(Shortfall::Stale)
            }
            Some(_) => content.sparse.then_some(Shortfall::Sparse),
        },
    };
    origin_shortfall(rule, evidence).or(of_content)
}

/// What keeps a requirement from being met by a task's own evidence, whose freshness must be set.
/// To close, any scope will do.
pub fn lack(own: (TaskId, &Record), name: &str, command: Option<Vec<String>>) -> Option<Lack> {
    let named = || own.1.results().filter(|it| it.name == name);
    let mut content = Content::default();
    for evidence in named() {
        let digest = match (evidence.freshness, &evidence.content) {
            (Freshness::Unknown, _) => continue,
            (Freshness::Fresh, Some(content)) => content.digest.clone(),
            _ => String::new(),
        };
        let known = content.digests.entry(evidence.scope.clone()).or_default();
        *known = digest.max(std::mem::take(known));
    }
    let scope = named().last().map(|it| it.scope.clone()).unwrap_or_default();
    let rule = CheckRule { command, scope, ..CheckRule::default() };
    let shortfall = Runs::on(&content, Some(own)).judge(name, &rule).shortfall;
    shortfall.filter(|&it| it != Shortfall::Sparse).map(Lack::from)
}
