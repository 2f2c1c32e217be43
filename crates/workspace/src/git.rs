//! Runs git commands, always with a timeout. Paths are relative to the workspace root, which may be a subdirectory of
//! the repository.

mod base;
mod blobs;
mod checkout;

use std::io::{self, BufRead, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use foldhash::HashMap;
use pathrule_shared::{Deadline, WorkspacePath, env};
use process_control::{ChildExt, Control};

pub use self::blobs::BlobContent;

/// The time limit of one git command. It is long because a partial clone fetches objects on demand.
const DEFAULT_TIMEOUT: Duration = Duration::from_mins(5);

/// Runs git in a workspace root.
pub struct Git<'a> {
    root: &'a Path,
    deadline: Deadline,
}

/// One record of `git diff --raw`.
pub struct GitDiffEntry {
    /// The path before the change. Equal to `path` unless the file was renamed or copied.
    pub old_path: WorkspacePath,
    /// The path after the change.
    pub path: WorkspacePath,
    /// The blob before the change, or `None` if there was no regular file.
    pub old_blob_id: Option<String>,
    /// The blob after the change, or `None` if there is no regular file or its content is only in the working tree.
    pub new_blob_id: Option<String>,
    /// Whether the change deletes the file.
    pub is_deleted: bool,
    /// Whether no file existed at `path` before the change.
    pub is_created: bool,
}

/// One file in the index.
pub struct GitIndexEntry {
    /// The file's path.
    pub path: WorkspacePath,
    /// The staged blob, or `None` if the entry is not a regular file.
    pub blob_id: Option<String>,
    /// Whether the entry has the skip-worktree flag, which a sparse checkout sets on the files that it omits.
    pub is_sparse: bool,
}

/// The attributes that make a file's content in the working tree differ from its blob.
#[derive(Default)]
pub struct ContentConversion {
    /// The value of `working-tree-encoding`, or `None` if only a `filter` applies.
    pub encoding: Option<String>,
}

impl<'a> Git<'a> {
    /// Creates a runner whose working directory is `root`. Each command may take up to 5 minutes.
    pub fn from_root(root: &'a Path) -> Self {
        Self { root, deadline: Deadline::NEVER }
    }

    /// Makes every command fail at `deadline`, if that is earlier than its default timeout.
    pub fn with_deadline(self, deadline: Deadline) -> Self {
        Self { deadline, ..self }
    }

    /// Runs git with `arguments`, writes `input` to its stdin, and returns its stdout. Fails if git cannot be started,
    /// exits with a non-zero status, or times out, in which case it is killed.
    pub fn run_command(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        require_success(arguments, self.run_process(arguments, input)?)
    }

