//! Where a repository is on the web. Only git's own config has a say, and no committed file.

use gix::url::Scheme;

use crate::git::{ByteSlice, Repo};
use crate::{Error, Result};

const KEY: &str = "workit.forge.url";

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub host: String,
    /// The site's front page, with no slash at the end.
    pub site: String,
    pub owner: String,
    pub name: String,
    /// What git would look up a password for. It may hold one.
    pub for_credentials: String,
}

impl Address {
    pub fn of(repo: &Repo, remote: &str) -> Result<Self> {
        let (url, what) = match repo.config.string(KEY).filter(|it| !it.is_empty()) {
            Some(url) => (url, KEY.to_owned()),
            None => (repo.urls(remote).fetch.as_str().into(), format!("the remote {remote}")),
        };
        Self::parse(&url).ok_or_else(|| {
            Error::invalid(
                format!("{what} does not say which host has the pull requests"),
                format!("run `git config {KEY} https://HOST/OWNER/NAME`"),
            )
        })
    }

    fn parse(text: &str) -> Option<Self> {
        let url = gix::url::parse(text.as_bytes().as_bstr())
            .ok()
            .filter(|_| !text.contains(char::is_control))?;
        let host = url.host()?.to_lowercase();
        let path = url.path.to_str().ok()?.trim_matches('/');
        let (rest, name) = path.strip_suffix(".git").unwrap_or(path).rsplit_once('/')?;
        let (folder, owner) = rest.split_at(rest.rfind('/').map_or(0, |at| at + 1));
        let is_web = matches!(url.scheme, Scheme::Http | Scheme::Https);
        let site = match (is_web, url.port) {
            (true, Some(port)) => format!("{}://{host}:{port}/{folder}", url.scheme.as_str()),
            (true, None) => format!("{}://{host}/{folder}", url.scheme.as_str()),
            (false, _) => format!("https://{host}"),
        };
        let site = site.trim_end_matches('/').to_owned();
        let for_credentials = if is_web { text.into() } else { format!("{site}/{owner}/{name}") };
        Some(Self { host, site, owner: owner.into(), name: name.into(), for_credentials })
    }

    /// The repository's part of a path in an API.
    pub fn path(&self) -> String {
        format!("repos/{}/{}", escape(&self.owner), escape(&self.name))
    }
}

/// As one segment of a path.
pub fn escape(name: &str) -> impl std::fmt::Display {
    const ESCAPED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    percent_encoding::utf8_percent_encode(name, ESCAPED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_site_is_the_remotes_own_host() {
        let table = [
            ("https://github.com/o/r.git", Some("https://github.com repos/o/r")),
            ("git@GitHub.com:o/r.js.git", Some("https://github.com repos/o/r.js")),
            ("ssh://git@host:2222/o/r", Some("https://host repos/o/r")),
            ("http://me:secret@host:3000/git/o/r/", Some("http://host:3000/git repos/o/r")),
            ("https://host/r", None),
            ("../origin.git", None),
            ("/srv/o/r.git", None),
        ];
        for (url, expected) in table {
            let found = Address::parse(url).map(|it| format!("{} {}", it.site, it.path()));
            assert_eq!(found.as_deref(), expected, "{url}");
        }
    }
}
