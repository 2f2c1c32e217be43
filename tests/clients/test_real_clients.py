"""Tests the delivered context and the resulting files when a real client runs with Pathrule installed."""

import json
import os
import shutil
import subprocess
import unittest

from sample import (
    ALL_CLIENTS,
    END_OF_TURN,
    STOP_BLOCKED_TEXT,
    count_markers,
    create_workspace,
    edit_step,
    mcp_step,
    read_step,
    shell_step,
    write_step,
)

PATH_WITHOUT_PATHRULE = f"{os.path.dirname(shutil.which('node'))}:{os.defpath}"
AGENT_INSTRUCTIONS_TEXT = "What applies arrives by itself"
INSTRUCTION_FILE_TEXT = "are kept by Pathrule"


class CommonClientTests:
    client = None

    def assert_full_session(self, sandbox, **options):
        steps = [
            read_step("api/a.ts"),
            read_step("api/b.ts"),
            shell_step("head db/a.sql"),
            write_step("app/bad.ts", "console.log(1)\n"),
            edit_step("api/a.ts", "goodbye"),
            write_step("app/good.ts", "log(1)\n"),
            mcp_step("ping", message="echo-this"),
        ]
        requests = sandbox.run_client(self.client, "Why do refund webhooks arrive twice?", steps, **options)
        self.assertEqual(count_markers(requests[0]), {"root": 1, "refund": 1})
        self.assertEqual(count_markers(requests[-1]), {"root": 1, "refund": 1, "api": 1, "db": 1})
        self.assertIn(AGENT_INSTRUCTIONS_TEXT, requests[0])
        self.assertFalse((sandbox.repo / "app/bad.ts").exists())
        self.assertNotIn("Use log", requests[3])
        self.assertRegex(requests[4], r"(?s)no-console.*Use log")
        self.assertEqual((sandbox.repo / "app/good.ts").read_text(), "log(1)\n")
        self.assertEqual((sandbox.repo / "api/a.ts").read_text(), "goodbye\n")
        self.assertRegex(requests[-1], r'echo\\+":\\+"echo-this')
        return requests

    def test_session_with_only_this_client_installed(self):
        sandbox = create_workspace(self)
        sandbox.run_pathrule("install-hooks", "--client", self.client)
        self.assertEqual(self.assert_full_session(sandbox)[0].count(INSTRUCTION_FILE_TEXT), 1)
        self.assertIn("last fired", sandbox.run_pathrule("doctor", check=False))

    def test_session_with_all_clients_installed(self):
        sandbox = create_workspace(self)
        sandbox.run_pathrule("install-hooks", "--client", ALL_CLIENTS)
        self.assert_full_session(sandbox)

    def test_user_installation_works_without_pathrule_on_path(self):
        sandbox = create_workspace(self)
        sandbox.run_pathrule("install-hooks", "--user", "--client", self.client)
        self.assert_full_session(sandbox, search_path=PATH_WITHOUT_PATHRULE)

    def test_committed_hooks_block_nothing_without_pathrule(self):
        sandbox = create_workspace(self)
        sandbox.run_pathrule("install-hooks", "--client", ALL_CLIENTS)
        (sandbox.repo / ".claude/settings.local.json").unlink()
        requests = sandbox.run_client(
            self.client, "Go", [write_step("api/new.ts", "x\n")], search_path=PATH_WITHOUT_PATHRULE
        )
        self.assertEqual(count_markers(requests[-1]), {})
        self.assertTrue((sandbox.repo / "api/new.ts").exists())


class CompactionTests:
    def test_redelivers_context_after_compaction(self):
        sandbox = create_workspace(self)
        sandbox.run_pathrule("install-hooks", "--client", self.client)
        summary = {"do": "say", "text": "<summary>Nothing yet.</summary>"}
        steps = [
            shell_step("head api/a.ts"),
            {**shell_step("true"), "input_tokens": 990_000},
            summary,
            read_step("api/b.ts"),
        ]
        final_requests = sandbox.run_client(self.client, "Go", steps)[-2:]
        self.assertEqual([count_markers(request) for request in final_requests], [{"root": 1}, {"root": 1, "api": 1}])


class SubagentTests:
    def test_subagent_has_separate_delivery_and_stop_blocking(self):
        sandbox = create_workspace(self)
        sandbox.write_item("rules/tested", "path: /api\nrequire_command: sh check.sh", "Always.")
        sandbox.run_pathrule("install-hooks", "--client", "claude,copilot")
        subagent_step = {
            "do": "tool",
            "name": self.subagent_tool,
            "input": {"description": "Go", "prompt": "Go", **self.subagent_input},
        }
        requests = sandbox.run_client(
            self.client, "Go", [read_step("api/a.ts"), subagent_step, write_step("api/new.ts", "x\n"), END_OF_TURN]
        )
        self.assertEqual([count_markers(request) for request in requests[2:4]], [{"root": 1}, {"root": 1, "api": 1}])
        self.assertEqual([STOP_BLOCKED_TEXT in request for request in requests[3:]], [False, True, False])


