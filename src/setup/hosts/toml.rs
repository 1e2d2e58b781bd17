//! Our server in Codex's `config.toml`. The rest of the file keeps its order and layout.

use toml_edit::{DocumentMut, Item};

use super::json::SERVER_NAME;
use crate::setup::section;

const TABLE: &str = "mcp_servers";
const SECTION: &str = r#"# git workit: begin
[mcp_servers.workit]
command = "git"
args = ["workit", "mcp"]
# git workit: end
"#;

pub fn set_server(text: &str, remove: bool) -> Result<String, String> {
    if remove {
        return Ok(section::without(text, SECTION).unwrap_or_else(|| text.into()));
    }
    let parse =
        |text: &str| text.parse::<DocumentMut>().map_err(|error| error.message().to_owned());
    if parse(text)?.get(TABLE).and_then(|servers: &Item| servers.get(SERVER_NAME)).is_some() {
        return Ok(text.into());
    }
    let merged = section::with(text, SECTION);
    parse(&merged).map(|_| merged)
}

/// Whether the user's own `config.toml` trusts one of these folders.
pub fn trusts(text: &str, folders: &[&str]) -> bool {
    let Ok(config) = text.parse::<DocumentMut>() else { return false };
    let level = |folder| config.get("projects")?.get(folder)?.get("trust_level")?.as_str();
    folders.iter().any(|&folder| level(folder) == Some("trusted"))
}
