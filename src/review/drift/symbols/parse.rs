//! Reading a file's definitions from its syntax tree.

use std::collections::{HashMap, HashSet};

use tree_sitter::{Node, Parser};
use xxhash_rust::xxh3::xxh3_64;

use super::grammars::{ATTRIBUTES, Grammar};
use super::{Definition, FileOutline, Language, Symbol};

// A file past these limits is generated, and counts as a whole.
const MOST_BYTES: usize = 1 << 20;
const MOST_LINES: usize = 50_000;
// No spec would name a definition past these.
const MOST_WORDS: usize = 12;
const LONGEST_NAME: usize = 200;

/// A node that is yet to be looked at.
#[derive(Clone, Copy)]
struct Visit<'t> {
    node: Node<'t>,
    /// Its first and last row, with all that belongs to it.
    rows: (usize, usize),
    /// The definition that it is in.
    scope: Option<usize>,
    is_local: bool,
    is_sound: bool,
}

struct Reader<'a> {
    text: &'a [u8],
    line_digests: Vec<[u8; 8]>,
    name_fields: HashMap<&'static str, &'static str>,
    bodies: HashSet<&'static str>,
    wrappers: HashSet<&'static str>,
    definitions: Vec<Definition>,
}

impl FileOutline {
    pub(super) fn of(language: Language, bytes: &[u8]) -> Option<Self> {
        let text = Some(bytes).filter(|bytes| bytes.len() <= MOST_BYTES)?;
        let lines = text.split(|&byte| byte == b'\n').map(|line| xxh3_64(line).to_be_bytes());
        let line_digests = Some(Vec::from_iter(lines)).filter(|it| it.len() <= MOST_LINES)?;
        let (grammar, mut parser) = (Grammar::of(language), Parser::new());
        parser.set_language(&grammar.language).ok()?;
        let tree = parser.parse(text, None)?;
        let fields = grammar.definitions.iter();
        let mut reader = Reader {
            text,
            line_digests,
            name_fields: fields
                .flat_map(|&(field, kinds)| kinds.split(' ').map(move |kind| (kind, field)))
                .collect(),
            bodies: grammar.bodies.split(' ').collect(),
            wrappers: grammar.wrappers.split(' ').collect(),
            definitions: Vec::new(),
        };
        let node = tree.root_node();
        let mut pending =
            vec![Visit { node, rows: (0, 0), scope: None, is_local: false, is_sound: true }];
        while let Some(mut visit) = pending.pop() {
            visit.scope = reader.define(&visit).or(visit.scope);
            visit.is_local |= reader.bodies.contains(visit.node.kind());
            pending.extend(reader.children(&visit).into_iter().rev());
        }
        Some(Self { definitions: reader.definitions, is_complete: !node.has_error() })
    }
}

impl Reader<'_> {
    fn source(&self, node: Node) -> &str {
        node.utf8_text(self.text).unwrap_or_default()
    }

    /// Adds what a node defines, and returns the position of the last of that.
    fn define(&mut self, visit: &Visit) -> Option<usize> {
        let Visit { node, rows: (first, last), scope, is_local, is_sound } = *visit;
        let names = names(node, self.name_fields.get(node.kind())?);
        let mut outer = scope.map(|n| self.definitions[n].symbol.0.clone()).unwrap_or_default();
        let receiver = node.child_by_field_name("receiver").map(type_name);
        outer.extend(receiver.map(|name| self.source(name).to_owned()));
        let digest = xxh3_64(self.line_digests.get(first..=last)?.as_flattened());
        let mut position = None;
        for name in names {
            let name = Some(self.source(name)).filter(|name| name.len() <= LONGEST_NAME);
            let Some(own) = name.and_then(|it| Symbol::parse(it.trim_matches(['"', '\'']))) else {
                continue;
            };
            let symbol = Symbol([&outer[..], &own.0].concat());
            if symbol.0.len() <= MOST_WORDS {
                position = Some(self.definitions.len());
                let lines = first as u64 + 1..=last as u64 + 1;
                self.definitions.push(Definition { symbol, lines, digest, is_local, is_sound });
            }
        }
        position
    }

    fn children<'t>(&self, parent: &Visit<'t>) -> Vec<Visit<'t>> {
        let is_wrapper = self.wrappers.contains(parent.node.kind());
        let (mut visits, mut attributes_from) = (Vec::<Visit>::new(), None);
        for node in parent.node.named_children(&mut parent.node.walk()) {
            let first = match is_wrapper || self.counts_on(node) {
                true => parent.rows.0,
                false => attributes_from.unwrap_or(node.start_position().row),
            };
            let is_directive = node.is_extra() && self.source(node).starts_with("//go:");
            if ATTRIBUTES.contains(&node.kind()) || is_directive {
                attributes_from = Some(first);
            } else if !node.is_extra() {
                attributes_from = None;
            }
            // A node that ends with its newline ends at the start of the next row.
            let end = node.end_position();
            let last = end.row.saturating_sub(usize::from(end.column == 0)).max(first);
            if let Some(before) = visits.last_mut() {
                // What the parser made nothing of may be the rest of the node before.
                before.is_sound &= !node.is_error();
            }
            if node.kind() == "heredoc_body"
                && let Some(owner) = visits.iter_mut().rfind(|it| !it.node.is_extra())
            {
                owner.rows.1 = last;
            }
            visits.push(Visit {
                node,
                rows: (first, last),
                is_sound: !node.has_error(),
                ..*parent
            });
        }
        visits
    }

    /// Whether it is a constant of Go whose value follows from those above it.
    fn counts_on(&self, node: Node) -> bool {
        node.kind() == "const_spec"
            && node.child_by_field_name("value").is_none_or(|it| self.source(it).contains("iota"))
    }
}

/// The names in a field of a definition. A pattern, as in `a, b = pair`, has several.
fn names<'t>(definition: Node<'t>, field: &str) -> Vec<Node<'t>> {
    let mut cursor = definition.walk();
    let in_field = definition.children_by_field_name(field, &mut cursor).filter(Node::is_named);
    let (mut pending, mut names) = (Vec::from_iter(in_field), Vec::new());
    while let Some(node) = pending.pop() {
        if field == "type" {
            names.push(type_name(node));
        } else if node.named_child_count() > 0
            && (node.kind().ends_with("_pattern") || node.kind().ends_with("_list"))
        {
            pending.extend(node.named_children(&mut node.walk()));
        } else if node.kind().starts_with("subscript") || node.kind() == "element_reference" {
            // To set `table[key]` is to change `table`.
            pending.extend(node.named_child(0));
        } else {
            names.push(node);
        }
    }
    names
}

/// `Stack`, of Rust's `&'a Stack<T>` or of Go's `(s *Stack[T])`.
fn type_name(whole: Node) -> Node {
    let mut pending = vec![whole];
    while let Some(node) = pending.pop() {
        if node.kind() == "type_identifier" {
            return node;
        }
        pending.extend(Vec::from_iter(node.named_children(&mut node.walk())).into_iter().rev());
    }
    whole
}
