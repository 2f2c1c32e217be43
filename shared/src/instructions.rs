//! The instructions that agents receive about Pathrule: at session start, from the MCP server, and in rule files.

use std::ops::Range;

use anyhow::{Result, bail};

macro_rules! build_instructions {
    ($delivery:literal) => {
        concat!(
            "Pathrule holds this project's rules, memories and skills, attached to its paths.\n- ",
            $delivery,
            "\n- Items named without their text can be read by id \
             (pathrule_read_rule, pathrule_read_memory, pathrule_read_skill).\n\
             - When you learn something worth keeping (a decision, a convention, a trap), propose it. Write it with \
             pathrule_write_memory or pathrule_write_rule once the person agrees.\n\
             - After a reply that changed files, call pathrule_log_activity."
        )
    };
}

/// The instructions for a client whose hooks deliver items. Their hash is part of a stored delivery key.
pub const AGENT_INSTRUCTIONS: &str = build_instructions!(
    "What applies arrives by itself as you work. Follow the rules. Call pathrule_get_context only when you need more."
);

/// The instructions in the rule file of a client whose hooks cannot add context.
pub const INSTRUCTIONS_WITHOUT_HOOKS: &str = build_instructions!(
    "In a project with a .pathrule folder, call pathrule_get_context at the start of each task and before you change \
     files in another folder. Pass the project's folder as cwd, the task as user_intent and the place as node_path. \
     Follow the rules."
);

/// The text of the managed block in an instruction file, which agents without Pathrule also read.
pub const MANAGED_BLOCK_TEXT: &str = "\
This project's rules, memories and skills are kept by Pathrule, in `.pathrule/`.
Those that apply reach you as you work: follow the rules. If none have, call `pathrule_get_context`
before you change files, or without that tool look in `.pathrule/rules/`.";

/// The line that opens the block that `install-hooks` adds to an instruction file such as `AGENTS.md`.
pub const MANAGED_BLOCK_START: &str = "<!-- pathrule:start -->";
/// The line that closes the managed block.
pub const MANAGED_BLOCK_END: &str = "<!-- pathrule:end -->";

/// The stem of each rule file that `install-hooks` writes to a client's rule directory, such as
/// `.windsurf/rules/pathrule.md` or `.clinerules/pathrule.md`. Its content is also a managed block.
pub const RULE_FILE_STEM: &str = "pathrule";

/// Returns the byte range of the block in `text` that `markers` delimit, markers included, or `None` if neither occurs.
/// Fails unless they form exactly one ordered pair.
///
/// A marker counts only on a line of its own, so that prose can mention it.
pub fn find_managed_block(text: &str, markers: [&str; 2]) -> Result<Option<Range<usize>>> {
    let [starts, ends] = markers.map(|marker| {
        let is_on_own_line = |offset: &usize| {
            let (before, after) = (text[..*offset].trim_start_matches('\u{feff}'), &text[offset + marker.len()..]);
            let rest_of_line = before.rsplit('\n').take(1).chain(after.split('\n').take(1));
            rest_of_line.map(str::trim).all(str::is_empty)
        };
        text.match_indices(marker).map(|(offset, _)| offset).filter(is_on_own_line).collect::<Vec<_>>()
    });
    let [start_marker, end_marker] = markers;
    match (&starts[..], &ends[..]) {
        ([], []) => Ok(None),
        (&[start], &[end]) if start < end => Ok(Some(start..end + end_marker.len())),
        _ => bail!("`{start_marker}` and `{end_marker}` are not one pair"),
    }
}
