//! All that a port to another system has to supply.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus};

use rustix::process::Pid;
pub(super) use rustix::process::Signal;

use super::OrLog as _;

/// A path at which there is never anything to read or run.
pub const NOWHERE: &str = "/dev/null";

pub fn path_from_bytes(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub fn bytes_of(name: &(impl AsRef<OsStr> + ?Sized)) -> &[u8] {
    name.as_ref().as_bytes()
}

/// Equal for two names of one file.
pub fn file_id(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

/// When the file's content last changed, and when its inode did, in seconds and nanoseconds.
pub fn change_times(metadata: &Metadata) -> [(i64, i64); 2] {
    [(metadata.mtime(), metadata.mtime_nsec()), (metadata.ctime(), metadata.ctime_nsec())]
}

pub fn is_executable(metadata: &Metadata) -> bool {
    metadata.mode() & 0o100 != 0
}

pub fn make_executable(path: &Path) -> io::Result<()> {
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755))
}

/// Makes a folder, and those above it, that no other user can enter.
pub fn create_private_dirs(dir: &Path) -> io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(dir)
}

/// Copies a file with its mode, or a symbolic link as a link, over whatever file is at `to`.
pub fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    super::remove_if_present(to)?;
    match from.read_link() {
        Ok(target) => link(&target, to),
        Err(_) => std::fs::copy(from, to).map(drop),
    }
}

pub fn link(target: &Path, name: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, name)
}

/// Lets the owner remove all that is in `dir`. Some tools leave their folders read-only.
pub fn make_removable(dir: &Path) {
    let mut pending = vec![dir.to_owned()];
    while let Some(dir) = pending.pop() {
        let Some(folder) = dir.symlink_metadata().ok().filter(Metadata::is_dir) else { continue };
        if folder.mode() & 0o700 != 0o700 {
            let open = std::fs::Permissions::from_mode(folder.mode() | 0o700);
            std::fs::set_permissions(&dir, open).or_log("opening a folder up");
        }
        let entries = dir.read_dir().into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir()));
        pending.extend(folders.map(|entry| entry.path()));
    }
}

/// Whether the disk that holds `path` has next to no room left.
pub fn is_full(path: &Path) -> bool {
    rustix::fs::statvfs(path).is_ok_and(|disk| {
        disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < 64 << 10
    })
}

/// Makes a rename or a new name in `dir` survive a power cut.
pub fn sync_dir(dir: &Path) -> io::Result<()> {
    match File::open(dir)?.sync_all() {
        // Some network file systems cannot, and need not.
        Err(error)
            if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) =>
        {
            Ok(())
        }
        result => result,
    }
}

/// The code that a shell would report.
pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}

/// A command that runs `script` in the system's shell, as git runs an editor or a pager.
pub fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "sh"]);
    command
}

/// With `detach` the child leads a session of its own, which has no terminal to prompt on and can
/// be signalled as a whole.
#[allow(unsafe_code, reason = "std has no safe way to run a system call between fork and exec")]
pub(super) fn prepare(command: &mut Command, detach: bool, ends_with_us: bool) {
    let prepare = move || {
        if detach {
            rustix::process::setsid()?;
        }
        if ends_with_us { end_with_parent() } else { Ok(()) }
    };
    // SAFETY: the closure makes two async-signal-safe system calls and allocates nothing.
    unsafe { command.pre_exec(prepare) };
}

#[cfg(target_os = "linux")]
fn end_with_parent() -> io::Result<()> {
    Ok(rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?)
}

/// Only Linux can. Elsewhere, a child that has no watchdog outlives a kill of ours.
#[cfg(not(target_os = "linux"))]
fn end_with_parent() -> io::Result<()> {
    Ok(())
}

/// Signals a child, or its whole group.
pub(super) fn terminate(child: &std::process::Child, whole_group: bool, signal: Signal) {
    let pid = Pid::from_child(child);
    let _ = match whole_group {
        true => rustix::process::kill_process_group(pid, signal),
        false => rustix::process::kill_process(pid, signal),
    };
}

/// The SQLite file layer that takes no locks of its own.
pub const SQLITE_WITHOUT_LOCKS: &str = "unix-none";

/// Names the processes whose ids this one can see: those of its machine, or of its sandbox.
pub fn process_space() -> String {
    let namespace = std::fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    format!("{} {}", rustix::system::uname().nodename().to_string_lossy(), namespace.display())
}

pub fn is_running(process: u32) -> bool {
    let pid = i32::try_from(process).ok().and_then(Pid::from_raw);
    pid.is_some_and(|pid| rustix::process::test_kill_process(pid) != Err(rustix::io::Errno::SRCH))
}
