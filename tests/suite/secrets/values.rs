//! The value of a secret variable is masked, whatever it looks like.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::*;
use crate::gate::{branch, commit, project};

/// A variable, and the text that must not be stored on account of it.
const SECRET: &[(&str, &str, &str)] = &[
    ("DB_PASSWORD", "correcthorse99", "correcthorse99"),
    ("PGPASSWORD", "sunshine", "sunshine"),
    ("MYSQL_PWD", "x7Kq", "x7Kq"),
    ("SMTP_PASS_2", "83920174", "83920174"),
    ("dbPassword", "open the door", "open the door"),
    ("ADMIN_PASSPHRASE", "пароль", "пароль"),
    ("SECRET_KEY_BASE", "batterystaple", "batterystaple"),
    ("NPM_TOKEN", " padded-value\n", "padded-value"),
    ("MAPS_API_KEY", "plain-words-here", "plain-words-here"),
    ("DB_PASSWORD", "/Xk3-9fQ/z81Lm", "/Xk3-9fQ/z81Lm"),
    ("DB_PASSWORD", "/hunter2", "/hunter2"),
    ("DB_PASSWORD", "/summer/rain", "/summer/rain"),
    ("API_TOKEN", "/Xk3-9fQ/z81Lm", "/Xk3-9fQ/z81Lm"),
    ("DB_PASSWORD_APP_USER", "correct-horse-battery", "correct-horse-battery"),
    ("PASSWORD_TEST_USER", "Summer2024!", "Summer2024!"),
    ("DBPASS", "sunshine", "sunshine"),
    ("PGPASS", "sunshine", "sunshine"),
    ("APP_KEY", "Zq7Xw2Lm9Rt4", "Zq7Xw2Lm9Rt4"),
    ("AWS_SECRET_ACCESS_KEY", "/b6Nk1Hs/8Jd3Fg5+c0Ya", "/b6Nk1Hs/8Jd3Fg5+c0Ya"),
    ("VAULT_SECRET_ID", "7d9f8b6c5d-2a4b9e", "7d9f8b6c5d-2a4b9e"),
    ("API_KEYS", "Vb6Nk1Hs8J,Pc0YaEu2Iq", "Pc0YaEu2Iq"),
    ("DEPLOY_SECRET", "the first line\nthe second line", "the second line"),
    ("DATABASE_URL", "postgres://app:tiger-lily@db/app", "tiger-lily"),
    ("REDIS_URL", "redis://:sea%40horse@cache", "sea@horse"),
    ("BROKER", "amqp://app:half/way#up@queue", "half/way#up"),
    ("SENTRY_DSN", "https://0f3a9c1e7b5d2f48a6@sentry.example/1", "0f3a9c1e7b5d2f48a6"),
    ("CONNECTION", "Server=db;Pwd=moonlight7;Pooling=no", "moonlight7"),
    ("CHAT_WEBHOOK_URL", "https://chat.example/h/Hs8Jd3Fg5P", "https://chat.example/h/Hs8Jd3Fg5P"),
];

const HARMLESS: &[(&str, &str)] = &[
    ("USE_TOKEN", "true"),
    ("HAS_SECRET", "1"),
    ("SECRET_SCAN", "disabled"),
    ("EMPTY_PASSWORD", ""),
    ("POSTGRES_PASSWORD", "postgres"),
    ("TEST_PASSWORD", "test"),
    ("TOKENIZERS_PARALLELISM", "threaded"),
    ("MAX_TOKENS", "1000000000"),
    ("TOKEN_TYPE", "refresh"),
    ("TOKEN_URL", "https://login.example/oauth2/v2x9/token"),
    ("OLDPWD", "/home/me/project"),
    ("SSH_AUTH_SOCK", "/tmp/ssh-Xq7Zw2/agent.41"),
    ("DB_PASSWORD_FILE", "run/x7Kq9Zw2"),
    ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/keys/x7Kq9Zw2.json"),
    ("DB_PASSWORD", "/run/secrets/db"),
    ("AWS_CREDENTIALS", "/builds/team/x7Kq9Zw2.json"),
    ("TOKEN_USER", "deploy-bot"),
    ("PASSWORD_HASH_ALGORITHM", "bcrypt"),
    ("CACHE_BYPASS", "everything"),
    ("COMPASS", "north-west"),
    ("SSH_ASKPASS_REQUIRE", "prefer"),
    ("CACHE_KEY", "linux-x64-main"),
    ("PUBLIC_KEY", "Fg5Pc0YaEu2I"),
    ("COMMIT_AUTHOR", "Tester9Zq7X"),
    ("KEYBOARD", "qwertz2000"),
    ("SITE", "http://localhost:8080/users/me@example.com"),
];

/// What is stored of a check that prints `output`.
fn stored(repo: &Dir, output: impl AsRef<[u8]>) -> String {
    repo.write("../output", output);
    let task = repo.task("check --name tests -- cat ../output");
    let (id, evidence) = (text(&task["id"]), text(&items(&task["evidence"]).pop().unwrap()["id"]));
    let kept = Workit::open(&repo.path).unwrap().evidence(Some(&id), &evidence).unwrap();
    String::from_utf8_lossy(&kept.output.unwrap()).replace('\0', "")
}

