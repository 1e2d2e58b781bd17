//! Claims of `path#symbol`.

use std::collections::{BTreeMap, BTreeSet};

use super::*;

/// A file, in which `«A B»` ends each line that belongs to the symbols A and B. A line with nothing
/// between the marks belongs to none.
const SAMPLES: [(&str, &str); 8] = [
    (
        "a.ts",
        "import { x } from 'y'; «»
        export const LIMIT: number = «LIMIT»
          5; «LIMIT»
        export interface Store { «Store»
          load(): void; «Store»
        } «Store»
        export function parse(a: string): void; «parse»
        export function parse(a: any) { «parse»
          const LIMIT = 1; «parse»
        } «parse»
        @Injectable() «Session»
        export class Session { «Session»
          @Cached() «Session load»
          load() {} «Session load»
          static close = () => {}; «Session Session.close»
        } «Session»
        export const { get, put } = api(); «put»",
    ),
    (
        "a.tsx",
        "type Props = { a: 1 }; «Props»
        export default function Page(p: Props) { «Page»
          const onClick = () => { «Page onClick»
          }; «Page onClick»
          return <a onClick={onClick} />; «Page»
        } «Page»",
    ),
    (
        "a.js",
        "function Queue() {} «Queue»
        Queue.prototype.push = function () { «Queue Queue.push»
        }; «Queue Queue.push»
        exports.drain = () => <b />; «drain»
        const api = { «api»
          fetch() {}, «api api.fetch»
        }; «api»",
    ),
    (
        "a.py",
        "import os «»
        LIMIT, OTHER = 1, 2 «LIMIT»
        class Session: «Session»
            @property «Session Session.age»
            def age(self): «Session Session.age»
                return 1 «Session Session.age»
            @age.setter «Session Session.age»
            def age(self, value): pass «Session Session.age»
        async def age(): «age»
            LIMIT = 3 «age»",
    ),
    (
        "a.go",
        "package a «»
        const ( «Second»
            First = iota «Second»
            Second «Second»
            Third «»
        ) «»
        type Stack[T any] struct{} «Stack»
        func (s *Stack[T]) Push(v T) { «Stack Push»
        } «Stack Push»
        func New() {} «New»",
    ),
    (
        "a.rs",
        "use std::fmt; «»
        #[derive(Clone)] «Stack»
        pub struct Stack<T>(T); «Stack»
        impl<T> fmt::Debug for Stack<T> { «Stack»
            #[inline] «Stack Stack::fmt»
            fn fmt() { «Stack Stack::fmt»
            } «Stack Stack::fmt»
        } «Stack»
        mod inner { «»
            pub const LIMIT: u8 = 1; «LIMIT»
        } «»",
    ),
    (
        "A.java",
        "class Outer { «»
          @Deprecated «LIMIT»
          static final int LIMIT = 1; «LIMIT»
          static class Inner { «Inner»
            Inner() {} «Inner»
            void run() {} «Inner Inner#run»
            @Override «Inner Inner#run»
            void run(int LIMIT) {} «Inner Inner#run»
          } «Inner»
        } «»",
    ),
    (
        "a.rb",
        "module Billing «»
          LIMIT = 1 «LIMIT»
          class Api::Invoice «Invoice»
            def self.build «Invoice Invoice.build»
            end «Invoice Invoice.build»
            private def paid? = true «Invoice paid?»
          end «Invoice»
        end «»",
    ),
];

fn specify(repo: &Dir, node: &str, claim: &str) {
    repo.write(&format!("specs/{node}/spec.md"), claiming(&format!("'{claim}'")));
}

/// The subjects of the commits that count, under each spec's claim.
fn counted(repo: &Dir) -> BTreeMap<String, BTreeSet<String>> {
    let entry = |spec: &Value| (text(&spec["claims"][0]), set(column(&spec["changes"], "subject")));
    items(&repo.json("drift")["specs"]).iter().map(entry).collect()
}

