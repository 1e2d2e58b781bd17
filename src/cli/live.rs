//! A run as it goes, on standard error: a line for each event, and at a terminal a display below.

use std::cell::RefCell;
use std::io::{self, IsTerminal as _, Write as _};

use anstream::{AutoStream, ColorChoice};
use git_workit::{RunEvent, RunStatus};

use super::terminal;
use super::ui::Ui;
use crate::render::page::Page;
use crate::render::run;

pub struct Live {
    is_drawn: bool,
    /// The display that is on the screen.
    shown: RefCell<String>,
}

fn page(width: Option<usize>) -> Page {
    Page::new(width, AutoStream::choice(&io::stderr()) != ColorChoice::Never)
}

impl Live {
    pub fn new(ui: &Ui) -> Self {
        let is_dumb = std::env::var_os("TERM").is_none_or(|it| it == "dumb");
        let is_drawn = io::stderr().is_terminal() && !is_dumb && !ui.is_json;
        Self {
            is_drawn: is_drawn && terminal::size_of_stderr().is_some(),
            shown: RefCell::default(),
        }
    }

    pub fn is_drawn(&self) -> bool {
        self.is_drawn
    }

    pub fn tell(&self, event: &RunEvent) {
        let mut page = page(terminal::size_of_stderr().map(|(width, _)| width));
        run::event(&mut page, event);
        let shown = self.shown.borrow().clone();
        self.draw(&page.into_text(), shown);
    }

    pub fn show(&self, status: &RunStatus) {
        let (width, height) = terminal::size_of_stderr().unwrap_or((80, 24));
        let mut page = page(Some(width));
        run::status(&mut page, status, (width, height));
        let text = page.into_text();
        if text != *self.shown.borrow() {
            self.draw("", text);
        }
    }

    pub fn clear(&self) {
        self.draw("", String::new());
    }

    /// Replaces the display, with lines that are to stay above it.
    fn draw(&self, above: &str, display: String) {
        let erase = match self.shown.replace(display.clone()).lines().count() {
            0 => String::new(),
            lines => format!("\r\x1b[{lines}A\x1b[J"),
        };
        let _ = io::stderr().write_all([&erase, above, &display].concat().as_bytes());
    }
}
