//! Files in age's format. Everything here blocks.

use std::{
    fs::File,
    io::{self, BufReader, Read, Write},
    path::Path,
};

use age::{DecryptError, Decryptor, Encryptor, Identity, Recipient, pq, tag, tagpq, x25519};
use refit_model::text::decode;

use crate::{StoreError, error::doing};

const MAGIC: &[u8] = b"age-encryption.org/";
/// Room for hundreds of the longest keys.
const MAX_KEY_FILE_BYTES: u64 = 1 << 20;

/// Public keys, each of which can open a backup. With none, backups are not encrypted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recipients(Vec<String>);

/// Private keys.
#[derive(Default)]
pub struct Identities(Vec<Box<dyn Identity + Send + Sync>>);

impl Recipients {
    /// Each is a key, or a file with one to a line. An error quotes no line, which may be a private key.
    pub fn read(given: &[String]) -> Result<Self, StoreError> {
        let mut keys = Vec::new();
        for one in given {
            let lowered = one.trim().to_ascii_lowercase();
            if Self::names_a_file(one) {
                keys.extend(keys_in(Path::new(one), "a recipient, age1…", |line| {
                    public(&line.to_ascii_lowercase())
                })?);
            } else {
                let problem = "--encrypt-to takes an age recipient, as `age-keygen -y` prints it, or a file of them";
                keys.push(public(&lowered).ok_or_else(|| StoreError::Keys(problem.to_owned()))?);
            }
        }
        let recipients = Self(keys);
        // age refuses to mix keys that withstand a quantum computer with those that do not.
        (!recipients.0.is_empty()).then(|| recipients.encryptor()).transpose()?;
        Ok(recipients)
    }

    pub fn names_a_file(given: &str) -> bool {
        let lowered = given.trim().to_ascii_lowercase();
        let is_key = ["age1", "age-", "ssh-"].iter().any(|start| lowered.starts_with(start));
        !is_key || Path::new(given).is_file()
    }

    pub fn keys(&self) -> &[String] {
        &self.0
    }

    pub(crate) fn encrypt(&self, plain: &Path, to: impl Write, shown: &Path) -> Result<(), StoreError> {
        let (mut plain, encryptor) = (File::open(plain).map_err(doing("reading", plain))?, self.encryptor()?);
        let write = || {
            let mut encrypted = encryptor.wrap_output(to)?;
            io::copy(&mut plain, &mut encrypted)?;
            encrypted.finish().map(drop)
        };
        write().map_err(doing("writing", shown))
    }

    fn encryptor(&self) -> Result<Encryptor, StoreError> {
        let recipients: Vec<_> = self.0.iter().filter_map(|key| recipient(key)).collect();
        Encryptor::with_recipients(recipients.iter().map(AsRef::as_ref))
            .map_err(|error| StoreError::Keys(format!("cannot encrypt to these recipients: {error}")))
    }
}

impl Identities {
    /// From files such as `age-keygen` writes.
    pub fn read(files: &[impl AsRef<Path>]) -> Result<Self, StoreError> {
        let private = |line: &str| -> Option<Box<dyn Identity + Send + Sync>> {
            let line = line.to_ascii_uppercase();
            let classic = line.parse::<x25519::Identity>().ok().map(|key| Box::new(key) as _);
            classic.or_else(|| line.parse::<pq::Identity>().ok().map(|key| Box::new(key) as _))
        };
        let kind = "a private key, AGE-SECRET-KEY-…; for a key with a passphrase or a plugin, decrypt with age itself";
        let keys: Result<Vec<_>, _> = files.iter().map(|file| keys_in(file.as_ref(), kind, private)).collect();
        Ok(Self(keys?.into_iter().flatten().collect()))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A changed or cut file fails in the reading.
    pub(crate) fn decrypt<R: Read>(&self, encrypted: R, shown: &Path) -> Result<impl Read + use<R>, StoreError> {
        let keys = self.0.iter().map(|key| &**key as &dyn Identity);
        Decryptor::new_buffered(BufReader::new(encrypted)).and_then(|it| it.decrypt(keys)).map_err(
            |error| match error {
                DecryptError::NoMatchingKeys if self.is_empty() => StoreError::Encrypted(shown.to_owned()),
                DecryptError::NoMatchingKeys => StoreError::OtherKey(shown.to_owned()),
                error => {
                    StoreError::Damaged { path: shown.to_owned(), problem: format!("cannot be decrypted: {error}") }
                }
            },
        )
    }
}

pub(crate) fn is_encrypted(file: impl Read) -> bool {
    let mut start = Vec::new();
    file.take(MAGIC.len() as u64).read_to_end(&mut start).is_ok() && start == MAGIC
}

fn public(key: &str) -> Option<String> {
    recipient(key).map(|_| key.to_owned())
}

#[allow(deprecated, reason = "the classic keys are not post-quantum, and are those that most people have")]
fn recipient(key: &str) -> Option<Box<dyn Recipient>> {
    fn of_kind<K: Recipient + std::str::FromStr + 'static>(key: &str) -> Option<Box<dyn Recipient>> {
        Some(Box::new(key.parse::<K>().ok()?))
    }
    let kinds = [
        of_kind::<x25519::Recipient>,
        of_kind::<pq::Recipient>,
        of_kind::<tag::Recipient>,
        of_kind::<tagpq::Recipient>,
    ];
    kinds.iter().find_map(|parse| parse(key))
}

fn keys_in<K>(path: &Path, kind: &str, parse: impl Fn(&str) -> Option<K>) -> Result<Vec<K>, StoreError> {
    let (mut content, wrong) =
        (Vec::new(), |problem: String| StoreError::Keys(format!("{} {problem}", path.display())));
    if path.to_string_lossy().to_ascii_uppercase().contains("AGE-SECRET-KEY") {
        let problem = "a private key was given as an option; give --identity its file, and --encrypt-to its recipient";
        return Err(StoreError::Keys(problem.to_owned()));
    }
    let read = File::open(path).and_then(|file| file.take(MAX_KEY_FILE_BYTES + 1).read_to_end(&mut content));
    if read.map_err(|error| wrong(format!("cannot be read: {error}")))? as u64 > MAX_KEY_FILE_BYTES {
        return Err(wrong("is larger than 1 MiB, and so no file of keys".to_owned()));
    }
    let text = decode(&content).replace("\r\n", "\n");
    let lines = text.split(['\n', '\r']).map(str::trim).zip(1..);
    let keys = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')).map(|(line, number)| {
        parse(line).ok_or_else(|| wrong(format!("has something in line {number} that is not {kind}")))
    });
    Some(keys.collect::<Result<Vec<_>, _>>()?)
        .filter(|keys| !keys.is_empty())
        .ok_or_else(|| wrong("holds no key".to_owned()))
}
