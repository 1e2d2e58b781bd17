//! The commits that bring branches into main, each on top of the one before.

use std::collections::BTreeSet;

use super::LandStrategy;
use super::queue::Entry;
use super::tester::Test;
use crate::Result;
use crate::git::{BString, ByteSlice, Commit, Composer, Oid, Repo, Trial};
use crate::model::GitPath;
use crate::model::obstacle::{Notice, Obstacle};
use crate::model::text::headline;
use crate::review::drift::confirm;
use crate::store::TEAM_FILE;

/// Every commit that `land` makes has one of these: the second if it has no task.
pub const TRAILERS: [&str; 2] = [crate::model::stage::TASK_TRAILER, "Workit-Branch"];

/// How many subjects a squash lists.
const MOST_SUBJECTS: usize = 100;

pub struct Batch<'a> {
    repo: &'a Repo,
    composer: &'a Composer<'a>,
    strategy: LandStrategy,
    /// What people call the commit that it is built on.
    main: &'a str,
    base: Oid,
    pub steps: Vec<Step<'a>>,
}

/// One branch of a batch.
pub struct Step<'a> {
    pub entry: &'a Entry,
    pub head: Oid,
    /// Main as it would be with this branch and those before it.
    pub commit: Oid,
    pub tree: Oid,
    /// What that commit has to pass: this branch's checks, and theirs.
    pub tests: Vec<Test>,
}

type Built<T = Oid> = Result<Result<T, Box<Obstacle>>>;

impl<'a> Batch<'a> {
    pub fn new(
        repo: &'a Repo,
        composer: &'a Composer<'a>,
        strategy: LandStrategy,
        main: &'a str,
        base: Oid,
    ) -> Self {
        Self { repo, composer, strategy, main, base, steps: Vec::new() }
    }

    /// With the same base, and no branch yet.
    pub fn anew(&self) -> Self {
        Self { steps: Vec::new(), ..*self }
    }

    fn tip(&self) -> Oid {
        self.steps.last().map_or(self.base, |step| step.commit)
    }

    /// The text of `.gitworkit` at its tip.
    pub fn team_file(&self) -> Result<Vec<u8>> {
        let tree = self.composer.read(self.tip())?.tree;
        Ok(self.composer.file(tree, TEAM_FILE)?.unwrap_or_default())
    }

