//! YAML as a tree that keeps lines and Ansible's tags, and leaves scalars as they are spelt.
//!
//! Built from parser events, because serde's errors quote the input and its scalars turn a password `007` into 7.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use serde_saphyr::granit_parser::{ErrorKind, Event, Parser, ScalarStyle, StrInput, Tag};

use super::{
    error::{InventoryError, Place},
    vars::{Value, Var, Vars},
};

const MAX_DEPTH: usize = 100;
/// Counted with aliases expanded.
const MAX_NODES: usize = 1_000_000;

pub struct Node {
    pub place: Place,
    pub content: Content,
}

pub enum Content {
    Scalar(Value),
    List(Vec<Node>),
    /// Merged entries come first, so that the last of a name is the one that counts.
    Map(Vec<Entry>),
}

pub struct Entry {
    pub key: Arc<str>,
    pub place: Place,
    pub value: Node,
}

impl Node {
    /// An empty value counts as an empty mapping. `what` names the node in an error.
    pub fn entries(&self, what: &str) -> Result<&[Entry], InventoryError> {
        match &self.content {
            Content::Map(entries) => Ok(entries),
            Content::Scalar(Value::Null) => Ok(&[]),
            _ => {
                Err(self.place.error(format!("{what} must be a mapping"), "write `name: value` lines, indented alike"))
            }
        }
    }

    pub fn vars(&self) -> Result<Vars, InventoryError> {
        let var = |entry: &Entry| {
            let value = match &entry.value.content {
                Content::Scalar(value) => value.clone(),
                Content::List(_) | Content::Map(_) => Value::Collection,
            };
            (entry.key.to_string(), Var { value, place: entry.place.clone() })
        };
        Ok(self.entries("variables")?.iter().map(var).collect())
    }
}

pub fn parse(file: &Arc<Path>, text: &str) -> Result<Node, InventoryError> {
    let mut builder = Builder { file, parser: Parser::new_from_str(text), anchors: BTreeMap::new(), nodes: 0 };
    let mut root = Node { place: Place::whole(file), content: Content::Scalar(Value::Null) };
    while let Some(document) = builder.node(0)? {
        match (&root.content, &document.content) {
            (_, Content::Scalar(Value::Null)) => {}
            (Content::Scalar(Value::Null), _) => root = document,
            _ => return Err(document.place.error("a second YAML document begins", "keep one document in the file")),
        }
    }
    Ok(root)
}

struct Builder<'a> {
    file: &'a Arc<Path>,
    parser: Parser<'a, StrInput<'a>>,
    anchors: BTreeMap<usize, Arc<Node>>,
    nodes: usize,
}

impl Builder<'_> {
    /// `None` at the end of a list, a mapping or the file.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, InventoryError> {
        while let Some(next) = self.parser.next() {
            let (event, span) = next.map_err(|error| {
                let cause = match error.kind() {
                    ErrorKind::UnexpectedCharacter { .. } => "unexpected character".to_owned(),
                    _ => error.info(),
                };
                Place::line(self.file, error.marker().line())
                    .error(format!("this is not valid YAML: {cause}"), "check the indentation and the quotes")
            })?;
            let place = Place::line(self.file, span.start.line());
            self.count(depth, &place)?;
            let (content, anchor) = match event {
                Event::Scalar(text, style, anchor, tag) => {
                    (Content::Scalar(scalar(&text, style, tag.as_deref())), anchor)
                }
                Event::SequenceStart(_, anchor, _) => (self.list(depth + 1)?, anchor),
                Event::MappingStart(_, anchor, _) => (self.map(depth + 1)?, anchor),
                Event::Alias(anchor) => {
                    let circular = || place.error("an alias refers to what contains it", "remove the alias");
                    let original = self.anchors.get(&anchor).cloned().ok_or_else(circular)?;
                    return self.copy(&original, depth).map(Some);
                }
                Event::SequenceEnd | Event::MappingEnd | Event::StreamEnd => break,
                _ => continue,
            };
            let node = Node { place, content };
            if anchor != 0 {
                let copy = self.copy(&node, depth)?;
                self.anchors.insert(anchor, Arc::new(copy));
            }
            return Ok(Some(node));
        }
        Ok(None)
    }

    fn list(&mut self, depth: usize) -> Result<Content, InventoryError> {
        std::iter::from_fn(|| self.node(depth).transpose()).collect::<Result<_, _>>().map(Content::List)
    }

    fn map(&mut self, depth: usize) -> Result<Content, InventoryError> {
        let (mut merged, mut own) = (Vec::new(), Vec::new());
        while let Some(Node { place, content }) = self.node(depth)? {
            let (Content::Scalar(Value::Text(key)), Some(value)) = (content, self.node(depth)?) else {
                return Err(place.error("a key is not a name", "quote a value that starts with `{{`"));
            };
            if &*key != "<<" {
                own.push(Entry { key, place, value });
                continue;
            }
            let sources = if let Content::List(sources) = value.content { sources } else { vec![value] };
            for source in sources.into_iter().rev() {
                let Content::Map(entries) = source.content else {
                    return Err(place.error("`<<` merges something that is not a mapping", "point it at a mapping"));
                };
                merged.extend(entries);
            }
        }
        merged.append(&mut own);
        Ok(Content::Map(merged))
    }

    fn copy(&mut self, node: &Node, depth: usize) -> Result<Node, InventoryError> {
        self.count(depth, &node.place)?;
        let content = match &node.content {
            Content::Scalar(value) => Content::Scalar(value.clone()),
            Content::List(items) => {
                Content::List(items.iter().map(|item| self.copy(item, depth + 1)).collect::<Result<_, _>>()?)
            }
            Content::Map(entries) => {
                let copy = |Entry { key, place, value }: &Entry| {
                    Ok(Entry { key: key.clone(), place: place.clone(), value: self.copy(value, depth + 1)? })
                };
                Content::Map(entries.iter().map(copy).collect::<Result<_, _>>()?)
            }
        };
        Ok(Node { place: node.place.clone(), content })
    }

    fn count(&mut self, depth: usize, place: &Place) -> Result<(), InventoryError> {
        self.nodes += 1;
        if depth > MAX_DEPTH {
            return Err(place.error(format!("the YAML nests more than {MAX_DEPTH} deep"), "flatten it"));
        }
        if self.nodes > MAX_NODES {
            return Err(place.error(format!("the YAML expands to more than {MAX_NODES} items"), "check its aliases"));
        }
        Ok(())
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    match tag.map(Tag::suffix) {
        Some("vault" | "vault-encrypted") => Value::Encrypted,
        Some("unsafe") => Value::Verbatim(text.into()),
        None if style == ScalarStyle::Plain && matches!(text, "" | "~" | "null" | "Null" | "NULL") => Value::Null,
        _ => Value::Text(text.into()),
    }
}
