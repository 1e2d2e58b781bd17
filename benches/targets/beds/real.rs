//! Worktrees of a real project's branches. Generated code has too few renames and large files.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::{env, fs};

use crate::Result;
use crate::lab::{Lab, Repo};

/// The folder of a real project whose Markdown files stand in for specs.
pub const DOCS: &str = "docs";

const LINKED_WORKTREES: usize = 29;
const FAR_BEHIND: usize = 300;

#[derive(Clone)]
pub struct RealProject {
    source: PathBuf,
}

struct Branch {
    name: String,
    ahead: usize,
    behind: usize,
}

impl RealProject {
    /// The repository that `WORKIT_BENCH_REPOSITORY` names. It is only cloned.
    pub fn named() -> Option<Self> {
        let source = env::var_os("WORKIT_BENCH_REPOSITORY")?;
        Some(Self { source: std::path::absolute(source).ok()? })
    }

    /// Main, and the branches that have the most commits of their own.
    pub fn largest_branches(&self, lab: &Lab) -> Result<Vec<Repo>> {
        self.worktrees(lab, "largest", |branch| Reverse(branch.ahead), &["checkout"])
    }

    /// Main, and the branches that are nearest to 300 commits behind it, with only `DOCS` on disk.
    pub fn sparse_branches(&self, lab: &Lab) -> Result<Vec<Repo>> {
        let distance = |branch: &Branch| branch.behind.abs_diff(FAR_BEHIND);
        self.worktrees(lab, "sparse", distance, &["sparse-checkout", "set", DOCS])
    }

    /// A clone with a spec for each folder at its top. They are merged from a history of their own,
    /// so that every commit of the project counts as drift.
    pub fn with_old_specs(&self, lab: &Lab) -> Result<Repo> {
        lab.shared("real-drift", |repo| {
            repo.git(&["clone"]).arg(&self.source).arg(".").run()?;
            let head = repo.git(&["rev-parse", "HEAD"]).text()?;
            let folders = repo.git(&["ls-tree", "-d", "--name-only", "HEAD"]).text()?;
            repo.git(&["switch", "--orphan", "specified"]).run()?;
            for (n, folder) in folders.lines().enumerate() {
                let spec = repo.path.join(format!(".spec/part-{n}"));
                fs::create_dir_all(&spec)?;
                fs::write(spec.join("spec.md"), format!("---\ncode: {folder}\n---\n"))?;
            }
            repo.git(&["add", ".spec"]).run()?;
            repo.git(&["commit", "-m", "Specify"]).run()?;
            repo.git(&["merge", "--allow-unrelated-histories", "--no-edit", &head]).run()?;
            repo.settle()
        })
    }

    fn worktrees<K: Ord>(
        &self,
        lab: &Lab,
        name: &str,
        rank: impl Fn(&Branch) -> K,
        fill: &[&str],
    ) -> Result<Vec<Repo>> {
        let linked = |main: &Repo| {
            Vec::from_iter((0..LINKED_WORKTREES).map(|n| main.sibling(&format!("branch-{n}"))))
        };
        let main = lab.shared(&format!("real-{name}"), |main| {
            main.git(&["clone"]).arg(&self.source).arg(".").run()?;
            main.git(&["branch", "-M", "main"]).run()?;
            main.git(&["config", "workit.specs", &format!("{DOCS}/**/*.md")]).run()?;
            let mut branches = unmerged_branches(main)?;
            if branches.len() < LINKED_WORKTREES {
                return Err(format!("it needs {LINKED_WORKTREES} unmerged branches").into());
            }
            branches.sort_by_key(rank);
            for (worktree, branch) in linked(main).iter().zip(branches) {
                let add = main.git(&["worktree", "add", "--no-checkout"]).arg(&worktree.path);
                add.arg(branch.name).run()?;
                worktree.git(fill).run()?;
                worktree.git(&["checkout"]).run()?;
            }
            main.settle()?;
            linked(main).iter().try_for_each(|worktree| worktree.git(&["status"]).run().map(drop))
        })?;
        Ok([main.clone()].into_iter().chain(linked(&main)).collect())
    }
}

fn unmerged_branches(clone: &Repo) -> Result<Vec<Branch>> {
    let list = ["for-each-ref", "--no-merged=HEAD", "--format=%(refname:lstrip=3)", "refs/remotes"];
    let mut branches = Vec::new();
    for name in clone.git(&list).text()?.lines() {
        let tip = format!("origin/{name}");
        if clone.git(&["merge-base", "HEAD", &tip]).run().is_err() {
            continue;
        }
        let count = |range: String| -> Result<usize> {
            Ok(clone.git(&["rev-list", "--count", &range]).text()?.parse()?)
        };
        let (ahead, behind) = (count(format!("HEAD..{tip}"))?, count(format!("{tip}..HEAD"))?);
        branches.push(Branch { name: name.into(), ahead, behind });
    }
    Ok(branches)
}
