//! The signature of every released function, and the conversions between types.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::SystemTime;

use git_workit::*;
use serde_json::value::RawValue;

macro_rules! signatures {
    ($($function:expr => $type:ty;)+) => {$(
        const _: $type = $function;
    )+};
}

type Name<'a> = Option<&'a str>;
type JsonListing = Listing<Box<RawValue>>;
type Pairs<'a> = [(&'a str, &'a str)];

signatures! {
    Workit::open => fn(PathBuf) -> Result<Workit>;
    Workit::open => fn(&'static str) -> std::result::Result<Workit, Error>;
    Workit::open_with => fn(String, Environment) -> Result<Workit, Error>;
    Workit::init_standalone => fn(&'static Path, Environment) -> Result<Workit>;
    Workit::top => fn(&Workit) -> Option<&Path>;
    Workit::now => fn(&Workit) -> Timestamp;
    Workit::pager => fn(&Workit) -> Option<String>;
    Workit::editor => fn(&Workit) -> Option<String>;
    Workit::hooks_dir => fn(&Workit) -> Result<PathBuf>;
    Workit::keeps_prompts => fn(&Workit) -> bool;

    Workit::status => fn(&Workit) -> Result<CheckoutStatus>;
    Workit::current_task => fn(&Workit) -> Result<Option<TaskId>>;
    Workit::former_task => fn(&Workit) -> Result<Option<FormerTask>>;
    Workit::show => fn(&Workit, Name) -> Result<Task>;
    Workit::show_at => fn(&Workit, Name, &str) -> Result<Task>;
    Workit::log => fn(&Workit, Name, Option<usize>) -> Result<Vec<LogEntry>>;
    Workit::list => fn(&Workit, &Query) -> Result<Listing>;
    Workit::list_as_json => fn(&Workit, &Query) -> Result<JsonListing>;
    Workit::ready => fn(&Workit, &Query) -> Result<Listing>;
    Workit::search => fn(&Workit, &str, &Query) -> Result<Listing>;
    Workit::summaries => fn(&Workit, &[TaskId]) -> Result<Vec<Summary>>;

    Workit::start => fn(&Workit, &NewTask) -> Result<Task>;
    Workit::add => fn(&Workit, &NewTask) -> Result<Task>;
    Workit::note => fn(&Workit, &Target, &Note) -> Result<Task>;
    Workit::edit => fn(&Workit, &Target, &Edit) -> Result<Task>;
    Workit::add_need => fn(&Workit, &Target, &str) -> Result<Task>;
    Workit::remove_need => fn(&Workit, &Target, &str) -> Result<Task>;
    Workit::adopt => fn(&Workit, &Target, bool) -> Result<Task>;
    Workit::pause => fn(&Workit, &Target) -> Result<Task>;
    Workit::resume => fn(&Workit, &Target) -> Result<Task>;
    Workit::reopen => fn(&Workit, &Target) -> Result<Task>;
    Workit::close => fn(&Workit, &Target, &Close) -> Result<Task>;
    Workit::claim => fn(&Workit, &Target, &ClaimOptions) -> Result<Task>;
    Workit::release => fn(&Workit, &Target, bool) -> Result<Task>;
    Workit::start_turn => fn(&Workit, &Target, &NewTurn) -> Result<Task>;
    Workit::finish_turn => fn(&Workit, &Target, &TurnEnd) -> Result<Task>;
    Workit::require => fn(&Workit, &Target, &str) -> Result<Task>;
    Workit::drop_requirement => fn(&Workit, &Target, &str) -> Result<Task>;
    Workit::decide => fn(&Workit, &Target, &NewDecision) -> Result<Task>;
    Workit::add_finding => fn(&Workit, &Target, &str) -> Result<Task>;
    Workit::resolve_finding => fn(&Workit, &Target, &str, Resolution, &str) -> Result<Task>;
    Workit::delete => fn(&Workit, &Target) -> Result<TaskId>;
    Workit::redact => fn(&Workit, &Target, &str) -> Result<Task>;

    Workit::check => fn(&Workit, &Target, &Check) -> Result<Checked>;
    Workit::configured_checks => fn(&Workit) -> Result<Vec<String>>;
    Workit::report => fn(&Workit, &Target, &Report) -> Result<Task>;
    Workit::evidence => fn(&Workit, Name, &str) -> Result<KeptEvidence>;
    Workit::lock => fn(&Workit, &Lock) -> Result<i32>;
    Workit::review => fn(&Workit, &ReviewOptions) -> Result<Deltas<BranchReview>>;
    Workit::deltas => fn(&Workit, &ReviewOptions) -> Result<Deltas>;
    Workit::reach => fn(&Workit, &Pairs) -> Result<Vec<Reach>>;
    Workit::drift => fn(&Workit) -> Result<Drift>;
    Workit::sync => fn(&Workit, &SyncOptions) -> Result<SyncReport>;
    Workit::import => fn(&Workit, &Import) -> Result<ImportReport>;
    |workit| workit.export(|_: &str| true) => fn(&Workit) -> Result<Vec<Unreadable>>;
    Workit::doctor => fn(&Workit, bool) -> Result<Diagnosis>;
    Workit::gc => fn(&Workit, bool) -> Result<Collected>;

    Environment::from_process => fn() -> Environment;
    Target::current => fn() -> Target;
    Target::task => fn(TaskId) -> Target;
    Target::task => fn(&'static str) -> Target;
    NewTask::new => fn(String) -> NewTask;
    Note::new => fn(String) -> Note;
    NewDecision::new => fn(String) -> NewDecision;
    TurnEnd::new => fn(TurnStatus, String) -> TurnEnd;
    Report::new => fn(String, Verdict, String) -> Report;
    Import::new => fn(System, Input<'static>) -> Import<'static>;

    Error::code => fn(&Error) -> Code;
    Error::hint => fn(&Error) -> String;
    Code::exit_code => fn(Code) -> u8;
    Task::abridge => fn(Task, usize) -> Task;
    Task::latest_evidence => fn(&Task) -> Vec<&Evidence>;
    Task::lack => fn(&Task, &str) -> Option<Lack>;
    |task| task.open_findings().collect() => fn(&Task) -> Vec<&Finding>;
    |task| task => fn(&Task) -> &Summary;
    BranchReview::is_blocked => fn(&BranchReview) -> bool;
    |row| row.objections().collect() => fn(&BranchReview) -> Vec<&Unmet>;
    |row| row => fn(&BranchReview) -> &Delta;
    Delta::name => fn(&Delta) -> String;
    SpecDrift::needs_attention => fn(&SpecDrift) -> bool;

    TaskId::short => fn(&TaskId) -> String;
    TaskId::from_str => fn(&str) -> Result<TaskId, InvalidId>;
    EventId::short => fn(&EventId) -> String;
    EventId::from_str => fn(&str) -> Result<EventId, InvalidId>;
    CommitId::as_str => fn(&CommitId) -> &str;
    CommitId::short => fn(&CommitId) -> &str;
    Key::as_str => fn(&Key) -> &str;
    Key::branch => fn(&Key) -> Option<&str>;
    GitPath::as_bytes => fn(&GitPath) -> &[u8];
    Timestamp::from_millis => fn(i64) -> Timestamp;
    Timestamp::millis => fn(Timestamp) -> i64;
    Timestamp::from => fn(SystemTime) -> Timestamp;
    Priority::try_from => fn(u8) -> Result<Priority, InvalidPriority>;
    Priority::from_str => fn(&str) -> Result<Priority, InvalidPriority>;
    u8::from => fn(Priority) -> u8;

    text::mask => fn(&str) -> String;
    text::clip => fn(&str, usize) -> Cow<'_, str>;
    text::headline => fn(&str, usize) -> String;
    text::defuse_json => fn(&str) -> Cow<'_, str>;
    text::is_control => fn(char) -> bool;
}
