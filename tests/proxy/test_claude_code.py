"""Tests the real Claude Code with the reference server through the proxy, configured only by `--install`."""

import os
import unittest
from pathlib import Path

from sandbox import Sandbox

TEST_DIRECTORY = Path(__file__).resolve().parent
# The client runs in a separate network namespace, so this port is free, and the server must start in that namespace.
PORT = 3001


def mcp_step(tool, **arguments):
    return {"do": "mcp", "server": "everything", "name": tool, "input": arguments}


class ClaudeCode(unittest.TestCase):
    def test_uses_the_reference_server(self):
        sandbox = Sandbox(self)
        sandbox.run_pathrule("proxy", f"http://127.0.0.1:{PORT}/mcp", "--install", "everything", "--client", "claude")
        options = [
            "--bin",
            TEST_DIRECTORY / "with_reference_server.sh",
            "--env",
            f"CLIENT={os.environ['CLIENTS_BIN']}/claude",
        ]
        options += [
            "--env",
            f"PORT={PORT}",
            "--env",
            f"EVERYTHING={TEST_DIRECTORY}/node_modules/.bin/mcp-server-everything",
        ]
        options += ["--", "--allowedTools", "mcp__everything"]
        cases = [
            (mcp_step("get-sum", a=20, b=22), "The sum of 20 and 22 is 42"),
            (mcp_step("echo", message="through the proxy"), "Echo: through the proxy"),
            (mcp_step("trigger-long-running-operation", duration=1, steps=2), "operation completed"),
            (mcp_step("get-roots-list"), f"file://{sandbox.repo}"),
        ]
        requests = sandbox.run_client("claude", "Use the tools.", [step for step, _ in cases], options=options)
        for _, expected in cases:
            self.assertNotIn(expected, requests[0])
            self.assertIn(expected, requests[-1])
        self.assertIn("session termination", (sandbox.home / "everything.log").read_text())
