//! What only the Rust API offers.

use git_workit::{
    Cancellation, Code, Environment, Facts, NewTask, Query, ReviewOptions, Target, Timestamp,
    Workit,
};
use serde_json::json;

use crate::harness::*;

fn open(repo: &Dir, change: impl FnOnce(&mut Environment)) -> Workit {
    let mut environment = Environment::default();
    (environment.name, environment.email) = (Some("Api".into()), Some("api@example.com".into()));
    change(&mut environment);
    Workit::open_with(&repo.path, environment).unwrap()
}

#[test]
fn errors_carry_their_facts_in_rust_and_in_json() {
    let repo = TestEnv::new().repo("repo");
    let task = repo.id("add Held");
    let claim = repo.session("rival").task(&format!("claim {task}"))["claim"].take();
    let error = open(&repo, |_| {}).claim(&Target::task(&task), &Default::default()).unwrap_err();
    let Some(Facts::Claimed { holder, until, .. }) = error.facts() else { panic!("{error:?}") };
    assert_eq!(
        (json!(holder), json!(until)),
        (claim["holder"].clone(), claim["expires_at"].clone())
    );

    let twins =
        ["abcd0000", "abcd1111"].map(|start| format!("{start}-0000-4000-8000-000000000000"));
    for twin in &twins {
        repo.forge_event(twin, json!({ "kind": "opened", "data": { "title": "Twin" } }));
    }
    let facts = &repo.run("--json show ABCD").json()["error"]["facts"];
    assert_eq!(
        (column(&facts["candidates"], "id"), &facts["kind"]),
        (twins.to_vec(), &json!("ambiguous"))
    );
}

#[test]
fn cancelling_ends_a_wait_and_lets_no_half_answer_out() {
    let repo = TestEnv::new().repo("repo");
    repo.json("add First");
    let cancellation = Cancellation::default();
    let handle = || open(&repo, |environment| environment.cancellation = cancellation.clone());
    let rival = std::fs::File::open(repo.path.join(".git")).unwrap();
    rival.lock().unwrap();
    let waiting = handle();
    let write = std::thread::spawn(move || waiting.add(&NewTask::new("Never")).map(drop));
    cancellation.cancel();
    assert_eq!(write.join().unwrap().unwrap_err().code(), Code::Cancelled);

    assert_eq!(handle().review(&ReviewOptions::default()).unwrap_err().code(), Code::Cancelled);
    repo.sh("rm -r .git/workit/cache");
    assert_eq!(handle().list(&Query::default()).unwrap_err().code(), Code::Cancelled);
    assert_eq!(repo.titles("list"), ["First"]);
}

#[test]
fn versions_change_with_the_state_and_with_nothing_else() {
    let repo = TestEnv::new().repo("repo");
    let task = repo.id("add First");
    let workit = open(&repo, |_| {});
    let versions = || (workit.tasks_version().unwrap(), workit.branches_version().unwrap());
    let (tasks, branches) = versions();
    repo.sh("git pack-refs --all && git workit search first && rm -r .git/workit/cache");
    assert_eq!(versions(), (tasks, branches));

    repo.json(&format!("claim {task}"));
    let claimed = versions().0;
    assert!(claimed != tasks && versions().1 == branches);
    let in_two_hours = Timestamp::from_millis(workit.now().millis() + 7_200_000);
    let later =
        open(&repo, |environment| environment.clock = std::sync::Arc::new(move || in_two_hours));
    assert_ne!(later.tasks_version().unwrap(), claimed);
    repo.git(&format!("update-ref refs/workit/tasks/{task} refs/workit/tasks/{task}^"));
    assert_eq!(versions().0, tasks);

    let steps = [
        "commit -q --allow-empty -m Next",
        "worktree add -q --detach ../other",
        "-C ../other checkout -q HEAD^",
    ];
    let seen = steps.map(|step| (repo.git(step), versions().1).1);
    assert_eq!(set(seen.iter().chain([&branches])).len(), 4);
}
