//! Runs a child to its end, under limits, and always reaps it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use super::Cancellation;
use super::unix::{Signal, prepare, terminate};
use super::watchdog::{Brand, Watchdog};

const TICK: Duration = Duration::from_millis(20);
/// How long a child that was asked to end may take to clean up.
const GRACE: Duration = Duration::from_secs(2);
/// How long output is still read after the child's end, from pipes that a stray holds open.
const DRAIN: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

#[derive(Clone, Copy, Debug)]
pub enum Ending {
    Exited(ExitStatus),
    TimedOut,
    Cancelled,
}

impl Ending {
    /// What a shell, or `timeout`, would report.
    pub fn exit_code(&self) -> i32 {
        match self {
            Self::Exited(status) => super::exit_code(*status),
            Self::TimedOut => 124,
            Self::Cancelled => 130,
        }
    }
}

/// How to supervise a command. Those of its streams that are piped are fed and read.
#[derive(Default)]
pub struct Child<'a> {
    pub input: Vec<u8>,
    pub time_limit: Option<Duration>,
    /// A limit that starts again at each piece of output.
    pub silence_limit: Option<Duration>,
    /// Ends this child alone.
    pub cancel: Option<&'a AtomicBool>,
    /// Ends all that the caller is doing.
    pub cancellation: Option<Cancellation>,
    /// Run it with no terminal, in a process group that a limit or our death ends as a whole.
    pub detach: bool,
    /// With `detach`, also end all that it leaves running, in any process group, however it ends.
    /// They are known by this.
    pub end_strays: Option<Brand>,
    /// With `detach`, a lock that outlasts our death until they have ended.
    pub lock: Option<&'a File>,
    /// Ask it to end as Ctrl-C would.
    pub interrupts: bool,
    /// Run it in a session of its own, and let it finish even if we are killed.
    pub outlives_us: bool,
}

impl Child<'_> {
    pub fn run(
        mut self,
        mut command: Command,
        output: &mut dyn FnMut(Stream, &[u8]),
    ) -> io::Result<Ending> {
        let has_own_session = self.detach || self.outlives_us;
        match self.cancellation.as_ref().and_then(|it| it.nursery.as_ref()) {
            Some(nursery) if !has_own_session => nursery.admit(&mut command),
            _ => prepare(&mut command, has_own_session, !self.outlives_us),
        }
        let watchdog =
            self.detach.then(|| Watchdog::guard(&mut command, self.end_strays, self.lock));
        let watchdog = watchdog.transpose()?;
        let mut child = command.spawn()?;
        // Writing all input before reading any output deadlocks once both pipes are full.
        if let Some(mut stdin) = child.stdin.take() {
            let input = std::mem::take(&mut self.input);
            // A child that stops reading has failed, and its stderr says more than a broken pipe.
            thread::spawn(move || stdin.write_all(&input));
        }
        let (sender, chunks) = mpsc::sync_channel(16);
        forward(child.stdout.take(), Stream::Out, sender.clone());
        forward(child.stderr.take(), Stream::Err, sender);

        let started = Instant::now();
        let mut heard = started;
        let mut stopping: Option<(Ending, Instant)> = None;
        let mut pause = Duration::from_micros(50);
        let status = loop {
            match chunks.recv_timeout(TICK) {
                Ok((stream, chunk)) => {
                    output(stream, &chunk);
                    heard = Instant::now();
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    thread::sleep(pause);
                    pause = TICK.min(pause * 2);
                }
            }
            if let Some(status) = child.try_wait()? {
                break status;
            }
            match stopping {
                Some((_, since)) if since.elapsed() > GRACE => {
                    terminate(&child, self.detach, Signal::KILL)
                }
                Some(_) => {}
                None => {
                    stopping = self.reason_to_stop(started, heard).map(|why| (why, Instant::now()));
                    if stopping.is_some() {
                        terminate(
                            &child,
                            self.detach,
                            if self.interrupts { Signal::INT } else { Signal::TERM },
                        );
                    }
                }
            }
        };
        if self.detach && (self.end_strays.is_some() || stopping.is_some()) {
            terminate(&child, true, Signal::KILL);
        }
        watchdog.filter(|_| self.end_strays.is_some()).map(Watchdog::sweep).transpose()?;
        let mut patience = DRAIN;
        loop {
            let waiting = Instant::now();
            let Ok((stream, chunk)) = chunks.recv_timeout(patience) else { break };
            patience = patience.saturating_sub(waiting.elapsed());
            output(stream, &chunk);
        }
        // Ctrl-C reaches a child in our own group directly, and may end it before we look.
        let cancelled = self.is_cancelled().then_some(Ending::Cancelled);
        Ok(stopping.map(|(why, _)| why).or(cancelled).unwrap_or(Ending::Exited(status)))
    }

    fn is_cancelled(&self) -> bool {
        self.cancel.is_some_and(|flag| flag.load(Ordering::Relaxed))
            || self.cancellation.as_ref().is_some_and(Cancellation::is_cancelled)
    }

    fn reason_to_stop(&self, started: Instant, heard: Instant) -> Option<Ending> {
        let over =
            |limit: Option<Duration>, since: Instant| limit.is_some_and(|l| since.elapsed() > l);
        if self.is_cancelled() {
            return Some(Ending::Cancelled);
        }
        (over(self.time_limit, started) || over(self.silence_limit, heard))
            .then_some(Ending::TimedOut)
    }
}

fn forward(
    pipe: Option<impl Read + Send + 'static>,
    stream: Stream,
    sender: SyncSender<(Stream, Vec<u8>)>,
) {
    let Some(mut pipe) = pipe else { return };
    thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        loop {
            match pipe.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(size @ 1..) if sender.send((stream, buffer[..size].to_vec())).is_ok() => {}
                _ => return,
            }
        }
    });
}
