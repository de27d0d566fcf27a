//! Walking one bucket's B+ tree in key order, checking it on the way.

use std::ops::Range;

use super::{
    Defect, number,
    pages::{BRANCH, HEADER_BYTES, LEAF, Page, Pages},
};

const ELEMENT_BYTES: u64 = 16;
const BUCKET_HEADER_BYTES: u64 = 16;
const BUCKET_FLAG: u64 = 0x01;
/// bbolt's own limit.
const MAX_KEY_BYTES: u64 = 32 << 10;
/// Branches have two children or more, so no file is large enough to need this many levels.
const MAX_DEPTH: usize = 64;

pub struct Entry<'a> {
    pub page: u64,
    pub key: &'a [u8],
    /// Its place in the file.
    pub value: Range<u64>,
    pub is_bucket: bool,
}

pub struct Cursor {
    /// From the root down.
    path: Vec<Position>,
    last_key: Vec<u8>,
    /// A branch's key may come again as the first key below it.
    last_key_may_repeat: bool,
}

impl Cursor {
    pub fn at_page(pages: &mut Pages, root: u64) -> Result<Self, Defect> {
        Self::new(pages.open(root)?)
    }

    pub fn in_bucket(pages: &mut Pages, bucket: &Entry) -> Result<Self, Defect> {
        let Range { start, end } = bucket.value;
        let is_bucket = bucket.is_bucket && end - start >= BUCKET_HEADER_BYTES;
        Defect::unless(is_bucket, bucket.page, "holds a plain value where a bucket belongs")?;
        let root = number(pages.read(start..start + 8)?);
        if root != 0 {
            return Self::at_page(pages, root);
        }
        let inline = start + BUCKET_HEADER_BYTES..end;
        Defect::unless(inline.end - inline.start >= HEADER_BYTES, bucket.page, "holds a bucket that is cut short")?;
        let leaf = pages.page_at(bucket.page, inline)?;
        Defect::unless(leaf.kind == LEAF, bucket.page, "holds an inline bucket that is not a leaf")?;
        Self::new(leaf)
    }

    fn new(root: Page) -> Result<Self, Defect> {
        Ok(Self { path: vec![Position::start_of(root)?], last_key: Vec::new(), last_key_may_repeat: false })
    }

    pub fn next(&mut self, pages: &mut Pages) -> Result<Option<Entry<'_>>, Defect> {
        while let Some(position) = self.path.last_mut() {
            let page = position.page.id;
            let Some((key, target)) = position.advance(pages)? else {
                self.path.pop();
                continue;
            };
            let key = pages.read(key)?;
            let ascends = *key > *self.last_key || self.last_key_may_repeat && *key == *self.last_key;
            Defect::unless(ascends, page, "has a key out of order")?;
            key.clone_into(&mut self.last_key);
            self.last_key_may_repeat = matches!(target, Target::Child(_));
            match target {
                Target::Value { value, is_bucket } => {
                    return Ok(Some(Entry { page, key: &self.last_key, value, is_bucket }));
                }
                Target::Child(child) => {
                    Defect::unless(self.path.len() < MAX_DEPTH, page, "lies too deep in its tree")?;
                    self.path.push(Position::start_of(pages.open(child)?)?);
                }
            }
        }
        Ok(None)
    }
}

/// What a key leads to.
enum Target {
    Child(u64),
    Value { value: Range<u64>, is_bucket: bool },
}

/// How far one page has been read. It holds a table of elements, and then their keys and values in the same order.
struct Position {
    page: Page,
    unread_table: Range<u64>,
    unread_data: u64,
}

impl Position {
    fn start_of(page: Page) -> Result<Self, Defect> {
        Defect::unless(matches!(page.kind, BRANCH | LEAF), page.id, "is neither a branch nor a leaf")?;
        Defect::unless(page.kind == LEAF || page.count > 0, page.id, "is a branch without children")?;
        let start = page.span.start + HEADER_BYTES;
        let end = start + page.count * ELEMENT_BYTES;
        Defect::unless(end <= page.span.end, page.id, "counts more elements than it can hold")?;
        Ok(Self { page, unread_table: start..end, unread_data: end })
    }

    /// The next key's place in the file, and what it leads to.
    fn advance(&mut self, pages: &mut Pages) -> Result<Option<(Range<u64>, Target)>, Defect> {
        if self.unread_table.is_empty() {
            return Ok(None);
        }
        let at = self.unread_table.start;
        self.unread_table.start += ELEMENT_BYTES;
        let element = pages.read(at..at + ELEMENT_BYTES)?;
        let field = |bytes: Range<usize>| number(&element[bytes]);
        let span = |start: u64, length: u64| start..start + length;
        let (key, end, target) = if self.page.kind == BRANCH {
            let key = span(at + field(0..4), field(4..8));
            (key.clone(), key.end, Target::Child(field(8..16)))
        } else {
            let key = span(at + field(4..8), field(8..12));
            let value = span(key.end, field(12..16));
            (key, value.end, Target::Value { value, is_bucket: field(0..4) & BUCKET_FLAG != 0 })
        };
        let id = self.page.id;
        // Overlaps are refused also because they would let a small file ask for a great deal of reading.
        Defect::unless(key.start >= self.unread_data, id, "has elements that overlap")?;
        Defect::unless(end <= self.page.span.end, id, "has an element that runs past its end")?;
        Defect::unless((1..=MAX_KEY_BYTES).contains(&(key.end - key.start)), id, "has a key of impossible length")?;
        self.unread_data = end;
        Ok(Some((key, target)))
    }
}