#[test]
fn a_secret_variable_is_masked_and_no_other() {
    let repo = TestEnv::new().repo("repo");
    for (name, value, secret) in SECRET {
        let output = stored(&repo.with(name, value), format!("as app with <{secret}> now"));
        let whole = stored(&repo.with(name, value), format!("as app with <{value}> now"));
        assert!(!whole.contains(secret), "{name}: {whole}");
        assert_eq!(output, "as app with <[masked]> now", "{name}");
    }
    let repo = HARMLESS.iter().fold(repo, |repo, (name, value)| repo.with(name, value));
    let output = Vec::from_iter(HARMLESS.iter().map(|(_, value)| *value)).join(" \n");
    assert_eq!(stored(&repo, &output), output);
}

#[test]
fn a_value_is_masked_however_it_is_written() {
    let secret = "cörrect \"horse\" & 100%41\\battery";
    let repo = TestEnv::new().repo("repo").with("DB_PASSWORD", secret);
    let percent = String::from_iter(secret.bytes().map(|byte| format!("%{byte:02X}")));
    let json = json!(secret).to_string();
    let json = &json[1..json.len() - 1];
    let xml = secret.replace('&', "&amp;").replace('"', "&quot;");
    let colourful = secret.replace("horse", "\x1b[1mhorse\x1b[0m");
    let texts = [percent, json.into(), json.replace('ö', "\\u00f6"), xml, colourful];
    for output in texts.map(String::into_bytes).into_iter().chain(encodings(secret)) {
        assert_eq!(stored(&repo, &output), "[masked]", "{}", String::from_utf8_lossy(&output));
    }
    for user in ["a:", "ab:", "abc:"] {
        let output = stored(&repo, BASE64_STANDARD.encode(format!("{user}{secret}")));
        assert!(output.contains("[masked]") && output.len() < 20, "{output}");
    }
}

