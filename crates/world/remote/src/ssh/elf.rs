//! What a program's ELF headers say about where it can run.

use std::{
    ffi::OsStr,
    fs::File,
    io,
    os::unix::{ffi::OsStrExt, fs::FileExt},
    path::{Path, PathBuf},
};

use refit_model::node::Arch;

const MAGIC: &[u8] = b"\x7fELF";
/// By `e_machine`.
const MACHINES: [(u64, &str); 6] =
    [(21, "ppc64le"), (22, "s390x"), (40, "arm"), (62, "amd64"), (183, "arm64"), (243, "riscv64")];
const PT_INTERP: u64 = 3;
const PATH_MAX: u64 = 4096;

#[derive(Debug, thiserror::Error)]
pub enum NodeBinaryError {
    #[error("cannot read {} on this machine: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} is not a program for Linux; give a Linux build of refit with --node-binary {arch}=PATH", path.display())]
    NotForLinux { path: PathBuf, arch: Arch },
    #[error("{} is built for {built_for}, not {arch}; give the right build with --node-binary {arch}=PATH", path.display())]
    OtherMachine { path: PathBuf, arch: Arch, built_for: String },
}

/// Refuses a file that certainly cannot run on Linux on `arch`. A script passes, since only running it would tell.
pub fn check_node_binary(arch: &Arch, path: &Path) -> Result<(), NodeBinaryError> {
    let (path, arch) = (path.to_owned(), arch.clone());
    let machine = File::open(&path).and_then(|file| match bytes_at(&file, 0, 2)? == b"#!" {
        true => Ok(None),
        false => Elf::new(file)?.number_at(18, 2).map(Some),
    });
    let machine = match machine {
        Ok(Some(machine)) => machine,
        Ok(None) => return Ok(()),
        Err(cause) if matches!(cause.kind(), io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof) => {
            return Err(NodeBinaryError::NotForLinux { path, arch });
        }
        Err(cause) => return Err(NodeBinaryError::Unreadable { path, cause }),
    };
    let wanted = MACHINES.iter().find(|(_, name)| Arch::new(name) == arch);
    let found = MACHINES.iter().find(|(number, _)| *number == machine);
    if wanted == found {
        return Ok(());
    }
    let built_for = found.map_or_else(|| format!("ELF machine {machine}"), |(_, name)| (*name).to_owned());
    Err(NodeBinaryError::OtherMachine { path, arch, built_for })
}

/// The dynamic loader that a program asks for. A static one has none.
pub fn loader_of(program: &Path) -> io::Result<Option<PathBuf>> {
    let elf = Elf::new(File::open(program)?)?;
    // The fields before those read here are as wide as an address, or padded to it.
    let word = elf.word_bytes;
    let table = elf.number_at(24 + word, word)?;
    let (entry_bytes, entries) = (elf.number_at(30 + 3 * word, 2)?, elf.number_at(32 + 3 * word, 2)?);
    for entry in (0..entries).map(|index| table.saturating_add(index * entry_bytes)) {
        if elf.number_at(entry, 4)? == PT_INTERP {
            let (offset, length) = (elf.number_at(entry + word, word)?, elf.number_at(entry + 4 * word, word)?);
            let path = bytes_at(&elf.file, offset, length.min(PATH_MAX))?;
            return Ok(path.split(|byte| *byte == 0).next().map(|path| OsStr::from_bytes(path).into()));
        }
    }
    Ok(None)
}

struct Elf {
    file: File,
    word_bytes: u64,
    little_endian: bool,
}

impl Elf {
    fn new(file: File) -> io::Result<Self> {
        match bytes_at(&file, 0, 6)?.strip_prefix(MAGIC) {
            Some(&[class @ (1 | 2), order]) => {
                Ok(Self { file, word_bytes: 4 * u64::from(class), little_endian: order == 1 })
            }
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    fn number_at(&self, offset: u64, length: u64) -> io::Result<u64> {
        let mut bytes = bytes_at(&self.file, offset, length)?;
        if self.little_endian {
            bytes.reverse();
        }
        Ok(bytes.into_iter().fold(0, |number, byte| number << 8 | u64::from(byte)))
    }
}

fn bytes_at(file: &File, offset: u64, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length as usize];
    file.read_exact_at(&mut bytes, offset).map(|()| bytes)
}
