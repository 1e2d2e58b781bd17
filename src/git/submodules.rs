//! Submodules as a new clone meets them: by the addresses in `.gitmodules`.

use std::collections::BTreeMap;
use std::time::Duration;

use super::tree::{self, SUBMODULE};
use super::{BString, IoContext, Oid, Repo, Result, Runner, View, parse_oids, settings_in};

/// How long fetching one may say nothing, where nobody is there to answer a prompt.
pub(super) const SILENCE: Duration = Duration::from_secs(300);

/// What a tree's `.gitmodules` says, by each one's path.
pub(super) type Listed = BTreeMap<BString, Submodule>;

#[derive(PartialEq)]
pub(super) struct Submodule {
    /// Its section, as in `submodule.lib`.
    pub section: String,
    pub address: String,
}

/// A commit of a submodule that one of ours names.
pub struct Gitlink {
    pub path: BString,
    /// `None` if `.gitmodules` does not list it.
    pub address: Option<String>,
    pub commit: Oid,
}

pub(super) fn listed(view: View, tree: Oid) -> Result<Listed> {
    let text = tree::read_file(view, tree, ".gitmodules")?.unwrap_or_default();
    let settings = settings_in(".gitmodules", &text).unwrap_or_default();
    let values = |name: &str| {
        let value = |it: &super::Setting| {
            let (section, key) = it.key.rsplit_once('.')?;
            key.eq_ignore_ascii_case(name).then_some((section.to_owned(), it.value.clone()?))
        };
        BTreeMap::from_iter(settings.iter().filter_map(value))
    };
    let mut addresses = values("url");
    let entry = |(section, path): (String, String)| {
        Some((path.into(), Submodule { address: addresses.remove(&section)?, section }))
    };
    Ok(values("path").into_iter().filter_map(entry).collect())
}

/// What main would newly name if it went from the tree `old` to `new`, by way of `commits`.
pub(super) fn gained(
    view: View,
    (old, new): (Oid, Oid),
    commits: impl FnOnce() -> Result<Vec<Oid>>,
) -> Result<Vec<Gitlink>> {
    let (before, after, mut reader) =
        (listed(view, old)?, listed(view, new)?, tree::Reader::default());
    let commits = if after.is_empty() { Vec::new() } else { commits()? };
    let moved = after.iter().filter(|&(path, it)| before.get(path) != Some(it));
    let mut paths = reader.changed_paths(view, old, new)?;
    paths.extend(moved.map(|(path, _)| path.clone()));
    let mut at = |tree, path: &BString| -> Result<_> {
        Ok(reader
            .file(view, tree, path.as_ref())?
            .filter(|it| it.mode == SUBMODULE)
            .map(|it| it.id))
    };
    let mut found = Vec::new();
    for path in paths {
        found.extend(at(new, &path)?.map(|commit| (path, commit)));
    }
    for (path, id) in after.keys().flat_map(|path| commits.iter().map(move |&id| (path, id))) {
        let commit = view.commit(id)?;
        let mut own = at(commit.tree, path)?;
        for &parent in &commit.parents {
            own = own.filter(|&own| {
                at(view.commit(parent).map_or(new, |it| it.tree), path).ok() != Some(Some(own))
            });
        }
        found.extend(own.map(|commit| (path.clone(), commit)));
    }
    let link = |(path, commit): (BString, Oid)| Gitlink {
        address: after.get(&path).map(|it| it.address.clone()),
        path,
        commit,
    };
    Ok(found.into_iter().map(link).collect())
}

impl Repo {
    /// The commits that the branches and tags at a submodule's address reach. No clone here can
    /// tell: it may hold what was never pushed, or has been taken back.
    pub fn published_commits(
        &self,
        address: &str,
        remote: Option<&str>,
        is_attended: bool,
    ) -> Result<Vec<Oid>> {
        let dir = tempfile::tempdir().writing(&std::env::temp_dir())?;
        let git =
            Runner::outside(dir.path()).cancelled_by(&self.overrides.cancellation).without_hooks();
        let format = format!("--object-format={}", self.hash());
        git.command(["init", "--quiet", "--bare", "--template=", &format]).read()?;
        // The address is a branch's word, so it gets the caution that git has for submodules.
        let git = git.variable("GIT_DIR", dir.path()).variable("GIT_PROTOCOL_FROM_USER", "0");
        let git = git.config_from_variable(
            "remote.it.url",
            "ADDRESS",
            &self.whole_address(address, remote),
        );
        let fetch = git.command([
            "fetch",
            "--progress",
            "--no-auto-maintenance",
            "--filter=tree:0",
            "--tags",
        ]);
        let fetch = fetch.args(["it", "+refs/heads/*:refs/heads/*"]);
        fetch.transfer((!is_attended).then_some(SILENCE), &|_| {}).read()?;
        let listing = git.command(["rev-list", "--all"]).read()?;
        Ok(parse_oids(self.hash(), &listing))
    }

    /// A relative address starts at that of `remote`, or with none, at the main checkout.
    pub(super) fn whole_address(&self, mut address: &str, remote: Option<&str>) -> String {
        if !address.starts_with("./") && !address.starts_with("../") {
            return address.into();
        }
        let home = self.home().to_string_lossy().into_owned();
        let mut base = match remote.and_then(|it| self.config.string(&format!("remote.{it}.url"))) {
            Some(url) if url.contains(':') || url.starts_with('/') => url,
            path => format!("{home}/{}", path.unwrap_or_default()),
        };
        base = format!("{}/", base.trim_end_matches('/'));
        while let Some((step @ ("." | ".."), rest)) = address.split_once('/') {
            if step == ".." {
                base.pop();
                base.truncate(base.rfind(['/', ':']).map_or(0, |end| end + 1));
            }
            address = rest;
        }
        base + address
    }
}
