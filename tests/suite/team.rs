//! `setup team`.

use crate::gate::{branch, commit, row, verdict};
use crate::harness::*;

/// A project's files, and what is guessed from them: a line for each check, then `setup`, then
/// `ignore` with the lines added to `.gitignore`, then `gap` for each part with no check.
type Case<'a> = (&'a [(&'a str, &'a str)], &'a [&'a str]);

const IGNORED: &str = "target\nnode_modules\ndist\n.venv\n*.pyc\n*.egg-info\n";

fn guessed(repo: &Dir) -> Vec<String> {
    let notes = Vec::from_iter(items(&repo.json("setup team")["notes"]).iter().map(text));
    let config = repo.git("config -f .gitworkit --list");
    let values = |key| config.lines().filter_map(move |line| line.strip_prefix(key));
    let checks = Vec::from_iter(values("workit.check.").filter_map(|it| it.split_once('=')));
    assert_eq!(set(values("workit.require=")), set(checks.iter().map(|it| it.0)));
    let setup = Vec::from_iter(values("workit.worktree.setup="));
    assert_eq!(config.lines().count(), 2 * checks.len() + setup.len(), "{config}");
    assert_eq!(
        notes.iter().any(|note| note.starts_with("No test command could be guessed")),
        !checks.iter().any(|it| it.0.starts_with("tests"))
    );

    let ignore = repo.read(".gitignore");
    let added = ignore.strip_prefix(IGNORED).unwrap_or_default().trim().replace('\n', " ");
    let to_add = notes.iter().any(|note| note.contains("git add .gitworkit .gitignore"));
    assert_eq!(to_add, !added.is_empty());
    let gaps =
        notes.iter().filter_map(|it| it.strip_prefix("Nothing was guessed for ")?.split_once(": "));
    (checks.iter().map(|(name, command)| format!("{name}: {command}")))
        .chain(setup.iter().map(|script| format!("setup: {script}")))
        .chain(to_add.then(|| format!("ignore: {added}")))
        .chain(gaps.map(|(what, _)| format!("gap: {what}")))
        .collect()
}

/// Each case is tried again with a byte order mark and CRLF in its files.
fn assert_guesses(cases: &[Case]) {
    let repo = TestEnv::new().repo("repo");
    for (files, wanted) in cases {
        for (start, end) in [("", "\n"), ("\u{feff}", "\r\n")] {
            repo.git("clean -fdxq");
            repo.write(".gitignore", IGNORED);
            for (path, text) in *files {
                repo.write(path, start.to_owned() + &text.replace('\n', end));
            }
            assert_eq!(guessed(&repo), *wanted, "{files:?} {end:?}");
        }
    }
}

#[test]
fn rust_and_go_are_tested_whole() {
    const CARGO: &str = "cargo test --workspace --locked";
    const GO: &str = "go test -count=1 ./...";
    let workspace = "[package]\n[workspace]\nmembers = ['core']\nexclude = ['boards']";
    assert_guesses(&[
        (&[("Cargo.toml", "")], &["tests: cargo test --workspace", "ignore: /Cargo.lock"]),
        (
            &[
                ("Cargo.toml", workspace),
                ("Cargo.lock", ""),
                ("core/Cargo.toml", ""),
                ("boards/pico/Cargo.toml", ""),
                ("fuzz/Cargo.toml", "[workspace]"),
                ("tests/broken/Cargo.toml", "[workspace]"),
                ("pyproject.toml", "[tool.maturin]"),
                ("Makefile", "test: all"),
            ],
            &[&format!("tests: {CARGO}"), "gap: boards/pico/Cargo.toml"],
        ),
        (
            &[("Cargo.toml", ""), ("Cargo.lock", ""), ("derive/Cargo.toml", ""), ("mix.exs", "")],
            &[
                &format!("tests-rust: {CARGO}"),
                "tests-derive: sh -c 'cd ./derive && cargo test --workspace'",
                "ignore: /derive/Cargo.lock",
                "gap: mix.exs",
            ],
        ),
        (
            &[
                ("go.work", "use (\n\t.\n\t./a/b // ours\n\t// ./a-b\n)"),
                ("go.mod", ""),
                ("main.go", ""),
                ("a/b/go.mod", ""),
                ("a/b/b.go", ""),
                ("a-b/go.mod", ""),
                ("a-b/b.go", ""),
                ("tools/go.mod", ""),
                ("tools/tools.go", "//go:build tools\n"),
                ("dist/go.mod", ""),
                ("dist/b.go", ""),
            ],
            &[
                &format!("tests-go: {GO}"),
                &format!("tests-a-b: sh -c 'cd ./a-b && GOWORK=off {GO}'"),
                &format!("tests-a-b-2: sh -c 'cd ./a/b && {GO}'"),
            ],
        ),
    ]);
}

