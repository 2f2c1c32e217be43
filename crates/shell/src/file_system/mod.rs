//! The only interface through which this crate inspects the host's files and directories.

mod disk;
mod empty;
mod interface;

pub(crate) use self::disk::DiskFileSystem;
pub(crate) use self::empty::EmptyFileSystem;
pub(crate) use self::interface::{DirectoryEntry, FileSystem, FileType};