    /// Runs git like [`Self::run_command`], but returns its output whatever the exit status.
    fn run_process(&self, arguments: &[&str], input: &[u8]) -> Result<Output> {
        let subcommand = find_subcommand(arguments);
        let timeout = self.deadline.get_remaining_time().min(DEFAULT_TIMEOUT);
        if timeout.is_zero() {
            bail!("git {subcommand} timed out: its deadline expired before it started");
        }
        let mut command = Command::new("git");
        command.current_dir(self.root).args(["--no-optional-locks", "-c", "core.fsmonitor=false"]).args(arguments);
        if env::get_variable(env::GIT_WORK_TREE).is_none() {
            command.env_remove(env::GIT_DIR);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = command.spawn().context("cannot run git")?;
        wait_for_output(child, input, timeout)
            .with_context(|| format!("cannot read the output of git {subcommand}"))?
            .with_context(|| format!("git {subcommand} timed out after {} ms", timeout.as_millis()))
    }

    /// Runs git with `arguments`, and returns its trimmed stdout.
    pub fn run_for_text(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run_command(arguments, b"")?).trim().into())
    }

    /// Runs git with `arguments`, which must include `-z`, and returns the NUL-terminated fields of its stdout.
    pub fn run_for_fields(&self, arguments: &[&str]) -> Result<Vec<String>> {
        Ok(String::from_utf8_lossy(&self.run_command(arguments, b"")?)
            .split_terminator('\0')
            .map(String::from)
            .collect())
    }

    fn to_workspace_path(&self, name: &str) -> WorkspacePath {
        WorkspacePath::from_absolute_path(self.root, &self.root.join(name)).unwrap_or_default()
    }

    /// Returns the id of the commit that `revision` names. Fails if there is none.
    pub fn resolve_commit(&self, revision: &str) -> Result<String> {
        self.run_for_text(&["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")])
    }

    /// Runs a git command whose exit status 1 means that there is no result. Any other failure is an error.
    fn run_for_optional_text(&self, arguments: &[&str]) -> Result<Option<String>> {
        let output = self.run_process(arguments, b"")?;
        if output.status.code() == Some(1) {
            return Ok(None);
        }
        Ok(Some(String::from_utf8_lossy(&require_success(arguments, output)?).trim().into()))
    }

    /// Returns the id of the commit that `revision` names, or `None` if there is none. Fails if git does.
    pub fn find_commit(&self, revision: &str) -> Result<Option<String>> {
        let commit = format!("{revision}^{{commit}}");
        self.run_for_optional_text(&["rev-parse", "--quiet", "--verify", "--end-of-options", &commit])
    }

    /// Returns the merge base of `commit` and `HEAD`, including any merge in progress, or `None` if there is none.
    /// Fails if git does.
    pub fn find_merge_base(&self, commit: &str) -> Result<Option<String>> {
        let merge_head = self.find_commit("MERGE_HEAD")?;
        let arguments: Vec<_> = ["merge-base", commit, "HEAD"].into_iter().chain(merge_head.as_deref()).collect();
        if let Some(merge_base) = self.run_for_optional_text(&arguments)? {
            return Ok(Some(merge_base));
        }
        // A shallow clone hides a commit's parents from `merge-base`.
        let head = self.run_for_text(&["cat-file", "commit", "HEAD"])?;
        Ok(head.lines().any(|line| line.strip_prefix("parent ") == Some(commit)).then(|| commit.into()))
    }

    /// Lists the entries of the index that match `pathspec`.
    pub fn list_index_entries(&self, pathspec: &str) -> Result<Vec<GitIndexEntry>> {
        let mut entries = Vec::new();
        for record in self.run_for_fields(&["ls-files", "-z", "-t", "--stage", "--", pathspec])? {
            let (header, name) = record.split_once('\t').unwrap_or_default();
            let [tag, mode, blob_id, _stage] = header.split(' ').collect::<Vec<_>>()[..] else {
                bail!("cannot parse the output of git ls-files: `{record}`");
            };
            let blob_id = mode.starts_with("100").then(|| blob_id.into());
            entries.push(GitIndexEntry { path: self.to_workspace_path(name), blob_id, is_sparse: tag == "S" });
        }
        Ok(entries)
    }

    /// Returns the conversion of each of `paths` that has a `filter` or `working-tree-encoding` attribute.
    pub fn query_conversions<'p>(
        &self,
        paths: impl Iterator<Item = &'p WorkspacePath>,
    ) -> Result<HashMap<WorkspacePath, ContentConversion>> {
        let input: String = paths.flat_map(|path| [path.as_relative_str(), "\0"]).collect();
        let mut conversions: HashMap<_, ContentConversion> = HashMap::default();
        if input.is_empty() {
            return Ok(conversions);
        }
        let arguments = ["check-attr", "-z", "--stdin", "filter", "working-tree-encoding"];
        let output = self.run_command(&arguments, input.as_bytes())?;
        let output = String::from_utf8_lossy(&output);
        for [name, attribute, value] in output.split_terminator('\0').collect::<Vec<_>>().as_chunks().0 {
            if !matches!(*value, "unspecified" | "unset" | "set" | "") {
                let conversion = conversions.entry(self.to_workspace_path(name)).or_default();
                if *attribute != "filter" {
                    conversion.encoding = Some((*value).into());
                }
            }
        }
        Ok(conversions)
    }

    /// Returns the content of each of `blobs`, a blob id with its path, as a checkout would write it: after the smudge
    /// filter and the re-encoding, if the path is among `conversions`.
    pub fn read_converted_blobs(
        &self,
        blobs: &[(&str, &WorkspacePath)],
        conversions: &HashMap<WorkspacePath, ContentConversion>,
    ) -> Result<Vec<Vec<u8>>> {
        if blobs.is_empty() {
            return Ok(Vec::new());
        }
        let mut contents = self.read_blobs(&blobs.iter().map(|(blob_id, _)| *blob_id).collect::<Vec<_>>())?;
        if conversions.is_empty() {
            return Ok(contents);
        }
        // Unlike other path arguments, `--path` is relative to the repository root.
        let prefix = self.run_for_text(&["rev-parse", "--show-prefix"])?;
        for ((blob_id, path), content) in blobs.iter().zip(&mut contents) {
            if conversions.contains_key(*path) {
                // This takes one process per blob, because `--batch` reports the unconverted length.
                let path_option = format!("--path={prefix}{}", path.as_relative_str());
                *content = self.run_command(&["cat-file", "--filters", &path_option, blob_id], b"")?;
            }
        }
        Ok(contents)
    }

    /// Returns the result of [`Self::query_ignored_paths`], or no paths if git fails.
    pub fn find_ignored_paths<'p>(&self, paths: impl Iterator<Item = &'p WorkspacePath>) -> Vec<WorkspacePath> {
        self.query_ignored_paths(paths).unwrap_or_default()
    }

    /// Returns those of `paths` that are ignored by git, as [`walk`](crate::walk) defines it: a tracked file is never
    /// ignored. Fails outside a repository, or if a path is inside a submodule or a symlinked directory.
    pub fn query_ignored_paths<'p>(
        &self,
        paths: impl Iterator<Item = &'p WorkspacePath>,
    ) -> Result<Vec<WorkspacePath>> {
        const NO_PATH_IGNORED_STATUS: i32 = 1;
        let input: String =
            paths.filter(|path| !path.is_root()).flat_map(|path| ["./", path.as_relative_str(), "\0"]).collect();
        if input.is_empty() {
            return Ok(Vec::new());
        }
        let arguments = ["check-ignore", "-z", "--stdin"];
        let output = self.run_process(&arguments, input.as_bytes())?;
        if output.status.code() == Some(NO_PATH_IGNORED_STATUS) {
            return Ok(Vec::new());
        }
        Ok(String::from_utf8_lossy(&require_success(&arguments, output)?)
            .split_terminator('\0')
            .map(|name| self.to_workspace_path(name.trim_start_matches("./")))
            .collect())
    }

    /// Lists the untracked files that git does not ignore.
    pub fn list_untracked_files(&self) -> Result<Vec<WorkspacePath>> {
        Ok(self
            .run_for_fields(&["ls-files", "-z", "--others", "--exclude-standard"])?
            .iter()
            .map(|name| self.to_workspace_path(name))
            .collect())
    }

    /// Runs `git diff --raw` with rename detection. `comparison_arguments` is a commit to compare the working tree
    /// with, or `--cached` and an optional commit to compare the index with.
    pub fn list_diff_entries(&self, comparison_arguments: &[&str]) -> Result<Vec<GitDiffEntry>> {
        let options =
            ["diff", "--raw", "-z", "--no-abbrev", "--find-renames", "--relative", "--ignore-submodules", "--no-color"];
        let mut fields = self.run_for_fields(&[&options[..], comparison_arguments, &["--"]].concat())?.into_iter();
        let mut entries = Vec::new();
        while let Some((header, name)) = fields.next().zip(fields.next()) {
            let [old_mode, new_mode, old_id, new_id, status] =
                header.trim_start_matches(':').split(' ').collect::<Vec<_>>()[..]
            else {
                bail!("cannot parse the output of git diff: `{header}`");
            };
            let new_name = if status.starts_with(['R', 'C']) { fields.next() } else { None };
            let parse_blob_id =
                |mode: &str, id: &str| (mode.starts_with("100") && id.contains(|c| c != '0')).then(|| id.to_owned());
            entries.push(GitDiffEntry {
                old_path: self.to_workspace_path(&name),
                path: self.to_workspace_path(new_name.as_ref().unwrap_or(&name)),
                old_blob_id: parse_blob_id(old_mode, old_id),
                new_blob_id: parse_blob_id(new_mode, new_id),
                is_deleted: status == "D",
                is_created: status.starts_with(['A', 'R', 'C']),
            });
        }
        Ok(entries)
    }

    /// Lists the regular files in `commit`, each with its blob id.
    pub fn list_commit_files(&self, commit: &str) -> Result<Vec<(WorkspacePath, String)>> {
        let entries = self.run_for_fields(&["ls-tree", "-r", "-z", commit])?;
        let files = entries.iter().filter(|entry| entry.starts_with("100")).filter_map(|entry| {
            let (header, name) = entry.split_once('\t')?;
            Some((self.to_workspace_path(name), header.rsplit(' ').next()?.into()))
        });
        Ok(files.collect())
    }

    /// Returns the content of each of `blob_ids`, in order. Fails if an object is missing.
    pub fn read_blobs(&self, blob_ids: &[&str]) -> Result<Vec<Vec<u8>>> {
        let request: String = blob_ids.iter().flat_map(|blob_id| [blob_id, "\n"]).collect();
        if let [blob_id] = blob_ids {
            // A single blob may be large, and this form needs no copy of it.
            return Ok(vec![self.run_command(&["cat-file", "blob", blob_id], b"")?]);
        }
        let output = self.run_command(&["cat-file", "--batch"], request.as_bytes())?;
        let mut rest = &output[..];
        let contents = blob_ids.iter().map(|blob_id| {
            let mut header = String::new();
            rest.read_line(&mut header)?;
            let length = header.trim().rsplit(' ').next().and_then(|length| length.parse().ok());
            let mut bytes = vec![0; length.with_context(|| format!("git does not have the object {blob_id}"))?];
            rest.read_exact(&mut bytes)?;
            rest.skip_until(b'\n')?;
            Ok(bytes)
        });
        contents.collect()
    }

    /// Lists the untracked files and the files that differ from `revision`, or from the index if `revision` is empty.
    /// Omits files with merge conflicts.
    pub fn list_changed_paths(&self, revision: &str) -> Result<Vec<WorkspacePath>> {
        let list_names = |arguments: &[&str]| {
            self.run_for_fields(&[&["diff", "--name-only", "-z", "--relative", "--no-renames"], arguments].concat())
        };
        let conflicted = list_names(&["--diff-filter=U"])?;
        let changed = if revision.is_empty() { list_names(&["--"])? } else { list_names(&[revision, "--"])? };
        let changed = changed.iter().filter(|name| !conflicted.contains(name)).map(|name| self.to_workspace_path(name));
        Ok(changed.chain(self.list_untracked_files()?).collect())
    }
}