#[test]
fn in_each_language_a_line_counts_for_the_symbols_that_it_is_in() {
    let repo = TestEnv::new().repo("repo");
    let (mut expected, mut script) = (BTreeMap::<_, BTreeSet<_>>::new(), String::new());
    for (file, sample) in SAMPLES {
        let mut source = String::new();
        for (line, number) in sample.lines().zip(1..) {
            let (code, symbols) = line.trim_end_matches('»').split_once(" «").unwrap();
            source += &format!("{}\n", code.strip_prefix("        ").unwrap_or(code));
            let subject = format!("{file}:{number}");
            script += &format!("rewrite '{number}s/$/ /' {file}; git commit -qam {subject}\n");
            for symbol in symbols.split_whitespace() {
                expected.entry(format!("{file}#{symbol}")).or_default().insert(subject.clone());
            }
        }
        repo.write(file, source);
    }
    expected.keys().enumerate().for_each(|(n, claim)| specify(&repo, &n.to_string(), claim));
    commit(&repo, "");
    repo.sh(&script);
    assert_eq!(counted(&repo), expected);
    let specs = repo.json("drift")["specs"].take();
    for key in ["missing", "ambiguous", "whole_file"] {
        assert_eq!(set(column(&specs, key)), set(["[]"]), "{key}");
    }
}

