"""Tests that every real client receives each external rule once, either by native loading or from Pathrule."""

import unittest

from sample import ALL_CLIENTS, count_markers, read_step, shell_step
from sandbox import Sandbox

RULE_FILES = {
    ".cursor/rules/always.mdc": "---\nalwaysApply: true\n---\nMARK-cursor_always\n",
    ".cursor/rules/api.mdc": "---\nglobs: api/*.ts\nalwaysApply: false\n---\nMARK-cursor_api\n",
    ".cursor/rules/web.mdc": "---\nglobs: web/**\n---\nMARK-cursor_web\n",
    ".claude/rules/always.md": "MARK-claude_always\n",
    ".claude/rules/api.md": '---\npaths:\n  - "api/**"\n---\nMARK-claude_api\n',
    ".claude/rules/db.md": '---\npaths:\n  - "db/**"\n---\nMARK-claude_db\n',
    ".github/instructions/api.instructions.md": '---\napplyTo: "api/**"\n---\nMARK-copilot_api\n',
    "AGENTS.md": "MARK-agents_root\n",
    "api/AGENTS.md": "MARK-agents_api\n",
}


def expect_once(*names):
    return dict.fromkeys(names, 1)


class CommonClientTests:
    client = None

    def test_delivers_each_rule_once_in_its_scope(self):
        sandbox = Sandbox(self)
        for name, text in RULE_FILES.items():
            sandbox.write_file(name, text)
        for name in ["api/a.ts", "api/b.ts", "db/a.sql", "web/a.css"]:
            sandbox.write_file(name, "hello\n")
        sandbox.run_pathrule("install-hooks", "--client", ALL_CLIENTS)
        # Whether a shell read triggers native loading of path-scoped rules depends on the client and its version.
        requests = sandbox.run_client(
            self.client, "Go", [read_step("api/a.ts"), read_step("api/b.ts"), shell_step("head db/a.sql")]
        )
        startup_markers = expect_once("cursor_always", "claude_always", "agents_root")
        api_markers = expect_once("cursor_api", "claude_api", "copilot_api", "agents_api")
        self.assertEqual(count_markers(requests[0]), startup_markers)
        self.assertEqual(count_markers(requests[2]), startup_markers | api_markers)
        self.assertEqual(count_markers(requests[3]), startup_markers | api_markers | expect_once("claude_db"))


class Claude(CommonClientTests, unittest.TestCase):
    client = "claude"


class Codex(CommonClientTests, unittest.TestCase):
    client = "codex"


class Copilot(CommonClientTests, unittest.TestCase):
    client = "copilot"


class Gemini(CommonClientTests, unittest.TestCase):
    client = "gemini"
