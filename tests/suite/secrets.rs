//! A known shape of secret is never stored, and ordinary text is stored as it is.
//!
//! Every secret here is made up as the test runs, so that no scanner takes this file for a leak.

mod commands;
mod typed;
mod values;

use git_workit::text::mask;
use git_workit::{Check, Report, Target, Verdict, Workit};
use serde_json::json;

use crate::harness::*;

/// Each shape, with `~` for the secret part. `|` only breaks up the prefixes.
const SHAPES: &[&str] = &[
    "gh|p_~",
    "github|_pat_~",
    "gl|pat-~",
    "xo|xb-~",
    "AI|za~",
    "np|m_~",
    "h|f_~",
    "pypi|-AgE~",
    "s|k-~",
    "s|k-proj-~",
    "s|k_live_~",
    "ey|J~.~.~",
    "hooks.slack|.com/services/~",
    "https://user:~@example.com/repo",
    "Authorization: Basic ~",
    "Authorization: Digest username=\"me\", response=\"~\"",
    "Bearer ~",
    "Cookie: theme=dark; session=~; other=\"~\"",
    "AWS_SECRET_ACCESS_KEY=~",
    "aws_secret_access_key = ~",
    "DB_PASS=~",
    "PGPASS=~",
    "+ DB_PASSWORD='it'\\''s~'",
    "DB_PASSWORD='it'\"'\"'s~'",
    "mysql -u root -p~ app",
    "sshpass -p '~' ssh host",
    "postgres://app:p@ss/~@db/x",
    "password: ~",
    "\"token\": \"~\"",
    "{\"apiKey\":\"~\"}",
    "'client_secret' => '~'",
    "--password ~",
    "password: Some(\"~\"),",
    "password: Some(\n    \"~\",\n),",
    "\"password\": String(\"~\"),",
    "{\"token\": [\"~\", \"~\"]}",
    "x(password=SecretStr('~'), a=1)",
    "PASSWORD=ab\\n~",
    "Authorization: Api-Key ~",
    "Authorization: SSWS ~",
    "Authorization: Home-Made ~",
    "Authorization: Hawk id=\"me\", mac=\"~\"",
    "Bearer \"~\"",
    "map[Authorization:[Basic ~]]",
    "'set-cookie': [ 'a=1; Path=/', 'sid=~' ]",
    "Cookie: a=1; flag; sid=~",
    "Cookie: g={\"a\":1}; sid=~",
    "<password>~</password>",
    "Server=x;Pwd=~;",
    "curl -s -u admin:~ example.com",
    "-----BEGIN+PRIVATE|+KEY-----%0A~%0A-----END+PRIVATE|+KEY-----",
    "--github-token '~'",
    "-----BEGIN RSA PRIVATE| KEY-----\n~\n~\n-----END RSA PRIVATE| KEY-----",
    "-----BEGIN PRIVATE| KEY-----\r\n  web-1 > ~\r\n  web-1 > ~",
    "12:00:01 ~\r12:00:02 ~\r12:00:03 -----END OPENSSH PRIVATE| KEY-----",
];

const BEFORE: &[&str] =
    &["", "word", "value", "_", "\\n", "%3D", "\x1b[32m", "\x1b(B", "\0", "\r", "é", "\x1b]0;"];