#[test]
fn node_runs_the_scripts_that_end_and_can_fail() {
    let scripts = |scripts: &str| format!(r#"{{"scripts": {{{scripts}}}}}"#);
    let setup = "setup: { cmp -s package.json node_modules/.installed-for || rm -rf node_modules; } \
        && npm install --no-package-lock --no-audit \
        && mkdir -p node_modules && cp package.json node_modules/.installed-for";
    let gap = "gap: package.json's script test";
    assert_guesses(&[
        (
            &[("package.json", &scripts(r#""test": "vitest", "lint": "eslint .""#))],
            &["tests: env CI=true npm run test", "lint: env CI=true npm run lint", setup],
        ),
        (
            &[("package.json", &scripts(r#""test": "jest --watch", "test:ci": "jest""#))],
            &["tests: env CI=true npm run test:ci", setup],
        ),
        (&[("package.json", &scripts(r#""test": "npm run a", "a": "mocha -w""#))], &[gap]),
        (&[("package.json", &scripts(r#""test": "jest || true""#))], &[gap]),
        (&[("package.json", &scripts(r#""test": "nx affected -t test""#))], &[gap]),
        (&[("package.json", &scripts(r#""test": "echo none && exit 0""#))], &[]),
        (
            &[("package.json", &scripts(r#""lint": "eslint --fix", "typecheck": "tsc""#))],
            &["typecheck: env CI=true npm run typecheck", setup, "gap: package.json's script lint"],
        ),
        (
            &[("package.json", r#"{"main": "dist/a.js", "scripts": {"test": "t", "build": "b"}}"#)],
            &["tests: sh -c 'CI=true npm run build && CI=true npm run test'", setup],
        ),
        (&[("package.json", "{ not JSON")], &["gap: package.json"]),
        (&[("package.json", "[1]")], &[]),
    ]);
}

#[test]
fn node_installs_exactly_and_tests_each_member() {
    let root = ("package.json", r#"{"workspaces": ["p/*", "!p/off"]}"#);
    let member = ("p/a/package.json", r#"{"scripts": {"test": "jest"}}"#);
    let check = |marker: &str, install: &str, run: &str| {
        format!("tests: sh -c 'if [ ! -e {marker} ]; then {install}; fi && {run}'")
    };
    let npm = |run| check("node_modules/.package-lock.json", "npm ci --no-audit", run);
    let npm_setup = "setup: npm ci --dry-run --ignore-scripts --no-audit >/dev/null \
        && npm install --no-save --no-audit";
    let in_members = "CI=true npm run test --workspaces --if-present";
    let (lock, pnpm) = (("package-lock.json", ""), "CI=true pnpm install --frozen-lockfile");
    let yarn = "yarn install --frozen-lockfile && yarn check --integrity";
    let (berry, bun) = ("yarn install --immutable", "bun install --frozen-lockfile");
    let with_test = |it| format!(r#"{{"workspaces": ["p/*"], "scripts": {{"test": "{it}"}}}}"#);
    let patched = r#"{"dependencies": {"a": "1"}, "scripts": {"test": "t", "postinstall": "p"}}"#;
    let unfinished = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
    assert_guesses(&[
        (&[root, member, lock], &[&npm(in_members), npm_setup]),
        (
            &[("package.json", &with_test("turbo run test")), member, lock],
            &[&npm("CI=true npm run test"), npm_setup],
        ),
        (
            &[("package.json", &with_test("mocha -r a test")), member, lock],
            &[&npm(&format!("CI=true npm run test && {in_members}")), npm_setup],
        ),
        (
            &[root, member, lock, ("p/b/package.json", unfinished)],
            &[&npm("(cd ./p/a && CI=true npm run test)"), npm_setup],
        ),
        (
            &[("package.json", patched), lock],
            &[&npm("CI=true npm run test"), "setup: npm ci --no-audit"],
        ),
        (
            &[
                ("package.json", "{}"),
                ("pnpm-workspace.yaml", "other: [x]\npackages:\n  - 'p/**'\n"),
                ("pnpm-lock.yaml", ""),
                member,
            ],
            &[
                &check("node_modules/.modules.yaml", pnpm, "CI=true pnpm -r run test"),
                &format!("setup: {pnpm}"),
            ],
        ),
        (
            &[root, member, ("yarn.lock", "")],
            &[&check("node_modules/.yarn-integrity", yarn, in_members), &format!("setup: {yarn}")],
        ),
        (
            &[root, member, ("yarn.lock", "# Yarn\n__metadata:\n")],
            &[
                &check(
                    ".yarn/install-state.gz",
                    berry,
                    "CI=true yarn workspaces foreach -At --exclude . run test",
                ),
                &format!("setup: {berry}"),
                "ignore: /.yarn/install-state.gz /.yarn/unplugged/ /.pnp.cjs /.pnp.loader.mjs",
            ],
        ),
        (
            &[root, member, ("bun.lock", "")],
            &[
                &check("node_modules/.bin", bun, r#"CI=true bun run --filter "*" test"#),
                &format!(r#"setup: git clean -fdxq -- ":(glob)**/node_modules/**" && {bun}"#),
            ],
        ),
    ]);
}

const UNITTEST: &str = "import unittest, calc\nclass Two(unittest.TestCase):\n    \
    def test_two(self): self.assertEqual(calc.TWO, 2)\n";

#[test]
fn python_imports_the_checkout_that_it_runs_in() {
    let test = ("tests/test_a.py", "def test_a(): pass");
    let venv = |install: &str, run: &str| {
        let first = format!("if [ ! -e .venv ]; then {install}; fi && . .venv/bin/activate");
        [format!("tests: sh -c '{first} && {run}'"), format!("setup: {install}")]
    };
    let pip = |wanted: &str, run| {
        venv(&format!("python3 -m venv .venv && .venv/bin/python -m pip install -q {wanted}"), run)
    };
    let pytest = "PYTHONPATH= python -m pytest";
    let package = "[build-system]\n[project]\nname = 'a'\n";
    let extra = format!("{package}[project.optional-dependencies]\ndocs = []\ntest = ['pytest']");
    let with_extra = pip(r#"-e ".[test]" pytest"#, "PYTHONPATH=src python -m pytest");
    let with_files = pip("-r requirements.txt -r requirements/test.txt pytest", pytest);
    let with_tox = pip(r#"-e . "mock>=4" pytest"#, pytest);
    let django = pip("-r requirements.txt", "PYTHONPATH= python manage.py test");
    let (site, app_test) = (("manage.py", ""), ("app/tests.py", UNITTEST));
    let scattered = pip("pytest", pytest);
    let poetry = venv(
        "env -u VIRTUAL_ENV -u CONDA_PREFIX POETRY_VIRTUALENVS_CREATE=true \
            POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --with test",
        pytest,
    );
    let group = "[tool.poetry.group.test]\noptional = true\ndependencies = {pytest = '*'}";
    let workspace = "[tool.uv.workspace]\nmembers = ['p/*']\n[dependency-groups]\nci = ['pytest']";
    let uv = "PYTHONPATH= uv run --locked --all-packages --group ci python -m pytest";
    fn both(lines: &[String; 2]) -> [&str; 2] {
        [&lines[0], &lines[1]]
    }
    assert_guesses(&[
        (&[("pyproject.toml", package), ("a.py", "")], &[]),
        (&[("pyproject.toml", &extra), ("src/a.py", ""), test], &both(&with_extra)),
        (
            &[
                ("pyproject.toml", "[tool.ruff]"),
                ("requirements.txt", ""),
                ("requirements-dev.txt", ""),
                ("requirements/test.txt", ""),
                test,
            ],
            &both(&with_files),
        ),
        (
            &[
                ("setup.py", "setup()"),
                ("tox.ini", "[testenv]\ndeps =\n  mock>=4\n  py38: old\ncommands = x"),
                test,
            ],
            &both(&with_tox),
        ),
        (
            &[("tests/test_a.py", UNITTEST)],
            &["tests: env PYTHONPATH= python3 -m unittest discover -s tests"],
        ),
        (&[("tests/test_a.py", UNITTEST), ("tests/b/test_b.py", UNITTEST)], &both(&scattered)),
        (&[site, ("requirements.txt", ""), ("app/__init__.py", ""), app_test], &both(&django)),
        (&[site, app_test], &["gap: app/tests.py"]),
        (&[("pyproject.toml", group), ("poetry.lock", ""), test], &both(&poetry)),
        (
            &[("pyproject.toml", package), ("uv.lock", ""), test],
            &[
                "tests: env PYTHONPATH= uv run --locked --with pytest python -m pytest",
                "setup: uv sync --locked",
            ],
        ),
        (
            &[
                ("pyproject.toml", workspace),
                ("uv.lock", ""),
                test,
                ("p/a/pyproject.toml", package),
                ("p/a/tests/test_a.py", test.1),
            ],
            &[
                &format!("tests-python: env {uv} --ignore=p/a"),
                &format!("tests-p-a: sh -c 'cd ./p/a && {uv}'"),
                "setup: uv sync --locked --all-packages --group ci",
            ],
        ),
        (
            &[
                ("a/pyproject.toml", package),
                ("b/pyproject.toml", "[project]\ndependencies = ['A>=1']"),
                ("b/test_b.py", test.1),
            ],
            &["gap: b/test_b.py"],
        ),
        (&[("tests/test_a.py", UNITTEST), ("tests/test_b.py", test.1)], &both(&scattered)),
        (&[("Pipfile", ""), test], &["gap: tests/test_a.py"]),
        (
            &[("pyproject.toml", "[not"), test, ("Makefile", "test:\n\tpytest")],
            &["gap: tests/test_a.py", "gap: Makefile"],
        ),
    ]);
}

#[test]
fn ruby_java_and_make_run_only_what_is_defined() {
    let install = "{ bundle install --local --quiet || bundle install; }";
    let frozen = format!("export BUNDLE_FROZEN=true && {install}");
    let (gemfile, test) = (("Gemfile", "gem 'rspec'"), ("test/a_test.rb", ""));
    assert_guesses(&[
        (
            &[gemfile, test, ("Rakefile", "Rake::TestTask.new do |t|\nend")],
            &[
                &format!("tests: sh -c '{install} && bundle exec rake test'"),
                &format!("setup: {install}"),
                "ignore: /Gemfile.lock",
            ],
        ),
        (
            &[gemfile, ("Gemfile.lock", ""), ("spec/a_spec.rb", "")],
            &[
                &format!("tests: sh -c '{frozen} && bundle exec rspec'"),
                &format!("setup: {frozen}"),
            ],
        ),
        (&[gemfile, test, ("Rakefile", "Rake::TestTask.new(:unit)")], &["gap: Gemfile"]),
        (
            &[
                ("pom.xml", "<module>a</module>"),
                ("a/pom.xml", ""),
                ("b/pom.xml", ""),
                ("mvnw", ""),
            ],
            &["tests-java: sh mvnw -B clean test", "tests-b: sh -c 'cd ./b && mvn -B clean test'"],
        ),
        (
            &[("settings.gradle", ""), ("app/build.gradle.kts", "")],
            &["tests: gradle --no-daemon check", "ignore: .gradle/ /app/build/"],
        ),
        (&[("Makefile", "test := 1\ntest:\n\nall check:\n\t./a")], &["tests: make check"]),
        (&[("Makefile", ".PHONY: a \\\n test\ntest: a"), ("test/a.c", "")], &["tests: make test"]),
        (&[("Makefile", "test: a"), ("test/a.c", ""), (".gitignore", "")], &["gap: Makefile"]),
        (&[("justfile", "test *args: build\n  ./a")], &["tests: just test"]),
        (&[("justfile", "test name:\n  ./a")], &[]),
    ]);
}

/// The guess passes in a new worktree and leaves it clean, and fails there after `damage`.
fn assert_tests_its_checkout(repo: &Dir, damage: &str) {
    commit(repo, "git workit setup team");
    let tree = repo.at(text(&repo.json("start Work --worktree")["worktree"]));
    tree.run("check").ok();
    assert_eq!(tree.git("status --porcelain"), "");
    tree.sh(damage);
    assert_ne!(tree.run("check").code, 0);
    repo.run("check").ok();
}

#[test]
fn a_new_python_project_ignores_what_pip_makes() {
    let repo = TestEnv::new().repo("repo");
    repo.write("pyproject.toml", "[project]\nname = 'calc'");
    repo.write("src/calc.py", "");
    repo.write("tests/test_calc.py", UNITTEST);
    assert!(repo.run("setup team").ok().contains(r#"echo "*" >.venv/.gitignore"#));
    assert_eq!(repo.read(".gitignore"), "*.egg-info/\n__pycache__/\n");
}

#[test]
fn a_folder_named_test_does_not_make_make_pass() {
    let repo = TestEnv::new().repo("repo");
    repo.write("Makefile", "test:\n\tsh test/run\n");
    repo.write("test/run", "true");
    assert_tests_its_checkout(&repo, "echo false > test/run");
}

#[test]
fn the_users_pythonpath_does_not_stand_in_for_the_checkout() {
    let repo = TestEnv::new().repo("repo");
    repo.write("src/calc.py", "TWO = 2");
    repo.write("tests/test_calc.py", UNITTEST);
    let repo = repo.with("PYTHONPATH", repo.path.join("src").display());
    assert_tests_its_checkout(&repo, "rm src/calc.py");
}

#[test]
fn any_name_of_a_folder_survives_git_and_the_shell() {
    let repo = TestEnv::new().repo("repo");
    for folder in [r#"-a "b" #c;$d'\e[*"#, "é && f"] {
        repo.write(&format!("{folder}/tox.ini"), "");
        repo.write(&format!("{folder}/calc.py"), "TWO = 2");
        repo.write(&format!("{folder}/test_calc.py"), UNITTEST);
    }
    assert_tests_its_checkout(&repo, "rm ./-a*/calc.py");
}

#[test]
fn it_reads_only_what_a_checkout_would_have() {
    let repo = TestEnv::new().repo("repo");
    repo.write(".gitignore", IGNORED);
    repo.sh("mkfifo package.json; ln -s package.json Makefile; ln -s . loop");
    repo.sh("git init -q other; touch other/Cargo.toml");
    repo.write("pyproject.toml", [0xff, 0, b'[']);
    assert_eq!(guessed(&repo), [""; 0]);

    for (is_committed, flag) in [(false, ""), (true, " --locked")] {
        repo.sh("git clean -ffdxq; touch Cargo.toml Cargo.lock");
        repo.write(".gitignore", "target\nCargo.lock");
        if is_committed {
            repo.git("add -f Cargo.lock");
        }
        assert_eq!(guessed(&repo), [format!("tests: cargo test --workspace{flag}")]);
    }
}

#[test]
fn it_keeps_what_the_team_has_set_and_its_rules_bind() {
    let repo = TestEnv::new().repo("repo");
    repo.write("package.json", r#"{"scripts": {"test": "jest"}}"#);
    let theirs = "# ours\n[workit]\n  require = own\n[workit \"check\"]\n  own = true";
    repo.write(".gitworkit", theirs);
    assert_eq!(repo.json("setup team")["changed"], false);
    assert_eq!(repo.read(".gitworkit"), theirs);
    repo.refuses("setup team --remove", 2, "invalid_input");

    repo.write(".gitworkit", "[workit \"worktree\"]\n  setup = own");
    repo.write(".gitignore", "a\r\nb");
    assert!(repo.run("setup team").ok().contains("Your workit.worktree.setup stays"));
    assert_eq!(repo.git("config -f .gitworkit --get-all workit.worktree.setup"), "own");
    assert_eq!(repo.read(".gitignore"), "a\r\nb\r\nnode_modules/\r\n");

    commit(&repo, "git workit setup team");
    branch(&repo, "topic", "echo 1 > new");
    assert_eq!(verdict(&row(&repo, "topic")), "not_ready missing");
}
