//! The clones, and the means to act in them and tell the story.

use std::path::Path;

use serde_json::Value;

use super::super::{RULES, project_with};
use super::ledger::*;
use crate::harness::*;

pub struct World {
    pub random: Random,
    pub origin: Dir,
    /// A clone that pushes to main with plain git.
    pub outsider: Dir,
    pub clones: [Dir; PEOPLE.len()],
    pub needs_approval: bool,
    pub has_races: bool,
    pub ledger: Ledger,
    pub story: Vec<String>,
    /// Which clones have fetched and synced since anything last changed.
    is_current: [bool; PEOPLE.len()],
}

impl World {
    pub fn new(seed: u64) -> Self {
        let env = TestEnv::new();
        let config = env.root().read("home/.gitconfig");
        let no_fsync = "[core]\nfsync = none\n[workit]\nfsync = false\n";
        env.root().write("home/.gitconfig", config + no_fsync);
        let (needs_approval, has_races) = (seed % 3 == 2, seed % 4 == 1);
        let approvals = u8::from(needs_approval);
        let rules = format!("{RULES}\ngit config -f .gitworkit workit.approvals {approvals}");
        let outsider = project_with(&env, &rules);
        let clones = PEOPLE.map(|name| match std::env::var_os("WORKIT_TEST_SIMULATED") {
            Some(binary) => env.clone(name).with_binary(Path::new(&binary)),
            None => env.clone(name),
        });
        Self {
            random: Random(seed),
            origin: env.root().at("origin.git"),
            outsider,
            clones,
            needs_approval,
            has_races,
            ledger: Ledger::default(),
            story: vec![format!("main needs {approvals} approvals")],
            is_current: [false; PEOPLE.len()],
        }
    }

    pub fn task(&self, number: TaskNumber) -> &Task {
        &self.ledger.tasks[number]
    }

    pub fn task_mut(&mut self, number: TaskNumber) -> &mut Task {
        &mut self.ledger.tasks[number]
    }

    pub fn one_in(&mut self, cases: usize) -> bool {
        self.random.below(cases) == 0
    }

    pub fn anyone(&mut self) -> Person {
        self.random.below(PEOPLE.len())
    }

    pub fn anyone_but(&mut self, person: Person) -> Person {
        (person + 1 + self.random.below(PEOPLE.len() - 1)) % PEOPLE.len()
    }

    pub fn any_task(&mut self, fits: impl Fn(&Ledger, &Task) -> bool) -> Option<TaskNumber> {
        let numbers = 0..self.ledger.tasks.len();
        let fitting: Vec<_> = numbers.filter(|&it| fits(&self.ledger, self.task(it))).collect();
        (!fitting.is_empty()).then(|| *self.random.pick(&fitting))
    }

    /// Adds a line to the story, with each task's title in place of its id.
    pub fn tell(&mut self, mut line: String) {
        for (number, task) in self.ledger.tasks.iter().enumerate() {
            let title = format!("T{number}");
            line = line.replace(&task.id, &title).replace(&task.id[..8], &title);
        }
        self.story.push(line);
    }

    /// Runs a script that may fail, as a part of the story.
    pub fn act(&mut self, dir: &Dir, script: &str) -> Output {
        let output = dir.exec("sh", "-e", script.as_bytes());
        self.tell_of(dir, script, &output);
        output
    }

    pub fn tell_of(&mut self, dir: &Dir, script: &str, output: &Output) {
        let mut line = format!("{}$ {script}", dir.path.file_name().unwrap().display());
        if output.code != 0 {
            let said = output.stderr.lines().next().unwrap_or_default();
            line += &format!("  # exit {} {said}", output.code);
        }
        self.tell(line);
        self.is_current.fill(false);
        assert_ne!(output.code, 101, "a crash: {output:#?}");
    }

    /// Acts in a person's main checkout, and says whether that succeeded.
    pub fn act_at_home(&mut self, person: Person, script: &str) -> bool {
        self.act(&self.clones[person].clone(), script).code == 0
    }

    /// Acts in a task's worktree, and says whether that succeeded.
    pub fn act_in(&mut self, task: TaskNumber, script: &str) -> bool {
        self.act(&self.task(task).worktree.clone(), script).code == 0
    }

    pub fn sync(&mut self, person: Person) {
        assert!(self.act_at_home(person, "git workit sync"), "sync failed");
        self.ledger.sync(person);
    }

    pub fn catch_up(&mut self, person: Person) {
        if !self.is_current[person] {
            let script = "git fetch -qp; git workit sync";
            assert!(self.act_at_home(person, script), "sync failed");
            self.ledger.sync(person);
            self.is_current[person] = true;
        }
    }

    pub fn share_everything(&mut self) {
        self.sync(0);
        self.sync(1);
        [2, 1, 0].into_iter().for_each(|person| self.catch_up(person));
    }

    /// What a clone says of each task that it has.
    pub fn listing(&self, person: Person) -> Vec<(TaskNumber, Value)> {
        let rows = items(&self.clones[person].json("list --all")["tasks"]);
        // A `check` on a closed task's branch opens a task that the ledger does not have.
        let number = |row: &Value| self.ledger.number_of(&text(&row["id"]));
        let mut rows: Vec<_> =
            rows.into_iter().filter_map(|row| Some((number(&row)?, row))).collect();
        rows.sort_by_key(|(number, _)| *number);
        rows
    }
}

/// The pieces and the authors' commits that some output of git names, one to a line.
pub fn names_in(output: &str) -> Names {
    set(output.lines().filter(|line| is_piece(line) || line.starts_with("change-")))
}

pub fn is_piece(name: &str) -> bool {
    name.starts_with("piece-")
}

pub fn pieces_at(dir: &Dir, revision: &str) -> Names {
    names_in(&dir.git(&format!("ls-tree --name-only {revision}")))
}

/// Empty if the clone lacks what `range` names.
pub fn commits_in(dir: &Dir, range: &str) -> Names {
    names_in(&dir.git_status(&format!("log --format=%s {range} --")).stdout)
}

pub fn contains(dir: &Dir, branch: &str, commit: &str) -> bool {
    dir.git_status(&format!("merge-base --is-ancestor {commit} refs/heads/{branch}")).code == 0
}

pub fn tip_of(dir: &Dir, reference: &str) -> Option<String> {
    let output = dir.git_status(&format!("rev-parse -q --verify {reference}"));
    (output.code == 0).then_some(output.stdout)
}
