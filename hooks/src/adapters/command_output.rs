//! Extracts the end of a shell command's output from a tool's result.

use pathrule_shared::event::CommandOutput;

use super::lazy_json::{self, LazyJsonObject};

/// Enough for the summary of a test run, and for the last failures before it.
const MAX_TAIL_BYTES: usize = 32 * 1024;

impl LazyJsonObject<'_> {
    /// Returns the last lines of the string under `key`, without decoding the earlier ones.
    pub fn get_tail(&self, key: &str) -> Option<String> {
        let json = self.get_raw_value(key).filter(|json| json.starts_with('"'))?;
        if json.len() <= MAX_TAIL_BYTES {
            return self.get_string(key);
        }
        let tail = &json[json.floor_char_boundary(json.len() - MAX_TAIL_BYTES)..];
        // No escape sequence continues after these two characters.
        let lines = tail.split_once(r"\n").map_or("\"", |(_, lines)| lines);
        lazy_json::decode_json_string(&format!("\"{lines}")).map(Into::into)
    }

    /// Returns the output that consists of the tails of the strings under `keys`.
    pub fn parse_output_fields(&self, keys: &[&str]) -> CommandOutput {
        let tails: Vec<_> = keys.iter().filter_map(|key| self.get_tail(key)).collect();
        CommandOutput { tail: tails.join("\n"), process_id: None }
    }
}

#[cfg(test)]
mod tests {
    use pathrule_shared::Deadline;
    use pathrule_shared::event::{EventKind, HookEvent};
    use pathrule_shared::ipc::HookCall;
    use serde_json::{Value, json};

    use super::*;

    fn parse_payload(client: &str, event: &str, payload: &Value) -> HookEvent {
        let payload = payload.to_string();
        let (cwd, payload) = ("/".into(), payload.as_bytes());
        let call = HookCall {
            client,
            event,
            is_user_hook: false,
            cwd,
            payload,
            is_truncated: false,
            deadline: Deadline::NEVER,
        };
        crate::adapters::parse_event(&call).unwrap().0
    }

    #[test]
    fn tail_is_bounded_suffix() {
        for padding in 0..16 {
            let text = "é\\n\"\u{1b}\n".repeat(MAX_TAIL_BYTES / 8) + &"x".repeat(padding);
            let json = json!({ "text": text }).to_string();
            let tail = LazyJsonObject::parse_json(&json).unwrap().get_tail("text").unwrap();
            assert!(text.ends_with(&tail) && (MAX_TAIL_BYTES / 4..=MAX_TAIL_BYTES).contains(&tail.len()));
        }
    }

    #[test]
    fn parses_outcome_of_each_client() {
        let claude = |response| ("claude", "Bash", "tool_response", response);
        let copilot = |text: &str| ("copilot", "Bash", "tool_result", json!({ "text_result_for_llm": text }));
        let vscode = |text: &str| ("copilot", "run_in_terminal", "tool_response", json!(text));
        let gemini = |text: &str| ("gemini", "run_shell_command", "tool_response", json!({ "llmContent": text }));
        for ((client, tool, key, result), expected) in [
            (claude(json!({ "stdout": "a", "stderr": "b" })), (Some(true), "a\nb", None)),
            (claude(json!({ "stdout": "a", "interrupted": true })), (None, "", None)),
            (claude(json!({ "stdout": "a", "persistedOutputPath": "/x" })), (Some(true), "", None)),
            (claude(json!({ "returnCodeInterpretation": "No matches found" })), (Some(false), "", None)),
            (claude(json!({ "backgroundTaskId": "b1" })), (None, "", Some("b1"))),
            (("codex", "Bash", "tool_response", json!("a")), (None, "a", None)),
            (copilot("a\n<shellId: 0 completed with exit code 2>"), (Some(false), "a\n", None)),
            (copilot("<command started in background with shellId: 7>"), (None, "", Some("7"))),
            (copilot("a\n<command with shellId: x is still running after 30 seconds.>"), (None, "a\n", Some("x"))),
            (vscode("a"), (None, "a", None)),
            (vscode("a\nCommand exited with code 1"), (Some(false), "a\nCommand exited with code 1", None)),
            (gemini("<untrusted_context>\nOutput: 0\nSignal: 9"), (Some(false), "0\nSignal: 9", None)),
            (gemini("Output: a"), (Some(true), "a", None)),
            (gemini("Command was cancelled by user before it could complete.\nOutput: a"), (None, "", None)),
            (gemini("Command moved to background (PID: 4). Output hidden."), (None, "", None)),
            (("cursor", "Shell", "tool_output", json!(r#"{"exitCode":1,"stdout":"a"}"#)), (Some(false), "a", None)),
            (("windsurf", "exec", "tool_response", json!({ "success": true, "output": "a" })), (None, "a", None)),
        ] {
            let payload = json!({ "tool_name": tool, "tool_input": { "command": "make" }, key: result });
            let EventKind::AfterTool { succeeded, output, .. } = parse_payload(client, "post-tool-use", &payload).kind
            else {
                panic!("{payload} is not an after-tool event");
            };
            assert_eq!((succeeded, &*output.tail, output.process_id.as_deref()), expected, "{payload}");
        }
    }

    #[test]
    fn parses_ids_of_succeeded_background_processes() {
        let notify = |id, status, summary| {
            format!(
                "<task-notification>\n<task-id>{id}</task-id>\n<status>{status}</status>\n\
                 <summary>Background command \"make\" {summary}</summary>\n</task-notification>\n"
            )
        };
        let prompt =
            notify("a", "failed", "failed with exit code 2") + &notify("b", "completed", "completed (exit code 0)");
        assert_eq!(parse_payload("claude", "prompt-submit", &json!({ "prompt": prompt })).succeeded_process_ids, ["b"]);
        for (exit_code, expected) in [(0, &["3"][..]), (10, &[])] {
            let result = json!({ "text_result_for_llm": format!("<shellId: 3 completed with exit code {exit_code}>") });
            let payload = json!({ "tool_name": "read_bash", "tool_input": { "shellId": "3" }, "tool_result": result });
            assert_eq!(parse_payload("copilot", "post-tool-use", &payload).succeeded_process_ids, expected);
        }
    }
}
