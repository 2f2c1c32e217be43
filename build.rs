//! Gives both executables the same build id and, if the linker supports it, links the hook statically.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use walkdir::WalkDir;

/// The inputs of the root package. Its directory is the repository, so it is not listed like those of other members.
const ROOT_PACKAGE_INPUTS: &[&str] = &["Cargo.lock", "Cargo.toml", "build.rs", "src"];

/// Directories whose contents are not compiled into an executable.
const EXCLUDED_DIRECTORIES: &[&str] = &["benches", "examples", "target", "tests"];

fn main() {
    emit_build_id();
    let target = get_cargo_variable("TARGET");
    let is_native_glibc = target.ends_with("-linux-gnu") && target == get_cargo_variable("HOST");
    if is_native_glibc && get_cargo_variable("PROFILE") == "release" {
        link_hook_statically();
    }
}

/// Returns the value of the environment variable `name`, or an empty string if it is not set.
#[expect(clippy::disallowed_methods, reason = "Cargo sets these variables")]
fn get_cargo_variable(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}

/// Sets `PATHRULE_BUILD` to a hash of the lock file and of every workspace member's manifest and sources.
///
/// The id is part of the socket name, so a hook never connects to the supervisor of another build.
fn emit_build_id() {
    let mut hasher = DefaultHasher::new();
    for input in list_build_inputs() {
        println!("cargo::rerun-if-changed={}", input.display());
        let entries = WalkDir::new(&input).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| !is_excluded(entry.path())) {
            let entry = entry.unwrap_or_else(|error| panic!("cannot list {}: {error}", input.display()));
            let path = entry.path();
            if path.is_file() {
                let contents = fs::read(path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()));
                (path, contents).hash(&mut hasher);
            }
        }
    }
    println!("cargo::rustc-env=PATHRULE_BUILD={:012x}", hasher.finish() >> 16);
}

/// Returns the files and directories to hash, sorted, and relative to the workspace root.
///
/// Each entry of a member's directory is a separate input, because Cargo scans a `rerun-if-changed` directory
/// recursively and would otherwise enter [`EXCLUDED_DIRECTORIES`].
fn list_build_inputs() -> Vec<PathBuf> {
    let mut inputs: Vec<_> = ROOT_PACKAGE_INPUTS.iter().map(PathBuf::from).collect();
    for directory in list_member_directories() {
        for entry in WalkDir::new(&directory).min_depth(1).max_depth(1) {
            let entry = entry.unwrap_or_else(|error| panic!("cannot list {}: {error}", directory.display()));
            if !is_excluded(entry.path()) {
                inputs.push(entry.into_path());
            }
        }
    }
    inputs.sort();
    inputs
}

/// Returns the directory of every workspace member except the root package, relative to the workspace root.
///
/// Adding or removing a member changes `Cargo.lock`, which runs this script again.
fn list_member_directories() -> Vec<PathBuf> {
    let output = Command::new(get_cargo_variable("CARGO"))
        .args(["metadata", "--format-version=1", "--no-deps", "--offline"])
        .output()
        .expect("cannot run `cargo metadata`");
    assert!(output.status.success(), "`cargo metadata` failed: {}", String::from_utf8_lossy(&output.stderr));
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).expect("`cargo metadata` prints JSON");
    let root = metadata["workspace_root"].as_str().expect("`workspace_root` is a string");
    let mut directories = Vec::new();
    for package in metadata["packages"].as_array().expect("`packages` is an array") {
        let manifest = Path::new(package["manifest_path"].as_str().expect("`manifest_path` is a string"));
        let directory = manifest.strip_prefix(root).unwrap_or(manifest).with_file_name("");
        if !directory.as_os_str().is_empty() {
            directories.push(directory);
        }
    }
    directories
}

/// Returns whether `path` is hidden, as editors' swap files are, or is named in [`EXCLUDED_DIRECTORIES`].
fn is_excluded(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.') || EXCLUDED_DIRECTORIES.contains(&&*name)
}

/// Links `pathrule-hook` statically, because dynamic loading would be a third of its run time.
///
/// `+crt-static` cannot be set for a single binary, so linker scripts that name the static archives shadow the shared
/// libraries that rustc requests. On a machine without a static glibc, the hook is linked dynamically.
fn link_hook_statically() {
    let output_directory = PathBuf::from(get_cargo_variable("OUT_DIR"));
    for library in ["gcc_s", "util", "rt", "pthread", "m", "dl", "c"] {
        let script = "GROUP(-l:libc.a -l:libgcc_eh.a -l:libgcc.a)";
        fs::write(output_directory.join(format!("lib{library}.so")), script).expect("OUT_DIR is writable");
    }
    let link_args = ["-static".to_owned(), "-no-pie".to_owned(), format!("-L{}", output_directory.display())];
    if can_link_with(&link_args, &output_directory) {
        for arg in link_args {
            println!("cargo::rustc-link-arg-bin=pathrule-hook={arg}");
        }
    }
}

/// Returns whether an empty program, built in `output_directory` with `link_args`, links and runs.
fn can_link_with(link_args: &[String], output_directory: &Path) -> bool {
    fs::write(output_directory.join("probe.rs"), "fn main() {}").expect("OUT_DIR is writable");
    let mut rustc = Command::new(get_cargo_variable("RUSTC"));
    // The probe must use the linker and the flags that the user configured.
    rustc.args(get_cargo_variable("CARGO_ENCODED_RUSTFLAGS").split('\x1f').filter(|flag| !flag.is_empty()));
    let linker = get_cargo_variable("RUSTC_LINKER");
    if !linker.is_empty() {
        rustc.arg(format!("-Clinker={linker}"));
    }
    rustc.current_dir(output_directory).arg("probe.rs").args(link_args.iter().map(|arg| format!("-Clink-arg={arg}")));
    let succeeds = |command: &mut Command| command.output().is_ok_and(|output| output.status.success());
    succeeds(&mut rustc) && succeeds(&mut Command::new(output_directory.join("probe")))
}