/// Returns the first of `arguments` that is neither a global option nor the `NAME=VALUE` operand of `-c`.
fn find_subcommand<'a>(arguments: &[&'a str]) -> &'a str {
    arguments.iter().copied().find(|argument| !argument.starts_with('-') && !argument.contains('=')).unwrap_or_default()
}

/// Returns the stdout of `output`, or an error with the first line of its stderr if the exit status is non-zero.
fn require_success(arguments: &[&str], output: Output) -> Result<Vec<u8>> {
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        bail!("git {} failed: {}", find_subcommand(arguments), stderr.lines().next().unwrap_or_default());
    }
    Ok(output.stdout)
}

/// Writes `input` to `child` and collects its output. After `timeout`, kills `child` and returns `None`.
///
/// A hook or filter that git started can hold the pipes open after git has exited. The pipe threads are therefore
/// detached, and `controlled_with_output`, which joins its reader without a time limit, is not used.
fn wait_for_output(mut child: Child, input: &[u8], timeout: Duration) -> io::Result<Option<Output>> {
    let started = Instant::now();
    let get_remaining_time = || timeout.saturating_sub(started.elapsed());
    if let Some(mut stdin) = child.stdin.take()
        && !input.is_empty()
    {
        let input = input.to_vec();
        // The write fails only if git exits early, which its exit status reports.
        thread::spawn(move || _ = stdin.write_all(&input));
    }
    let stdout = spawn_pipe_reader(child.stdout.take().expect("stdout is piped"));
    let stderr = spawn_pipe_reader(child.stderr.take().expect("stderr is piped"));
    let stdout = stdout.recv_timeout(get_remaining_time());
    let stderr = stderr.recv_timeout(get_remaining_time());
    let status = child.controlled().time_limit(get_remaining_time()).terminate_for_timeout().wait()?;
    let (Some(status), Ok(stdout), Ok(stderr)) = (status, stdout, stderr) else { return Ok(None) };
    Ok(Some(Output { status: status.into_std_lossy(), stdout: stdout?, stderr: stderr? }))
}

