//! The real hosts, against the mock model of `tests/hosts`, with no network but loopback.

use serde_json::{Value, json};

use super::{project, waiting};
use crate::harness::*;

const DRIVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/hosts/drive.mjs");

struct RealHost {
    name: &'static str,
    repo: Dir,
}

impl RealHost {
    /// Sets it up in a new project.
    fn set_up(name: &'static str) -> Option<Self> {
        let programs = program_named_by("WORKIT_TEST_HOSTS")?;
        let repo = project();
        let path = format!("{programs}:{}:/usr/sbin", repo.sh("echo $PATH"));
        // Codex runs a login shell, which starts from the system's PATH.
        repo.write("../home/.profile", format!("PATH={}\n", shell_words::quote(&path)));
        repo.commit("CLAUDE.md", "The project's own rules.\n");
        repo.commit("src/lib.txt", "");
        repo.json(&format!("setup {name}"));
        repo.sh("git add -A && git commit -qm 'Set up' && git switch -qc work");
        Some(Self { name, repo: repo.with("PATH", path).with("LANG", "C.UTF-8") })
    }

    /// Plays the steps, and returns each request that the model got, as text.
    fn run_in(&self, dir: &Dir, prompt: &str, steps: Value) -> Vec<String> {
        let flags = match self.name {
            "claude" => json!(["--allowedTools", "Bash,mcp__workit"]),
            "codex" => {
                let folders =
                    dir.git("rev-parse --path-format=absolute --git-common-dir --git-dir");
                json!(Vec::from_iter(folders.lines().flat_map(|it| ["--add-dir", it])))
            }
            _ => json!([]),
        };
        self.drive(dir, json!({ "prompt": prompt, "steps": steps, "flags": flags }))
    }

    fn drive(&self, dir: &Dir, plan: Value) -> Vec<String> {
        let plan = plan.to_string();
        let isolation = if dir.sh("id -u") == "0" { "-n" } else { "-rn" };
        let line = format!("{isolation} node {} {}", shell_words::quote(DRIVER), self.name);
        let output = dir.exec("unshare", &line, plan.as_bytes());
        eprintln!("{}", output.stderr);
        items(&output.ok().parse().unwrap()).iter().map(Value::to_string).collect()
    }

    fn run(&self, prompt: &str, steps: Value) -> Vec<String> {
        self.run_in(&self.repo, prompt, steps)
    }

