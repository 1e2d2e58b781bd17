//! Clones submit good, conflicting, jointly broken and flaky branches, while their landers race
//! and are killed, and main is pushed to from outside.
//!
//! `WORKIT_TEST_LANDINGS=N` runs N seeds. A seed fixes the steps and the delay before each kill.

use std::collections::BTreeSet;
use std::time::Duration;

use super::*;

const STEPS: usize = 14;

/// It fails with both sides of a pair, and the first time that it sees a flaky file.
const CHECK: &str = r#"cat > test.sh <<'END'
for left in left-*; do test ! -e "right-${left#left-}" || exit 1; done
for flaky in flaky-*; do test ! -e "$flaky" || test -n "$STEADY" || ! mkdir ~/"$flaky" 2>/dev/null || exit 1; done
END"#;

struct Branch {
    name: String,
    dir: Dir,
    task: String,
    head: String,
    is_good: bool,
    has_loose_file: bool,
}

struct World {
    random: Random,
    origin: Dir,
    outsider: Dir,
    clones: [Dir; 2],
    branches: Vec<Branch>,
    /// The tips of main that have been tested afresh.
    proven: BTreeSet<String>,
    kills: usize,
    story: String,
}

impl World {
    fn new(seed: u64) -> Self {
        let env = TestEnv::of(*Random(seed).pick(&formats()));
        let outsider = project_with(&env, &format!("{RULES}\n{CHECK}"));
        let origin = env.root().at("origin.git");
        origin.git("config core.logAllRefUpdates true");
        let clones = ["a", "b"].map(|name| env.clone(name));
        clones.iter().for_each(|clone| clone.write("notes", "not committed"));
        let (branches, proven, story) = (Vec::new(), BTreeSet::new(), format!("seed {seed}:"));
        Self { random: Random(seed), origin, outsider, clones, branches, proven, kills: 0, story }
    }

    fn submit(&mut self, step: usize) {
        let (name, pair) = (format!("w{step}"), self.random.below(2));
        let (script, is_good) = match self.random.below(7) {
            0 => (format!("echo {step} > README"), false),
            1 => (format!("echo 1 > left-{pair}"), false),
            2 => (format!("echo 1 > right-{pair}"), false),
            3 => (format!("echo 1 > flaky-{step}"), true),
            _ => (String::new(), true),
        };
        let clone = self.random.pick(&self.clones).with("STEADY", 1);
        let answer = clone.json(&format!("start {name} --worktree"));
        let dir = clone.at(text(&answer["worktree"]));
        commit(&dir, &format!("echo {step} >> work-{step}; {script}"));
        if dir.run("check").code == 0 {
            dir.sh(&format!("git workit submit; git push -q origin {name}; git workit sync"));
        }
        self.story += &format!("\n  submit {name}: {script}");
        let (task, head) = (text(&answer["task"]["id"]), dir.git("rev-parse HEAD"));
        self.branches.push(Branch { name, dir, task, head, is_good, has_loose_file: false });
    }

    fn push_from_outside(&self, step: usize) {
        let script = format!(
            "git pull -q --rebase; echo 1 > outside-{step}; git add -A; git commit -qm outside; git push -q"
        );
        self.outsider.exec("sh", "", script.as_bytes());
    }

    /// Two landers in one clone and one in the other, beside a push from outside.
    fn race(&mut self, step: usize) {
        let plans = [0, 0, 1].map(|clone| {
            let strategy = *self.random.pick(&["merge", "squash", "rebase"]);
            let kill_after = (self.random.below(2) == 0).then(|| self.random.below(900));
            (clone, strategy, kill_after)
        });
        self.story += &format!("\n  land {plans:?}");
        let codes = race(4, |n| {
            let Some(&(clone, strategy, kill_after)) = plans.get(n) else {
                self.push_from_outside(step);
                return 0;
            };
            let mut child =
                self.clones[clone].spawn(&format!("land --all --push --strategy {strategy}"));
            if let Some(delay) = kill_after {
                std::thread::sleep(Duration::from_millis(delay as u64));
                child.kill().unwrap();
            }
            let output = Output::of(child, "land");
            assert!([0, 3, -1].contains(&output.code), "{}\n{output:#?}", self.story);
            output.code
        });
        self.kills += codes.iter().filter(|&&code| code == -1).count();
        crate::trust::clear_up_after_kill(&self.origin.at(".."));
    }

