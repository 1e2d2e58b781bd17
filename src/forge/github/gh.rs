//! Requests by way of the user's `gh`, so that their login applies and no token passes through us.

use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::error::Fault;
use crate::forge::api::{Reply, Transport, unreachable};
use crate::git::{self, ByteSlice};
use crate::os::{Cancellation, Child, Ending, Stream};
use crate::{Error, Result};

const LOG_IN: &str = "run `gh auth login`, or set GH_TOKEN";
const NOT_LOGGED_IN: i32 = 4;

pub struct Gh {
    pub host: String,
    pub limit: Duration,
    pub cancellation: Cancellation,
}

impl Transport for Gh {
    fn send(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Reply> {
        let mut command = Command::new("gh");
        command.args(["api", "--include", "--hostname", &self.host, "--method", method, path]);
        command.args(body.iter().flat_map(|_| ["--input", "-"]));
        // Each would change what it prints.
        for name in ["GH_DEBUG", "DEBUG", "GH_FORCE_TTY", "CLICOLOR_FORCE"] {
            command.env_remove(name);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = Child {
            input: body.map(Value::to_string).unwrap_or_default().into_bytes(),
            time_limit: Some(self.limit),
            cancellation: Some(self.cancellation.clone()),
            ..Child::default()
        };
        let (mut out, mut err) = (Vec::new(), Vec::new());
        let ending = child.run(command, &mut |stream, chunk| match stream {
            Stream::Out => out.extend_from_slice(chunk),
            Stream::Err => err.extend_from_slice(chunk),
        });
        match ending {
            Err(error) => Err(self.fault(
                format!("is reached through `gh`, which cannot be run: {error}"),
                "install the GitHub CLI, and run `gh auth login`",
            )),
            Ok(Ending::Cancelled) => Err(git::Error::Cancelled.into()),
            Ok(Ending::TimedOut) => Err(unreachable(&self.host, "it did not answer in time")),
            Ok(ending) if ending.exit_code() == NOT_LOGGED_IN => {
                Err(self.fault("does not know you, since `gh` is not logged in".into(), LOG_IN))
            }
            Ok(_) => parse(&out).ok_or_else(|| unreachable(&self.host, err.to_str_lossy())),
        }
    }

    fn login_hint(&self) -> &'static str {
        LOG_IN
    }
}

impl Gh {
    fn fault(&self, reason: String, hint: &'static str) -> Error {
        Fault::Forge { host: self.host.clone(), reason, hint }.into()
    }
}

/// What `gh api --include` prints: a status line, the headers, an empty line and the body.
fn parse(printed: &[u8]) -> Option<Reply> {
    let (head, body) = printed.split_once_str("\r\n\r\n")?;
    let mut lines = head.to_str().ok()?.lines();
    let status = lines.next()?.split(' ').nth(1)?.parse().ok()?;
    let headers = lines.filter_map(|line| line.split_once(": "));
    let headers = headers.map(|(name, value)| (name.to_lowercase(), value.into())).collect();
    Some(Reply { status, headers, body: body.into() })
}
