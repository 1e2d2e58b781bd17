//! Our hooks in Claude Code's settings. The rest of the file keeps its order and layout.

use jsonc_parser::cst::{CstNode, CstObject, CstRootNode};
use jsonc_parser::json;

use crate::cli::{Failure, Result};

const HOOKS: [(&str, &str); 3] =
    [("SessionStart", "session-start"), ("UserPromptSubmit", "prompt"), ("Stop", "stop")];

/// Whether settings hold nothing, not even a comment.
pub fn is_blank(text: &str) -> bool {
    text.split_whitespace().collect::<String>() == "{}"
}

pub fn merge(text: &str, remove: bool) -> Result<String> {
    let invalid = |reason: &dyn std::fmt::Display| {
        Failure::invalid(
            format!(".claude/settings.json was left alone: {reason}"),
            "mend it, and run this again",
        )
    };
    let json = git_workit::text::decode(text.as_bytes());
    let root = CstRootNode::parse(
        if json.trim().is_empty() { "{\n}\n" } else { &json },
        &Default::default(),
    )
    .map_err(|error| invalid(&error))?;
    let settings = root.object_value().ok_or_else(|| invalid(&"it is not an object"))?;
    let mut changed = false;
    for (event, name) in HOOKS {
        let command = format!("git workit hook {name}");
        let groups = settings.object_value("hooks").and_then(|hooks| hooks.array_value(event));
        let groups = groups
            .iter()
            .flat_map(|groups| groups.elements())
            .filter_map(|group| group.as_object());
        let handlers = groups.flat_map(|group| {
            handlers(&group).into_iter().map(move |handler| (group.clone(), handler))
        });
        let ours: Vec<_> = handlers
            .filter(|(_, handler)| command_of(handler).as_ref() == Some(&command))
            .collect();
        changed |= remove != ours.is_empty();
        if remove {
            ours.into_iter()
                .for_each(|(group, handler)| take_out(&settings, event, group, handler));
        } else if ours.is_empty() {
            let groups = settings
                .object_value_or_create("hooks")
                .and_then(|hooks| hooks.array_value_or_create(event));
            groups
                .ok_or_else(|| invalid(&format!("hooks.{event} is not a list")))?
                .append(json!({ "hooks": [{ "type": "command", "command": command }] }));
        }
    }
    Ok(match changed {
        false => text.into(),
        // What the decoder took off the start goes back on.
        true => format!("{}{root}", text.strip_suffix(&*json).unwrap_or_default()),
    })
}

fn handlers(group: &CstObject) -> Vec<CstNode> {
    group.array_value("hooks").map(|handlers| handlers.elements()).unwrap_or_default()
}

fn command_of(handler: &CstNode) -> Option<String> {
    handler.as_object()?.get("command")?.value()?.as_string_lit()?.decoded_value().ok()
}

/// Removes a handler, and whatever around it is then empty.
fn take_out(settings: &CstObject, event: &str, group: CstObject, handler: CstNode) {
    handler.remove();
    if handlers(&group).is_empty() {
        group.remove();
    }
    let Some(hooks) = settings.object_value("hooks") else { return };
    if hooks.array_value(event).is_some_and(|groups| groups.elements().is_empty()) {
        hooks.get(event).into_iter().for_each(|property| property.remove());
    }
    if hooks.properties().is_empty() {
        settings.get("hooks").into_iter().for_each(|property| property.remove());
    }
}
