//! Reading pages, each at most once. That rule is what ends every walk, whatever the pages point at.

use std::{fs::File, ops::Range, os::unix::fs::FileExt};

use super::{CHUNK_BYTES, Defect, meta::Meta, number};

pub const HEADER_BYTES: u64 = 16;
pub const BRANCH: u64 = 0x01;
pub const LEAF: u64 = 0x02;
const FREELIST: u64 = 0x10;
/// A freelist with this count has its real count as its first entry.
const LONG_FREELIST: u64 = 0xFFFF;
const META_PAGES: u64 = 2;
/// Far above any quota that etcd runs with. It keeps the record of claimed pages within 32 MiB.
const MAX_PAGES: u64 = 1 << 28;

/// A page with its overflow, or the leaf of a small bucket that lies inside a value.
pub struct Page {
    pub id: u64,
    pub kind: u64,
    pub count: u64,
    /// Its place in the file, header included.
    pub span: Range<u64>,
}

pub struct Pages<'a> {
    file: &'a File,
    meta: &'a Meta,
    /// One bit a page.
    claimed: Vec<u8>,
    buffer: Vec<u8>,
    buffer_start: u64,
}

impl<'a> Pages<'a> {
    /// The file must be as long as `meta` says.
    pub fn new(file: &'a File, meta: &'a Meta) -> Result<Self, Defect> {
        Defect::unless(meta.page_count <= MAX_PAGES, 0, "counts more pages than any etcd database has")?;
        let claimed = vec![0; meta.page_count.div_ceil(8) as usize];
        Ok(Self { file, meta, claimed, buffer: Vec::new(), buffer_start: 0 })
    }

    pub fn open(&mut self, id: u64) -> Result<Page, Defect> {
        self.claim(id)?;
        let start = id * self.meta.page_size;
        let header = self.read(start..start + HEADER_BYTES)?;
        let (own_id, overflow) = (number(&header[..8]), number(&header[12..16]));
        Defect::unless(own_id == id, id, "carries another page's number")?;
        (1..=overflow).try_for_each(|further| self.claim(id + further))?;
        self.page_at(id, start..start + (1 + overflow) * self.meta.page_size)
    }

    /// What is at `span`, which lies within the open page `id` and is at least a header long.
    pub fn page_at(&mut self, id: u64, span: Range<u64>) -> Result<Page, Defect> {
        let header = self.read(span.start..span.start + HEADER_BYTES)?;
        Ok(Page { id, kind: number(&header[8..10]), count: number(&header[10..12]), span })
    }

    /// Claims the free pages too, since etcd would overwrite one that is both free and in use.
    pub fn claim_freelist(&mut self, id: u64) -> Result<(), Defect> {
        let page = self.open(id)?;
        Defect::unless(page.kind == FREELIST, id, "is not the freelist that it should be")?;
        let mut start = page.span.start + HEADER_BYTES;
        let mut count = page.count;
        if count == LONG_FREELIST {
            count = number(self.read(start..start + 8)?);
            start += 8;
        }
        Defect::unless(count <= (page.span.end - start) / 8, id, "lists more free pages than it can hold")?;
        for entry in (start..start + count * 8).step_by(8) {
            let free = number(self.read(entry..entry + 8)?);
            self.claim(free)?;
        }
        Ok(())
    }

    /// `span` must lie within an open page, and be no longer than a chunk.
    pub fn read(&mut self, span: Range<u64>) -> Result<&[u8], Defect> {
        if span.start < self.buffer_start || span.end > self.buffer_start + self.buffer.len() as u64 {
            // To the end of the page, where the next read most likely is.
            let end = span.end.next_multiple_of(self.meta.page_size);
            self.buffer.resize((end - span.start) as usize, 0);
            self.buffer_start = span.start;
            self.file.read_exact_at(&mut self.buffer, span.start)?;
        }
        Ok(&self.buffer[(span.start - self.buffer_start) as usize..(span.end - self.buffer_start) as usize])
    }

    /// For a `span` of any length within an open page.
    pub fn read_in_chunks(&mut self, span: Range<u64>, mut take: impl FnMut(&[u8])) -> Result<(), Defect> {
        for start in span.clone().step_by(CHUNK_BYTES) {
            take(self.read(start..span.end.min(start + CHUNK_BYTES as u64))?);
        }
        Ok(())
    }

    fn claim(&mut self, id: u64) -> Result<(), Defect> {
        Defect::unless((META_PAGES..self.meta.page_count).contains(&id), id, "is referred to but is no data page")?;
        let (byte, bit) = (&mut self.claimed[(id / 8) as usize], 1 << (id % 8));
        Defect::unless(*byte & bit == 0, id, "is used twice")?;
        *byte |= bit;
        Ok(())
    }
}
