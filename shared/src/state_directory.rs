//! The per-user state directory, and the address of the supervisor's socket.

use std::io;
use std::path::{Path, PathBuf};

use interprocess::local_socket::Name;
use xxhash_rust::xxh3::xxh3_64;

use crate::{env, files};

/// The per-user state root, with the build id. Builds share data, but each has its own supervisor.
#[derive(Clone, Debug)]
pub struct StateDirectory {
    root: PathBuf,
    build_id: &'static str,
}

impl StateDirectory {
    /// Locates the state directory: `PATHRULE_HOME` if set, otherwise the platform's default. Fails if neither is
    /// available.
    pub fn from_environment(build_id: &'static str) -> io::Result<Self> {
        let root = match env::get_variable(env::PATHRULE_HOME) {
            Some(directory) => std::path::absolute(directory)?,
            None => dirs::state_dir()
                .or_else(dirs::data_local_dir)
                .ok_or_else(|| io::Error::other("this user has no home directory; set PATHRULE_HOME"))?
                .join("pathrule"),
        };
        Ok(Self::from_root(root, build_id))
    }

    /// Creates a handle for the state directory at `root`, without accessing the disk.
    pub fn from_root(root: PathBuf, build_id: &'static str) -> Self {
        Self { root, build_id }
    }

    /// Returns the path of the state directory.
    pub fn get_root(&self) -> &Path {
        &self.root
    }

    /// Returns the id of the running build.
    pub fn get_build_id(&self) -> &'static str {
        self.build_id
    }

    /// Creates the subdirectory `name`, accessible only to the current user, and returns its path. All state is stored
    /// in such subdirectories, because `PATHRULE_HOME` may be readable by other users.
    pub fn create_private_directory(&self, name: &str) -> io::Result<PathBuf> {
        let directory = self.root.join(name);
        files::create_private_directory(&directory)?;
        Ok(directory)
    }

    /// Returns the path of the file that this build's supervisor locks for its lifetime.
    pub fn get_lock_path(&self) -> PathBuf {
        self.root.join(RUN_DIRECTORY).join(format!("{}.lock", self.build_id))
    }

    /// Returns a short name that is unique to this state directory and build.
    fn get_instance_name(&self) -> String {
        let root: PathBuf = self.root.components().collect();
        format!("{:016x}-{}", xxh3_64(root.as_os_str().as_encoded_bytes()), self.build_id)
    }
}

/// The subdirectory of the state directory that contains sockets and lock files.
pub const RUN_DIRECTORY: &str = "run";

#[cfg(unix)]
impl StateDirectory {
    /// Returns the address of the supervisor's socket. Fails as [`Self::get_socket_path`] does.
    pub fn get_socket_name(&self) -> io::Result<Name<'static>> {
        use interprocess::local_socket::{GenericFilePath, ToFsName};
        self.get_socket_path()?.to_fs_name::<GenericFilePath>()
    }

    /// Returns the path of the supervisor's socket: in [`RUN_DIRECTORY`], or in `/tmp/pathrule-UID` if that path would
    /// be too long. Fails if the latter directory cannot be created or is not private to the current user.
    pub fn get_socket_path(&self) -> io::Result<PathBuf> {
        use std::os::unix::fs::MetadataExt;

        /// The longest socket path that macOS accepts.
        const MAX_SOCKET_PATH_BYTES: usize = 103;
        let socket_path = self.root.join(RUN_DIRECTORY).join(format!("{}.sock", self.build_id));
        if socket_path.as_os_str().len() <= MAX_SOCKET_PATH_BYTES {
            return Ok(socket_path);
        }
        // SAFETY: geteuid takes no arguments and cannot fail.
        let user_id = unsafe { libc::geteuid() };
        // `TMPDIR` is not used, because it can differ between an editor and a shell.
        let directory = PathBuf::from(format!("/tmp/pathrule-{user_id}"));
        files::create_private_directory(&directory)?;
        let metadata = directory.symlink_metadata()?;
        if !metadata.is_dir() || metadata.uid() != user_id || metadata.mode() & 0o077 != 0 {
            return Err(io::Error::other(format!("{} is not private to this user", directory.display())));
        }
        Ok(directory.join(format!("{}.sock", self.get_instance_name())))
    }
}

#[cfg(windows)]
impl StateDirectory {
    /// Returns the name of the supervisor's named pipe.
    pub fn get_socket_name(&self) -> io::Result<Name<'static>> {
        use interprocess::local_socket::{GenericNamespaced, ToNsName};
        format!("pathrule-{}", self.get_instance_name()).to_ns_name::<GenericNamespaced>()
    }
}
