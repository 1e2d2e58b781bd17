//! Ending all that a child has started, even if we die first by `SIGKILL`, which no handler sees.

use std::fs::File;
use std::io::{self, Write as _};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use super::unix::shell;

/// The second `read` returns at our word, or when our end closes. TERM first lets git drop its
/// locks. The rounds catch what is started meanwhile. The watchdog of a check that runs inside
/// another has little time.
const SCRIPT: &str = r#"
end() {
    for signal; do
        found=
        for id in -$group $(marked); do kill -s $signal -- $id && found=1; done
        test -n "$found" || exit
        sleep 0.05
    done
    exit
}
read group || exit
trap 'end KILL KILL' TERM
read _
end TERM 0 0 0 KILL KILL KILL"#;

/// A process that waits beside a child, which leads a process group.
pub(super) struct Watchdog {
    process: std::process::Child,
    pipe: io::PipeWriter,
}

impl Watchdog {
    /// It starts first, and the child gives it its own id before it runs anything. Started
    /// afterwards, it would miss a kill that came in between.
    #[allow(unsafe_code, reason = "std has no safe way to write between fork and exec")]
    pub(super) fn guard(
        leader: &mut Command,
        brand: Option<Brand>,
        lock: Option<&File>,
    ) -> io::Result<Self> {
        let lister = brand.map_or(":".into(), |brand| brand.put_on(leader));
        let lock = lock.map(File::try_clone).transpose()?.map_or(Stdio::null(), Stdio::from);
        let (reader, mut writer) = io::pipe()?;
        let mut command = shell(&format!("marked() {{ {lister}; }}{SCRIPT}"));
        command.process_group(0).stdin(reader).stdout(lock).stderr(Stdio::null());
        let watchdog = Self { process: command.spawn()?, pipe: writer.try_clone()? };
        // SAFETY: formatting a number into a pipe makes only `write` calls, and allocates nothing.
        unsafe { leader.pre_exec(move || writeln!(writer, "{}", std::process::id())) };
        Ok(watchdog)
    }

    /// Ends what the child has left running, and waits for that.
    pub(super) fn sweep(mut self) -> io::Result<()> {
        // It has gone already if the child ended it.
        let _ = writeln!(self.pipe);
        self.process.wait().map(drop)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// A process group for many children, which is ended if we die.
///
/// To have the system end each child takes a `fork`, and with many threads that costs more than a
/// short git command does. To join a group does not.
#[derive(Debug)]
pub struct Nursery(std::process::Child);

impl Nursery {
    pub fn new() -> io::Result<Self> {
        let mut command = shell("read _; kill -s TERM 0");
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn().map(Self)
    }

    pub(super) fn admit(&self, command: &mut Command) {
        command.process_group(self.0.id().cast_signed());
    }
}

/// It also ends what the children have left, such as the hook of a git that was cancelled.
impl Drop for Nursery {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        let _ = self.0.wait();
    }
}

/// What a process passes on to all that descend from it.
///
/// On Linux it is a huge limit on file locks, which the system does not enforce. Unlike a variable
/// or a session, that outlasts both `env -i` and `setsid`. Elsewhere it is a variable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Brand(u64);

impl std::fmt::Display for Brand {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl Brand {
    const SIGN: u64 = 1 << 60;

    pub fn random() -> Self {
        Self((uuid::Uuid::new_v4().as_u64_pair().1 >> 4) | Self::SIGN)
    }
}

#[cfg(target_os = "linux")]
impl Brand {
    pub fn of_process() -> Option<Self> {
        let limit = rustix::process::getrlimit(rustix::process::Resource::Locks).current;
        limit.filter(|it| it & Self::SIGN != 0).map(Self)
    }

    /// Returns a script that lists the processes that have it.
    #[allow(unsafe_code, reason = "as for `guard`")]
    fn put_on(self, leader: &mut Command) -> String {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let limit = Rlimit { current: Some(self.0), ..getrlimit(Resource::Locks) };
        // Under a lower hard limit, only the process group can be ended.
        let set = move || setrlimit(Resource::Locks, limit).or(Ok(()));
        // SAFETY: the closure makes one async-signal-safe system call and allocates nothing.
        unsafe { leader.pre_exec(set) };
        format!(
            "command -p grep -ls '^Max file locks  *{self} ' /proc/[0-9]*/limits | command -p cut -d/ -f3"
        )
    }
}

#[cfg(not(target_os = "linux"))]
impl Brand {
    pub fn of_process() -> Option<Self> {
        std::env::var("WORKIT_BRAND").ok()?.parse().ok().map(Self)
    }

    fn put_on(self, leader: &mut Command) -> String {
        // A name of its own outlasts the brand of a check that runs inside.
        let name = format!("WORKIT_BRAND_{self}");
        leader.env("WORKIT_BRAND", self.to_string()).env(&name, "1");
        format!("/bin/ps -axEww -o pid= -o command= | /usr/bin/awk '/ {name}[=]/ {{ print $1 }}'")
    }
}
