//! What the end-of-turn check knows about one version of a file: its hash and its violations, but not its text.

use std::fs::{self, File};
use std::hash::{Hash, Hasher};
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use pathrule_shared::item::ContentHash;
use pathrule_shared::{Deadline, WorkspacePath, memory};
use pathrule_workspace::git::BlobContent;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use crate::content::{self, FileContent};
use crate::diff::subtract_multiset;
use crate::finding::{Check, Finding};
use crate::rules::Rules;

/// The hash that stands for a file that does not exist.
pub const ABSENT_HASH: ContentHash = ContentHash(0);
/// The hash that stands for a file that cannot be read.
const UNREADABLE_HASH: ContentHash = ContentHash(1);

/// A file with more violations than this counts as unchecked.
const MAX_FINGERPRINTS: usize = 200_000;

/// A violation without its text: the hash of its rule, pattern and match, and the hash of its line.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ViolationFingerprint(pub u64, pub u64);

impl ViolationFingerprint {
    /// Returns a key that is equal for the same match on the same line of text.
    pub fn get_exact_key(&self) -> u64 {
        self.0 ^ self.1
    }
}

/// One version of a file. The default is a file that does not exist.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileVersion {
    pub hash: ContentHash,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub violations: Vec<ViolationFingerprint>,
    /// Set if a content check applies and could not run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unchecked: bool,
}

impl FileVersion {
    /// Reads the file at `path` in the working tree. A symlink has a hash and no violations.
    pub fn read_from_disk(root: &Path, rules: &Rules, path: &WorkspacePath) -> Self {
        let file = path.to_absolute_path(root);
        let hash = hash_file(&file);
        if hash == ABSENT_HASH || file.is_symlink() || !has_content_rule(rules, path) {
            return Self { hash, ..Self::default() };
        }
        _ = content::reserve_for_text(content::get_file_size(&file), Deadline::NEVER);
        let version = match content::read_file_text(&file) {
            Some(Ok(text)) if hash != UNREADABLE_HASH => Self::from_text(rules, path, hash, text),
            Some(_) => Self { hash, violations: Vec::new(), is_unchecked: true },
            None => Self::default(),
        };
        memory::release_memory();
        version
    }

    /// Evaluates `blob` as the content of `path`.
    pub fn from_blob(rules: &Rules, path: &WorkspacePath, blob: BlobContent) -> Self {
        let bytes = match blob {
            BlobContent::Missing => return Self::default(),
            BlobContent::TooLarge(blob_id) => {
                let (hash, is_unchecked) = (ContentHash::from_bytes(blob_id.as_bytes()), has_content_rule(rules, path));
                return Self { hash, violations: Vec::new(), is_unchecked };
            }
            BlobContent::Bytes(bytes) => bytes,
        };
        let hash = hash_content(&bytes[..]).unwrap_or(UNREADABLE_HASH);
        Self::from_text(rules, path, hash, content::decode_text(bytes))
    }

    fn from_text(rules: &Rules, path: &WorkspacePath, hash: ContentHash, text: String) -> Self {
        match fingerprint_violations(rules, path, text, Deadline::NEVER, |fingerprint, _| fingerprint) {
            Some(violations) => Self { hash, violations, is_unchecked: false },
            None => Self { hash, violations: Vec::new(), is_unchecked: true },
        }
    }

    pub fn is_absent(&self) -> bool {
        self.hash == ABSENT_HASH
    }

    /// Adds those of `violations` that this version does not have.
    pub fn merge_violations(&mut self, violations: &[ViolationFingerprint]) {
        let missing = subtract_multiset(violations, &self.violations, ViolationFingerprint::get_exact_key);
        self.violations.extend(missing);
    }
}

pub fn has_content_rule(rules: &Rules, path: &WorkspacePath) -> bool {
    rules.iter().any(|rule| rule.has_content_checks() && rule.matches_path(path))
}

/// Returns the result of `convert` for every violation of a content check in `text`, or `None` if a check could not
/// complete by `deadline`. `convert` receives the fingerprint, and a function that creates the finding.
pub fn fingerprint_violations<T>(
    rules: &Rules,
    path: &WorkspacePath,
    text: String,
    deadline: Deadline,
    convert: impl Fn(ViolationFingerprint, &dyn Fn() -> Finding) -> T,
) -> Option<Vec<T>> {
    let content = FileContent::new(path, text, deadline);
    let mut found = Vec::new();
    for rule in rules.iter().filter(|rule| rule.has_content_checks() && rule.matches_path(path)) {
        let mut condition_matches = Vec::new();
        for matcher in rule.text_conditions.iter().chain(&rule.matchers) {
            let mut violations = matcher.find_violations(&content).ok()?;
            if matcher.check == Check::WhenText {
                condition_matches.extend_from_slice(&violations);
            } else if matcher.check == Check::RequireText && rule.has_text_condition() && !violations.is_empty() {
                // Each match of `when_text` needs the required text, so adding a match adds a violation.
                violations.clone_from(&condition_matches);
            }
            for violation in violations {
                let match_key = compute_hash((&rule.item.id, &matcher.pattern, violation.match_hash));
                let create_finding = || rule.create_content_finding(matcher, path, &content, &violation);
                found.push(convert(ViolationFingerprint(match_key, violation.line_hash), &create_finding));
            }
            if found.len() > MAX_FINGERPRINTS {
                return None;
            }
        }
    }
    Some(found)
}

/// Returns the violations of `new` that `old` lacks. A match whose line was only edited is not added.
pub fn find_added_fingerprints(
    old: &[ViolationFingerprint],
    new: &[ViolationFingerprint],
) -> Vec<ViolationFingerprint> {
    let added = subtract_multiset(new, old, ViolationFingerprint::get_exact_key);
    let removed = subtract_multiset(old, new, ViolationFingerprint::get_exact_key);
    subtract_multiset(&added, &removed, |fingerprint| fingerprint.0)
}

pub fn compute_hash(value: impl Hash) -> u64 {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Hashes the content of `file`, or its target if it is a symlink, as git would store it.
pub fn hash_file(file: &Path) -> ContentHash {
    let result = match fs::symlink_metadata(file) {
        Ok(metadata) if metadata.is_file() => File::open(file).and_then(|file| hash_content(BufReader::new(file))),
        Ok(metadata) if metadata.is_symlink() => {
            fs::read_link(file).and_then(|target| hash_content(target.as_os_str().as_encoded_bytes()))
        }
        _ => return ABSENT_HASH,
    };
    result.unwrap_or(UNREADABLE_HASH)
}

/// Omits carriage returns, since git may convert line endings between a blob and the working tree.
pub fn hash_content(mut reader: impl BufRead) -> io::Result<ContentHash> {
    let mut hasher = Xxh3Default::new();
    loop {
        let buffer = reader.fill_buf()?;
        if buffer.is_empty() {
            return Ok(ContentHash(hasher.digest()));
        }
        for part in buffer.split(|&byte| byte == b'\r') {
            hasher.update(part);
        }
        let length = buffer.len();
        reader.consume(length);
    }
}