    /// A session that claims and stops short, one that is sent back and submits, and one that fails.
    fn works_a_task(&self) {
        let repo = &self.repo;
        // Copilot tells its stop hook no answer, so only `ask` can make its task wait.
        let id = repo.id("add 'Cache avatars' --body 'Acceptance: a second lookup is free'");
        let sent = self.run(
            "Take the next task",
            json!([
                { "shell": "git workit claim --next --brief" },
                { "shell": "sleep 0.1; git workit list --waiting --brief | sed s/total/waiting_total/" },
                { "tool": "record", "input": { "action": "note", "text": "Through the server" } },
                { "shell": if self.name == "copilot" { "git workit ask 'How large?'" } else { "true" } },
                { "text": "I have begun.\n\nHow large may the cache be?" },
            ]),
        );
        assert!(sent[0].contains("this checkout has no task"), "the briefing");
        assert!(sent[0].contains("To ask a person, run `git workit ask"), "the instructions");
        assert!(
            sent[2].replace('\\', "").contains(r#""waiting_total":0"#),
            "it is not taken for dead"
        );
        let task = repo.task("show");
        let (session, turn) = (&task["claim"]["holder"]["session"], &task["turn"]);
        assert_eq!(task["claim"]["holder"]["host"], self.name);
        assert!(session.is_string() && turn["session"] == *session, "{task}");
        assert!(text(&turn["request"]).trim_matches('"') == "Take the next task", "{turn}");
        let note = repo.events(&id).into_iter().find(|event| event["kind"] == "note").unwrap();
        assert_eq!(note["actor"]["session"], *session);
        assert_eq!(waiting(repo), ["needs_input"]);

        repo.json("note 'A thousand entries'");
        repo.git("config workit.hook.gate true");
        let finish = "git workit check && git workit submit --brief";
        let edit = json!({ "shell": "touch done && git add done && git commit -qm Cache" });
        let mut steps = vec![edit, json!({ "shell": finish }), json!({ "text": "Submitted." })];
        // `opencode run` exits as soon as the agent stops.
        let goes_back = self.name != "opencode";
        steps.splice(1..1, goes_back.then(|| json!({ "text": "That is all." })));
        let sent = self.run("Go on", steps.into());
        assert!(
            sent[0].contains("a second lookup is free") && sent[0].contains("A thousand entries")
        );
        assert_eq!(sent[2].contains("tests has no evidence"), goes_back);
        let task = repo.task("show");
        assert_eq!((&task["id"], &task["stage"]), (&json!(id), &json!("submitted")));
        assert_eq!(column(&task["evidence"], "result"), ["passed"]);
        assert_eq!(
            (items(&task["turns"]).len(), &task["turn"]["result"]["status"]),
            (2, &json!("completed"))
        );

        assert!(
            self.name == "copilot" || task["turn"]["result"]["summary"] == "Submitted.",
            "{task}"
        );
        assert_eq!(repo.json("review")["order"], json!(["work"]));

        repo.json("finding add 'Entries never expire'");
        let sent = self.run("Mend it", json!([{ "error": "The mock refuses" }]));
        assert!(sent[0].contains("Entries never expire"));
        assert_eq!(waiting(repo), ["turn_failed"]);
    }

    /// A step that writes a file of the task's worktree with the host's own tool.
    fn writes(&self, name: &str, text: &str) -> Value {
        let path = self.repo.path.with_extension("worktrees").join("cache-avatars").join(name);
        let (tool, input) = match self.name {
            "claude" => ("Write", json!({ "file_path": path, "content": text })),
            "gemini" => ("write_file", json!({ "file_path": path, "content": text })),
            "copilot" => ("create", json!({ "path": path, "file_text": text })),
            "opencode" => ("write", json!({ "filePath": path, "content": text })),
            _ => return json!({ "shell": format!("echo {text} > {name}") }),
        };
        json!({ "tool": tool, "input": input })
    }

    /// With its default permissions it fails a check, is resumed, and lands. Its hooks are set up too.
    /// `price` is what the host takes a request to cost.
    fn is_run(&self, price: Option<f64>) {
        let repo = &self.repo;
        repo.sh("git switch -q main; echo 'echo Running the suite; ! test -e draft || test -e done || { echo Lookups are slow; exit 1; }' > test.sh
            git config -f .gitworkit workit.check.tests 'sh test.sh'; git add -A; git commit -qm Tests
            git config workit.agent.claude.args '--model claude-sonnet-4-5'; git config workit.agent.gemini.args '-m gemini-2.5-pro'");
        let id = repo.id("add 'Cache avatars' --body 'Acceptance: a second lookup is free'");
        // Codex may write to the temporary folder that the test's own lie in.
        let outside = if self.name == "codex" {
            "true".into()
        } else {
            format!("python3 -c 'open(\"{}/escaped\", \"w\")'", repo.path.display())
        };
        let steps = json!([
            self.writes("draft", "first"),
            { "shell": outside },
            { "shell": "git workit decide 'An LRU cache' --why Simple" },
            { "text": "The zebra is done." },
            self.writes("done", "second"),
            { "shell": if self.name == "copilot" { "git workit check" } else { "sh test.sh" } },
            { "shell": "git add done && git commit -qm 'By the agent'" },
            { "text": "Mended." },
        ]);
        let sent = self.drive(repo, json!({ "run": [], "steps": steps }));
        assert_eq!(sent.len(), 8);
        assert!(
            sent[0].contains("a second lookup is free") && !sent[0].contains("Lookups are slow")
        );
        assert!(sent[4].contains("Lookups are slow"), "the reason");
        assert!(sent[4].contains("--why Simple"), "the same conversation");
        assert!(
            sent[6].matches("Running the suite").count()
                > sent[5].matches("Running the suite").count(),
            "it may run the checks"
        );
        assert!(!repo.has("escaped") && repo.read("done").trim() == "second");
        assert!(
            repo.git("log --format=%s main").contains("By the agent"),
            "{}",
            repo.sh("tail -5 .git/workit/run/tasks/*/worker-2.log")
        );

        let task = repo.task(&format!("show {id}"));
        assert_eq!(
            (&task["outcome"], &task["decisions"][0]["actor"]["host"]),
            (&json!("verified"), &json!(self.name))
        );
        assert_eq!(items(&task["turns"]).len(), 2, "{task}");
        assert_eq!(task["turn"]["result"]["summary"], "Mended.");
        for turn in items(&task["turns"]) {
            let attempt = &turn["attempt"];
            let figures =
                [&attempt["input_tokens"], &attempt["output_tokens"], &attempt["cost_usd"]];
            assert_eq!(json!(figures), json!([4000, 800, price.map(|it| it * 4.0)]), "{turn}");
        }
    }
}

#[test]
fn claude_code() {
    let Some(host) = RealHost::set_up("claude") else { return };
    host.works_a_task();
    let sent = host.run_in(&host.repo.at("src"), "From a subfolder", json!([{ "text": "Yes." }]));
    assert_eq!(sent[0].matches("git workit has a task for this checkout").count(), 1);
}

#[test]
fn codex() {
    let Some(host) = RealHost::set_up("codex") else { return };
    host.works_a_task();
    let linked = host.repo.worktree("linked");
    let work = "git workit start Linked && touch linked && git add linked && git commit -qm Done";
    host.run_in(&linked, "Begin", json!([{ "shell": work }, { "text": "Begun." }]));
    assert_eq!(
        [linked.git("log -1 --format=%s"), text(&linked.task("show")["title"])],
        ["Done", "Linked"]
    );
}

#[test]
fn gemini_cli() {
    RealHost::set_up("gemini").iter().for_each(RealHost::works_a_task);
}

#[test]
#[ignore = "needs Copilot CLI in WORKIT_TEST_HOSTS"]
fn copilot_cli() {
    RealHost::set_up("copilot").iter().for_each(RealHost::works_a_task);
}

#[test]
#[ignore = "needs OpenCode in WORKIT_TEST_HOSTS"]
fn opencode() {
    RealHost::set_up("opencode").iter().for_each(RealHost::works_a_task);
}

/// Sonnet's prices, of $3 and $15 for a million tokens, which the mock model of OpenCode has too.
const PRICE: f64 = 0.006;

#[test]
fn claude_code_is_run() {
    RealHost::set_up("claude").iter().for_each(|host| host.is_run(Some(PRICE)));
}

#[test]
fn codex_is_run() {
    RealHost::set_up("codex").iter().for_each(|host| host.is_run(None));
}

#[test]
fn gemini_cli_is_run() {
    RealHost::set_up("gemini").iter().for_each(|host| host.is_run(None));
}

#[test]
#[ignore = "needs Copilot CLI in WORKIT_TEST_HOSTS"]
fn copilot_cli_is_run() {
    RealHost::set_up("copilot").iter().for_each(|host| host.is_run(None));
}

#[test]
#[ignore = "needs OpenCode in WORKIT_TEST_HOSTS"]
fn opencode_is_run() {
    RealHost::set_up("opencode").iter().for_each(|host| host.is_run(Some(PRICE)));
}
