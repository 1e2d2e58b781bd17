//! What people see.

use insta::assert_snapshot;

use crate::harness::*;

/// Standard output, standard error and the exit code together, with ids and run times evened out.
pub fn seen(dir: &Dir, line: &str) -> String {
    let Output { stdout, stderr, code, .. } = dir.run(line);
    let mut text =
        format!("{stdout}\n[stderr]\n{stderr}\n[exit {code}]").replace("\n[stderr]\n\n", "\n");
    let root = regex::escape(&dir.path.parent().unwrap().to_string_lossy());
    for (pattern, even) in [
        (&*root, "/env"),
        ("[0-9a-f-]{36}", "<uuid>"),
        ("(?-u)\\b[0-9a-f]{8}\\b", "<id....>"),
        ("[0-9]+\\.[0-9]s", "0.0s"),
    ] {
        text = regex::bytes::Regex::new(pattern)
            .map(|re| {
                String::from_utf8_lossy(&re.replace_all(text.as_bytes(), even.as_bytes())).into()
            })
            .unwrap();
    }
    text
}

fn a_days_work() -> Dir {
    let (_, repo, _) = TestEnv::new().team();
    let schema = repo.later(-3000).id("add 'Add an avatars table' --priority 1 --label db");
    repo.with("GIT_COMMITTER_DATE", "2020-01-01T00:00:00").git("switch -qc avatars");
    let morning = repo.later(-200).session("s1");
    morning.json(&format!("start 'Cache avatar lookups' --body 'Each page view asks the origin.' --label perf --needs {schema}"));
    for line in [
        "require tests",
        "require lint",
        "turn start --request 'Add the cache'",
        "decide 'Use an LRU' --why 'the hot set is small'",
        "check --name tests -- true",
        "turn finish --status completed --summary 'The cache is in'",
    ] {
        morning.json(line);
    }
    repo.commit("src/cache.rs", "changed");
    repo.later(-20).json("finding add 'Entries never expire'");
    repo.later(-10).json("note 'Hit rate is 93%' --next 'Add an expiry'");
    repo
}

#[test]
fn status_show_list_and_log() {
    let repo = a_days_work();
    assert_snapshot!(seen(&repo, "status"), @r"
    <id....> Cache avatar lookups
    active · P2 · avatars · perf · updated 10m ago

      Each page view asks the origin.

    Progress  Hit rate is 93%
    Next      Add an expiry
    Turn      completed: Add the cache → The cache is in

    Evidence
      !  <id....>  tests  3h ago  passed, stale: src/cache.rs changed; 1 commit not seen
      ○            lint           required, not run yet

    Findings
      <id....>  open  Entries never expire

    Decisions
      <id....>  Use an LRU (the hot set is small)

    Related
      needs  <id....>  open  Add an avatars table

    2 tasks not synced; `git workit sync` publishes.
    [exit 0]
    ");
    assert_snapshot!(seen(&repo, "show"), @r"
    <id....> Cache avatar lookups
    active · P2 · avatars · perf · updated 10m ago

      Each page view asks the origin.

    Progress  Hit rate is 93%
    Next      Add an expiry

    Evidence
      !  <id....>  tests  3h ago  passed, stale: src/cache.rs changed; 1 commit not seen
      ○            lint           required, not run yet

    Findings
      <id....>  open  Entries never expire

    Decisions
      <id....>  Use an LRU (the hot set is small)

    Related
      needs  <id....>  open  Add an avatars table

    Turns
      3h ago  s1  completed  Add the cache → The cache is in

    <uuid> · revision <id....> · 13 events · opened 3h ago
    [exit 0]
    ");
    assert_snapshot!(seen(&repo, "list"), @r"
    <id....>  P2  active  10m ago  avatars  Cache avatar lookups  [perf]
    <id....>  P1  open    2d ago            Add an avatars table  [db]
    [exit 0]
    ");
    assert_snapshot!(seen(&repo, "log"), @r"
    <id....>  3h ago   a (s1)  opened         Cache avatar lookups
    <id....>  3h ago   a (s1)  bound          avatars
    <id....>  3h ago   a (s1)  labeled        perf
    <id....>  3h ago   a (s1)  need_added     <id....>
    <id....>  3h ago   a (s1)  required       tests
    <id....>  3h ago   a (s1)  required       lint
    <id....>  3h ago   a (s1)  turn_started   Add the cache
    <id....>  3h ago   a (s1)  decided        Use an LRU
                                              why: the hot set is small
    <id....>  3h ago   a (s1)  evidence       tests passed: exit 0 after 0.0s
    <id....>  3h ago   a (s1)  turn_finished  completed: The cache is in
    <id....>  20m ago  a       worked         at <id....>
    <id....>  20m ago  a       finding        Entries never expire
    <id....>  10m ago  a       note           Hit rate is 93%
                                              next: Add an expiry
    [exit 0]
    ");
    assert_snapshot!(seen(&repo, "close"), @r"

    [stderr]
    error: the task is not ready to close: lint has no evidence; tests is stale; finding <id....> is open
    hint: run `git workit check --name lint`, or close with `--outcome limited --summary WHY`
    [exit 3]
    ");
}

#[test]
fn an_empty_repository_says_what_to_do() {
    let repo = TestEnv::new().repo("repo");
    assert_snapshot!(seen(&repo, ""), @r"
    No task on main.
    `git workit start TITLE` begins one, and `git workit claim --next` takes one.
    [exit 0]
    ");
    assert_snapshot!(seen(&repo, "show nonesuch"), @r#"

    [stderr]
    error: no task matches "nonesuch"
    hint: `git workit list --all` shows the tasks here, and `git workit sync` fetches others
    [exit 1]
    "#);
}

#[test]
fn colour_is_for_terminals_and_can_be_refused() {
    let repo = TestEnv::new().repo("repo");
    repo.json("start title");
    let is_coloured = |dir: &Dir| dir.run("list").ok().contains('\u{1b}');
    let forced = repo.with("CLICOLOR_FORCE", 1);
    assert_eq!(
        [is_coloured(&repo), is_coloured(&forced), is_coloured(&forced.with("NO_COLOR", 1))],
        [false, true, false]
    );
}
