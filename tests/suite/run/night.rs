//! Three clones work one plan with agents of every kind, and their runs are killed at random.

use std::process::Child;
use std::time::Duration;

use super::*;
use crate::os::is_in_use;

const KILLS: usize = 6;

/// Each kind of agent, and the reason that its task ends up in the inbox with, if it does not land.
const KINDS: [(&str, &str, &str); 12] = [
    ("good", WORK, ""),
    (
        "diligent",
        "echo $n > $name; git add .; git commit -qm Work; git workit check; git workit submit",
        "",
    ),
    ("serves", "sleep 600 > /dev/null 2>&1 & echo > $name", ""),
    ("stumbles", "echo > $name; test $n -gt 1", ""),
    (
        "conflicts",
        "echo > $name; grep -v '^[<=>]' README | grep -vx $name > lines; echo $name >> lines; mv lines README",
        "",
    ),
    // Any two of these fail together, until the second one gives way.
    ("clashes", "echo > $name; rm -f $name.lock; ls *.lock || echo > $name.lock", ""),
    ("crashes", "git commit -q --allow-empty -m Half; exit 1", "stuck"),
    ("hangs", "sleep 600", "stuck"),
    ("loops", "echo no $n > code; git commit -qam Again", "stuck"),
    ("idles", "", "stuck"),
    ("asks", "git workit ask 'Which one?'", "question"),
    ("weakens", "git config -f .gitworkit workit.check.tests true", "to_review"),
];

fn night(seed: u64) {
    let (env, mut random) = (TestEnv::new(), Random(seed));
    let check = "echo 'grep -qx ok code && test $(ls | grep -c lock) -lt 2' > test.sh";
    let clones = [crew_with(&env, check), env.clone("b"), env.clone("c")];
    let (lead, remote) = (&clones[0], env.root().at("origin.git"));
    let (mut good, mut bad, mut ids) = (Vec::new(), Vec::new(), Vec::new());
    let mut kinds = Vec::from_iter(KINDS.iter().chain(&KINDS[..6]));
    for n in 0..kinds.len() {
        let (kind, script, reason) = kinds.remove(random.below(kinds.len()));
        let name = format!("{kind}{n}");
        let has_need = !ids.is_empty() && random.below(3) == 0;
        let needs =
            if has_need { format!(" --needs {}", random.pick(&ids)) } else { String::new() };
        let id = plan(lead, &format!("{name}{needs}"), script);
        if reason.is_empty() {
            ids.push(id);
            good.push(name);
        } else {
            bad.push(format!("{reason} {name}"));
        }
    }
    lead.json("sync");

    // A start that is killed counts, so a good task needs some to spare.
    let start = |clone: &Dir| {
        let line = "-c 'exec git-workit run --push --attempts 6 --timeout 3s >> ../log 2>&1'";
        clone.command("sh", line).spawn().unwrap()
    };
    let mut runners: Vec<Child> = clones.iter().map(start).collect();
    for _ in 0..KILLS {
        std::thread::sleep(Duration::from_millis(random.below(2500) as u64));
        let n = random.below(clones.len());
        runners[n].kill().unwrap();
        runners[n].wait().unwrap();
        runners[n] = start(&clones[n]);
    }
    let codes = Vec::from_iter(runners.iter_mut().map(|it| it.wait().unwrap().code()));
    eprintln!("seed {seed}\n{}", env.root().read("log"));
    assert_eq!(codes, [Some(3); 3]);

    lead.sh("git workit sync; git fetch -q");
    let reasons = inbox(lead).into_iter().map(|it| it.split(':').next().unwrap().to_owned());
    assert_eq!(set(reasons), set(bad));
    let landings = remote
        .git("log --first-parent --format=%(trailers:key=Workit-Task,valueonly,separator=) main");
    let mut landings = Vec::from_iter(landings.split_whitespace());
    landings.sort();
    ids.sort();
    assert_eq!(landings, ids);
    let judge = env.clone("judge");
    assert!(good.iter().all(|name| judge.has(name)));
    judge.sh("test $(grep -c conflicts README) = 2
        for commit in $(git rev-list --first-parent main | sed '$d'); do git checkout -q $commit; sh test.sh; done");
    assert!(items(&lead.json("list --all")["tasks"]).iter().all(|it| it["claim"].is_null()));
    for clone in &clones {
        // What a killed agent has left is kept, even if another clone has done the task since.
        for name in worktrees(clone).split_whitespace() {
            let kept = clone.at(clone.path.with_extension("worktrees").join(name));
            assert!(
                kept.git("status --short --branch").lines().count() > 1,
                "{name} is left in {:?}",
                clone.path
            );
        }
    }
    wait_until("no process is left", || !is_in_use(&env.root().path));
}

/// `WORKIT_TEST_SEEDS=N` runs N seeds, from `WORKIT_TEST_FIRST_SEED`.
#[test]
fn every_good_task_lands_once_and_every_other_is_in_the_inbox() {
    let number = |name| std::env::var(name).ok().map(|it| it.parse::<u64>().unwrap());
    let first = number("WORKIT_TEST_FIRST_SEED").unwrap_or(0);
    (first..first + number("WORKIT_TEST_SEEDS").unwrap_or(1)).for_each(night);
}
