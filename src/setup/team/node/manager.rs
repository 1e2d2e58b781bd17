//! The commands of npm, pnpm, Yarn and Bun.

use super::package::Package;
use crate::setup::team::project::Folder;

#[derive(Clone, Copy, PartialEq)]
enum Tool {
    Npm,
    Pnpm,
    Yarn,
    /// Yarn 2 or later.
    Berry,
    Bun,
}
use Tool::*;

const LOCKS: [(&str, Tool); 6] = [
    ("pnpm-lock.yaml", Pnpm),
    ("yarn.lock", Yarn),
    ("bun.lock", Bun),
    ("bun.lockb", Bun),
    ("package-lock.json", Npm),
    ("npm-shrinkwrap.json", Npm),
];

pub struct Manager {
    tool: Tool,
    is_locked: bool,
    /// Yarn 2 and 3 need a plug-in for that.
    pub can_run_in_members: bool,
}

impl Manager {
    pub fn of(root: &Package) -> Self {
        let folder = &root.folder;
        let locked = Vec::from_iter(LOCKS.iter().filter(|it| folder.has(it.0)).map(|it| it.1));
        let (name, version) = root.manager().split_once('@').unwrap_or_default();
        let tool = match name {
            "npm" => Npm,
            "pnpm" => Pnpm,
            "yarn" => Yarn,
            "bun" => Bun,
            _ if folder.has("pnpm-workspace.yaml") => Pnpm,
            _ => locked.first().copied().unwrap_or(Npm),
        };
        let is_berry = match name {
            "yarn" => !version.starts_with("1."),
            _ => tool == Yarn && folder.read("yarn.lock").contains("\n__metadata:"),
        };
        let is_early = name == "yarn" && ["2.", "3."].iter().any(|it| version.starts_with(it));
        Self {
            tool: if is_berry { Berry } else { tool },
            is_locked: locked.contains(&tool),
            can_run_in_members: !is_early,
        }
    }

    /// It writes no lock file, and fails if that is out of date.
    pub fn install(&self) -> String {
        let command = match (self.tool, self.is_locked) {
            (Npm, true) => "npm ci --no-audit",
            (Npm, false) => "npm install --no-package-lock --no-audit",
            // Otherwise it may stop to ask whether to replace node_modules.
            (Pnpm, true) => "CI=true pnpm install --frozen-lockfile",
            (Pnpm, false) => "CI=true pnpm install --no-lockfile --no-frozen-lockfile",
            // The flag alone misses a change to a member of a workspace.
            (Yarn, true) => "yarn install --frozen-lockfile && yarn check --integrity",
            (Yarn, false) => "yarn install --no-lockfile",
            (Berry, true) => "yarn install --immutable",
            (Berry, false) => "touch yarn.lock && yarn install --no-immutable",
            (Bun, true) => "bun install --frozen-lockfile",
            (Bun, false) => "bun install --no-save",
        };
        command.into()
    }

    /// Makes a `node_modules` that another commit left exactly right for this one.
    pub fn sync(&self, must_start_anew: bool, has_members: bool) -> String {
        let remove = match has_members {
            true => "git clean -fdxq -- \":(glob)**/node_modules/**\"",
            false => "rm -rf node_modules",
        };
        if !self.is_locked && !must_start_anew && !has_members {
            // Then `package.json` alone says what belongs there, so a copy of it is kept.
            let (install, copy) = (self.install(), "node_modules/.installed-for");
            return format!(
                "{{ cmp -s package.json {copy} || {remove}; }} && {install} \
                && mkdir -p node_modules && cp package.json {copy}"
            );
        }
        // Bun leaves a package that is no longer needed, and so does npm with no lock file.
        let must_start_anew = must_start_anew || self.tool == Bun || !self.is_locked;
        match self.tool {
            Npm if self.is_locked && must_start_anew => self.install(),
            _ if must_start_anew => format!("{remove} && {}", self.install()),
            // `npm ci` would install everything again, so it only tests the lock file.
            Npm => "npm ci --dry-run --ignore-scripts --no-audit >/dev/null \
                && npm install --no-save --no-audit"
                .into(),
            _ => self.install(),
        }
    }

    /// What only an install makes. A test runner may make `node_modules`, for its cache.
    pub fn marker(&self) -> &'static str {
        match self.tool {
            Npm => "node_modules/.package-lock.json",
            Pnpm => "node_modules/.modules.yaml",
            Yarn => "node_modules/.yarn-integrity",
            Berry => ".yarn/install-state.gz",
            Bun => "node_modules/.bin",
        }
    }

    /// What an install makes besides `node_modules`.
    pub fn leaves(&self, folder: &Folder) -> Vec<&'static str> {
        if self.tool != Berry {
            return Vec::new();
        }
        let mut patterns = vec!["/.yarn/install-state.gz"];
        patterns.extend((!self.is_locked).then_some("/yarn.lock"));
        let settings = folder.read(".yarnrc.yml");
        let linker = settings.lines().find_map(|line| line.strip_prefix("nodeLinker:"));
        if linker.is_none_or(|linker| linker.contains("pnp") && !linker.contains("pnpm")) {
            patterns.push("/.yarn/unplugged/");
            let loaders = ["/.pnp.cjs", "/.pnp.loader.mjs"];
            patterns.extend(loaders.iter().filter(|_| !folder.has(".pnp.cjs")));
        }
        patterns
    }

    /// With `CI` set, test runners neither watch nor write snapshots.
    pub fn run(&self, script: &str) -> String {
        let program = match self.tool {
            Npm => "npm",
            Pnpm => "pnpm",
            Yarn | Berry => "yarn",
            Bun => "bun",
        };
        format!("CI=true {program} run {script}")
    }

    /// In each member that has the script.
    pub fn run_in_members(&self, script: &str) -> String {
        match self.tool {
            // Yarn's own command fails if a member lacks it.
            Npm | Yarn => format!("CI=true npm run {script} --workspaces --if-present"),
            Pnpm => format!("CI=true pnpm -r run {script}"),
            Berry => format!("CI=true yarn workspaces foreach -At --exclude . run {script}"),
            Bun => format!("CI=true bun run --filter \"*\" {script}"),
        }
    }
}
