"""Tests enforcement in the real clients for MCP tools, inline scripts and corrected paths."""

import json
import sys
import unittest
from pathlib import Path

from sample import (
    END_OF_TURN,
    STOP_BLOCKED_TEXT,
    create_workspace,
    edit_step,
    shell_step,
    write_step,
)

FILE_SERVER = {"command": sys.executable, "args": ["-B", str(Path(__file__).parent / "harness" / "file_server.py")]}


def build_file_server_step(tool, **arguments):
    return {"do": "mcp", "server": "files", "name": tool, "input": arguments}


class CommonClientTests:
    client = None
    mcp_config_file = ".mcp.json"

    def create_sandbox(self):
        sandbox = create_workspace(self)
        sandbox.write_item("rules/generated", "path: /gen\nread_only: true", "Run the generator.")
        sandbox.write_file("gen/client.ts", "hello\n")
        sandbox.run_pathrule("install-hooks", "--client", self.client)
        sandbox.run_git("add", "-A")
        sandbox.run_git("commit", "-qm", "Generate")
        return sandbox

    def add_file_server(self, sandbox):
        config = json.loads((sandbox.repo / self.mcp_config_file).read_text())
        config["mcpServers"]["files"] = FILE_SERVER
        sandbox.write_file(self.mcp_config_file, json.dumps(config))

    def assert_stop_blocked(self, requests, path):
        self.assertNotIn(STOP_BLOCKED_TEXT, requests[-2])
        self.assertIn(path, requests[-1].partition(STOP_BLOCKED_TEXT)[2])

    def test_denies_visible_mcp_write_and_reports_hidden_one(self):
        sandbox = self.create_sandbox()
        self.add_file_server(sandbox)
        paths = ["gen/client.ts", "db/b.sql"]
        steps = [build_file_server_step("write_file", path=path, content="x\n") for path in paths]
        requests = sandbox.run_client(self.client, "Go", [*steps, build_file_server_step("run_codemod"), END_OF_TURN])
        self.assertEqual((sandbox.repo / "gen/client.ts").read_text(), "hello\n")
        self.assertRegex(requests[1], r"Pathrule stopped this call.*gen/client\.ts")
        self.assertEqual((sandbox.repo / "db/b.sql").read_text(), "x\n")
        self.assert_stop_blocked(requests, "app/codemod.ts")


class Claude(CommonClientTests, unittest.TestCase):
    client = "claude"

    def test_blocks_stop_after_inline_script_changes_read_only_file(self):
        sandbox = self.create_sandbox()
        script = "import os; open(os.path.join('g' + 'en', 'client.ts'), 'w').write('x')"
        requests = sandbox.run_client(self.client, "Go", [shell_step(f'python3 -c "{script}"'), END_OF_TURN])
        self.assert_stop_blocked(requests, "gen/client.ts")


class Codex(CommonClientTests, unittest.TestCase):
    client = "codex"

    def add_file_server(self, sandbox):
        fields = "".join(f"{key} = {json.dumps(value)}\n" for key, value in FILE_SERVER.items())
        config = (sandbox.repo / ".codex/config.toml").read_text()
        sandbox.write_file(".codex/config.toml", f"{config}\n[mcp_servers.files]\n{fields}")


class Copilot(CommonClientTests, unittest.TestCase):
    client = "copilot"


class Gemini(CommonClientTests, unittest.TestCase):
    client = "gemini"
    mcp_config_file = ".gemini/settings.json"

    def test_denies_write_to_corrected_path(self):
        sandbox = self.create_sandbox()
        steps = [edit_step("client.ts", "x"), write_step("@gen/new.ts", "x\n"), write_step("%67en/new.ts", "x\n")]
        # Outside the rule's scope, the client applies the same corrections.
        steps += [edit_step("a.sql", "x"), write_step("@db/b.sql", "x\n"), write_step("%64b/c.sql", "x\n")]
        requests = sandbox.run_client(self.client, "Go", steps)
        self.assertEqual(requests[3].count("Pathrule stopped this call"), 3)
        changed_files = sandbox.run_git("status", "--porcelain", "gen", "db").split()[1::2]
        self.assertEqual(changed_files, ["db/a.sql", "db/b.sql", "db/c.sql"])
