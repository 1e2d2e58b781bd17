//! Ending all that a child has started, even if we die first by `SIGKILL`, which no handler sees.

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
    pub(super) fn guard(leader: &mut Command, finds_strays: bool) -> io::Result<Self> {
        let lister = if finds_strays { mark(leader) } else { ":".into() };
        let (reader, mut writer) = io::pipe()?;
        let mut command = shell(&format!("marked() {{ {lister}; }}{SCRIPT}"));
        command.process_group(0).stdin(reader).stdout(Stdio::null()).stderr(Stdio::null());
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

/// Gives `leader` a mark that all its descendants inherit, and returns a script that lists them.
///
/// The mark is a huge limit on file locks, which Linux does not enforce. Unlike a variable or a
/// session, that outlasts both `env -i` and `setsid`.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "as for `guard`")]
fn mark(leader: &mut Command) -> String {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let mark = (uuid::Uuid::new_v4().as_u64_pair().1 >> 4) | (1 << 60);
    let limit = Rlimit { current: Some(mark), ..getrlimit(Resource::Locks) };
    // Under a lower hard limit, only the process group can be ended.
    let set = move || setrlimit(Resource::Locks, limit).or(Ok(()));
    // SAFETY: the closure makes one async-signal-safe system call and allocates nothing.
    unsafe { leader.pre_exec(set) };
    format!(
        "command -p grep -ls '^Max file locks  *{mark} ' /proc/[0-9]*/limits | command -p cut -d/ -f3"
    )
}

#[cfg(not(target_os = "linux"))]
fn mark(leader: &mut Command) -> String {
    let name = format!("WORKIT_RUN_{}", uuid::Uuid::new_v4().simple());
    leader.env(&name, "1");
    format!("/bin/ps -axEww -o pid= -o command= | /usr/bin/awk '/ {name}[=]/ {{ print $1 }}'")
}
