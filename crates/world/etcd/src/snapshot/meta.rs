//! Pages 0 and 1, which each describe the database as of one transaction.

use std::{fs::File, io, os::unix::fs::FileExt};

use super::{Defect, number};

const MAGIC: [u8; 4] = 0xED0C_DAED_u32.to_le_bytes();
const FORMAT_VERSION: u64 = 2;
/// With the page header before it.
const META_BYTES: usize = 80;
const NO_FREELIST: u64 = u64::MAX;
/// The page size is that of the writer's operating system.
const PAGE_SIZES: [u64; 9] = [1 << 10, 2 << 10, 4 << 10, 8 << 10, 16 << 10, 32 << 10, 64 << 10, 128 << 10, 256 << 10];

pub struct Meta {
    pub page_size: u64,
    pub root: u64,
    /// Not stored from etcd 3.4 on.
    pub freelist: Option<u64>,
    /// bbolt's high-water mark.
    pub page_count: u64,
    transaction: u64,
}

impl Meta {
    /// The newer of the two that are intact, as bbolt chooses.
    pub fn read(file: &File, size: u64) -> Result<Self, Defect> {
        let head = read_at(file, size, 0)?;
        let first = Self::parse(&head);
        let second = Self::find_second(file, size, first.as_ref())?;
        match [second, first].into_iter().flatten().max_by_key(|meta| meta.transaction) {
            Some(meta) => Ok(meta),
            None if size == 0 => Err(Defect::Empty),
            None if head[16..20] != MAGIC => Err(Defect::NotASnapshot),
            None if size < META_BYTES as u64 => Err(Defect::Truncated { size, expected: META_BYTES as u64 }),
            None => Err(Defect::Damaged { page: 0, problem: "and page 1 both lack an intact header" }),
        }
    }

    /// Without the first, the page size is unknown and each is tried.
    fn find_second(file: &File, size: u64, first: Option<&Self>) -> io::Result<Option<Self>> {
        for offset in PAGE_SIZES.into_iter().filter(|&offset| first.is_none_or(|first| first.page_size == offset)) {
            if let Some(meta) = Self::parse(&read_at(file, size, offset)?).filter(|meta| meta.page_size == offset) {
                return Ok(Some(meta));
            }
        }
        Ok(None)
    }

    fn parse(page: &[u8; META_BYTES]) -> Option<Self> {
        let meta = Self {
            page_size: number(&page[24..28]),
            root: number(&page[32..40]),
            freelist: Some(number(&page[48..56])).filter(|&page| page != NO_FREELIST),
            page_count: number(&page[56..64]),
            transaction: number(&page[64..72]),
        };
        let intact = page[16..20] == MAGIC
            && number(&page[20..24]) == FORMAT_VERSION
            && number(&page[72..80]) == fnv1a(&page[16..72])
            && PAGE_SIZES.contains(&meta.page_size);
        intact.then_some(meta)
    }
}

/// What lies past the end of the file reads as zeros.
fn read_at(file: &File, size: u64, offset: u64) -> io::Result<[u8; META_BYTES]> {
    let mut page = [0; META_BYTES];
    let available = size.saturating_sub(offset).min(META_BYTES as u64) as usize;
    file.read_exact_at(&mut page[..available], offset)?;
    Ok(page)
}

fn fnv1a(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