const ORDINARY: &[&str] = &[
    "rotate_token: expected 200",
    "test_password ... ok",
    "test token::parse ... ok",
    "task-management-system-overview",
    "task-550e8400-e29b-41d4-a716-446655440000",
    "sh task-runner-k8s-integration.sh task-runner-i18n-translations.sh",
    "helpdesk-api-7d9f8b6c5d-x2k4p",
    "disk-usage-report-2024-01-01T12-00-00Z.json",
    "    token: Token,",
    "token = os.environ[\"GITHUB_TOKEN\"]",
    "PWD=/home/me/project",
    "docker run -u 1000:1000 image",
    "BYPASS=everything COMPASS=north-west GIT_ASKPASS=ask-the-user",
    "--- PASS: TestLogin9x7 XPASS: test_login9x7",
    "docker run --name mysql -u 1000 -p3306:3306 image",
    "gcc -I/usr/include/mysql -pthread a.c && find mysql -print",
    "mysql -u root -p shop; mysql -u root -p\"$DB_PASSWORD\" shop; mkdir -pv out",
    "sshpass -e ssh -p 2222 host",
    "http://localhost:$PORT/users/me@example.com http://web:port/left-pad@1.3.0",
    "file://C:/Users/me@corp/x webpack://app:main/node_modules/@babel/core",
    "authorization: request denied",
    "network_test_configurationLoader",
    "token = next_token()",
    "let token = self.tokens[index];",
    "    pub token: Option<String>,",
    "    password: String,",
    "it is not secret: whoever can fetch it can read it",
    "fn hash(secret: &[u8]) { let password = CString::new(password)?;",
    "{\"progressToken\":1,\"token\":null,\"total\":2}",
    "println!(\"token={token}\");",
    "connect(user=user, password=password)",
    "if token == expected_token {",
    "SyntaxError: Unexpected token: punctuation near line 3",
    "check_password: assertion failed",
    "print(\"token: \", token, \"!\")",
    "http://localhost:8080/users/me@example.com",
    "{\"url\":\"http://localhost:8080\",\"by\":\"me@example.com\"}",
    "GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}",
    "TOKEN=$CI_TOKEN https://ci:${TOKEN}@example.com",
    "      --token <TOKEN>  the --password option",
    "starts_with(\"-----BEGIN PRIVATE| KEY-----\") and the rest of the file",
    "src/token:12:1: 100% of C:\\new\\token",
];

fn made_up(random: &mut Random) -> String {
    let alphabet: Vec<_> = ('a'..='z').chain('A'..='Z').chain('0'..='9').collect();
    (0..40).map(|_| *random.pick(&alphabet)).collect()
}

fn filled(shape: &str, secret: &str) -> String {
    shape.replace('|', "").replace('~', secret)
}

/// Whether any eight characters in a row of `secret` are left, whatever lies between them.
fn leaks(kept: &[u8], secret: &str) -> bool {
    let kept = String::from_utf8_lossy(kept).replace("\x1b[1m", "").replace("\\u001b[1m", "");
    let kept = kept.replace('\0', "");
    (0..=secret.len() - 8).any(|start| kept.contains(&secret[start..start + 8]))
}

fn coloured(text: &str, random: &mut Random) -> String {
    text.chars().map(|c| format!("{c}{}", random.pick(&["\x1b[1m", "", "", ""]))).collect()
}

