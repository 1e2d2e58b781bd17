//! Our entries in a host's JSON settings. The rest of the file keeps its order and layout.

use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use jsonc_parser::json;
use serde_json::Value;

use crate::host::{HookEvent, Host};
use crate::model::text::decode;

pub const SERVER_NAME: &str = "workit";
/// Every hook of ours has this, whichever version wrote it.
pub const HOOK_COMMAND: &str = "git workit hook";

pub struct Document<'a> {
    text: &'a str,
    root: CstRootNode,
    settings: CstObject,
    as_parsed: String,
}

impl<'a> Document<'a> {
    /// `strict_reader` is a host that would reject comments, and commas at the end of a list.
    pub fn parse(text: &'a str, blank: &str, strict_reader: Option<Host>) -> Result<Self, String> {
        let json = decode(text.as_bytes());
        let json = if json.trim().is_empty() { blank } else { &json };
        let root = CstRootNode::parse(json, &Default::default()).map_err(|it| it.to_string())?;
        if let (Some(host), Err(error)) = (strict_reader, serde_json::from_str::<Value>(json)) {
            return Err(format!("{host} reads only plain JSON, with no comments ({error})"));
        }
        let settings = root.object_value().ok_or("it is not an object")?;
        Ok(Self { text, as_parsed: root.to_string(), root, settings })
    }

    pub fn into_text(self) -> String {
        match self.root.to_string() {
            same if same == self.as_parsed => self.text.into(),
            // What the decoder took off the start goes back on.
            new => format!("{}{new}", self.text.strip_suffix(&self.as_parsed).unwrap_or_default()),
        }
    }

    pub fn to_value(&self) -> Value {
        self.root.to_serde_value().unwrap_or_default()
    }

    /// A server of that name that the user has changed is theirs, and stays.
    pub fn set_server(&self, table: &str, entry: &str, remove: bool) -> Result<(), String> {
        let entry: Value = serde_json::from_str(entry).expect("the table of hosts holds JSON");
        let old = self.settings.object_value(table).and_then(|servers| servers.get(SERVER_NAME));
        match old {
            Some(old) if remove && old.to_serde_value().as_ref() == Some(&entry) => {
                old.remove();
                remove_if_empty(&self.settings, table);
            }
            None if !remove => {
                let servers = self.settings.object_value_or_create(table);
                let servers = servers.ok_or_else(|| format!("{table} is not an object"))?;
                servers.append(SERVER_NAME, to_input(entry));
            }
            _ => {}
        }
        Ok(())
    }
}

fn to_input(value: Value) -> CstInputValue {
    match value {
        Value::Object(members) => CstInputValue::Object(
            members.into_iter().map(|(key, it)| (key, to_input(it))).collect(),
        ),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(to_input).collect()),
        Value::String(text) => CstInputValue::String(text),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::Bool(is) => CstInputValue::Bool(is),
        Value::Null => CstInputValue::Null,
    }
}

fn remove_if_empty(parent: &CstObject, key: &str) {
    let is_empty = parent.object_value(key).is_some_and(|it| it.properties().is_empty())
        || parent.array_value(key).is_some_and(|it| it.elements().is_empty());
    parent.get(key).filter(|_| is_empty).into_iter().for_each(|property| property.remove());
}

/// How one host lists its hooks.
#[derive(Clone, Copy)]
pub struct HookList {
    host: Host,
    is_grouped: bool,
    key: &'static str,
    tells_process: bool,
}

impl HookList {
    pub fn grouped(host: Host) -> Self {
        Self { host, is_grouped: true, key: "command", tells_process: true }
    }

    pub fn flat(host: Host, key: &'static str, tells_process: bool) -> Self {
        Self { host, is_grouped: false, key, tells_process }
    }

    /// It is committed, so it must do no harm to a teammate with no binary.
    fn command(self, event: HookEvent) -> String {
        let process = if self.tells_process { " WORKIT_HOST_PID=$PPID" } else { "" };
        let host = self.host.name();
        format!(
            "command -v git-workit >/dev/null || exit 0; WORKIT_HOST={host}{process} {}",
            bare(event)
        )
    }

    /// The handlers of one event, each with its group if it has one, and its command.
    fn handlers(
        self,
        document: &Document,
        name: &str,
    ) -> Vec<(Option<CstObject>, CstObject, String)> {
        let objects = |parent: &CstObject, key| -> Vec<_> {
            let items = parent.array_value(key).map(|list| list.elements()).unwrap_or_default();
            items.iter().filter_map(CstNode::as_object).collect()
        };
        let hooks = document.settings.object_value("hooks");
        let mut found = Vec::new();
        for item in hooks.map(|hooks| objects(&hooks, name)).unwrap_or_default() {
            let group = self.is_grouped.then(|| item.clone());
            for handler in if self.is_grouped { objects(&item, "hooks") } else { vec![item] } {
                if let Some(Value::String(command)) =
                    handler.get(self.key).and_then(|it| it.to_serde_value())
                {
                    found.push((group.clone(), handler, command));
                }
            }
        }
        found
    }

    pub fn add_to(self, document: &Document) -> Result<(), String> {
        for &(event, name) in self.host.profile().events {
            let mut ours = self.handlers(document, name);
            ours.retain(|(.., command)| command.contains(&bare(event)));
            // One that the user has changed stays as they want it. A bare one cannot: a host runs
            // it beside the full command, in this file or in another.
            let mut is_there = ours.iter().any(|(.., command)| *command != bare(event));
            for (group, handler, _) in ours.into_iter().filter(|it| it.2 == bare(event)) {
                match handler.get(self.key).filter(|_| !is_there) {
                    Some(command) => command.set_value(self.command(event).into()),
                    None => remove_handler(group, handler),
                }
                is_there = true;
            }
            if is_there {
                continue;
            }
            let hooks = document.settings.object_value_or_create("hooks");
            let list = hooks.and_then(|hooks| hooks.array_value_or_create(name));
            let handler = CstInputValue::Object(vec![
                ("type".into(), json!("command")),
                (self.key.into(), self.command(event).into()),
            ]);
            let item = match self.is_grouped {
                true => CstInputValue::Object(vec![(
                    "hooks".into(),
                    CstInputValue::Array(vec![handler]),
                )]),
                false => handler,
            };
            list.ok_or_else(|| format!("hooks.{name} is not a list"))?.append(item);
        }
        Ok(())
    }

    /// Removes our handlers, and whatever around them is then empty. A bare one goes too, or it
    /// would go on recording prompts.
    pub fn remove_from(self, document: &Document) {
        for &(event, name) in self.host.profile().events {
            let is_ours = |command: &String| [bare(event), self.command(event)].contains(command);
            for (group, handler, _) in
                self.handlers(document, name).into_iter().filter(|it| is_ours(&it.2))
            {
                remove_handler(group, handler);
                document
                    .settings
                    .object_value("hooks")
                    .iter()
                    .for_each(|it| remove_if_empty(it, name));
                remove_if_empty(&document.settings, "hooks");
            }
        }
    }
}

fn remove_handler(group: Option<CstObject>, handler: CstObject) {
    handler.remove();
    let is_empty =
        |group: &CstObject| group.array_value("hooks").is_some_and(|it| it.elements().is_empty());
    group.filter(is_empty).into_iter().for_each(CstObject::remove);
}

fn bare(event: HookEvent) -> String {
    format!("{HOOK_COMMAND} {}", event.name())
}
