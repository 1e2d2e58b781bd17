//! A failure as a front end reports it.

use std::io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem, StorageFull};

use git_workit::{Code, Facts};
use serde::Serialize;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug, Serialize)]
pub struct Failure {
    pub code: Code,
    pub message: String,
    pub hint: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub facts: Option<Box<Facts>>,
}

impl Failure {
    pub fn new(code: Code, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: hint.into(), facts: None }
    }

    pub fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(Code::InvalidInput, message, hint)
    }

    /// For a file that the user named.
    pub fn file(action: &str, path: &std::path::Path, error: &std::io::Error) -> Self {
        let code = match error.kind() {
            PermissionDenied | ReadOnlyFilesystem if action == "write" => Code::ReadOnly,
            StorageFull => Code::Storage,
            _ => Code::InvalidInput,
        };
        Self::new(
            code,
            format!("cannot {action} {}: {error}", path.display()),
            "check the path and its permissions",
        )
    }
}

impl From<git_workit::Error> for Failure {
    fn from(error: git_workit::Error) -> Self {
        let facts = error.facts().map(Box::new);
        Self { facts, ..Self::new(error.code(), error.to_string(), error.hint()) }
    }
}
