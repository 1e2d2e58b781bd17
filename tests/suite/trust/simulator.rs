//! Three clones and a remote under seeded random work, kills and damage. By turns, tasks travel as
//! refs and on one branch.
//!
//! `WORKIT_TEST_SEEDS=N` runs N seeds, from `WORKIT_TEST_FIRST_SEED`. A seed fixes the steps and
//! the delay before each kill; ids, and how far a killed command got, differ from run to run.

use std::collections::BTreeSet;
use std::io::Write;
use std::time::Duration;

use serde_json::Value;

use super::*;

const QUICK_STEPS: usize = 30;
const LONG_STEPS: usize = 60;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Transport {
    Refs,
    Branch,
}

/// Each write carries a unique word that begins with its task's word, so an erasure is a prefix.
#[derive(Clone, Default)]
struct Knowledge {
    written: BTreeSet<String>,
    erased: BTreeSet<String>,
}

impl Knowledge {
    fn learn(&mut self, other: &Self) {
        self.written.extend(other.written.iter().cloned());
        self.erased.extend(other.erased.iter().cloned());
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    writes: usize,
    syncs: usize,
    erasures: usize,
    archived: u64,
    restored: u64,
    repairs: usize,
    kills: usize,
    locks_left_by_git: usize,
}

struct World {
    seed: usize,
    transport: Transport,
    random: Random,
    env: TestEnv,
    origin: Dir,
    clones: [Dir; 3],
    /// What each clone, and last the remote, must hold and must not.
    knows: [Knowledge; 4],
    /// The id and the word of each task.
    tasks: Vec<(String, String)>,
    /// Erasures that were begun. One that was killed may or may not have happened.
    doomed: BTreeSet<String>,
    trace: Vec<String>,
    tally: Tally,
}

impl World {
    fn new(seed: usize, format: Format, tally: Tally) -> Self {
        let env = TestEnv::of(format);
        let (origin, a, b) = env.team();
        let clones = [a, b, env.clone("c")];
        let transport = [Transport::Refs, Transport::Refs, Transport::Branch][seed % 3];
        if transport == Transport::Branch {
            clones.iter().for_each(|clone| drop(clone.git("config workit.sync.branch tasks")));
        }
        Self {
            seed,
            transport,
            random: Random(seed as u64),
            clones,
            origin,
            env,
            knows: Default::default(),
            tasks: Vec::new(),
            doomed: BTreeSet::new(),
            trace: Vec::new(),
            tally,
        }
    }

    /// Runs a command under a skewed clock, and kills one in four. Gives its answer if it succeeded.
    fn attempt(&mut self, n: usize, line: &str, longest_ms: usize) -> Option<Value> {
        let skew = *self.random.pick(&[0, 0, 0, -90, 3, 365 * 24 * 60]);
        let (kills, delay) = (self.random.below(4) == 0, self.random.below(longest_ms * 1000));
        let mut child = self.clones[n].later(skew).spawn(&format!("--json {line}"));
        if kills {
            std::thread::sleep(Duration::from_micros(delay as u64));
            child.kill().unwrap();
        }
        let output = Output::of(child, line);
        self.trace.push(format!("{n}: {line} -> {}", output.code));
        match output.code {
            0 => return Some(output.json()),
            -1 if kills => self.clear_up_after_git(),
            3 => {}
            // The task was deleted, or has not reached this clone.
            _ => drop(output.error(1, "not_found")),
        }
        None
    }

    fn clear_up_after_git(&mut self) {
        self.tally.kills += 1;
        self.tally.locks_left_by_git += clear_up_after_kill(self.env.root());
    }

