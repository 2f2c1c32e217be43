//! Reads `HEAD` from a repository in git's reftable format, where the `HEAD` file is only a stub.

use std::path::Path;

use crate::command::Branch;
use crate::file_system::FileSystem;

/// Returns the branch that the tables in `directory` record as `HEAD`, or `None` if they cannot be read.
pub(super) fn read_head(directory: &Path, file_system: &dyn FileSystem) -> Option<Branch> {
    let list = String::from_utf8(file_system.read_small_file(&directory.join("tables.list"))?).ok()?;
    // A later table overrides the earlier ones.
    for name in list.lines().rev() {
        let table = file_system.read_small_file(&directory.join(Path::new(name).file_name()?))?;
        if let Some(branch) = find_head_record(&table) {
            return Some(branch);
        }
    }
    None
}

/// Searches the first block of `table`. Records are sorted by name, so only a few can precede `HEAD`.
fn find_head_record(table: &[u8]) -> Option<Branch> {
    let (header_length, hash_length) = match table.strip_prefix(b"REFT")?.first()? {
        1 => (24, 20),
        _ => (28, if table.get(24..28)? == b"s256" { 32 } else { 20 }),
    };
    let block = table.get(header_length..)?.strip_prefix(b"r")?;
    let block_end = block.get(..3)?.iter().fold(0, |length, byte| length << 8 | usize::from(*byte));
    let mut records = table.get(header_length + 4..block_end)?;
    let mut name = Vec::new();
    while name.as_slice() < b"HEAD".as_slice() {
        name.truncate(read_varint(&mut records)?);
        let suffix_length_and_type = read_varint(&mut records)?;
        name.extend(records.split_off(..suffix_length_and_type >> 3)?);
        let _update_index = read_varint(&mut records)?;
        // Types 0 to 2 have that many object ids, and type 3 is a symbolic reference.
        let value_type = suffix_length_and_type & 7;
        let value_length = if value_type == 3 { read_varint(&mut records)? } else { value_type * hash_length };
        let value = records.split_off(..value_length)?;
        if name == b"HEAD" {
            return Some(match value.strip_prefix(b"refs/heads/") {
                Some(branch) => Branch::Named(String::from_utf8_lossy(branch).into()),
                None => Branch::Detached,
            });
        }
    }
    None
}

/// Reads one integer in git's offset encoding, and advances `bytes` past it.
fn read_varint(bytes: &mut &[u8]) -> Option<usize> {
    let mut value = 0usize;
    loop {
        let byte = *bytes.split_off_first()?;
        value |= usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(128)?;
    }
}
