//! Targets, and the table that sets each outcome beside its own.

use std::time::Duration;

use crate::Result;
use crate::measure::Outcome;
use crate::rows::Row;

pub const HEADER: &str = "\
| Work | Ours | Baseline | Ratio | Target | Result | Peak memory |
|---|--:|---|--:|---|---|--:|";

const MEGABYTE: u64 = 1_000_000;
const ERROR_CHARS: usize = 160;

/// An upper bound on our side.
#[derive(Clone, Copy)]
pub enum Target {
    Ratio(f64),
    Time(Duration),
    Megabytes(u64),
}

impl Target {
    fn label(self) -> String {
        match self {
            Self::Ratio(most) => format!("≤ {}×", (most * 100.0).round() / 100.0),
            Self::Time(most) => format!("≤ {}", time(most)),
            Self::Megabytes(most) => format!("≤ {most} MB"),
        }
    }

    /// `None` if it could not be measured.
    fn is_met(self, outcome: &Outcome) -> Option<bool> {
        match self {
            Self::Ratio(most) => Some(ratio(outcome) <= most),
            Self::Time(most) => Some(outcome.ours <= most),
            Self::Megabytes(most) => outcome.peak_bytes.map(|peak| peak <= most * MEGABYTE),
        }
    }
}

pub fn line(Row { name, baseline, targets, .. }: &Row, outcome: &Result<Outcome>) -> String {
    let target = targets.iter().map(|target| target.label()).collect::<Vec<_>>().join(", ");
    match outcome {
        Ok(outcome) => format!(
            "| `{name}` | {} | {}: {baseline} | {:.2}× | {target} | {} | {} |",
            time(outcome.ours),
            time(outcome.baseline),
            ratio(outcome),
            verdict(targets, outcome),
            outcome.peak_bytes.map(megabytes).unwrap_or_default(),
        ),
        Err(error) => {
            let error = cell(&error.to_string());
            format!("| `{name}` | | {baseline} | | {target} | **failed**: {error} | |")
        }
    }
}

fn verdict(targets: &[Target], outcome: &Outcome) -> &'static str {
    let answers: Vec<_> = targets.iter().map(|target| target.is_met(outcome)).collect();
    if answers.is_empty() {
        ""
    } else if answers.contains(&Some(false)) {
        "**missed**"
    } else if answers.contains(&None) {
        "not measured"
    } else {
        "met"
    }
}

fn ratio(outcome: &Outcome) -> f64 {
    outcome.ours.div_duration_f64(outcome.baseline)
}

fn time(duration: Duration) -> String {
    match duration.as_secs_f64() * 1000.0 {
        millis @ ..100.0 => format!("{millis:.1} ms"),
        millis @ ..1000.0 => format!("{millis:.0} ms"),
        millis => format!("{:.2} s", millis / 1000.0),
    }
}

fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / MEGABYTE as f64)
}

fn cell(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    line.chars().take(ERROR_CHARS).collect::<String>().replace('|', "\\|")
}
