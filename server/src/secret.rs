//! Generates random secrets and ids, and hashes secrets. The database stores only the hash of a secret.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};

/// Generates a 256-bit secret. Its `pathrule_` prefix lets secret scanners recognize it.
pub fn generate_secret() -> String {
    format!("pathrule_{}", generate_random_base64::<32>())
}

/// Generates a 96-bit id for a database row.
pub fn generate_id() -> String {
    generate_random_base64::<12>()
}

/// Returns the SHA-256 hash of `secret` in unpadded base64url, which is also PKCE's S256 transformation.
///
/// A fast hash is sufficient for 256 random bits. Do not use it for passwords.
pub fn hash_secret(secret: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(secret))
}

fn generate_random_base64<const BYTE_COUNT: usize>() -> String {
    let mut bytes = [0; BYTE_COUNT];
    getrandom::fill(&mut bytes).expect("the system has a random source");
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}
