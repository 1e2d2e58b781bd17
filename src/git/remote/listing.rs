//! Asking a remote which refs it has.

use super::{FETCH, Remote};
use crate::git::{ByteSlice, Error, Oid, Result, parse_oid};

/// Where a dry run pretends to put the refs. None is ever there, so git reports each as new.
const NOWHERE: &str = "refs/only-listed/";

impl Remote<'_> {
    /// The refs under `prefix` by their full names, and how many others the remote sent.
    pub fn list(&self, prefix: &str) -> Result<(Vec<(String, Oid)>, usize)> {
        self.ls_remote(&[], prefix)
    }

    pub fn branch(&self, name: &str) -> Result<Option<Oid>> {
        let (branches, _) = self.ls_remote(&["--heads"], name)?;
        Ok(branches.into_iter().find(|(found, _)| found == name).map(|(_, tip)| tip))
    }

    fn ls_remote(&self, options: &[&str], prefix: &str) -> Result<(Vec<(String, Oid)>, usize)> {
        let command = self.git.command(["ls-remote", "--refs"]).args(options);
        let command = command.args(["--", &self.fetch_address]);
        let listing = command.transfer(self.silence_limit, self.progress).read()?;
        let (mut refs, mut others) = (Vec::new(), 0);
        for (hex, name) in listing.lines().filter_map(|line| line.split_once_str("\t")) {
            match name.starts_with(prefix.as_bytes()) {
                true => refs.push((name.to_str_lossy().into_owned(), self.parse(hex)?)),
                false => others += 1,
            }
        }
        Ok((refs, others))
    }

    /// As [`Self::list`], but the remote sends no other ref. `ls-remote` cannot ask for that, and
    /// `fetch` also brings the objects. `None` if it fails, as it does before git 2.41.
    pub fn list_narrowly(&self, prefix: &str) -> Result<Option<Vec<(String, Oid)>>> {
        let git = self.git.clone().without_hooks().config("fetch.unpackLimit=16");
        let command = git.command(FETCH).args(["--dry-run", "--porcelain"]).args([
            &format!("--negotiation-tip={prefix}*"),
            "--",
            &self.fetch_address,
            &format!("+{prefix}*:{NOWHERE}*"),
        ]);
        let output = command.transfer(self.silence_limit, self.progress).output()?;
        let parse = |line: &[u8]| {
            let [_, _, hex, name] = line.fields().collect::<Vec<_>>()[..] else { return None };
            let name = name.to_str_lossy().strip_prefix(NOWHERE)?.to_owned();
            Some((format!("{prefix}{name}"), self.parse(hex).ok()?))
        };
        Ok(output.stdout.lines().map(parse).collect::<Option<_>>().filter(|_| output.code == 0))
    }

    fn parse(&self, hex: &[u8]) -> Result<Oid> {
        parse_oid(self.hash, hex).ok_or_else(|| {
            Error::unreadable("the remote", format!("its objects are not named by {}", self.hash))
        })
    }
}
