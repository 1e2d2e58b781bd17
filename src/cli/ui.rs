//! Where output goes: one JSON object, or a page for people.

use std::cell::{Cell, OnceCell};
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anstream::{AutoStream, ColorChoice};
use git_workit::text::{defuse_json, headline};
use git_workit::{Code, Unreadable, Workit};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::{Failure, Result, terminal};
use crate::render::brief;
use crate::render::page::{BAD, DIM, Page, Span, WARN, plain, span};

pub struct Ui {
    pub is_json: bool,
    pub brevity: Brevity,
}

/// How much of an answer in JSON is printed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Brevity {
    Full,
    Brief,
    /// Brief, and within the limit for a write.
    Bounded,
}

/// An answer and, if some of the work failed, the error beside its keys.
#[derive(Serialize)]
struct Partial<'a, T> {
    #[serde(flatten)]
    answer: &'a T,
    error: &'a Failure,
}

/// Escapes the control characters that JSON allows raw.
struct Defusing;

impl serde_json::ser::Formatter for Defusing {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        writer: &mut W,
        text: &str,
    ) -> io::Result<()> {
        writer.write_all(defuse_json(text).as_bytes())
    }

    fn write_raw_fragment<W: ?Sized + Write>(
        &mut self,
        writer: &mut W,
        json: &str,
    ) -> io::Result<()> {
        self.write_string_fragment(writer, json)
    }
}

impl Ui {
    pub fn new(is_json: bool) -> Self {
        Self { is_json, brevity: Brevity::Full }
    }

    pub fn is_brief(&self) -> bool {
        self.brevity != Brevity::Full
    }

    /// Prints `answer` as JSON, or else what `render` makes of it, through the pager if it is long.
    pub fn answer<T: Serialize>(
        &self,
        workit: &Workit,
        answer: &T,
        render: impl FnOnce(&mut Page) -> Result<()>,
    ) -> Result<ExitCode> {
        if self.is_json {
            return self.json(answer);
        }
        let size = terminal::size();
        let mut page = new_page();
        render(&mut page)?;
        let text = page.into_text();
        let is_long = size.is_some_and(|(_, height)| text.lines().count() >= height);
        self.show(&text, is_long.then(|| workit.pager()).flatten())
    }

    /// Through `pager` if there is one, and it can be started.
    pub fn show(&self, text: &str, pager: Option<String>) -> Result<ExitCode> {
        match pager.is_some_and(|it| it != "cat" && !it.is_empty() && terminal::page(&it, text)) {
            true => Ok(ExitCode::SUCCESS),
            false => self.print(text.as_bytes()),
        }
    }

    /// As [`Self::answer`], for a few lines, which need no pager and so no repository.
    pub fn answer_briefly(
        &self,
        answer: &impl Serialize,
        render: impl FnOnce(&mut Page),
    ) -> Result<ExitCode> {
        if self.is_json {
            return self.json(answer);
        }
        let mut page = new_page();
        render(&mut page);
        self.print(page.into_text().as_bytes())
    }

    /// As [`Self::answer`], for work that may have failed in part.
    pub fn answer_or_fail<T: Serialize>(
        &self,
        workit: &Workit,
        answer: &T,
        failure: Option<Failure>,
        render: impl FnOnce(&mut Page) -> Result<()>,
    ) -> Result<ExitCode> {
        let Some(error) = failure else { return self.answer(workit, answer, render) };
        self.answer(workit, &Partial { answer, error: &error }, render)?;
        if self.is_json { Ok(error.code.exit_code().into()) } else { Err(error) }
    }

    pub fn json(&self, answer: &impl Serialize) -> Result<ExitCode> {
        if !self.is_brief() {
            return Self::print_json(answer);
        }
        let mut answer = serde_json::json!(answer);
        brief::prune(&mut answer);
        if self.brevity == Brevity::Bounded {
            brief::fit(&mut answer);
        }
        Self::print_json(&answer)
    }

    fn print_json(answer: &impl Serialize) -> Result<ExitCode> {
        let mut stdout = io::BufWriter::with_capacity(64 << 10, io::stdout().lock());
        let written =
            answer.serialize(&mut serde_json::Serializer::with_formatter(&mut stdout, Defusing));
        Ok(printed(
            written
                .map_err(io::Error::from)
                .and_then(|()| stdout.write_all(b"\n"))
                .and_then(|()| stdout.flush()),
        ))
    }