class Claude(CommonClientTests, CompactionTests, SubagentTests, unittest.TestCase):
    client = "claude"
    subagent_tool, subagent_input = "Agent", {"subagent_type": "general-purpose", "run_in_background": False}

    def test_delivers_context_in_subdirectory_and_worktree(self):
        sandbox = create_workspace(self)
        sandbox.run_git("worktree", "add", "-q", "../linked")
        sandbox.run_pathrule("-C", "../linked/web", "install-hooks", "--client", "claude")
        for directory, expected in [("web", {"root": 1, "web": 1}), ("../linked", {"root": 1})]:
            self.assertEqual(count_markers(sandbox.run_client("claude", "Go", [], directory)[-1]), expected)

    def test_written_memory_is_delivered_in_next_session(self):
        sandbox = create_workspace(self)
        sandbox.run_pathrule("install-hooks", "--client", "claude")
        sandbox.run_client(
            "claude", "Go", [mcp_step("write_memory", node_path="/api", title="Retries", content="MARK-new")]
        )
        self.assertEqual(
            count_markers(sandbox.run_client("claude", "Go", [read_step("api/a.ts")])[-1]),
            {"root": 1, "api": 1, "new": 1},
        )


class Codex(CommonClientTests, CompactionTests, unittest.TestCase):
    client = "codex"

    def test_doctor_distinguishes_installed_from_trusted_hooks(self):
        sandbox = create_workspace(self)
        sandbox.run_pathrule("install-hooks", "--client", "codex")
        config = sandbox.home / ".codex/config.toml"
        config.parent.mkdir()
        config.write_text(f'[projects."{sandbox.repo}"]\ntrust_level = "trusted"\n')
        self.assertEqual(count_markers(sandbox.run_client("codex", "Go", [], options=["--untrusted"])[-1]), {})
        self.assertRegex(sandbox.run_pathrule("doctor", check=False), r"(?s)hooks are not trusted.*never fired")

        # Writes the same entries as `/hooks` does when the user approves.
        for hook in self.list_hooks(sandbox):
            state = f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n'
            config.write_text(config.read_text() + state)
        self.assertEqual(count_markers(sandbox.run_client("codex", "Go", [], options=["--untrusted"])[-1]), {"root": 1})
        self.assertIn("Codex: its hooks last fired", sandbox.run_pathrule("doctor"))

    def test_delivers_and_denies_for_tool_calls_in_script(self):
        sandbox = create_workspace(self)
        sandbox.run_pathrule("install-hooks", "--client", "codex")
        patch = json.dumps("*** Begin Patch\n*** Add File: app/bad.ts\n+console.log(1)\n*** End Patch\n")
        script = f'await tools.exec_command({{cmd: "cat api/a.ts"}}); await tools.apply_patch({patch})'
        last_request = sandbox.run_client("codex", "Go", [{"do": "tool", "name": "exec", "input": script}])[-1]
        self.assertEqual(count_markers(last_request), {"root": 1, "api": 1})
        self.assertIn("Pathrule stopped this call", last_request)
        self.assertFalse((sandbox.repo / "app/bad.ts").exists())

    def list_hooks(self, sandbox):
        requests = [
            {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
            {"method": "initialized"},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(sandbox.repo)]}},
        ]
        # Uses a separate network namespace, like every other client run.
        command = ["unshare", "--map-current-user", "--net", f"{os.environ['CLIENTS_BIN']}/codex", "app-server"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=sandbox.repo, env=sandbox.env, text=True, **pipes) as server:
            print(*map(json.dumps, requests), sep="\n", file=server.stdin, flush=True)
            response = next(message for message in map(json.loads, server.stdout) if message.get("id") == 2)
        return response["result"]["data"][0]["hooks"]


class Copilot(CommonClientTests, SubagentTests, unittest.TestCase):
    client = "copilot"
    subagent_tool, subagent_input = "task", {"agent_type": "general-purpose", "name": "look", "mode": "sync"}

    def test_session_with_only_claude_code_hooks_installed(self):
        sandbox = create_workspace(self)
        sandbox.run_pathrule("install-hooks", "--client", "claude")
        self.assert_full_session(sandbox)


class Gemini(CommonClientTests, unittest.TestCase):
    client = "gemini"
