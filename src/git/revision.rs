//! From what a user typed to a commit, and what lies between two commits.

use super::{ByteSlice, ObjectKind, Oid, Repo, Result, View, parse_oid};
use crate::os::OrLog as _;

impl Repo {
    /// The commit that each name gives, if any. All names that are not full ids share one process.
    pub fn resolve_commits(&self, view: View, names: &[&str]) -> Result<Vec<Option<Oid>>> {
        let mut commits = vec![None; names.len()];
        let mut for_git = Vec::new();
        for (n, name) in names.iter().enumerate() {
            let Some(id) = parse_oid(self.hash(), name) else {
                // A line break would smuggle in a second question.
                for_git
                    .extend((!name.is_empty() && !name.contains(['\n', '\r', '\0'])).then_some(n));
                continue;
            };
            match view.resolve(id).and_then(|id| view.objects.header(id)) {
                Ok(Some((ObjectKind::Commit, _))) => commits[n] = Some(id),
                Ok(Some((ObjectKind::Tag, _))) => for_git.push(n),
                _ => {}
            }
        }
        let mut pending = &for_git[..];
        while !pending.is_empty() {
            let input: String =
                pending.iter().map(|&n| format!("{}^{{commit}}\n", names[n])).collect();
            let output = self
                .git
                .command(["cat-file", "--batch-check=%(objectname)"])
                .input(input)
                .output()?;
            let answers: Vec<_> = output.stdout.lines().collect();
            for (&n, answer) in pending.iter().zip(&answers) {
                commits[n] = parse_oid(self.hash(), answer);
            }
            // Git dies on some names, such as `@{upstream}` where there is none. Go on after it.
            pending = pending.get(answers.len() + 1..).unwrap_or_default();
        }
        Ok(commits)
    }

    /// Whether `tip` is `ancestor` or reaches it, in history as it is stored.
    pub fn is_ancestor(&self, ancestor: Oid, tip: Oid) -> bool {
        let ask = self.git.clone().raw().command(["merge-base", "--is-ancestor"]);
        let ask = ask.args([ancestor, tip].map(|commit| commit.to_string()));
        ancestor == tip || ask.output().or_log("comparing commits").is_some_and(|it| it.code == 0)
    }

    /// How many commits `tip` reaches that `base` does not.
    pub fn count_since(&self, base: Oid, tip: Oid) -> Option<u64> {
        let count = self.git.command(["rev-list", "--count", &format!("{base}..{tip}"), "--"]);
        count.line().or_log("counting commits")?.parse().ok()
    }

    /// The values of the trailers called `name`, along the first parents from `tip` back to `base`.
    pub fn trailers_since(&self, name: &str, base: Oid, tip: Oid) -> Result<Vec<String>> {
        let format = format!("--format=%(trailers:key={name},valueonly)");
        let options = ["rev-list", "--first-parent", "--no-commit-header", &format];
        let list = self.git.clone().raw().command(options).args([format!("{base}..{tip}")]);
        Ok(list.line()?.lines().map(String::from).collect())
    }
}
