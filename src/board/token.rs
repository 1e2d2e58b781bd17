//! The random token that every address of a served board begins with.
//!
//! It is in the path and in no cookie, since a browser sends cookies to every port of a host.

use git_workit::Environment;
use sha2::{Digest, Sha256};

pub struct Token(String);

impl Token {
    pub fn new(environment: &Environment) -> Self {
        Self(format!("{:032x}", u128::from_be_bytes((environment.random)())))
    }

    /// The path of the first page.
    pub fn root(&self) -> String {
        format!("/{}/", self.0)
    }

    /// What follows the root in `path`, if that has the token.
    pub fn admit<'a>(&self, path: &'a str) -> Option<&'a str> {
        let path = path.strip_prefix('/')?;
        let (given, rest) = path.split_once('/').unwrap_or((path, ""));
        // By their digests, so that the time that it takes says nothing of the token.
        (Sha256::digest(given) == Sha256::digest(&self.0)).then_some(rest)
    }
}
