//! ECDSA P-256 keys, in the files that cosign and OpenSSL write. No error quotes a key.

use base64::{Engine, prelude::BASE64_STANDARD};
use crypto_secretbox::{KeyInit, XSalsa20Poly1305, aead::Aead};
use refit_model::text::decode;
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_ASN1, ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair, UnparsedPublicKey},
};
use serde_json::Value;

use super::Error;

/// A SubjectPublicKeyInfo for P-256, up to the point itself.
const P256_HEADER: &[u8] =
    b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";
const ADVICE: &str = "make one with `cosign generate-key-pair`";
/// Of scrypt: 1 GiB at its usual block size.
const MAX_COST: u64 = 1 << 23;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey(Vec<u8>);

pub struct SigningKey(EcdsaKeyPair);

impl PublicKey {
    /// There is at least one.
    pub fn all_in(file: &[u8]) -> Result<Vec<Self>, Error> {
        let read = |block: pem::Pem| {
            let point = block.contents().strip_prefix(P256_HEADER).filter(|_| block.tag() == "PUBLIC KEY");
            point.map(|point| Self(point.to_vec()))
        };
        let keys = blocks(file).into_iter().map(read).collect::<Option<Vec<_>>>();
        keys.filter(|keys| !keys.is_empty())
            .ok_or_else(|| Error(format!("it is no public key for ECDSA P-256; {ADVICE}")))
    }

    pub fn to_pem(&self) -> String {
        let block = pem::Pem::new("PUBLIC KEY", [P256_HEADER, &self.0].concat());
        pem::encode_config(&block, pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF))
    }

    pub(super) fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, &self.0).verify(message, signature).is_ok()
    }
}

impl SigningKey {
    /// `password` is asked for only if the key is encrypted.
    pub fn read(file: &[u8], password: impl FnOnce() -> Result<String, String>) -> Result<Self, Error> {
        let unusable = || Error(format!("it is no private key for ECDSA P-256, from cosign or in PKCS #8; {ADVICE}"));
        let block = blocks(file).into_iter().find(|block| block.tag().ends_with("PRIVATE KEY")).ok_or_else(unusable)?;
        let pkcs8 = match block.tag() {
            "PRIVATE KEY" => block.into_contents(),
            "ENCRYPTED SIGSTORE PRIVATE KEY" | "ENCRYPTED COSIGN PRIVATE KEY" => {
                let sealed = serde_json::from_slice(block.contents()).map_err(|_| unusable())?;
                let opened = open(&sealed, &password()?).ok_or_else(unusable)?;
                opened.map_err(|_| Error("the password is wrong; give it in COSIGN_PASSWORD".to_owned()))?
            }
            _ => return Err(unusable()),
        };
        EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, &pkcs8, &SystemRandom::new())
            .map(Self)
            .map_err(|_| unusable())
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.public_key().as_ref().to_vec())
    }

    pub(super) fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        let signature = self.0.sign(&SystemRandom::new(), message);
        signature.map(|it| it.as_ref().to_vec()).map_err(|_| Error("the system gives no random numbers".to_owned()))
    }
}

/// Also where an editor has indented or spaced the lines.
fn blocks(file: &[u8]) -> Vec<pem::Pem> {
    let text = decode(file);
    let lines = text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty());
    pem::parse_many(Vec::from_iter(lines).join("\n")).unwrap_or_default()
}

/// cosign's envelope: scrypt, and then NaCl's secretbox. `None` if it is malformed.
fn open(sealed: &Value, password: &str) -> Option<Result<Vec<u8>, crypto_secretbox::Error>> {
    let bytes = |pointer| BASE64_STANDARD.decode(sealed.pointer(pointer)?.as_str()?).ok();
    let [n, r, p] = ["N", "r", "p"].map(|name| u32::try_from(sealed["kdf"]["params"][name].as_u64()?).ok());
    let (n, r, p) = (n.filter(|n| n.is_power_of_two())?, r?, p?);
    (u64::from(n) * u64::from(r)).checked_mul(p.into()).filter(|cost| *cost <= MAX_COST)?;
    let (params, mut key) = (scrypt::Params::new(n.trailing_zeros() as u8, r, p).ok()?, [0; 32]);
    scrypt::scrypt(password.as_bytes(), &bytes("/kdf/salt")?, &params, &mut key).ok()?;
    let nonce: [u8; 24] = bytes("/cipher/nonce")?.try_into().ok()?;
    Some(XSalsa20Poly1305::new(&key.into()).decrypt(&nonce.into(), &*bytes("/ciphertext")?))
}