fn encodings(text: &str) -> [Vec<u8>; 5] {
    let points = || text.chars().map(u32::from);
    [
        text.into(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        points().flat_map(u32::to_le_bytes).collect(),
        points().flat_map(u32::to_be_bytes).collect(),
    ]
}

fn kept(workit: &Workit, task: &git_workit::Task) -> Vec<u8> {
    let id = task.evidence.last().unwrap().id.to_string();
    workit.evidence(None, &id).unwrap().output.unwrap()
}

fn attached(repo: &Dir, file: &[u8]) -> Vec<u8> {
    let workit = Workit::open(&repo.path).unwrap();
    let mut report = Report::new("manual", Verdict::Passed, "seen");
    report.attachment = Some(file.into());
    kept(&workit, &workit.report(&Target::current(), &report).unwrap())
}

/// What is kept of a script's output. Its `seen` returns once its last write has been seen.
fn output_of(repo: &Dir, script: &str) -> Vec<u8> {
    let workit = Workit::open(&repo.path).unwrap();
    let seen = |_: &[u8]| repo.write("../seen", "");
    let wait = "seen() { until rm ../seen 2>/dev/null; do sleep 0.01; done; }";
    let mut check = Check::default();
    check.name = "tests".into();
    check.command = vec!["sh".into(), "-c".into(), format!("{wait}; {script}")];
    check.on_stdout = Some(&seen);
    check.on_stderr = Some(&seen);
    kept(&workit, &workit.check(&Target::current(), &check).unwrap().task)
}

#[test]
fn every_shape_is_masked_in_any_surroundings() {
    let mut random = Random(1);
    for shape in SHAPES {
        for before in BEFORE {
            let secret = made_up(&mut random);
            let plain = format!("{before}{}", filled(shape, &secret));
            let colourful = format!("{before}{}", coloured(&filled(shape, &secret), &mut random));
            let percent = |byte: u8| match byte {
                _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
                _ => format!("%{byte:02X}"),
            };
            for text in [
                json!(plain).to_string(),
                json!(json!(plain).to_string()).to_string(),
                json!(colourful).to_string(),
                plain.bytes().map(percent).collect(),
                colourful,
                plain,
            ] {
                let masked = mask(&format!("first\n{text}\nlast"));
                assert!(!leaks(masked.as_bytes(), &secret), "{text:?} became {masked:?}");
                assert!(masked.starts_with("first\n") && masked.ends_with("\nlast"), "{masked:?}");
            }
        }
    }
}

#[test]
fn an_attachment_is_masked_in_its_own_encoding() {
    let (repo, mut random) = (TestEnv::new().repo("repo"), Random(2));
    let secret = made_up(&mut random);
    let lines = SHAPES.iter().map(|shape| format!("é {}\r\n", filled(shape, &secret)));
    let text = String::from_iter(lines);
    let masked = mask(&text);
    assert!(!leaks(masked.as_bytes(), &secret));
    // With and without a byte order mark, and at each alignment inside a binary file.
    for (mark, binary) in [("\u{feff}", 0), ("", 0), ("", 1), ("", 2), ("", 3)] {
        let files = encodings(&format!("{mark}{text}"));
        for (file, expected) in files.iter().zip(encodings(&format!("{mark}{masked}"))) {
            let framed = |bytes: &[u8]| [&b"\xff\0\xc3"[..binary], bytes].concat();
            let stored = attached(&repo, &framed(file));
            assert!(stored == framed(&expected), "{:?}", String::from_utf8_lossy(&stored));
        }
    }
}

#[test]
fn ordinary_text_and_files_stay_as_they_are() {
    let (repo, mut random) = (TestEnv::new().repo("repo"), Random(3));
    let text = ORDINARY.join("\n").replace('|', "");
    assert_eq!(mask(&text), text);
    assert_eq!(mask(&json!(text).to_string()), json!(text).to_string());
    let highlighted = "\x1b[1mrotate_token\x1b[0m: \x1b[31mexpected\x1b[0m 200";
    assert_eq!(mask(highlighted), highlighted);
    let noise = Vec::from_iter((0..100_000).map(|_| random.below(256) as u8));
    for file in encodings(&text).into_iter().chain([noise]) {
        assert!(attached(&repo, &file) == file);
    }
}

#[test]
fn passwords_that_people_choose_are_masked() {
    for password in [
        "correcthorse",
        "Summer(2024)",
        "hunter2",
        "Hello(world",
        "abc<E#GW>",
        "$ecret99",
        "пароль",
        "two-words",
    ] {
        for line in ["PASSWORD=~", "password=~ x", "password: ~", "passwd = ~", "--password ~ x"] {
            assert_eq!(mask(&filled(line, password)), filled(line, "[masked]"));
        }
    }
    let id = ["AK", "IA", "Q7".repeat(8).as_str()].concat();
    assert_eq!(mask(&format!("x{id} y")), "x[masked] y");
}

#[test]
fn a_value_that_could_be_a_name_is_masked() {
    let wrappers = ["~", "Some(\"~\")", "Some(~)", "['~']", "b'~'", "Key { value: \"~\" }"];
    for label in ["token: ", "password: ", "secret = ", "api_key=", "\"token\":"] {
        for wrapper in wrappers {
            for end in ["", ", a: 1 }", ");"] {
                for value in ["dtepplajkrlr", "SuperHorse", "hunter22", "83920174"] {
                    let line = filled(&format!("{{ {label}{wrapper}{end}"), value);
                    assert!(!mask(&line).contains(value), "{line}");
                }
            }
        }
    }
    assert!(!mask("{password: SuperSecret, user: bob}").contains("Super"));
}

#[test]
fn a_secret_that_the_tail_cuts_is_masked() {
    let (repo, secret) = (TestEnv::new().repo("repo"), made_up(&mut Random(4)));
    let lines = format!("  log: {secret}\n").repeat(200);
    let key = filled("-----BEGIN PRIVATE| KEY-----\n~", &lines);
    for text in [key, filled("gh|p_~", &secret), filled("password: \"a ~\"", &secret)] {
        let inside = text.len() / 2;
        repo.write("../output", text + &",".repeat((64 << 10) - inside));
        let output = output_of(&repo, "seq 50000; cat ../output");
        assert!(output.starts_with(b"[masked]") && !leaks(&output, &secret));
    }
}

#[test]
fn a_secret_that_the_other_stream_breaks_into_is_masked() {
    let (repo, secret) = (TestEnv::new().repo("repo"), made_up(&mut Random(5)));
    let (head, rest) = secret.split_at(10);
    let script = format!("printf gh''p_{head}; seen; echo ' noise' >&2; seen; echo {rest}");
    assert_eq!(output_of(&repo, &script), b"[masked] noise\n[masked]\n");
}

#[test]
fn commands_summaries_and_turns_are_masked() {
    let (repo, secret) = (TestEnv::new().repo("repo"), made_up(&mut Random(6)));
    let text = filled("'\x1b[32ms|k-~'", &secret);
    repo.json(&format!("check --name tests -- true {text} --password 'a {secret}'"));
    repo.json(&format!("evidence add --name manual --result passed --summary {text}"));
    let (workit, here) = (Workit::open(&repo.path).unwrap(), Target::current());
    let mut turn = git_workit::NewTurn::default();
    turn.request = Some(text.clone());
    workit.start_turn(&here, &turn).unwrap();
    let end = git_workit::TurnEnd::new(git_workit::TurnStatus::NeedsInput, text);
    workit.finish_turn(&here, &end).unwrap();
    assert!(repo.holds("[masked]") && !repo.holds(&secret));
}

#[test]
fn a_command_as_any_version_masked_it_meets_its_requirement() {
    let repo = TestEnv::new().repo("repo");
    let secret = filled("gh|p_~", &made_up(&mut Random(7)));
    repo.git(&format!("config workit.check.tests 'true token=next_token() {secret}'"));
    repo.json("require tests");
    let task = repo.task("check --name tests");
    assert_eq!(task["evidence"][0]["command"], json!(["true", "token=next_token()", "[masked]"]));
    assert_eq!(task["unmet"], json!([]));
    let (id, other_command) = (text(&task["id"]), json!("other_command"));
    let message = repo.git(&format!("log -1 --format=%b refs/workit/tasks/{id}"));
    let mut data = serde_json::from_str::<serde_json::Value>(&message).unwrap()["data"].take();
    for (arguments, configured, lack) in [
        // Versions 0.1.0 and 0.2.0 masked the code too.
        (["token=[masked]", "[masked]"], json!(null), &json!(null)),
        (["token=[masked]", "[masked]"], json!(true), &json!(null)),
        (["token=[masked]", "[masked]"], json!(false), &other_command),
        (["token=last_token()", "[masked]"], json!(true), &other_command),
        (["[masked]", "[masked]"], json!(null), &other_command),
    ] {
        data["command"] = json!(["true", arguments[0], arguments[1]]);
        data["configured"] = configured;
        let id = repo.id("start Next");
        repo.json("require tests");
        repo.forge_event(&id, json!({ "kind": "evidence", "data": data }));
        assert_eq!(&repo.task("show")["unmet"][0]["reason"], lack, "{data}");
    }
    // To type the masks is not to run the command.
    let task = repo.task("check --name tests -- true token=[masked] [masked]");
    assert_eq!(task["unmet"][0]["reason"], other_command);
}

#[test]
fn commands_that_differ_only_in_a_masked_part_are_told_apart() {
    let mut random = Random(8);
    for shape in ["DB_PASS=~", "TOKEN=~", "curl -u admin:~", "Cookie:a=123456\\;sid=~ DB_PASS=~"] {
        let repo = TestEnv::new().repo("repo");
        let secrets = [made_up(&mut random), made_up(&mut random)];
        let [ours, other] = secrets.each_ref().map(|secret| filled(shape, secret));
        repo.git(&format!("config workit.check.tests 'true {ours}'"));
        repo.json("require tests");
        repo.json(&format!("check --name tests -- true {other}"));
        assert!(repo.refuses("close", 3, "requirements_unmet").contains("configured command"));
        repo.json(&format!("check --name tests -- true {ours}"));
        assert_eq!(repo.task("close")["outcome"], "verified");
        assert!(secrets.iter().all(|secret| !repo.holds(secret)));
    }
}

#[test]
fn a_masked_run_does_not_count_for_a_command_that_is_configured_later() {
    let repo = TestEnv::new().repo("repo");
    repo.json("require tests");
    repo.json("check --name tests -- true DB_PASS=first-one");
    repo.git("config workit.check.tests 'true DB_PASS=second-one'");
    assert!(repo.refuses("close", 3, "requirements_unmet").contains("configured command"));
}
