//! Paths, which git keeps as bytes.

use std::fmt;

use base64::Engine as _;
use serde::{Serialize, Serializer};

/// A path that need not be UTF-8. It displays and serialises with replacement characters; in
/// JSON, such a path has its exact bytes beside it under a key that ends in `_base64`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GitPath(Vec<u8>);

impl GitPath {
    pub(crate) fn new(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }

    /// The exact bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The lossless form, where the usual one is lossy.
    pub(crate) fn base64(&self) -> Option<String> {
        std::str::from_utf8(&self.0)
            .is_err()
            .then(|| base64::prelude::BASE64_STANDARD.encode(&self.0))
    }
}

impl fmt::Display for GitPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        String::from_utf8_lossy(&self.0).fmt(f)
    }
}

impl Serialize for GitPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
