//! A worktree that holds one commit at a time, just as a new clone would have it.

use std::path::Path;

use super::merge_rules::Attributes;
use super::submodules::{self, Submodule};
use super::tree::{self, Files};
use super::worktree::SCRATCH_REASON;
use super::{BStr, BString, IoContext, Oid, Pathspec, Repo, Result, Runner, View};
use crate::os::{self, OrLog as _};

impl Repo {
    /// Adds an empty worktree that [`Self::worktrees`] leaves out.
    pub fn add_scratch_worktree(&self, top: &Path, at: Oid) -> Result<Self> {
        let options = ["worktree", "add", "--quiet", "--detach", "--no-checkout", "--lock"];
        let add = self.for_scratch().command(options).args(["--reason", SCRATCH_REASON, "--"]);
        add.args([top]).args([at.to_string()]).read()?;
        self.link_key_into(top)
    }

    /// It holds all of a commit as it is stored, and sets off nobody's hooks.
    fn for_scratch(&self) -> Runner {
        self.git.clone().raw().without_hooks().config("core.sparseCheckout=false")
    }

    /// Removes the scratch worktree. A folder that may have become somebody else's is left.
    pub fn remove_scratch_worktree(&self) -> Result<()> {
        let Some(old) = self.scratch_worktree()? else { return Ok(()) };
        if old.git_dir.is_some() {
            super::checkouts::remove_folder(&old.top)?;
            // Only if it is empty.
            old.top.parent().and_then(|dir| std::fs::remove_dir(dir).ok());
        }
        self.admin_dir(&old).map_or(Ok(()), |dir| os::remove_all(&dir).removing(&dir))
    }

    /// Gives this scratch worktree the files of `commit`, and removes all others but those that the
    /// patterns `kept` match.
    pub fn reset_scratch(&self, commit: Oid, kept: &[BString]) -> Result<()> {
        // Only one process uses it at a time, so this lock is a killed one's.
        os::remove_if_present(&self.git_dir.join("index.lock")).or_log("clearing a lock");
        let git = self.for_scratch();
        let kept = || kept.iter().flat_map(|it| [Path::new("-e"), os::path_from_bytes(it)]);
        let clean = || git.command(["clean", "-ffdxq"]).args(kept()).read().map(drop);
        if self.is_checked_out_otherwise(commit).or_log("comparing commits") != Some(false) {
            for path in ["index", "modules"].map(|name| self.git_dir.join(name)) {
                os::remove_all(&path).removing(&path)?;
            }
            clean()?;
        }
        let options = ["checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules"];
        git.command(options).args([commit.to_string()]).read()?;
        clean()
    }

    /// Git rewrites no file for a new attribute, and clones no submodule anew for a new address.
    fn is_checked_out_otherwise(&self, commit: Oid) -> Result<bool> {
        let (view, Some(head)) = (View::raw(&self.objects), self.refs.head()?.commit) else {
            return Ok(true);
        };
        let (old, new) = (view.commit(head)?.tree, view.commit(commit)?.tree);
        let changed = tree::Reader::default().changed_paths(view, old, new)?;
        Ok(changed.iter().any(|path| Attributes::are_in(path) || path == ".gitmodules"))
    }

    /// Gets the submodules of `commit` from where it says, as anybody else would have to.
    pub fn reset_scratch_submodules(
        &self,
        commit: Oid,
        remote: Option<&str>,
        is_attended: bool,
    ) -> Result<()> {
        let view = View::raw(&self.objects);
        let listed = submodules::listed(view, view.commit(commit)?.tree)?;
        if listed.is_empty() {
            return Ok(());
        }
        // Told these, git writes nothing to the settings that all worktrees share.
        let mut git = self.git.clone();
        for (n, Submodule { section, address }) in listed.values().enumerate() {
            let address = self.whole_address(address, remote);
            git = git.config_from_variable(
                &format!("{section}.url"),
                &format!("SUBMODULE_{n}"),
                &address,
            );
            git = git.config_from_variable(
                &format!("{section}.active"),
                "SUBMODULE_IS_ACTIVE",
                "true",
            );
        }
        let limit = (!is_attended).then_some(submodules::SILENCE);
        git.command(["submodule", "update", "--force", "--progress"])
            .transfer(limit, &|_| {})
            .read()?;
        let script = "git clean -ffdxq && git submodule update --init --force --progress";
        let each = self.git.command(["submodule", "--quiet", "foreach", "--recursive", script]);
        each.transfer(limit, &|_| {}).read().map(drop)
    }

    /// Whether anything is here that git does not track.
    pub fn has_untracked(&self) -> Result<bool> {
        Ok(!self.for_scratch().command(["ls-files", "--others", "--directory"]).read()?.is_empty())
    }

    /// A filter that `commit` names and no setting defines, so that its files are as they are stored.
    pub fn missing_filter(&self, commit: Oid) -> Result<Option<String>> {
        let view = View::raw(&self.objects);
        let attributes = Attributes::of(view, view.commit(commit)?.tree)?;
        let defined = self.config.subsections("filter");
        Ok(attributes.filters().find(|name| !defined.contains(name)))
    }

    /// The first few of `files`, which are those of `commit`, that are not on the disk as git would
    /// check them out.
    pub fn altered_files(&self, commit: Oid, files: &Files) -> Result<Vec<BString>> {
        let (top, everything) =
            (self.work_dir.clone().unwrap_or_default(), Pathspec::literal(&[])?);
        let now =
            self.scanner()?.scan(View::raw(&self.objects), &self.git_dir, &top, &everything)?;
        // A file that was committed before an attribute reads as changed however fresh it is.
        let is_as_written = |path: &BStr| {
            let object = [format!("{commit}:").as_bytes(), path].concat();
            let written = self.for_scratch().command(["cat-file", "--filters"]);
            let written = written.args([os::path_from_bytes(&object)]).read();
            let on_disk = std::fs::read(top.join(os::path_from_bytes(path)));
            written.is_ok_and(|written| on_disk.is_ok_and(|it| it == written))
        };
        let is_altered = |(path, entry): &(&BString, &tree::Entry)| match now.files.get(*path) {
            _ if now.absent.contains(*path) => entry.mode != tree::SUBMODULE,
            Some(found) if found == *entry || now.verbatim.get(*path) == Some(entry) => false,
            Some(found) => found.mode != entry.mode || !is_as_written(path.as_ref()),
            None => true,
        };
        Ok(files.iter().filter(is_altered).take(3).map(|(path, _)| path.clone()).collect())
    }
}
