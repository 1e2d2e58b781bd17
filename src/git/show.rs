//! `git diff` for people to read, with the settings that they have chosen.

use super::{ByteSlice, Composer, Oid, Repo, Result};

/// What to ask of `git diff`.
pub struct Showing<'a> {
    pub trees: [Oid; 2],
    /// Files and folders from the top.
    pub paths: &'a [String],
    pub is_stat: bool,
}

impl Repo {
    /// What stands before the path in a patch's `+++` line.
    pub fn new_file_prefix(&self) -> Result<String> {
        Ok(match self.config.boolean("diff.noPrefix")? {
            Some(true) => String::new(),
            _ => self.config.string("diff.dstPrefix").unwrap_or_else(|| "b/".into()),
        })
    }

    /// As for `git diff`, where `pager.diff` comes after `GIT_PAGER`.
    pub fn diff_pager(&self) -> Option<String> {
        const KEY: &str = "pager.diff";
        match self.config.boolean(KEY) {
            Ok(Some(false)) => None,
            Err(_) if std::env::var_os("GIT_PAGER").is_none() => self.config.string(KEY),
            _ => self.pager(),
        }
    }
}

impl Composer<'_> {
    /// With no colours, and no program in place of git's own diff.
    pub fn plain_diff(&self, showing: &Showing) -> Result<String> {
        self.diff(showing, &["--no-color", "--no-ext-diff"])
    }

    /// As a terminal would get it.
    pub fn styled_diff(&self, showing: &Showing) -> Result<String> {
        let ask = self.repo.git.command(["config", "--get-colorbool", "color.diff", "true"]);
        self.diff(showing, &[if ask.line()? == "true" { "--color=always" } else { "--no-color" }])
    }

    fn diff(&self, Showing { trees, paths, is_stat }: &Showing, style: &[&str]) -> Result<String> {
        self.scratch.objects.flush()?;
        let git = self.scratch.reader.clone().raw().config("core.quotePath=false");
        // A branch's `.gitmodules` could hide a submodule.
        let diff = git.command(["diff", "--ignore-submodules=none", "--no-relative"]).args(style);
        let diff = diff.args([format!("--dst-prefix={}", self.repo.new_file_prefix()?)]);
        let diff = diff.args(is_stat.then_some("--stat")).args(trees.map(|it| it.to_string()));
        let paths = paths.iter().map(|path| format!(":(top,literal){path}"));
        Ok(diff.args(["--"]).args(paths).read()?.to_str_lossy().into_owned())
    }
}
