//! One thing that set-up puts into one file.

use std::path::Path;

use super::json::{Document, HookList};
use super::{INSTRUCTIONS, instructions_section, toml};
use crate::host::{Hooks, Host, Instructions, Server, SettingsFile};
use crate::setup::{SetupChange, SetupFile, section};
use crate::{Error, Result};

/// Only a file that is wholly ours has this.
const SIGNATURE: &str = "Written by `git workit setup`";

pub struct Piece {
    pub path: &'static str,
    pub role: Role,
    content: Content,
    host: Host,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Hooks,
    /// A copy that is not committed.
    PersonalHooks,
    Server,
    Instructions,
}

enum Content {
    JsonHooks(SettingsFile, HookList),
    JsonServer { file: SettingsFile, table: &'static str, entry: &'static str },
    TomlServer,
    Section,
    Whole(String),
}

impl Piece {
    /// To `remove`, every file that a piece may have gone into is given.
    pub fn all_of(host: Host, top: &Path, remove: bool) -> Vec<Self> {
        let (profile, mut pieces) = (host.profile(), Vec::new());
        let mut add = |role, paths: &'static [&'static str], content: &dyn Fn() -> Content| {
            let existing = paths.iter().filter(|path| top.join(path).exists());
            let mut chosen: Vec<_> = existing.take(if remove { paths.len() } else { 1 }).collect();
            chosen.extend(paths.last().filter(|_| chosen.is_empty()));
            pieces.extend(chosen.into_iter().map(|path| Self {
                path,
                role,
                content: content(),
                host,
            }));
        };
        match &profile.hooks {
            &Hooks::Grouped { file, personal } => {
                let files = [(Role::Hooks, Some(file)), (Role::PersonalHooks, personal)];
                for (role, file) in files.into_iter().filter_map(|(role, it)| Some((role, it?))) {
                    add(role, file.paths, &|| Content::JsonHooks(file, HookList::grouped(host)));
                }
            }
            &Hooks::Listed { file, key, is_run_by_host_itself } => {
                let list = HookList::flat(host, key, is_run_by_host_itself);
                add(Role::Hooks, file.paths, &|| Content::JsonHooks(file, list));
            }
            Hooks::Plugin { path, source } => {
                add(Role::Hooks, std::slice::from_ref(path), &|| Content::Whole((*source).into()));
            }
        }
        match &profile.server {
            &Server::Json { file, table, entry } => {
                add(Role::Server, file.paths, &|| Content::JsonServer { file, table, entry });
            }
            Server::Toml(path) => {
                add(Role::Server, std::slice::from_ref(path), &|| Content::TomlServer)
            }
        }
        match &profile.instructions {
            Instructions::Section(paths) => add(Role::Instructions, paths, &|| Content::Section),
            Instructions::OwnFile { path, front_matter } => {
                let text = format!(
                    "{front_matter}<!-- {SIGNATURE}, which replaces or removes this file. -->\n{INSTRUCTIONS}"
                );
                add(Role::Instructions, std::slice::from_ref(path), &|| {
                    Content::Whole(text.clone())
                });
            }
        }
        pieces
    }

    fn refusal(&self, reason: String) -> Error {
        let message = format!("{} was left alone: {reason}", self.path);
        Error::invalid(message, "mend it, and run this again")
    }

    /// Fails if [`Self::apply`] would.
    pub fn check(&self, text: &str, remove: bool) -> Result<()> {
        self.merged(text, remove).map(drop).map_err(|reason| self.refusal(reason))
    }

    pub fn apply(&self, file: &SetupFile, remove: bool) -> Result<SetupChange> {
        let section = instructions_section(Some(self.host));
        match self.merged(file.text(), remove).map_err(|reason| self.refusal(reason))? {
            None if remove => file.remove_section(&section),
            // What `setup agents-md` wrote serves as well.
            None if has_section(file.text(), None)
                && !has_section(file.text(), Some(self.host)) =>
            {
                file.add_section(&instructions_section(None))
            }
            None => file.add_section(&section),
            Some(text) if !remove => file.write(&text),
            // The signature shows that it is ours, in whichever clone it was written.
            Some(text) if matches!(self.content, Content::Whole(_)) && text != file.text() => {
                file.delete()
            }
            Some(text) => file.leave(&text, self.is_blank(&text)),
        }
    }

    /// The file's text with the piece in it, or out of it. `None` for a section.
    pub fn merged(&self, text: &str, remove: bool) -> Result<Option<String>, String> {
        let edit = |file: &SettingsFile, change: &dyn Fn(&Document) -> Result<(), String>| {
            let document = Document::parse(
                text,
                file.blank,
                (!remove && !file.allows_comments).then_some(self.host),
            )?;
            change(&document).map(|()| document.into_text())
        };
        Ok(Some(match &self.content {
            Content::JsonHooks(file, list) if remove => edit(file, &|it| {
                list.remove_from(it);
                Ok(())
            })?,
            Content::JsonHooks(file, list) => edit(file, &|it| list.add_to(it))?,
            Content::JsonServer { file, table, entry } => {
                edit(file, &|it| it.set_server(table, entry, remove))?
            }
            Content::TomlServer => toml::set_server(text, remove)?,
            Content::Section => return Ok(None),
            Content::Whole(_) if !text.is_empty() && !text.contains(SIGNATURE) => match remove {
                true => text.into(),
                false => return Err("it was not written by `git workit setup`".into()),
            },
            Content::Whole(_) if remove => String::new(),
            Content::Whole(whole) => whole.clone(),
        }))
    }

    /// Whether settings hold nothing of the user's, not even a comment.
    fn is_blank(&self, text: &str) -> bool {
        let blank = match &self.content {
            Content::JsonHooks(file, _) | Content::JsonServer { file, .. } => file.blank,
            _ => "",
        };
        text.split_whitespace().collect::<String>() == blank.split_whitespace().collect::<String>()
    }

    /// Whether the text has the piece, as this version would write it.
    pub fn is_in(&self, text: &str) -> Result<bool, String> {
        Ok(match self.merged(text, false)? {
            Some(merged) => merged == text,
            None => has_section(text, None) || has_section(text, Some(self.host)),
        })
    }
}

fn has_section(text: &str, host: Option<Host>) -> bool {
    section::find(text, &instructions_section(host)).is_some()
}
