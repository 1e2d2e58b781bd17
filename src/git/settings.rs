//! The lines of a configuration file, for a reader that must account for each.

use gix::config::parse::{EventRef, Events};
use gix::config::value::normalize;

use super::{BString, Error, Result};

/// One key with its value.
pub struct Setting {
    /// As `git config` takes it, with the section in lower case.
    pub key: String,
    /// `None` for a key with no `=`.
    pub value: Option<String>,
    /// Whether a `;` has made a comment of the rest of its line.
    pub ends_at_semicolon: bool,
    /// Whether git has taken away quotes that held a part of its value together.
    pub has_lost_quotes: bool,
}

impl Setting {
    pub fn as_flag(&self) -> Result<bool> {
        let Some(value) = &self.value else { return Ok(true) };
        let flag = gix::config::Boolean::try_from(BString::from(value.as_str()));
        Ok(flag.map_err(|_| Error::setting(&self.key, "it must be true or false"))?.0)
    }
}

/// `name` is what errors call the file.
pub fn settings_in(name: &str, text: &[u8]) -> Result<Vec<Setting>> {
    let (text, ..) = encoding_rs::UTF_8.decode(text);
    let events = Events::from_str(&text).map_err(|error| Error::setting(name, error))?;
    let (mut settings, mut section) = (Vec::<Setting>::new(), String::new());
    let mut is_on_its_line = false;
    for event in events.iter() {
        match (event, settings.last_mut()) {
            (EventRef::SectionHeader { name, subsection_name, .. }, _) => {
                section = format!("{}.", name.to_string().to_lowercase());
                section.extend(subsection_name.map(|it| format!("{it}.")));
            }
            (EventRef::SectionValueName(name), _) => {
                let key = format!("{section}{name}");
                settings.push(Setting {
                    key,
                    value: None,
                    ends_at_semicolon: false,
                    has_lost_quotes: false,
                });
            }
            (EventRef::KeyValueSeparator, Some(last)) => last.value = Some(String::new()),
            (
                EventRef::Value(part) | EventRef::ValueNotDone(part) | EventRef::ValueDone(part),
                Some(last),
            ) => {
                last.value.iter_mut().for_each(|value| *value += &part.to_string());
                is_on_its_line = true;
            }
            (EventRef::Newline(_), _) => is_on_its_line = false,
            (EventRef::Comment { tag: b';', .. }, Some(last)) if is_on_its_line => {
                last.ends_at_semicolon = true;
            }
            _ => {}
        }
    }
    for Setting { value, has_lost_quotes, .. } in &mut settings {
        let Some(value) = value else { continue };
        let unescaped = value.replace("\\\\", "_").replace("\\\"", "_");
        let parts = Vec::from_iter(unescaped.split('"'));
        let mut quoted = parts.iter().skip(1).step_by(2);
        *has_lost_quotes =
            !matches!(parts[..], ["", _, ""]) && quoted.any(|it| it.contains(char::is_whitespace));
        *value = normalize(value.as_str()).to_string();
    }
    Ok(settings)
}
