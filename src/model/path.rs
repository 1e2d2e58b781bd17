//! Paths, which git keeps as bytes.

use std::fmt;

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

/// For `#[serde(flatten, serialize_with)]`: a field of paths under its own name, and where one of
/// them is not UTF-8, the same in base64 under a second key.
pub mod lossless {
    use base64::prelude::{BASE64_STANDARD, Engine as _};
    use serde::ser::SerializeMap;
    use serde::{Serialize, Serializer};

    use super::GitPath;

    pub trait Paths: Serialize {
        fn are_utf8(&self) -> bool;
        fn base64(&self) -> impl Serialize;
    }

    impl Paths for GitPath {
        fn are_utf8(&self) -> bool {
            str::from_utf8(&self.0).is_ok()
        }
        fn base64(&self) -> impl Serialize {
            BASE64_STANDARD.encode(&self.0)
        }
    }

    impl Paths for Option<GitPath> {
        fn are_utf8(&self) -> bool {
            self.iter().all(Paths::are_utf8)
        }
        fn base64(&self) -> impl Serialize {
            self.as_ref().map(Paths::base64)
        }
    }

    impl Paths for Vec<GitPath> {
        fn are_utf8(&self) -> bool {
            self.iter().all(Paths::are_utf8)
        }
        fn base64(&self) -> impl Serialize {
            Vec::from_iter(self.iter().map(Paths::base64))
        }
    }

    macro_rules! fields {
        ($($name:ident),*) => {$(
            pub fn $name<S: Serializer>(paths: &impl Paths, out: S) -> Result<S::Ok, S::Error> {
                let mut map = out.serialize_map(None)?;
                map.serialize_entry(stringify!($name), paths)?;
                if !paths.are_utf8() {
                    map.serialize_entry(concat!(stringify!($name), "_base64"), &paths.base64())?;
                }
                map.end()
            }
        )*};
    }

    fields!(
        path,
        from,
        files,
        uncommitted,
        conflicts,
        worktree,
        project_path,
        claimed,
        partly_claimed,
        unclaimed
    );
}