    /// A merge of the local main, on which earlier landings wait, into a remote's that has moved on.
    pub fn reunite(&self, local: Oid, branch: &str) -> Built {
        let tree = match self.settle(self.composer.merge(self.base, local, &[])?) {
            Ok(tree) => tree,
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        let message = format!("Merge earlier landings\n\n{}: {branch}\n", TRAILERS[1]);
        let author = self.composer.author.clone();
        let commit = self.composer.commit(tree, vec![self.base, local], author, message.into())?;
        self.composer.keep(self.base, commit)?;
        Ok(Ok(commit))
    }

    /// Puts its commits in the repository.
    pub fn keep(&self) -> Result<()> {
        Ok(self.composer.keep(self.base, self.tip())?)
    }

    pub fn add(&mut self, entry: &'a Entry, head: Oid, own_tests: Vec<Test>) -> Built<()> {
        // A squash or a rebase leaves no trace in history of what it has brought in.
        let bases =
            self.steps.iter().filter(|step| entry.builds_on(step.entry)).map(|step| step.head);
        let absorbed: Vec<_> = entry.row.inner.absorbed.iter().copied().chain(bases).collect();
        let commit = match self.build(entry, head, &absorbed)? {
            Ok(commit) => commit,
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        let mut tests = self.steps.last().map(|step| step.tests.clone()).unwrap_or_default();
        let new: Vec<_> = own_tests.into_iter().filter(|test| !tests.contains(test)).collect();
        tests.extend(new);
        self.steps.push(Step {
            entry,
            head,
            commit,
            tree: self.composer.read(commit)?.tree,
            tests,
        });
        Ok(Ok(()))
    }

    fn build(&self, entry: &Entry, head: Oid, absorbed: &[Oid]) -> Built {
        let (tip, trailers) = (self.tip(), trailers(entry));
        let tree = match self.settle(self.composer.merge(tip, head, absorbed)?) {
            Ok(tree) => tree,
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        let own = || {
            let others = [&[self.base], absorbed].concat();
            self.repo.commits_between(&others, head, "--no-merges")
        };
        let title = entry.tasks.first().map(|task| headline(&task.state.brief.title, 200));
        let (parents, paragraphs) = match self.strategy {
            LandStrategy::Merge => {
                let subject = format!("Merge branch '{}'", entry.row.name());
                (
                    vec![tip, head],
                    [subject].into_iter().chain(title).chain([trailers.join("\n")]).collect(),
                )
            }
            _ if tree == self.composer.read(tip)?.tree => return Ok(Ok(tip)),
            LandStrategy::Squash => {
                let trailers = [trailers, confirmations(entry)].concat();
                (vec![tip], self.squash_message(entry, title, &own()?, trailers)?)
            }
            LandStrategy::Rebase => {
                return self.rebase(
                    entry,
                    &own()?,
                    tree,
                    &[trailers, confirmations(entry)].concat(),
                );
            }
        };
        let message: Vec<String> = paragraphs;
        let message = format!("{}\n", message.join("\n\n").replace('\0', ""));
        Ok(Ok(self.composer.commit(tree, parents, self.composer.author.clone(), message.into())?))
    }

    fn settle(&self, trial: Trial) -> Result<Oid, Box<Obstacle>> {
        let main = self.main.to_owned();
        Err(Box::new(match trial {
            Trial::Clean(tree) => return Ok(tree),
            Trial::Conflict(paths) => Obstacle::Conflict {
                main,
                files: paths.iter().map(|it| GitPath::new(it)).collect(),
            },
            Trial::Failed => {
                Obstacle::Unknown { reason: format!("git could not merge it into {main}") }
            }
        }))
    }

    fn squash_message(
        &self,
        entry: &Entry,
        title: Option<String>,
        commits: &[Oid],
        mut trailers: Vec<String>,
    ) -> Result<Vec<String>> {
        let commits = commits.iter().map(|&commit| self.composer.read(commit));
        let commits = commits.collect::<Result<Vec<_>, _>>()?;
        let person = |signature: &BString| {
            signature.rsplit_once_str("> ").map(|(who, _)| format!("{}>", who.as_bstr()))
        };
        let mut authors: BTreeSet<_> =
            commits.iter().filter_map(|commit| person(&commit.author)).collect();
        authors.retain(|author| Some(author) != person(&self.composer.author).as_ref());
        trailers.extend(authors.iter().map(|author| format!("Co-authored-by: {author}")));

        let mut lines: Vec<_> =
            commits.iter().take(MOST_SUBJECTS).map(|it| format!("* {}", it.subject())).collect();
        lines.extend(
            (commits.len() > MOST_SUBJECTS)
                .then(|| format!("* and {} more", commits.len() - MOST_SUBJECTS)),
        );
        let subject =
            title.or(commits.first().map(Commit::subject)).unwrap_or_else(|| entry.row.name());
        Ok([subject, lines.join("\n"), trailers.join("\n")]
            .into_iter()
            .filter(|it| !it.is_empty())
            .collect())
    }

    /// The copies must end with the tree that a merge gives, or a merge commit's own change is lost.
    fn rebase(&self, entry: &Entry, commits: &[Oid], merged: Oid, trailers: &[String]) -> Built {
        let mut tip = self.tip();
        for &original in commits {
            let tree = match self.settle(self.composer.pick(tip, original)?) {
                Ok(tree) => tree,
                Err(obstacle) if matches!(*obstacle, Obstacle::Conflict { .. }) => {
                    return Ok(Err(Obstacle::NotLinear.into()));
                }
                Err(obstacle) => return Ok(Err(obstacle)),
            };
            if tree != self.composer.read(tip)?.tree {
                let original = without_false_confirmations(entry, self.composer.read(original)?);
                let message = original.message_with(trailers);
                tip = self.composer.commit(tree, vec![tip], original.author, message)?;
            }
        }
        Ok(if self.composer.read(tip)?.tree == merged {
            Ok(tip)
        } else {
            Err(Obstacle::NotLinear.into())
        })
    }
}

fn trailers(entry: &Entry) -> Vec<String> {
    let [of_task, of_branch] = TRAILERS;
    match &entry.tasks[..] {
        [] => vec![format!("{of_branch}: {}", entry.row.name())],
        tasks => tasks.iter().map(|task| format!("{of_task}: {}", task.id)).collect(),
    }
}

/// The trailers of the specs that are confirmed for all of a branch. They go on each commit that
/// stands for it, since an empty commit on main would vouch for other branches too.
fn confirmations(entry: &Entry) -> Vec<String> {
    entry.row.inner.confirmed.iter().map(|node| format!("{}: {node}", confirm::TRAILER)).collect()
}

/// On main, a name in a trailer may be that of another spec, which the branch leaves behind.
fn without_false_confirmations(entry: &Entry, mut commit: Commit) -> Commit {
    let named = confirm::confirmed_nodes(&commit);
    let is_named = |notice: &Notice| matches!(notice, Notice::Drift(it) if it.is_newer_on_main && named.contains(&it.node));
    if entry.row.notices.iter().any(is_named) {
        let key = confirm::TRAILER.to_lowercase();
        let lines = commit.message.lines_with_terminator();
        commit.message = lines.filter(|line| !line.to_lowercase().starts_with_str(&key)).collect();
    }
    commit
}
