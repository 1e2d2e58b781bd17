//! Repositories of code and specs.

use std::fs::OpenOptions;
use std::io::Write;

use super::Dice;
use super::stream::{Blob, Mark, Stream};
use crate::Result;
use crate::lab::{Lab, Repo};

pub const SPEC_ROOT: &str = "specs";
pub const TIP_REFS: &str = "refs/pull/";

const MAIN: &str = "refs/heads/main";
const TIPS: usize = 5_000;
const DIRTY_EVERY: usize = 5;

/// Each module is a folder of source files, a spec that claims it, and a file beside that spec.
#[derive(Clone, Copy)]
pub struct Project {
    name: &'static str,
    modules: usize,
    files_per_module: usize,
    commits: usize,
    linked_worktrees: usize,
}

impl Project {
    pub const SMALL: Self =
        Self { name: "code", modules: 20, files_per_module: 8, commits: 200, linked_worktrees: 0 };
    pub const HISTORY: Self = Self { name: "history", modules: 288, commits: 7_400, ..Self::SMALL };
    pub const WORKTREES: Self =
        Self { name: "worktrees", modules: 400, linked_worktrees: 29, ..Self::SMALL };
    pub const WIDE: Self = Self {
        name: "wide",
        modules: 400,
        files_per_module: 248,
        linked_worktrees: 1,
        ..Self::SMALL
    };

    /// Every worktree, the main one first. They are too large to copy, and they name each other by
    /// absolute paths, so rows use the bed itself and must leave its files alone.
    pub fn worktrees(self, lab: &Lab) -> Result<Vec<Repo>> {
        let main = lab.bed(self.name, |main| self.build(main))?;
        main.drop_workit()?;
        Ok(self.worktrees_of(&main))
    }

    pub fn private(self, lab: &Lab) -> Result<Repo> {
        lab.bed(self.name, |main| self.build(main))?.copy()
    }

    /// The history, with a commit under `TIP_REFS` for each of many unmerged pull requests.
    pub fn with_tips(self, lab: &Lab) -> Result<Repo> {
        let bed = lab.bed(&format!("{}-tips", self.name), |repo| {
            let (mut stream, mut dice) = (Stream::new(lab)?, Dice::new(1));
            let history = self.write(&mut stream)?;
            for number in 0..TIPS {
                let (name, from) = (format!("{TIP_REFS}{number}/head"), dice.pick(&history));
                stream.commit(&name, Some(from), &dice.words(6), [])?;
            }
            repo.reset()?;
            stream.import_into(repo)
        })?;
        bed.copy()
    }

    /// Writes the main branch, and returns its commits.
    pub(super) fn write(self, stream: &mut Stream) -> Result<Vec<Mark>> {
        let mut dice = Dice::new(0);
        let files = (0..self.modules).flat_map(|module| {
            let sources = (0..self.files_per_module).map(move |file| source(module, file, 0));
            sources.chain([spec(module, 0), design(module)])
        });
        let mut history = vec![stream.commit(MAIN, None, "Start", files)?];
        for version in 1..self.commits {
            let module = dice.below(self.modules);
            let mut files: Vec<_> = (0..=dice.below(3))
                .map(|_| source(module, dice.below(self.files_per_module), version))
                .collect();
            files.extend((dice.below(8) == 0).then(|| spec(module, version)));
            history.push(stream.commit(MAIN, None, &dice.words(6), files)?);
        }
        Ok(history)
    }

    fn build(self, main: &Repo) -> Result {
        let (mut stream, mut dice) = (Stream::new(&main.lab)?, Dice::new(2));
        let history = self.write(&mut stream)?;
        for number in 0..self.linked_worktrees {
            let (name, mut tip) = (format!("refs/heads/{}", topic(number)), dice.pick(&history));
            for version in self.commits..self.commits + 5 {
                let module = dice.below(self.modules);
                let files = [source(module, 0, version), spec(module, version)];
                tip = stream.commit(&name, Some(tip), &dice.words(6), files)?;
            }
        }
        main.reset()?;
        stream.import_into(main)?;
        main.git(&["reset", "--hard"]).run()?;
        let worktrees = self.worktrees_of(main);
        for (number, worktree) in worktrees[1..].iter().enumerate() {
            main.git(&["worktree", "add"]).arg(&worktree.path).arg(topic(number)).run()?;
            if number.is_multiple_of(DIRTY_EVERY) {
                add_line(worktree, &spec(number, 0).path)?;
            }
        }
        main.settle()?;
        worktrees.iter().try_for_each(|worktree| worktree.git(&["status"]).run().map(drop))
    }

    fn worktrees_of(self, main: &Repo) -> Vec<Repo> {
        let linked = (0..self.linked_worktrees).map(|number| main.sibling(&topic(number)));
        [main.clone()].into_iter().chain(linked).collect()
    }
}

/// Commits a change to code that a spec claims.
pub fn commit_change(repo: &Repo) -> Result {
    add_line(repo, &source(0, 0, 0).path)?;
    repo.git(&["commit", "--all", "--message", "Add a line"]).run().map(drop)
}

fn add_line(repo: &Repo, path: &str) -> Result {
    let mut file = OpenOptions::new().append(true).open(repo.path.join(path))?;
    Ok(writeln!(file, "one more line")?)
}

fn topic(number: usize) -> String {
    format!("topic-{number}")
}

fn source(module: usize, file: usize, version: usize) -> Blob {
    let path = format!("src/module-{module}/file-{file}.txt");
    Blob { content: lines(module << 16 | file, version), path }
}

fn spec(module: usize, version: usize) -> Blob {
    let content = format!("---\ncode: src/module-{module}\n---\n{}", lines(!module, version));
    Blob { path: format!("{SPEC_ROOT}/module-{module}/spec.md"), content }
}

fn design(module: usize) -> Blob {
    Blob { path: format!("{SPEC_ROOT}/module-{module}/design.md"), content: lines(module << 24, 0) }
}

/// Any two versions of one seed's text differ in a line or two.
fn lines(seed: usize, version: usize) -> String {
    let mut dice = Dice::new(seed);
    let mut lines: Vec<_> = (0..30).map(|_| dice.words(6) + "\n").collect();
    lines.insert(version % lines.len(), format!("version {version}\n"));
    lines.concat()
}
