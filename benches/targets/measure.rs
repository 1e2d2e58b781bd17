//! Runs two sides in turn, so that both meet the same machine.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use crate::Result;
use crate::process::{self, Process};

const MOST_ROUNDS: usize = 301;

/// One round of one side. Only what it passes to the meter counts.
pub type Side = Box<dyn FnMut(&mut Meter) -> Result>;

pub struct Trial {
    pub ours: Side,
    pub baseline: Side,
}

pub struct Outcome {
    pub ours: Duration,
    pub baseline: Duration,
    /// The largest resident set among our processes.
    pub peak_bytes: Option<u64>,
}

pub fn side(round: impl FnMut(&mut Meter) -> Result + 'static) -> Side {
    Box::new(round)
}

/// A side that is these processes, one after another.
pub fn timed(processes: impl IntoIterator<Item = Process>) -> Side {
    let processes: Vec<_> = processes.into_iter().collect();
    side(move |meter| processes.iter().try_for_each(|process| meter.run(process).map(drop)))
}

/// Runs `work` on so many threads, and fails if any does.
pub fn at_once(threads: usize, work: impl Fn() -> Result + Sync) -> Result {
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..threads).map(|_| scope.spawn(&work)).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("it never panics"))
    })
}

#[derive(Default)]
pub struct Meter {
    elapsed: Duration,
    gauge: Option<Gauge>,
}

impl Meter {
    pub fn run(&mut self, process: &Process) -> Result<Vec<u8>> {
        let process = self.watch(process);
        self.time(|| process.run())
    }

    /// The process, with its memory recorded if this is the round for that.
    pub fn watch(&self, process: &Process) -> Process {
        self.gauge.as_ref().map_or_else(|| process.clone(), |gauge| gauge.watch(process))
    }

    /// For a time that is not the clock's.
    pub fn count(&mut self, time: Duration) {
        self.elapsed += time;
    }

    pub fn time<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let answer = work();
        self.elapsed += start.elapsed();
        answer
    }
}

/// A child's peak starts at the size of its parent, so a small go-between has to start it.
struct Gauge {
    gnu_time: PathBuf,
    readings: NamedTempFile,
}

impl Gauge {
    fn new() -> Option<Self> {
        let is_gnu = |program: &PathBuf| {
            Command::new(program).arg("--version").output().is_ok_and(|said| said.status.success())
        };
        let gnu_time = ["gtime", "time"].into_iter().filter_map(process::find).find(is_gnu)?;
        Some(Self { gnu_time, readings: NamedTempFile::new().ok()? })
    }

    fn watch(&self, process: &Process) -> Process {
        let [format, append, output] = ["--format=%M", "--append", "--output"].map(AsRef::as_ref);
        process.under(&self.gnu_time, &[format, append, output, self.readings.path().as_ref()])
    }

    fn peak_bytes(self) -> Option<u64> {
        let readings = fs::read_to_string(self.readings.path()).ok()?;
        readings.lines().filter_map(|kib| kib.parse::<u64>().ok()).max().map(|kib| kib * 1024)
    }
}

pub fn compare(Trial { mut ours, mut baseline }: Trial) -> Result<Outcome> {
    let mut baseline =
        side(move |meter| baseline(meter).map_err(|error| format!("baseline: {error}").into()));

    // The first round warms the caches and reads the memory. Its times are dropped.
    let mut first = Meter { gauge: Gauge::new(), ..Meter::default() };
    ours(&mut first)?;
    round(&mut baseline)?;

    let (start, mut our_times, mut baseline_times) = (Instant::now(), Vec::new(), Vec::new());
    while !is_enough(our_times.len(), start.elapsed()) {
        our_times.push(round(&mut ours)?);
        baseline_times.push(round(&mut baseline)?);
    }
    Ok(Outcome {
        ours: median(our_times),
        baseline: median(baseline_times),
        peak_bytes: first.gauge.and_then(Gauge::peak_bytes),
    })
}

fn round(side: &mut Side) -> Result<Duration> {
    let mut meter = Meter::default();
    side(&mut meter)?;
    Ok(meter.elapsed)
}

/// Slow work varies less, and gets fewer rounds. The count is odd, so the median is a real run.
fn is_enough(rounds: usize, spent: Duration) -> bool {
    match rounds {
        1 => spent > Duration::from_secs(10),
        _ => rounds % 2 == 1 && (rounds >= MOST_ROUNDS || spent > Duration::from_secs(6)),
    }
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
