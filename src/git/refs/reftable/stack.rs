//! The tables of one folder, in which a newer table's record hides an older one's.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::record::{Log, Ref};
use super::table::Table;
use crate::git::refs::{ReflogEntry, Value};
use crate::git::{ByteSlice, IoContext, Result};
use crate::os;

pub struct Stack {
    pub dir: PathBuf,
    hash: gix::hash::Kind,
    opened: RefCell<Vec<Layer>>,
}

#[derive(Clone)]
pub struct Layer {
    pub id: TableId,
    pub table: Arc<Table>,
}

/// Stands for a table's content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableId {
    /// It ends in a random number, and git never changes a table that it has named.
    name: String,
    /// A person may, to mend a damaged one from a copy.
    changed: [(i64, i64); 2],
}

impl Stack {
    pub fn new(dir: PathBuf, hash: gix::hash::Kind) -> Self {
        Self { dir, hash, opened: RefCell::default() }
    }

    /// The tables of this moment, oldest first.
    pub fn layers(&self) -> Result<Vec<Layer>> {
        let mut names = self.names()?;
        loop {
            let layers: Result<Vec<_>> = names.iter().map(|name| self.layer(name)).collect();
            match layers {
                Ok(layers) => {
                    self.opened.replace(layers.clone());
                    return Ok(layers);
                }
                // Git deletes the tables that it has merged, once the list no longer names them.
                Err(error) => {
                    if std::mem::replace(&mut names, self.names()?) == names {
                        return Err(error);
                    }
                }
            }
        }
    }

    fn names(&self) -> Result<Vec<String>> {
        let path = self.dir.join("tables.list");
        // Git writes it with HEAD, so without it the refs are out of reach, and not deleted.
        let list = std::fs::read(&path).reading(&path)?;
        Ok(list.to_str_lossy().split_whitespace().map(String::from).collect())
    }

    fn layer(&self, name: &str) -> Result<Layer> {
        if let Some(layer) = self.opened.borrow().iter().find(|layer| layer.id.name == name) {
            return Ok(layer.clone());
        }
        let path = self.dir.join(name);
        let file = File::open(&path).reading(&path)?;
        let changed = os::change_times(&file.metadata().reading(&path)?);
        let bytes = os::map(&file).reading(&path)?;
        let table = Arc::new(Table::new(path, bytes, self.hash)?);
        Ok(Layer { id: TableId { name: name.into(), changed }, table })
    }
}

impl Layer {
    /// Visits the refs under `prefix`, by their names after it. `None` is a deletion.
    pub fn under(&self, prefix: &str, mut visit: impl FnMut(&[u8], Option<Value>)) -> Result<()> {
        let after = [prefix.as_bytes(), b"\xff"].concat();
        let keys = prefix.as_bytes()..&after[..];
        self.table.refs(&keys, |name, Ref(value)| visit(&name[prefix.len()..], value))
    }

    pub fn has_symbolic(&self, prefix: &str) -> Result<bool> {
        let mut found = false;
        self.under(prefix, |_, value| found |= value.is_some_and(|value| value.is_symbolic()))?;
        Ok(found)
    }
}

pub fn value(layers: &[Layer], name: &[u8]) -> Result<Option<Value>> {
    let after = [name, b"\0"].concat();
    for layer in layers.iter().rev() {
        let mut found = None;
        layer.table.refs(&(name..&after[..]), |_, record| found = Some(record))?;
        if let Some(Ref(value)) = found {
            return Ok(value);
        }
    }
    Ok(None)
}

/// Oldest first.
pub fn reflog(layers: &[Layer], name: &[u8]) -> Result<Vec<ReflogEntry>> {
    let [first, after] = [b"\0", b"\x01"].map(|end| [name, end].concat());
    let mut entries = BTreeMap::new();
    for layer in layers {
        layer.table.logs(&(&first[..]..&after[..]), |key, Log(entry)| {
            entries.insert(key.to_vec(), entry);
        })?;
    }
    Ok(entries.into_values().rev().flatten().collect())
}
