//! Where git fetches a remote from, and where it pushes to it, by the rules of git-config(1).

use std::fmt;
use std::io::Read as _;
use std::path::PathBuf;

use gix::url::Scheme;

use crate::git::{ByteSlice, Repo};
use crate::os;

/// A URL after git has rewritten it. It displays without its credentials.
#[derive(Clone, Debug)]
pub struct Url {
    pub(super) text: String,
    /// The key of `remote.<name>` and the value that git makes this URL of.
    pub(super) setting: (&'static str, String),
    location: Location,
}

#[derive(Clone, Debug)]
enum Location {
    Folder(PathBuf),
    Host(Box<gix::Url>),
    /// For a remote helper, say.
    Opaque,
}

#[derive(Clone, Debug)]
pub struct Urls {
    pub fetch: Url,
    /// Never empty. One that leads where `fetch` does comes first.
    pub push: Vec<Url>,
}

impl Urls {
    /// The first push URL that leads to another repository than the one that is fetched from.
    pub fn pushed_elsewhere(&self) -> Option<&Url> {
        self.push.iter().find(|url| !url.is_same_repository(&self.fetch))
    }
}

impl Url {
    /// The same for `https://host/repo` and `git@host:repo.git`.
    pub fn repository(&self) -> String {
        match &self.location {
            Location::Folder(path) => path.to_string_lossy().into_owned(),
            Location::Host(url) => {
                let path = url.path.to_str_lossy();
                let path = path.trim_matches('/');
                let host = url.host().unwrap_or_default().to_lowercase();
                format!("{host}:{}", path.strip_suffix(".git").unwrap_or(path))
            }
            Location::Opaque => self.text.clone(),
        }
    }

    /// With any password that it holds.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn is_at(&self, host: &str) -> bool {
        matches!(&self.location, Location::Host(url) if url.host().is_some_and(|it| it.eq_ignore_ascii_case(host)))
    }

    pub fn is_relative(&self) -> bool {
        matches!(self.location, Location::Folder(_))
            && !self.text.starts_with(['/', '~'])
            && !self.text.contains("://")
    }

    pub fn is_same_repository(&self, other: &Self) -> bool {
        let is_other_account = match (&self.location, &other.location) {
            (Location::Host(a), Location::Host(b)) if a.scheme == b.scheme => {
                a.port_or_default() != b.port_or_default()
                    || (a.scheme == Scheme::Ssh && a.user() != b.user())
            }
            _ => false,
        };
        !is_other_account && self.repository() == other.repository()
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Location::Host(url) = &self.location else { return f.write_str(&self.text) };
        let mut url = url.clone();
        url.set_password(None);
        // Over HTTP a token often stands in place of the user.
        if url.scheme != Scheme::Ssh {
            url.set_user(None);
        }
        url.to_bstring().fmt(f)
    }
}

impl Repo {
    /// `remote` is a remote's name or a URL.
    pub fn urls(&self, remote: &str) -> Urls {
        let mut urls = self.url_list(remote, "url");
        if urls.is_empty() {
            urls.push(remote.into());
        }
        let plain = |key, value: &String| {
            let text = self.rewritten(value, "insteadOf").unwrap_or_else(|| value.clone());
            self.url(text, key, value)
        };
        let for_pushes =
            |value: &String| Some(self.url(self.rewritten(value, "pushInsteadOf")?, "url", value));
        let mut push: Vec<_> =
            self.url_list(remote, "pushurl").iter().map(|value| plain("pushurl", value)).collect();
        if push.is_empty() {
            push = urls.iter().filter_map(for_pushes).collect();
        }
        if push.is_empty() {
            push = urls.iter().map(|value| plain("url", value)).collect();
        }
        let fetch = plain("url", &urls[0]);
        push.sort_by_key(|url| !url.is_same_repository(&fetch));
        Urls { fetch, push }
    }

    /// Has each git that `command` starts fail to push to a remote of this repository, at an address
    /// that says `why`. Other repositories, such as a test's, push as ever.
    pub fn forbid_pushes(&self, command: &mut std::process::Command, why: &str) {
        // The variable of `git -c`. Some programs hide those with `KEY` in their names.
        const VARIABLE: &str = "GIT_CONFIG_PARAMETERS";
        let quote = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
        let mut settings = Vec::from_iter(std::env::var(VARIABLE).ok().filter(|it| !it.is_empty()));
        for remote in self.config.subsections("remote") {
            for (key, rule) in [("url", "pushInsteadOf"), ("pushurl", "insteadOf")] {
                let setting =
                    |url: String| quote(&format!("url./{why}.{rule}")) + "=" + &quote(&url);
                settings.extend(self.url_list(&remote, key).into_iter().map(setting));
            }
        }
        command.envs((!settings.is_empty()).then(|| (VARIABLE, settings.join(" "))));
    }

    /// An empty value drops those before it.
    fn url_list(&self, remote: &str, key: &str) -> Vec<String> {
        let mut values = self.config.strings(&format!("remote.{remote}.{key}"));
        values.split_off(values.iter().rposition(String::is_empty).map_or(0, |reset| reset + 1))
    }

    /// The longest `url.<base>.<rule>` that matches wins.
    fn rewritten(&self, url: &str, rule: &str) -> Option<String> {
        let mut best: Option<(String, &str)> = None;
        for base in self.config.subsections("url") {
            let starts = self.config.strings(&format!("url.{base}.{rule}"));
            for rest in starts.iter().filter_map(|start| url.strip_prefix(start)) {
                if best.as_ref().is_none_or(|(_, longer)| rest.len() < longer.len()) {
                    best = Some((base.clone(), rest));
                }
            }
        }
        best.map(|(base, rest)| base + rest)
    }

    fn url(&self, text: String, key: &'static str, value: &str) -> Url {
        let location = match gix::url::parse(text.as_bytes().as_bstr()) {
            Ok(url) if url.scheme == Scheme::File => Location::Folder(self.folder(&url.path)),
            Ok(url) if url.host().is_some() => Location::Host(Box::new(url)),
            _ => Location::Opaque,
        };
        Url { text, setting: (key, value.into()), location }
    }

    /// As for git, a path starts at the checkout's top, and may leave out `.git`.
    fn folder(&self, path: &[u8]) -> PathBuf {
        let top = self.work_dir.as_deref().unwrap_or(&self.git_dir);
        let ending = |end: &str| top.join(os::path_from_bytes(&[path, end.as_bytes()].concat()));
        let found = ["/.git", "", ".git"].iter().find_map(|end| ending(end).canonicalize().ok());
        found.unwrap_or_else(|| ending(""))
    }

    /// As for git, a bundle is known by its first line.
    pub fn is_bundle(&self, url: &Url) -> bool {
        let Location::Folder(path) = &url.location else { return false };
        let mut start = [0; 16];
        path.is_file()
            && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && start.ends_with(b" git bundle\n")
    }
}