#[test]
fn a_value_with_quotes_is_masked_as_html_a_shell_and_python_write_it() {
    let repo = TestEnv::new().repo("repo").with("DB_PASSWORD", r#"it's"9%41&3qq"#);
    for output in [
        "it&#x27;s&quot;9%41&amp;3qq",
        "it&#39;s&#34;9%41&amp;3qq",
        "it&apos;s&quot;9%41&amp;3qq",
        r#"it'"'"'s"9%41&3qq"#,
        r#"it'\''s"9%41&3qq"#,
        r#"it\'s"9%41&3qq"#,
        r#"it\'s\"9%41\&3qq"#,
    ] {
        assert_eq!(stored(&repo, format!("got '{output}'")), "got '[masked]'", "{output}");
    }
}

#[test]
fn pieces_of_a_made_up_value_are_masked_unless_they_are_words() {
    let repo = TestEnv::new().repo("repo").with("DB_PASSWORD", "Zq8wKfT3mN7vB2xLp9Rd4HsY6cJ1gUe5");
    let repo = repo.with("API_TOKEN", "qzkxwjvbmrtpdhgfnlcsqwzx");
    let output = stored(&repo, "assert 'Zq8wKfT3mN7v...d4HsY6cJ1gUe5' == 'qzkxwjvbmrtp…'");
    assert_eq!(output, "assert '[masked]...[masked]' == '[masked]…'");

    let repo = (repo.with("APP_SECRET", "production-postgres-x7Kq9Zw2"))
        .with("CHAT_WEBHOOK_URL", "https://chat.example/k8s/Hs8Jd3Fg5P")
        .with("TOKEN_ISSUED_AT", "2026-01-01T12:00:00Z");
    let ordinary = "2026-01-01T12:30:00Z production-postgres... https://chat.example/k8s/status";
    assert_eq!(stored(&repo, ordinary), ordinary);
}

#[test]
fn a_value_that_is_cut_or_broken_into_is_masked() {
    let repo = TestEnv::new().repo("repo");
    repo.write(".env", "DB_PASSWORD=correcthorse99");
    let script = "printf corr''ect; seen; echo ' noise' >&2; seen; echo hor''se99";
    assert_eq!(output_of(&repo, script), b"[masked] noise\n[masked]\n");
    assert_eq!(output_of(&repo, "printf correct; seen; echo horse99"), b"[masked]\n");
    let output = stored(&repo, format!("correcthorse99{}", ",".repeat((64 << 10) - 7)));
    assert!(output.starts_with("[masked],"));
}

#[test]
fn env_files_are_read_as_any_program_would() {
    let repo = TestEnv::new().repo("repo");
    repo.commit(".env.example", "API_KEY=put-yours-here\n");
    repo.commit(".env.edited", "API_KEY=\n");
    repo.commit(".gitignore", ".env*\nprivate/\n");
    let doubling = "A=$A$A\n".repeat(60);
    let files = [
        (".env", "\u{feff}export A_SECRET=\"first-value\" # why\r\nB_SECRET='second-value'\r\n"),
        (".env.local", "A_SECRET=pa$$word$HOME\nB_SECRET=with some spaces # why\nPORT=543210"),
        (".env.test", "A_SECRET=it's-unclosed\nB_SECRET=back\\slash\nC_SECRET=after-those"),
        (".env.edited", "API_KEY=not-committed\n"),
        (".env.huge", &format!("A=x\n{doubling}A_SECRET=after-doubling")),
        ("apps/web/.env", "A_SECRET=\"one long line\nanother long line\""),
        ("private/prod.env", "URL=mysql://app:in-a-url@db"),
        (".env-test", "A_SECRET=after-a-dash"),
        (".env_local", "A_SECRET=after-a-line"),
        (".envoy", "A_SECRET=another-format"),
        ("node_modules/dep/.env", "A_SECRET=fixture-value"),
    ];
    files.iter().for_each(|(path, content)| repo.write(path, content));
    repo.sh("mkfifo .env.pipe; echo A_SECRET=behind-a-link > ../linked; ln -s ../linked .env.link");
    let secrets = "first-value|second-value|pa$$word$HOME|with some spaces|it's-unclosed|\
        back\\slash|after-those|not-committed|after-doubling|another long line|in-a-url|behind-a-link|\
        after-a-dash|after-a-line";
    let harmless = "put-yours-here 543210 fixture-value another-format";
    let output = stored(&repo.at("apps"), format!("{secrets} {harmless}"));
    assert_eq!(output, format!("{} {harmless}", ["[masked]"; 14].join("|")));

    let script = "rm .env; echo X_TOKEN=made-by-it > .env.new; echo first-value made-by-it";
    assert_eq!(output_of(&repo, script), b"[masked] [masked]\n");
}

#[test]
fn reports_and_turns_are_masked_by_value_with_a_notice() {
    let repo = TestEnv::new().repo("repo").with("API_TOKEN", "batterystaple");
    repo.write(".env", "DB_PASSWORD=correcthorse99");
    let said = "correcthorse99 batterystaple";
    repo.write("../log", said);
    let prompt = json!({ "session_id": "s", "prompt": said, "last_assistant_message": said });
    for line in [
        "check --name tests -- cat ../log".into(),
        format!("check --name tests -- true {said}"),
        format!("evidence add --name manual --result passed --summary '{said}'"),
        "evidence add --name manual --result passed --summary Seen --attach ../log".into(),
        format!("ask '{said}?'"),
        "hook prompt".into(),
        "hook stop".into(),
    ] {
        let (before, output) = (repo.tips(), repo.feed(&line, prompt.to_string().as_bytes()));
        assert!(output.code == 0 && output.stderr.contains("stored as [masked]"), "{output:?}");
        assert!(repo.tips() != before && !repo.holds("horse") && !repo.holds("staple"), "{line}");
    }
    assert!(!repo.run("check --name tests -- echo fine").stderr.contains("masked"));
}

#[test]
fn a_command_with_a_masked_value_counts_until_it_changes() {
    let repo = TestEnv::new().repo("repo");
    let knowing = repo.with("DB_PASSWORD", "correct horse battery");
    let configure = |script: &str| {
        repo.git(&format!("config workit.check.tests \"sh -c '{script}'\""));
        repo.task("show")["unmet"][0]["reason"].clone()
    };
    repo.json("require tests");
    configure("true correct horse battery");
    knowing.json("check --name tests");
    knowing.json("check --name tests --reuse");
    assert!(!repo.holds("horse"));
    assert_eq!(configure("true correct horse battery"), json!(null));
    assert_eq!(configure("true correct horse battery && lint"), "other_command");
    assert_eq!(configure("false correct horse battery"), "other_command");
}

#[test]
fn what_land_runs_is_masked_by_value() {
    for (key, script) in [
        ("check.tests", "sh -c 'test ! -e fails || { sh tell; false; }'"),
        ("worktree.setup", "test ! -e fails || { sh tell; false; }"),
    ] {
        let lead = project(&TestEnv::new());
        lead.write("tell", ". ./.env; echo connecting with $DB_PASSWORD and $API_TOKEN");
        lead.write(".gitignore", ".env\n");
        lead.git("config -f .gitworkit workit.worktree.copy .env");
        lead.git(&format!("config -f .gitworkit workit.{key} \"{script}\""));
        commit(&lead, "echo DB_PASSWORD=correcthorse99 > .env");
        lead.git("push -q");
        let topic = branch(&lead, "topic", "echo > new");
        topic.json("check --name tests");
        topic.json("submit");
        commit(&lead, "echo > fails");
        lead.git("push -q");
        let output = lead.with("API_TOKEN", "batterystaple").run("--json land topic");
        assert!(output.stdout.contains("connecting with [masked] and [masked]"), "{output:?}");
        assert!(!lead.holds("correcthorse") && !lead.holds("batterystaple"));
    }
}
