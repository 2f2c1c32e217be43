//! Interleaved timing of a subject and its baseline, and the table of results.

use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::sandbox::Sandbox;

/// The number of bytes that can be written to a pipe without blocking while nothing reads it.
const PIPE_CAPACITY_BYTES: usize = 16 << 10;

/// Prints the table header of `suite`.
pub fn print_heading(suite: &str) {
    println!(
        "\n{suite:<52}{:>8}{:>11}{:>11}{:>10}{:>11}{:>8}",
        "items", "median µs", "p99 µs", "base µs", "ratio", "target"
    );
}

/// Runs `command` to completion with `stdin`. Returns the time from spawn to exit, and its stdout.
pub fn time_process(command: &mut Command, stdin: &[u8]) -> (Duration, String) {
    command.env("LC_ALL", "C").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut stdout = String::new();
    let start_time = Instant::now();
    let mut child = command.spawn().unwrap();
    let (mut stdin_pipe, mut stdout_pipe) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    if stdin.len() <= PIPE_CAPACITY_BYTES {
        _ = stdin_pipe.write_all(stdin);
        drop(stdin_pipe);
        stdout_pipe.read_to_string(&mut stdout).unwrap();
    } else {
        std::thread::scope(|scope| {
            scope.spawn(move || _ = stdin_pipe.write_all(stdin));
            stdout_pipe.read_to_string(&mut stdout).unwrap();
        });
    }
    child.wait().unwrap();
    (start_time.elapsed(), stdout)
}

/// Runs `action`, and returns the elapsed time.
pub fn time_action<T>(action: impl FnOnce() -> T) -> Duration {
    let start_time = Instant::now();
    action();
    start_time.elapsed()
}

/// Times the baseline process: `cat` with the same `stdin`.
pub fn time_cat(sandbox: &Sandbox, stdin: &[u8]) -> Duration {
    time_process(&mut sandbox.create_command("/bin/cat"), stdin).0
}

/// Paired durations of the subject and of a baseline that was measured immediately before or after it.
#[derive(Default)]
pub struct Samples {
    subject: Vec<Duration>,
    baseline: Vec<Duration>,
}

impl Samples {
    /// Records one pair of durations.
    pub fn add_pair(&mut self, subject: Duration, baseline: Duration) {
        self.subject.push(subject);
        self.baseline.push(baseline);
    }

    /// Times `command` and `cat` on the same `stdin`, alternating which runs first. Returns the stdout of `command`.
    pub fn time_against_cat(&mut self, sandbox: &Sandbox, command: &mut Command, stdin: &[u8]) -> String {
        let early_baseline = self.subject.len().is_multiple_of(2).then(|| time_cat(sandbox, stdin));
        let (subject, stdout) = time_process(command, stdin);
        self.add_pair(subject, early_baseline.unwrap_or_else(|| time_cat(sandbox, stdin)));
        stdout
    }

    /// Appends the samples of `other`.
    pub fn merge_samples(&mut self, other: Self) {
        self.subject.extend(other.subject);
        self.baseline.extend(other.baseline);
    }

    /// Prints the row `name` with the ratio of the medians, and marks it as missed if that exceeds the `target` ratio.
    pub fn print_report(mut self, name: &str, item_count: usize, target: Option<f64>) {
        let [median, p99] = [50, 99].map(|percent| get_percentile_micros(&mut self.subject, percent));
        let baseline = get_percentile_micros(&mut self.baseline, 50);
        let ratio = median / baseline;
        let target = target.map(|target| format!("{target:>7}x{}", if ratio > target { " missed" } else { "" }));
        println!(
            "  {name:<50}{item_count:>8}{median:>11.0}{p99:>11.0}{baseline:>10.0}{ratio:>10.2}x{}",
            target.unwrap_or_default()
        );
    }
}

fn get_percentile_micros(times: &mut [Duration], percent: usize) -> f64 {
    times.sort_unstable();
    times[(times.len() - 1) * percent / 100].as_secs_f64() * 1e6
}

/// Prints the row `name` with a preformatted `figure` that has no baseline.
pub fn report_figure(name: &str, item_count: usize, figure: &str) {
    println!("  {name:<50}{item_count:>8}  {figure}");
}