    fn step(&mut self, step: usize) {
        match self.random.below(10) {
            0..5 => self.submit(step),
            5..8 => self.race(step),
            8 => {
                let landed = |it: &&mut Branch| {
                    it.dir.has("") && standing(&it.dir, &it.task).starts_with("landed")
                };
                if let Some(branch) = self.branches.iter_mut().find(landed) {
                    branch.dir.write("loose", "");
                    branch.has_loose_file = true;
                }
            }
            _ => drop(self.random.pick(&self.clones).json("prune")),
        }
    }

    fn is_on_main(&self, branch: &Branch) -> bool {
        self.origin.git_status(&format!("cat-file -e main:work-{}", &branch.name[1..])).code == 0
    }

    fn check_promises(&mut self) {
        let Self { origin, story, .. } = &*self;
        let mut tips = set(origin.git("log --walk-reflogs --format=%H main").lines());
        tips.extend(self.clones.iter().map(|clone| clone.git("rev-parse main")));
        for tip in tips.difference(&self.proven) {
            let afresh = format!(
                "mkdir ../{tip}; git archive {tip} | tar -xC ../{tip}; cd ../{tip}; STEADY=1 sh test.sh"
            );
            assert_eq!(
                origin.exec("sh", "-e", afresh.as_bytes()).code,
                0,
                "main was red at {tip}\n{story}"
            );
        }
        let landings =
            origin.git("log --first-parent --format=%(trailers:key=Workit-Task,valueonly) main");
        for branch in &self.branches {
            let (name, is_on_main) = (&branch.name, self.is_on_main(branch));
            assert_eq!(
                landings.matches(&branch.task).count(),
                usize::from(is_on_main),
                "{name}\n{story}"
            );
            if !is_on_main {
                assert_eq!(branch.dir.git("rev-parse HEAD"), branch.head, "{name}\n{story}");
                assert!(!standing(&branch.dir, &branch.task).contains("landed"), "{name}\n{story}");
            }
            assert_eq!(branch.dir.has("loose"), branch.has_loose_file, "{name}\n{story}");
        }
        assert!(self.clones.iter().all(|clone| clone.read("notes") == "not committed"));
        self.proven.extend(tips);
    }

    fn finish(&mut self) {
        for clone in self.clones.iter().chain(&self.clones) {
            let answer = land(clone, "--all --push");
            assert!(!refusals(&answer).contains("main_"), "{answer}\n{}", self.story);
            clone.sh("git workit sync; git workit prune");
        }
        self.check_promises();
        for (branch, clone) in self.branches.iter().zip(self.clones.iter().cycle()) {
            let (name, standing) = (&branch.name, standing(clone, &branch.task));
            let is_on_main = self.is_on_main(branch);
            assert!(is_on_main || !branch.is_good, "{name} is {standing}\n{}", self.story);
            assert_eq!(
                standing == "landed verified",
                is_on_main,
                "{name} is {standing}\n{}",
                self.story
            );
            assert_eq!(
                branch.dir.has(""),
                !is_on_main || branch.has_loose_file,
                "{name}\n{}",
                self.story
            );
        }
        for clone in &self.clones {
            assert_eq!(
                clone.git("rev-parse HEAD"),
                self.origin.git("rev-parse main"),
                "{}",
                self.story
            );
            assert_eq!(clone.git("status --porcelain"), "?? notes", "{}", self.story);
        }
    }
}

#[test]
fn main_moves_only_to_a_commit_that_passed() {
    let seeds = std::env::var("WORKIT_TEST_LANDINGS").map_or(2, |seeds| seeds.parse().unwrap());
    let (mut landed, mut refused, mut kills) = (0, 0, 0);
    for seed in 0..seeds {
        let mut world = World::new(seed);
        for step in 0..STEPS {
            world.step(step);
            world.check_promises();
        }
        world.finish();
        let on_main = world.branches.iter().filter(|branch| world.is_on_main(branch)).count();
        (landed, refused, kills) =
            (landed + on_main, refused + world.branches.len() - on_main, kills + world.kills);
    }
    announce(&format!(
        "{seeds} seeds: {landed} branches landed, {refused} did not, {kills} landers were killed"
    ));
    assert!(landed > 0);
}
