//! A secret that stands in a check's command is masked there, and in what the command prints.

use super::*;

/// The command and the output, as they are stored.
fn stored(repo: &Dir, command: &str) -> (String, String) {
    let workit = Workit::open(&repo.path).unwrap();
    let mut check = Check::default();
    check.name = "tests".into();
    check.command = shell_words::split(command).unwrap();
    let task = workit.check(&Target::current(), &check).unwrap().task;
    let output = String::from_utf8(kept(&workit, &task)).unwrap();
    (task.evidence.last().unwrap().command.join(" "), output)
}

#[test]
fn what_a_command_is_given_is_masked_in_its_output() {
    let repo = TestEnv::new().repo("repo");
    for command in [
        "env X_TOKEN=inlinevalue55 sh -c 'echo got $X_TOKEN'",
        "env APP_KEY=inlinevalue55 sh -c 'echo got $APP_KEY'",
        "env 'X_TOKEN=an inlinevalue55' sh -c 'echo got $X_TOKEN'",
        "sh -c 'X_TOKEN=inlinevalue55; echo got $X_TOKEN'",
        "sh -c 'true;APP_KEY=inlinevalue55&&echo got $APP_KEY'",
        r#"sh -c "sh -c 'export APP_KEY=\"inlinevalue55\"; printf \"got \"; printenv APP_KEY'""#,
        "sh -c 'echo got $1' --password inlinevalue55",
        "sh -c 'echo got ${3#app:}' - curl -u app:inlinevalue55",
        "sh -c 'echo got inlinevalue55' postgres://app:inlinevalue55@db/x",
    ] {
        assert_eq!(stored(&repo, command).1, "got [masked]\n", "{command}");
        assert!(!repo.holds("inlinevalue"), "{command}");
    }
    let ordinary = "env RUST_LOG=verbose9x TOKEN_TYPE=refresh echo verbose9x refresh";
    assert_eq!(stored(&repo, ordinary), (ordinary.into(), "verbose9x refresh\n".into()));
    let script = "X_TOKEN=inlinevalue55 echo e2e-tests; USE_TOKEN=false; echo false;";
    let command = format!("sh -c {}", script.replace("inlinevalue55", "[masked]"));
    let output = "e2e-tests\nfalse\n".into();
    assert_eq!(stored(&repo, &format!("sh -c '{script}'")), (command, output));
}

#[test]
fn a_password_after_a_short_flag_is_masked() {
    let repo = TestEnv::new().repo("repo");
    for shape in [
        "mysql -u root -p~ shop",
        "/usr/bin/mysqldump -p~ shop",
        "sshpass -p ~ ssh -p 2222 host",
        "sshpass -v -p~ ssh host",
    ] {
        let (line, masked) = (filled(shape, "mysqlpw4455"), filled(shape, "[masked]"));
        let expected = (format!("echo {masked}"), format!("{masked}\n"));
        assert_eq!(stored(&repo, &format!("echo {line}")), expected);
        assert_eq!(stored(&repo, &format!("echo '{line}'")), expected);
    }
    assert_eq!(mask("+ mysql -psunshine shop"), "+ mysql -p[masked] shop");
}

#[test]
fn a_configured_command_with_its_own_secret_meets_its_requirement() {
    let repo = TestEnv::new().repo("repo");
    let script = "APP_KEY=inlinevalue55; X_TOKEN=othervalue66; true mysql -uroot -pmysqlpw4455";
    repo.git(&format!("config workit.check.tests \"sh -c '{script}'\""));
    repo.json("require tests");
    for line in ["check --name tests", "check --name tests --reuse"] {
        assert_eq!(repo.task(line)["unmet"], json!([]));
    }
    assert!(!repo.holds("value55") && !repo.holds("value66") && !repo.holds("pw4455"));
}
