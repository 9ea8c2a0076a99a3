//! Ed25519 signatures. One is a file's last section, and covers every byte before it: the code and the manifest.

use std::io::{self, Write};
use std::path::Path;

use neo_protocol::random_hex;
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use sha2::{Digest, Sha256};

use crate::sections::{CUSTOM, SIGNATURE_SECTION};

const KEY_BYTES: usize = 32;
const SIGNATURE_BYTES: usize = 64;
/// So that a signature for anything else is none for a neuro.
const PURPOSE: &[u8] = b"neo:signature@1\0";

/// A publisher's secret key.
pub struct Key(Ed25519KeyPair);

impl Key {
    /// Makes the file first, if asked to and it is not there.
    pub fn open(file: &Path, creates: bool) -> Result<Self, String> {
        let cannot =
            |error: io::Error| format!("cannot use the key in {}: {error}", file.display());
        if creates && !file.exists() {
            // A temporary file has mode 0600 from the start.
            let mut fresh =
                tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file)).map_err(cannot)?;
            let seed = random_hex::<KEY_BYTES>().map_err(|failure| failure.message)?;
            writeln!(fresh, "{seed}")
                .and_then(|()| fresh.as_file().sync_all())
                .map_err(cannot)?;
            // Another process may have been quicker, and then its key stands.
            let _ = fresh.persist_noclobber(file);
        }
        let written = std::fs::File::open(file)
            .and_then(|file| neo_protocol::text::read(file, 1024))
            .map_err(cannot)?;
        let pair = hex::decode(written.trim())
            .ok()
            .and_then(|seed| Ed25519KeyPair::from_seed_unchecked(&seed).ok());
        pair.map(Self).ok_or_else(|| {
            format!(
                "{} is not a key of Neo's, which is 64 hex digits",
                file.display()
            )
        })
    }

    /// Its public half.
    pub fn publisher(&self) -> String {
        publisher(self.0.public_key().as_ref())
    }

    pub fn sign(&self, wasm: &[u8]) -> Vec<u8> {
        [
            wasm,
            &header(),
            self.0.public_key().as_ref(),
            self.0.sign(&message(wasm)).as_ref(),
        ]
        .concat()
    }
}

fn header() -> Vec<u8> {
    let size = 1 + SIGNATURE_SECTION.len() + KEY_BYTES + SIGNATURE_BYTES;
    [
        &[CUSTOM, size as u8, SIGNATURE_SECTION.len() as u8],
        SIGNATURE_SECTION,
    ]
    .concat()
}

fn message(signed: &[u8]) -> Vec<u8> {
    [PURPOSE, &Sha256::digest(signed)].concat()
}

fn publisher(key: &[u8]) -> String {
    format!("ed25519:{}", hex::encode(key))
}

/// What is signed, the key, and the signature.
pub(crate) fn split(file: &[u8]) -> Option<(&[u8], &[u8], &[u8])> {
    let (rest, signature) = file.split_last_chunk::<SIGNATURE_BYTES>()?;
    let (rest, key) = rest.split_last_chunk::<KEY_BYTES>()?;
    Some((rest.strip_suffix(header().as_slice())?, key, signature))
}

/// Who signed the file, if its end is a signature. The error reads on from the file's name.
pub(crate) fn verify(file: &[u8]) -> Result<Option<String>, String> {
    let Some((signed, key, signature)) = split(file) else {
        return Ok(None);
    };
    let verified = UnparsedPublicKey::new(&ED25519, key).verify(&message(signed), signature);
    verified
        .map(|()| Some(publisher(key)))
        .map_err(|_| CHANGED.into())
}

pub(crate) const CHANGED: &str = "does not match its signature, so it was changed after it was signed; get it again from its publisher";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_byte_can_change_and_leave_the_same_publisher() {
        let folder = tempfile::tempdir().unwrap();
        let key = Key::open(&folder.path().join("key"), true).unwrap();
        let signed = key.sign(b"code and manifest");
        assert_eq!(verify(&signed), Ok(Some(key.publisher())));
        for position in 0..signed.len() {
            let mut changed = signed.clone();
            changed[position] ^= 1;
            assert!(!matches!(verify(&changed), Ok(Some(_))), "{position}");
        }
    }
}