    pub fn print(&self, bytes: &[u8]) -> Result<ExitCode> {
        let mut stdout = io::stdout().lock();
        Ok(printed(stdout.write_all(bytes).and_then(|()| stdout.flush())))
    }

    fn tell(&self, lines: impl IntoIterator<Item = [Span; 2]>) {
        let mut page = Page::new(None, AutoStream::choice(&io::stderr()) != ColorChoice::Never);
        lines.into_iter().for_each(|line| page.line(line));
        let _ = io::stderr().write_all(page.into_text().as_bytes());
    }

    /// On standard error, under `--json` too.
    pub fn warn(&self, message: impl std::fmt::Display) {
        self.tell([[span(WARN.bold(), "warning: "), plain(message)]]);
    }

    pub fn warn_unreadable(&self, unreadable: &[Unreadable]) {
        for task in unreadable.iter().take(5) {
            self.warn(format!("{}; see `git workit doctor`", task.message));
        }
    }

    /// Rules that cannot be read are the gate's to report.
    pub fn warn_of_settings(&self, workit: &Workit) {
        workit.ignored_settings().iter().flatten().for_each(|line| self.warn(line));
    }

    /// A step of long work, on standard error.
    pub fn mention(&self, message: &str) {
        self.tell([[span(DIM, message), plain("")]]);
    }

    pub fn fail(&self, failure: &Failure) -> ExitCode {
        if self.is_json {
            let _ = self.json(&serde_json::json!({ "error": failure }));
        } else {
            self.tell([
                [span(BAD.bold(), "error: "), plain(&failure.message)],
                [span(DIM, "hint: "), plain(&failure.hint)],
            ]);
        }
        failure.code.exit_code().into()
    }
}

pub fn new_page() -> Page {
    Page::new(
        terminal::size().map(|(width, _)| width),
        AutoStream::choice(&io::stdout()) != ColorChoice::Never,
    )
}

/// A reader that has gone, as `head` does, is no failure.
pub fn printed(result: io::Result<()>) -> ExitCode {
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            let message = format!("cannot write to standard output: {error}");
            Ui::new(false).fail(&Failure::new(
                Code::Storage,
                message,
                "check where it leads; any change was made",
            ))
        }
        _ => ExitCode::SUCCESS,
    }
}

/// Shows on standard error how long work is going, once it has turned out to be long.
pub struct Progress {
    next: Cell<Instant>,
    bar: OnceCell<ProgressBar>,
}

impl Progress {
    pub fn new() -> Self {
        let delay = Duration::from_millis(if io::stderr().is_terminal() { 300 } else { 2000 });
        Self { next: Cell::new(Instant::now() + delay), bar: OnceCell::new() }
    }

    pub fn say(&self, message: &str) {
        self.show(message, None);
    }

    pub fn count(&self, message: &str, done: u64, total: u64) {
        // Drawing has a cost, and there may be a million steps.
        if done.is_multiple_of(total / 200 + 1) {
            self.show(message, Some((done, total)));
        }
    }

    fn show(&self, message: &str, count: Option<(u64, u64)>) {
        if Instant::now() < self.next.get() {
            return;
        }
        let message = headline(message, 100);
        if !io::stderr().is_terminal() {
            self.next.set(Instant::now() + Duration::from_secs(2));
            let count = count.map(|(done, total)| format!(" {done}/{total}")).unwrap_or_default();
            let _ = writeln!(io::stderr(), "{message}{count}");
            return;
        }
        let bar = self.bar.get_or_init(ProgressBar::no_length);
        let template =
            if count.is_some() { "{msg} {bar:30} {pos}/{len}" } else { "{spinner} {wide_msg}" };
        bar.set_style(ProgressStyle::with_template(template).expect("the templates are constants"));
        if let Some((done, total)) = count {
            bar.set_length(total);
            bar.set_position(done);
        }
        bar.set_message(message);
        bar.tick();
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(bar) = self.bar.get() {
            bar.finish_and_clear();
        }
    }
}