#[test]
fn what_cannot_be_told_is_reported_and_never_counts_for_less() {
    let repo = TestEnv::new().repo("repo");
    repo.write(
        "a.py",
        "class A:\n  def run(): pass\nclass B:\n  def run(): pass\ndef gone(): pass\n",
    );
    repo.write("a.rb", "QUERY = <<~SQL\n  select 1\nSQL\n");
    repo.write("a.c", "int main;\nint other;\n");
    repo.write("a.rs", "fn broken() { @@ }\nfn sound() {}\nfn other() {}\n");
    let claims = ["a.py#run", "a.py#gone", "a.rb#QUERY", "a.c#main", "a.rs#broken", "a.rs#sound"];
    claims.iter().enumerate().for_each(|(n, claim)| specify(&repo, &n.to_string(), claim));
    commit(&repo, "");
    commit(
        &repo,
        "rewrite '4s/pass/1/; 5d' a.py; rewrite s/1/2/ a.rb; rewrite s/other/x/ a.c a.rs",
    );
    assert_snapshot!(seen(&repo, "drift --check"), @r"
    0  1 commit since the spec  specs/0/spec.md
      a.py#run is ambiguous: name one of A.run, B.run
      <id....>  change  a.py:4 (run)

    1  1 commit since the spec  specs/1/spec.md
      a.py#gone matches no symbol
      <id....>  change  a.py:4 (gone)

    2  1 commit since the spec  specs/2/spec.md
      <id....>  change  a.rb:2 (QUERY)

    3  1 commit since the spec  specs/3/spec.md
      a.c#main counts for its whole file, whose language or syntax is not known
      <id....>  change  a.c:2

    4  1 commit since the spec  specs/4/spec.md
      a.rs#broken counts for its whole file, whose language or syntax is not known
      <id....>  change  a.rs:3

    1 spec up to date. Update the others, or confirm one that still holds:
      git commit --allow-empty -m 'Confirm the spec' --trailer 'Spec-OK: 0'
    [stderr]
    error: 5 specs drifted
    hint: update each spec, or confirm it with a `Spec-OK: NODE` trailer
    [exit 3]
    ");
}

#[test]
fn a_change_counts_wherever_the_language_puts_it() {
    let cases: [(&str, &[u8]); 6] = [
        ("1.rb#Q", b"Q = [<<~S, <<~T] # two\n  a\nS\n  old\nT\n"),
        ("2.rb#Q", b"Q ||= :old\n"),
        ("3.py#R", b"R = {}\nR['a'] = old\n"),
        ("4.py#S", b"S = '\xe9'\n"),
        ("5.go#page", b"package a\n\n//go:embed old\nvar page string\n"),
        ("6.js#login", b"const api = {\n  login() { old },\n};\nexports.login = api.login;\n"),
    ];
    let repo = TestEnv::new().repo("repo");
    for (claim, source) in cases {
        repo.write(claim.split('#').next().unwrap(), source);
        specify(&repo, &claim[..1], claim);
    }
    commit(&repo, "");
    repo.write("4.py", b"S = '\xe8'\n");
    commit(&repo, "rewrite s/old/new/ [12356].*");
    assert_eq!(counts(&repo), ["1 1", "2 1", "3 1", "4 1", "5 1", "6 1"]);
}

/// A function's name, and the lines of its body.
type Function = (String, Vec<usize>);

fn write_functions(dir: &Dir, file: &str, functions: &[Function]) {
    let text = |(name, body): &Function| {
        let body: String =
            body.iter().map(|n| format!("    step(\"{name} fn {{\", {n});\n")).collect();
        format!("fn {name}() {{\n    begin();\n{body}    end();\n}}\n\n")
    };
    dir.write(file, functions.iter().map(text).collect::<String>());
}

/// The rule, slowly: a commit counts if the function's text differs from that in each parent.
fn commits_that_changed(repo: &Dir, since: &str, name: &str) -> BTreeSet<String> {
    let oracle = format!(
        r"text() {{ git show $1:$(git ls-tree --name-only $1 | grep rs$) | sed -n '/^fn {name}(/,/^}}/p'; }}
        git rev-list --parents {since}..HEAD | while read commit parents; do
            for parent in $parents; do test x$(text $commit | cksum | tr -d ' ') = x$(text $parent | cksum | tr -d ' ') && continue 2; done
            echo $commit
        done"
    );
    set(repo.sh(&oracle).lines())
}

#[test]
fn it_equals_the_plain_rule_on_random_histories() {
    const NAMES: [&str; 4] = ["a", "ab", "b", "c"];
    for seed in 0..3 {
        let (random, repo) = (&mut Random(seed), TestEnv::new().repo("repo"));
        let mut functions = Vec::from_iter(NAMES.map(|name| (name.to_owned(), vec![1, 2, 3])));
        let mut file = "0.rs".to_owned();
        write_functions(&repo, &file, &functions);
        NAMES.iter().for_each(|name| specify(&repo, name, &format!("0.rs#{name}")));
        commit(&repo, "");
        let start = repo.git("rev-parse HEAD");
        for step in 10..34 {
            let (n, other) = (random.below(functions.len()), random.below(functions.len()));
            let is_on_a_side = random.below(4) == 0;
            if is_on_a_side {
                repo.git("switch -qC side");
            }
            match random.below(8) {
                0 => functions.swap(n, other),
                1 if functions.len() > 3 => drop(functions.remove(n)),
                2 => {
                    let is_free = |name: &&str| functions.iter().all(|it| it.0 != *name);
                    let name = NAMES.into_iter().find(is_free).map(String::from);
                    functions.insert(n, (name.unwrap_or(format!("new{step}")), vec![step]));
                }
                3 => {
                    let old = std::mem::replace(&mut file, format!("{step}.rs"));
                    repo.git(&format!("mv {old} {file}"));
                    functions[n].1.extend((step % 2 == 0).then_some(step));
                }
                4 => drop(functions[n].1.pop()),
                _ => functions[n].1.insert(0, step),
            }
            write_functions(&repo, &file, &functions);
            repo.sh("git add -A; git commit -q --allow-empty -m step");
            if is_on_a_side {
                repo.sh("git switch -q main; git merge -q --no-ff --no-commit side 2>&1");
                let n = random.below(functions.len());
                functions[n].1.extend((step % 2 == 0).then_some(step + 100));
                write_functions(&repo, &file, &functions);
                repo.git("commit -qam merge");
            }
        }
        for spec in items(&repo.json("drift")["specs"]) {
            let name = text(&spec["node"]);
            let expected = commits_that_changed(&repo, &start, &name);
            assert_eq!(set(column(&spec["changes"], "commit")), expected, "seed {seed}, {name}");
        }
    }
}
