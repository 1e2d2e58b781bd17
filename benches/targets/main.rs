//! Times each command in turn with its baseline, and prints a Markdown table of the medians.
//!
//! `cargo bench -- FILTER...` runs the row of that name, or else the rows whose names contain it,
//! and `--list` only names them. `WORKIT_BENCH_BINARY` times another build of `git-workit`.
//! Peak memory needs GNU `time` on the `PATH`, and the `grite/` rows need `grite`. The `real/` rows
//! need `WORKIT_BENCH_REPOSITORY`, and those that review need worktrunk's `wt`.
//!
//! Beds are kept in `target/tmp/bench/beds`. Delete that folder after changing how one is built.

mod beds;
mod lab;
mod measure;
mod process;
mod report;
mod rows;

use std::env;

use lab::Lab;
use rows::Row;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn main() -> Result {
    let (flags, filters): (Vec<_>, Vec<_>) =
        env::args().skip(1).partition(|argument| argument.starts_with('-'));
    let has_flag = |name: &str| flags.iter().any(|flag| flag == name);
    // `cargo test --all-targets` runs this too, without the flag.
    if !has_flag("--bench") {
        return Ok(());
    }
    let rows = select(rows::all(), &filters);
    if rows.is_empty() {
        return Err("no row matches; `cargo bench -- --list` names them".into());
    }
    if has_flag("--list") {
        rows.iter().for_each(|row| println!("{}", row.name));
        return Ok(());
    }
    let lab = Lab::new()?;
    println!("{}", report::HEADER);
    for row in &rows {
        let outcome = (row.prepare)(&lab).and_then(measure::compare);
        println!("{}", report::line(row, &outcome));
    }
    Ok(())
}

fn select(mut rows: Vec<Row>, filters: &[String]) -> Vec<Row> {
    let (names, parts): (Vec<_>, Vec<_>) =
        filters.iter().partition(|&filter| rows.iter().any(|row| row.name == *filter));
    rows.retain(|row| {
        filters.is_empty()
            || names.contains(&&row.name)
            || parts.iter().any(|&part| row.name.contains(part))
    });
    rows
}
