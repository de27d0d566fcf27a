//! Takes a program out of a release's tarball.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::Path,
};

use flate2::read::MultiGzDecoder;

use crate::FetchError;

/// Several times the real one. Nothing is unpacked past this.
const MAX_UNPACKED_BYTES: u64 = 1 << 30;

/// `place` is where the tarball has come from.
pub fn copy_program(tarball: &Path, name: &str, to: &mut impl Write, place: String) -> Result<(), FetchError> {
    copy(tarball, name, to).map_err(|cause| FetchError::Unpack { name: name.to_owned(), place, cause })
}

/// An entry's path is only compared, and never written to.
fn copy(tarball: &Path, name: &str, to: &mut impl Write) -> io::Result<()> {
    let mut archive = tar::Archive::new(MultiGzDecoder::new(File::open(tarball)?).take(MAX_UNPACKED_BYTES));
    // Raw, since a long name would be read into memory whatever its size.
    for entry in archive.entries()?.raw(true) {
        let mut entry = entry?;
        let path = entry.path_bytes();
        if path.strip_prefix(b"./").unwrap_or(&path) != name.as_bytes() || !entry.header().entry_type().is_file() {
            continue;
        }
        if entry.size() > MAX_UNPACKED_BYTES {
            return Err(io::Error::other(format!("it is larger than {} GiB", MAX_UNPACKED_BYTES >> 30)));
        }
        let is_whole = io::copy(&mut entry, to)? == entry.size();
        return if is_whole { Ok(()) } else { Err(io::Error::other("it is cut short")) };
    }
    Err(io::Error::other("there is no such file in it"))
}
