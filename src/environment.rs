//! What the library is told about the process that it runs in.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::SystemTime;

use uuid::Uuid;

use crate::git::{self, Overrides, OwnNames};
use crate::host::Host;
use crate::model::attempt::{Mark, Role};
use crate::model::{EventId, Refusal, TaskId, Timestamp, secrets};
use crate::os::{Brand, Cancellation};

const OWN_NAMES: OwnNames =
    OwnNames { folder: "workit", fsync_key: "workit.fsync", temporary_prefix: "workit-" };

/// Identity, clock and randomness. The default takes nothing from the process's variables but
/// what git's own configuration files do.
#[derive(Clone)]
#[non_exhaustive]
pub struct Environment {
    /// The author's name, in place of git's `user.name`.
    pub name: Option<String>,
    /// The author's email address, in place of git's `user.email`.
    pub email: Option<String>,
    /// The program that hosts the agent.
    pub host: Option<String>,
    /// The host's session.
    pub session: Option<String>,
    /// One agent within the session.
    pub agent: Option<String>,
    /// Whether someone is at a terminal, to answer git's prompts for credentials.
    pub interactive: bool,
    /// The wall clock.
    pub clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    /// The source of ids.
    pub random: Arc<dyn Fn() -> [u8; 16] + Send + Sync>,
    /// Ends what the handle is doing with [`crate::Code::Cancelled`]: a sync, an import, a review,
    /// a check, or a wait for a lock or the index. As after a kill, a write may have been made.
    pub cancellation: Cancellation,
    /// Told in a sentence when a write has masked a secret. An import says so in its warnings.
    pub on_masked: Arc<dyn Fn(&str) + Send + Sync>,
    git: Overrides,
    /// The token of the `lock` inside whose command we run.
    pub(crate) held_lock: Option<String>,
    /// Whether we run inside a check that counts against `workit.jobs`.
    pub(crate) is_in_job: bool,
    /// What the process has from whoever started it.
    pub(crate) brand: Option<Brand>,
    /// Whether it is a run that acts in its agent's name, and not the agent.
    pub(crate) is_runner: bool,
}

impl Default for Environment {
    fn default() -> Self {
        Self {
            name: None,
            email: None,
            host: None,
            session: None,
            agent: None,
            interactive: false,
            clock: Arc::new(|| SystemTime::now().into()),
            random: Arc::new(|| Uuid::new_v4().into_bytes()),
            cancellation: Cancellation::default(),
            on_masked: Arc::new(|_| {}),
            git: Overrides::default(),
            held_lock: None,
            is_in_job: false,
            brand: None,
            is_runner: false,
        }
    }
}

impl Environment {
    /// What a git subcommand obeys: `GIT_DIR`, `git -c`, `GIT_AUTHOR_NAME` and their kin, and
    /// `WORKIT_HOST`, `WORKIT_SESSION_ID` and `WORKIT_AGENT_ID`. With no session among them, it is
    /// that of the [`Host`] in whose shell the process runs.
    pub fn from_process() -> Self {
        let variable = |name: &str| std::env::var_os(name);
        let text = |name: &str| {
            variable(name)
                .and_then(|value: OsString| value.into_string().ok())
                .filter(|value| !value.is_empty())
        };
        let offset =
            text("WORKIT_CLOCK_OFFSET_MS").and_then(|millis| millis.parse().ok()).unwrap_or(0);
        let (named_host, named_session) = (text("WORKIT_HOST"), text("WORKIT_SESSION_ID"));
        // A host that was started in another's shell has that one's variables too.
        let named = named_host.as_deref().and_then(Host::named);
        let is_meant =
            |(host, _): &(Host, _)| named_session.is_none() && named.is_none_or(|it| it == *host);
        let (host, session) = Host::of_shell(text).filter(is_meant).unzip();
        Self {
            name: text("GIT_AUTHOR_NAME"),
            email: text("GIT_AUTHOR_EMAIL"),
            host: named_host.or(host.map(|host| host.name().into())),
            session: named_session.or(session.flatten()),
            agent: text("WORKIT_AGENT_ID"),
            clock: Arc::new(move || Timestamp::from(SystemTime::now()).plus_millis(offset)),
            git: Overrides::from_variables(variable),
            held_lock: text("WORKIT_LOCK"),
            is_in_job: text("WORKIT_JOB").is_some(),
            brand: Brand::of_process(),
            ..Self::default()
        }
    }

    /// Its role and its task, if it is an agent that a run has started.
    pub(crate) fn mark(&self) -> Option<Mark> {
        Role::marked_by(self.agent.as_deref(), self.session.as_deref()).filter(|_| !self.is_runner)
    }

    pub(crate) fn expect_outside_run(&self, action: &str) -> Result<(), Refusal> {
        self.mark().map_or(Ok(()), |_| Err(Refusal::InRun { action: action.into() }))
    }

    pub(crate) fn with_cancellation(&self, cancellation: Cancellation) -> Self {
        Self { cancellation, ..self.clone() }
    }

    /// `GIT_DIR` and its kin speak of the repository that the process was started in.
    pub(crate) fn for_another_repository(&self) -> Self {
        Self { git: Overrides::default(), ..self.clone() }
    }

    pub(crate) fn git(&self) -> Overrides {
        let cancellation = self.cancellation.clone();
        Overrides { cancellation, own_names: Some(OWN_NAMES), ..self.git.clone() }
    }

    pub(crate) fn check_cancelled(&self) -> git::Result<()> {
        if self.cancellation.is_cancelled() { Err(git::Error::Cancelled) } else { Ok(()) }
    }

    pub(crate) fn tell_of_masking(&self) {
        (self.on_masked)(secrets::NOTICE);
    }

    pub(crate) fn now(&self) -> Timestamp {
        (self.clock)()
    }

    pub(crate) fn new_task_id(&self) -> TaskId {
        TaskId::from_bytes(self.new_uuid().into_bytes())
    }

    pub(crate) fn new_event_id(&self) -> EventId {
        EventId::from_bytes(self.new_uuid().into_bytes())
    }

    pub(crate) fn new_uuid(&self) -> Uuid {
        uuid::Builder::from_random_bytes((self.random)()).into_uuid()
    }
}
