//! Arguments that are more than a word: text, durations, and the task to act on.

use std::io::Read;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use clap::Args;
use git_workit::{Code, DateUse, EventId, Planned, Target, Workit};

use super::{Failure, Result};

/// No event holds more text than this, so no more is read.
const TEXT_BYTES: u64 = 1 << 20;

/// Text, or `-` for standard input.
#[derive(Clone, Debug)]
pub struct Text(String);

impl std::str::FromStr for Text {
    type Err = &'static str;

    /// Text may begin with a hyphen, as a list does. A lone word that does is a mistyped flag.
    fn from_str(text: &str) -> Result<Self, &'static str> {
        let name = text.split('=').next().unwrap_or_default();
        let is_flag = name.starts_with('-')
            && !name.contains(char::is_whitespace)
            && name.trim_start_matches('-').starts_with(char::is_alphabetic);
        let is_meant = || {
            std::env::args_os()
                .any(|word| word == "--" || word.to_string_lossy().ends_with(&format!("={text}")))
        };
        if is_flag && !is_meant() {
            return Err(
                "there is no such flag; to give it as text, put `--` or `--flag=` before it",
            );
        }
        Ok(Self(text.into()))
    }
}

impl Text {
    pub fn is_piped(&self) -> bool {
        self.0 == "-"
    }

    pub fn read(self) -> Result<String> {
        if !self.is_piped() {
            return Ok(self.0);
        }
        let bytes = read_up_to(Path::new("-"), "text", TEXT_BYTES)?;
        let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
        if has_errors {
            return Err(Failure::invalid(
                "standard input is not UTF-8",
                "convert it, for example with `iconv -t UTF-8`",
            ));
        }
        Ok(text.trim_end_matches(['\r', '\n']).into())
    }
}

pub fn optional(text: Option<Text>) -> Result<Option<String>> {
    text.map(Text::read).transpose()
}

/// Opens a file, or standard input for `-`, which can be used only once.
pub fn open(path: &Path) -> Result<Box<dyn Read>> {
    static IS_TAKEN: AtomicBool = AtomicBool::new(false);
    if path != "-" {
        return Ok(Box::new(
            std::fs::File::open(path).map_err(|error| Failure::file("read", path, &error))?,
        ));
    }
    if IS_TAKEN.swap(true, Ordering::Relaxed) {
        return Err(Failure::invalid("two arguments ask for standard input", "give `-` once"));
    }
    Ok(Box::new(std::io::stdin()))
}

pub fn read_up_to(path: &Path, what: &str, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path)?
        .take(limit + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| Failure::file("read", path, &error))?;
    if bytes.len() as u64 > limit {
        let message =
            format!("the {what} is longer than the limit of {limit} bytes ({} MiB)", limit >> 20);
        return Err(Failure::new(Code::TooLarge, message, "keep a part of it, such as its end"));
    }
    Ok(bytes)
}

/// `90s`, `1h 30m`, or a number of seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds
        .or_else(|| humantime::parse_duration(text).ok())
        .ok_or_else(|| "give a time such as 90s, 30m or 2h".into())
}

/// One of the library's enums, by the word that JSON uses for it.
pub fn one_of<T>(words: &'static [&'static str]) -> impl clap::builder::TypedValueParser<Value = T>
where
    T: serde::de::DeserializeOwned + Clone + Send + Sync + 'static,
{
    use clap::builder::{PossibleValuesParser, TypedValueParser};
    PossibleValuesParser::new(words).try_map(|word| serde_json::from_value(word.into()))
}

// The flags of every write.
#[derive(Args, Debug, Default)]
pub struct WriteArgs {
    /// The task: an id, a prefix of one, a branch or an imported id [default: this checkout's]
    #[arg(short, long, value_name = "TASK", display_order = 800)]
    task: Option<String>,

    /// Write only if the task is still at this revision
    #[arg(long, value_name = "REVISION", display_order = 800)]
    expect: Option<String>,

    /// The event's id, which makes a retry write nothing
    #[arg(long, value_name = "UUID", display_order = 800)]
    event_id: Option<EventId>,
}

impl WriteArgs {
    pub fn target(self) -> Target {
        let mut target = Target::current();
        (target.task, target.expect, target.event_id) = (self.task, self.expect, self.event_id);
        target
    }
}

// A write whose task may also be given as a positional.
#[derive(Args, Debug, Default)]
pub struct TaskWriteArgs {
    /// The same as --task
    #[arg(value_name = "TASK", conflicts_with = "task")]
    named: Option<String>,

    #[command(flatten)]
    write: WriteArgs,
}

impl TaskWriteArgs {
    pub fn target(self) -> Target {
        let mut target = self.write.target();
        target.task = target.task.or(self.named);
        target
    }
}

// A write that may go to several tasks.
#[derive(Args, Debug, Default)]
pub struct TasksWriteArgs {
    /// Ids, prefixes of them, branches or old ids [default: this checkout's task]
    #[arg(value_name = "TASK", conflicts_with = "task")]
    named: Vec<String>,

    #[command(flatten)]
    write: WriteArgs,
}

pub enum Targets {
    One(Target),
    Several(Vec<String>),
}

impl TasksWriteArgs {
    pub fn targets(mut self) -> Result<Targets> {
        if self.named.len() < 2 {
            let one = TaskWriteArgs { named: self.named.pop(), write: self.write };
            return Ok(Targets::One(one.target()));
        }
        if self.write.expect.is_some() || self.write.event_id.is_some() {
            let message = "`--expect` and `--event-id` are about one task";
            return Err(Failure::invalid(message, "run the command once for each"));
        }
        Ok(Targets::Several(self.named))
    }
}

// Whose a task is, what sort it is, and its dates.
#[derive(Args, Debug)]
pub struct PlanningArgs {
    /// Who is to do it: a name, an email address or an agent; me is you, and '' is nobody
    #[arg(long, value_name = "NAME")]
    assignee: Option<String>,
    /// What sort of work it is, such as bug; '' is none
    #[arg(long = "type", value_name = "TYPE")]
    task_type: Option<String>,
    /// When it should be closed, such as friday, 3d or 2027-03-04; '' is never
    #[arg(long, value_name = "DATE")]
    due: Option<String>,
    /// Keep it, and all below it, out of the ready queue until then; '' ends that
    #[arg(long, value_name = "DATE")]
    defer: Option<String>,
}

impl PlanningArgs {
    pub fn read(self, workit: &Workit) -> Result<Planned> {
        let given = |text: Option<String>| {
            text.map(|it| Some(it.trim().to_owned()).filter(|it| !it.is_empty()))
        };
        let date = |text, purpose| {
            let parse =
                |text: Option<String>| text.map(|it| workit.parse_date(&it, purpose)).transpose();
            given(text).map(parse).transpose()
        };
        let mut planned = Planned::default();
        (planned.assignee, planned.task_type) = (given(self.assignee), given(self.task_type));
        planned.due_at = date(self.due, DateUse::Due)?;
        planned.defer_until = date(self.defer, DateUse::Defer)?;
        Ok(planned)
    }
}

// The task to read.
#[derive(Args, Debug)]
pub struct TaskArgs {
    /// An id, a prefix of one, a branch or an imported id [default: this checkout's task]
    #[arg(value_name = "TASK", conflicts_with = "task")]
    named: Option<String>,

    /// The same as TASK
    #[arg(short, long, value_name = "TASK", display_order = 800)]
    task: Option<String>,
}

impl TaskArgs {
    pub fn name(&self) -> Option<&str> {
        self.task.as_deref().or(self.named.as_deref())
    }
}
