//! Agents on a plan.

use std::path::Path;
use std::time::Duration;

use super::Row;
use super::land::project;
use crate::Result;
use crate::lab::{Lab, Repo};
use crate::measure::{Side, Trial, side};
use crate::report::Target::{Megabytes, Ratio};

const WATCHED: Duration = Duration::from_secs(60);

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("run/wide", "the agents' own time", [Ratio(1.25), Megabytes(150)], wide),
        Row::new("run/watch", "one core", [Ratio(0.01)], watch),
    ]
}

fn with_agent(lab: &Lab) -> Result<Repo> {
    let main = project(lab)?;
    main.git(&["config", "workit.run.agent", "sleeper"]).run()?;
    main.git(&["config", "workit.agent.sleeper.command", "sleep 20; echo > $WORKIT_TASK"]).run()?;
    Ok(main)
}

fn exactly(time: Duration) -> Side {
    side(move |meter| {
        meter.count(time);
        Ok(())
    })
}

/// 300 independent tasks for 30 agents, each of which sleeps for 20 seconds.
fn wide(lab: &Lab) -> Result<Trial> {
    let main = with_agent(lab)?;
    let ours = side(move |meter| {
        for n in 0..300 {
            main.workit(&["add", &format!("Task {n}")]).run()?;
        }
        meter.run(&main.workit(&["run", "-j", "30", "--json"])).map(drop)
    });
    Ok(Trial { ours, baseline: exactly(Duration::from_secs(200)) })
}

/// The processor's time of a run that has nothing to do, and of all that it starts.
fn watch(lab: &Lab) -> Result<Trial> {
    let run = with_agent(lab)?.workit(&["run", "--watch", "--for", &WATCHED.as_secs().to_string()]);
    let script = ["-c", r#""$@" > /dev/null; times"#, "sh"].map(AsRef::as_ref);
    let run = run.under(Path::new("/bin/sh"), &script);
    let ours = side(move |meter| {
        for time in run.text()?.split_whitespace().skip(2) {
            let (minutes, seconds) = time.trim_end_matches('s').split_once('m').ok_or("no time")?;
            meter.count(Duration::from_secs_f64(
                minutes.parse::<f64>()? * 60.0 + seconds.parse::<f64>()?,
            ));
        }
        Ok(())
    });
    Ok(Trial { ours, baseline: exactly(WATCHED) })
}