    fn step(&mut self, step: usize) {
        let (n, action) = (self.random.below(3), self.random.below(130));
        let (choice, detail) = (self.random.below(1 << 16), self.random.below(1 << 16));
        let clone = self.clones[n].clone();
        let here = self.tasks.iter().filter(|(_, word)| {
            self.knows[n].written.contains(word)
                && ((92..100).contains(&action) || !self.knows[n].erased.contains(word))
        });
        let here: Vec<_> = here.cloned().collect();
        let task = here.get(choice % here.len().max(1));
        match (action, task) {
            (0..30, _) if step > 0 => {
                self.sync(n, ["fetch", "push", "sync", "sync", "sync"][detail % 5])
            }
            (..35, _) | (_, None) => {
                let word = format!("task{step}q");
                if let Some(answer) = self.attempt(n, &format!("add {word}"), 20) {
                    self.tasks.push((text(&answer["task"]["id"]), word.clone()));
                    self.wrote(n, word);
                }
            }
            (35..70, Some((id, task))) => {
                let word = format!("{task}{step}x");
                clone.write("../output", &word);
                let verbs = [
                    "note",
                    "note",
                    "edit --title",
                    "edit --label",
                    "decide",
                    "finding add",
                    "evidence add --name n --result passed --attach ../output --summary",
                ];
                let line = format!("{} {word} -t {id}", verbs[detail % verbs.len()]);
                if self.attempt(n, &line, 20).is_some() {
                    self.wrote(n, word);
                }
            }
            (100..112, Some((id, _))) => {
                drop(self.attempt(n, &format!("close {id} --outcome limited --summary s"), 20))
            }
            (112..122, _) => {
                let line = if detail % 6 == 0 { "archive --restore" } else { ARCHIVE };
                if let Some(answer) = self.attempt(n, line, 30) {
                    self.tally.archived += answer["archived"].as_u64().unwrap();
                    self.tally.restored += answer["restored"].as_u64().unwrap();
                }
            }
            (112.., _) => self.sync(n, "sync"),
            (70..76, Some((id, _))) => {
                let need = format!("dep add {}", here[detail % here.len()].0);
                let verbs =
                    ["claim", "pause", "close --outcome stopped --summary s", "reopen", &need];
                self.attempt(n, &format!("{} -t {id}", verbs[detail % verbs.len()]), 20);
            }
            (76..78, Some((id, task))) => self.erase(n, &format!("delete {id} --yes"), task),
            (78..86, Some((id, task))) => {
                let log = clone.run(&format!("--json log {id}")).json();
                let events = log["events"].as_array().into_iter().flatten().skip(1);
                let marked = events.filter_map(|event| {
                    let data = event["data"].to_string();
                    let word = data.split('"').find(|part| part.starts_with(task))?;
                    Some((text(&event["id"]), word.to_owned()))
                });
                let marked: Vec<_> = marked.collect();
                if let Some((event, word)) = marked.get(detail % marked.len().max(1)) {
                    self.erase(n, &format!("redact {event} --yes"), word);
                }
            }
            (86..92, _) => {
                let line = ["pack-refs --all", "gc -q", "workit gc"][detail % 3];
                self.trace.push(format!("{n}: git {line}"));
                clone.git(line);
                self.origin.git("pack-refs --all");
            }
            (_, Some((id, _))) => {
                let name = format!("refs/workit/tasks/{id}");
                let damage = [
                    format!("update-ref -d {name}"),
                    format!("update-ref {name} {name}^"),
                    format!("fetch -q --prune origin +{NAMESPACE}"),
                    "update-ref -d refs/workit/archive".into(),
                ];
                self.trace.push(format!("{n}: git {}; doctor --fix", damage[detail % 4]));
                clone.git_status(&damage[detail % 4]);
                let left = clone.run("doctor --fix --json").json()["problems"].take();
                // Two clones can each add half of a cycle.
                assert!(column(&left, "kind").iter().all(|kind| kind == "cycle"), "{left}");
                self.tally.repairs += 1;
            }
        }
        self.check(&clone, n);
        if step % 10 == 9 {
            self.check_cache(&clone, task.map(|(id, _)| id));
        }
    }

    fn wrote(&mut self, n: usize, word: String) {
        self.tally.writes += 1;
        self.knows[n].written.insert(word);
    }

    fn erase(&mut self, n: usize, line: &str, word: &str) {
        self.doomed.insert(word.into());
        if self.attempt(n, line, 25).is_some() {
            self.tally.erasures += 1;
            self.knows[n].erased.insert(word.into());
        }
    }