/// Reads `pipe` to its end on a new thread, which sends the bytes to the returned channel.
fn spawn_pipe_reader(mut pipe: impl Read + Send + 'static) -> Receiver<io::Result<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        _ = sender.send(pipe.read_to_end(&mut bytes).map(|_| bytes));
    });
    receiver
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use tempfile::TempDir;

    use super::*;

    const HOOK_ARGUMENTS: &[&str] = &["-c", "core.hooksPath=.git", "hook", "run", "pre-commit"];
    /// Blocks until the test's directory is removed, for at most 60 s.
    const BLOCKING_LOOP: &str = "for _ in $(seq 600); do [ -e .git/pre-commit ] || break; sleep 0.1; done";

    fn create_repository_with_hook(script: &str) -> TempDir {
        let directory = tempfile::tempdir().unwrap();
        Git::from_root(directory.path()).run_for_text(&["init", "-q"]).unwrap();
        let hook = directory.path().join(".git/pre-commit");
        fs::write(&hook, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();
        directory
    }

    fn assert_hook_times_out(root: &Path) {
        let started = Instant::now();
        let git = Git::from_root(root).with_deadline(Deadline::from_timeout(Duration::from_secs(2)));
        // The input exceeds the pipe buffer and is never read, so the writer blocks too.
        let message = git.run_command(HOOK_ARGUMENTS, &vec![0; 1 << 20]).unwrap_err().to_string();
        let limit = message.strip_prefix("git hook timed out after ").and_then(|rest| rest.strip_suffix(" ms"));
        assert!(limit.is_some_and(|limit| limit.parse::<u32>().unwrap() <= 2000), "{message}");
        assert!(started.elapsed() < Duration::from_secs(30));
    }

    #[test]
    fn blocked_command_is_killed_at_deadline() {
        let repository = create_repository_with_hook(&format!("echo $PPID > git.pid\n{BLOCKING_LOOP}"));
        assert_hook_times_out(repository.path());
        let probe = Command::new("sh")
            .current_dir(&repository)
            .args(["-c", "test -s git.pid && ! kill -0 $(cat git.pid)"])
            .output();
        assert!(probe.unwrap().status.success(), "git is still running");
    }

    #[test]
    fn deadline_applies_when_background_process_holds_output_open() {
        let repository = create_repository_with_hook(&format!("({BLOCKING_LOOP}) &"));
        assert_hook_times_out(repository.path());
    }

    #[test]
    fn expired_deadline_fails_without_starting_git() {
        let repository = create_repository_with_hook("touch started");
        let git = Git::from_root(repository.path()).with_deadline(Deadline::from_timeout(Duration::ZERO));
        let error = git.run_for_text(HOOK_ARGUMENTS).unwrap_err();
        assert_eq!(error.to_string(), "git hook timed out: its deadline expired before it started");
        assert!(!repository.path().join("started").exists());
    }

    #[test]
    fn input_and_output_larger_than_pipe_buffer_round_trip() {
        let directory = tempfile::tempdir().unwrap();
        let text = "line\n".repeat(200_000).into_bytes();
        assert!(Git::from_root(directory.path()).run_command(&["stripspace"], &text).unwrap() == text);
    }
}
