//! The commits that bring branches into main, each on top of the one before.

use super::message::{self, TRAILERS};
use super::tester::Test;
use crate::Result;
use crate::git::{Commit, Composer, Gitlink, Oid, Repo, Trial};
use crate::model::GitPath;
use crate::model::obstacle::Obstacle;
use crate::model::stage::LandStrategy;
use crate::review::BranchReview;
use crate::settings::TeamFile;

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
    pub row: &'a BranchReview,
    /// Main as it would be with the branches before it, and with this one too.
    pub from: Oid,
    pub commit: Oid,
    pub tree: Oid,
    /// What that commit has to pass: this branch's checks, and theirs.
    pub tests: Vec<Test>,
    pub own_tests: Vec<Test>,
    /// The commits of submodules that main would newly name.
    pub gitlinks: Vec<Gitlink>,
    /// The rules that it gives main, if it changes those.
    pub rules: Option<TeamFile>,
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

    /// Whether all that the branch builds on is in it.
    pub fn has_bases_of(&self, row: &BranchReview) -> bool {
        row.bases().all(|base| self.steps.iter().any(|step| step.row.task_id() == Some(base)))
    }

    pub fn changes_rules(&self) -> bool {
        self.steps.iter().any(|step| step.rules.is_some())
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

    /// The subjects of the commits that main would gain, and that were meant to be folded into others.
    pub fn fixups(&self) -> Result<Vec<String>> {
        let commits = self.composer.gained(self.base, self.tip())?.into_iter();
        let subjects = commits.map(|id| Ok(self.composer.read(id)?.subject()));
        subjects.filter(|it| it.as_deref().map_or(true, message::is_fixup)).collect()
    }

    pub fn drivers_said(&self) -> Option<String> {
        self.composer.drivers_said()
    }

    /// With no tests of its own yet.
    pub fn next_step(&self, row: &'a BranchReview, head: Oid) -> Built<Step<'a>> {
        let commit = match self.build(row, head, &row.inner.work.borrowed)? {
            Ok(commit) => commit,
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        let (old, tree) = (self.tree(self.tip())?, self.tree(commit)?);
        let gitlinks = self.composer.gitlinks(self.tip(), commit)?;
        let file = |tree| TeamFile::in_tree(self.composer.view(), tree);
        let rules = Some(file(tree)?).filter(|new| file(old).ok().as_ref() != Some(new));
        let tests = self.steps.last().map(|step| step.tests.clone()).unwrap_or_default();
        let from = self.tip();
        Ok(Ok(Step { row, from, commit, tree, tests, own_tests: Vec::new(), rules, gitlinks }))
    }

    fn tree(&self, commit: Oid) -> Result<Oid> {
        Ok(self.composer.read(commit)?.tree)
    }

    fn build(&self, row: &BranchReview, head: Oid, borrowed: &[Oid]) -> Built {
        let (tip, lander) = (self.tip(), &self.composer.author);
        let tree = match self.settle(self.composer.merge(tip, head, borrowed)?) {
            Ok(tree) => tree,
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        let own = || -> Result<Vec<_>> {
            let others = [&[self.base], borrowed].concat();
            let own = self.repo.commits_between(&others, head, "--no-merges")?;
            own.into_iter().map(|id| Ok((id, self.composer.read_as_text(id)?))).collect()
        };
        let (parents, message) = match self.strategy {
            LandStrategy::Merge => (vec![tip, head], message::of_merge(row)),
            LandStrategy::Rebase => return self.rebase(row, own()?, tree),
            LandStrategy::Squash if tree == self.tree(tip)? => return Ok(Ok(tip)),
            LandStrategy::Squash => {
                let commits = Vec::from_iter(own()?.into_iter().map(|(_, commit)| commit));
                (vec![tip], message::of_squash(row, &commits, lander))
            }
        };
        Ok(Ok(self.composer.commit(tree, parents, lander.clone(), message)?))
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

    /// The copies must end with the tree that a merge gives, or a merge commit's own change is lost.
    fn rebase(&self, row: &BranchReview, commits: Vec<(Oid, Commit)>, merged: Oid) -> Built {
        let mut tip = self.tip();
        for (id, original) in commits {
            let tree = match self.settle(self.composer.pick(tip, id)?) {
                Ok(tree) => tree,
                Err(obstacle) if matches!(*obstacle, Obstacle::Conflict { .. }) => {
                    return Ok(Err(Obstacle::NotLinear.into()));
                }
                Err(obstacle) => return Ok(Err(obstacle)),
            };
            // As git does, it keeps a commit that began empty, and drops one that has become so.
            let parent = original.parents.first().map(|&it| self.tree(it)).transpose()?;
            let began_empty = parent == Some(original.tree);
            if began_empty || tree != self.tree(tip)? {
                let author = original.author.clone();
                let message = message::of_copy(row, original, began_empty);
                tip = self.composer.commit(tree, vec![tip], author, message)?;
            }
        }
        Ok(if self.tree(tip)? == merged { Ok(tip) } else { Err(Obstacle::NotLinear.into()) })
    }
}