    fn sync(&mut self, n: usize, line: &str) {
        if self.attempt(n, line, 120).is_some() {
            self.tally.syncs += 1;
            let [ours, theirs] = self.knows.get_disjoint_mut([n, 3]).unwrap();
            if line != "fetch" {
                theirs.learn(ours);
            }
            if line != "push" {
                ours.learn(theirs);
            }
        }
        self.check(&self.origin, 3);
    }

    /// No acknowledged write is lost unless erased, and erased stays erased. Git is the witness.
    fn check(&self, repo: &Dir, n: usize) {
        let stored = repo.git("log --format=%B --all");
        for word in &self.knows[n].written {
            let is_doomed = self.doomed.iter().any(|prefix| word.starts_with(prefix));
            assert!(is_doomed || stored.contains(&format!("\"{word}\"")), "{n} lost {word}");
        }
        for word in &self.knows[n].erased {
            assert!(!stored.contains(word), "{word} is back on {n}");
        }
    }

    fn check_cache<'a>(&self, clone: &Dir, tasks: impl IntoIterator<Item = &'a String>) {
        let lines = ["list --all --limit 0", "ready", "search task"].map(String::from);
        let shows = tasks.into_iter().map(|id| format!("show --full {id}"));
        let lines: Vec<_> = lines.into_iter().chain(shows).collect();
        let answers = || -> Vec<_> {
            lines.iter().map(|line| clone.run(&format!("--json {line}")).json()).collect()
        };
        let cached = answers();
        std::fs::remove_dir_all(clone.path.join(".git/workit/cache")).unwrap();
        assert_eq!(cached, answers(), "cached and uncached differ");
    }

    fn finish(&mut self) {
        let [a, b, c] = &self.clones;
        self.trace.push("converging".into());
        sync_each([a, b, c, a, b, c, a, b]);
        let mut all = Knowledge::default();
        self.knows.iter().for_each(|knowledge| all.learn(knowledge));
        self.knows[3] = all;
        let hosted = self.origin.stored();
        for clone in &self.clones {
            assert_eq!(counts(&clone.idles("sync")), [0, 0, 0]);
            assert_eq!(clone.json("status")["unsynced"], 0);
            assert_eq!(clone.run("export").ok(), a.run("export").ok());
            assert_eq!(clone.json("list --all --limit 0"), a.json("list --all --limit 0"));
            // A first archive that an erasure emptied is never published.
            if self.transport == Transport::Refs && self.origin.tips().contains("archive") {
                assert_eq!(
                    clone.git("for-each-ref refs/workit/archive"),
                    self.origin.git("for-each-ref refs/workit/archive")
                );
                assert!(task_refs(clone).is_subset(&task_refs(&self.origin)));
            }
        }
        assert_eq!(self.origin.stored(), hosted);
        self.check(&self.origin, 3);
        for repo in [a, b, c, &self.origin] {
            repo.git("gc -q --prune=now");
            repo.fsck();
            let objects = repo.git("cat-file --batch-all-objects --batch");
            for word in &self.knows[3].erased {
                assert!(!objects.contains(word), "{word} is in an object of {:?}", repo.path);
                assert!(!files_hold(repo, word), "{word} is in a file of {:?}", repo.path);
            }
        }
        for clone in &self.clones {
            self.check_cache(clone, self.tasks.iter().map(|(id, _)| id));
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("seed {}, {:?}:\n{}", self.seed, self.transport, self.trace.join("\n"));
        }
    }
}

#[test]
fn random_work_kills_and_damage_lose_nothing_and_converge() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<usize>().unwrap());
    let (formats, seeds) = (formats(), number("WORKIT_TEST_SEEDS"));
    let first = number("WORKIT_TEST_FIRST_SEED").unwrap_or(0);
    let steps = if seeds.is_some() { LONG_STEPS } else { QUICK_STEPS };
    let mut tally = Tally::default();
    for seed in (first..).take(seeds.unwrap_or(formats.len())) {
        let mut world = World::new(seed, formats[seed % formats.len()], tally);
        (0..steps).for_each(|step| world.step(step));
        world.finish();
        tally = world.tally;
    }
    if let Some(seeds) = seeds {
        let _ = writeln!(std::io::stderr(), "{seeds} seeds of {steps} steps: {tally:?}");
    }
}
