"""Tests rule enforcement in the real clients: before a tool call, and at the end of a turn."""

import json
import os
import signal
import unittest

from sample import (
    ALL_CLIENTS,
    END_OF_TURN,
    STOP_BLOCKED_TEXT,
    count_markers,
    create_workspace,
    edit_step,
    read_step,
    shell_step,
    write_step,
)


class CommonClientTests:
    """Installs hooks for all clients, so a client that also runs another's hooks sends each event twice."""

    client = None

    def test_applies_each_enforcement_level(self):
        sandbox = create_workspace(self)
        sandbox.write_item("rules/must-read", "path: /db\nenforcement: strict", "MARK-must")
        sandbox.write_item("rules/ask", "path: /gen\nread_only: true\nenforcement: confirm", "Ask first.")
        sandbox.write_file("gen/.gitkeep", "")
        sandbox.run_git("add", "gen")
        sandbox.write_item("rules/advice", "path: /web\nforbid_text: red\nenforcement: advisory", "Use the palette.")
        sandbox.run_pathrule("install-hooks", "--client", ALL_CLIENTS)
        sandbox.run_pathrule("install-hooks", "--client", ALL_CLIENTS, "--user")
        steps = [write_step("db/first.sql", "x\n"), write_step("db/second.sql", "x\n")]
        steps += [write_step("gen/new.ts", "x\n"), write_step("web/new.css", "red\n")]
        requests = sandbox.run_client(self.client, "Why do refund webhooks arrive twice?", steps)
        self.assertEqual(count_markers(requests[0]), {"root": 1, "refund": 1})
        created_files = sandbox.run_git("ls-files", "--others", "db", "gen", "web").split()
        self.assertEqual(created_files, ["db/second.sql", "web/new.css"])
        self.assertIn("must", count_markers(requests[1]))
        self.assertEqual([request.count("Pathrule warning") for request in requests[-2:]], [0, 1])
        self.assertNotIn(STOP_BLOCKED_TEXT, requests[-1])

    def test_blocks_stop_once_for_script_violation_and_outstanding_command(self):
        sandbox = self.create_workspace_with_required_command()
        sandbox.write_file("generate.sh", "echo 'console.log(1)' > app/made.ts\n")
        steps = [shell_step("sh generate.sh"), write_step("api/new.ts", "x\n"), END_OF_TURN]
        requests = sandbox.run_client(self.client, "Go", steps)
        self.assertEqual([STOP_BLOCKED_TEXT in request for request in requests], [False, False, False, True])
        for expected in ["app/made.ts:1", "sh check.sh"]:
            self.assertIn(expected, requests[-1].split(STOP_BLOCKED_TEXT)[1])

    def test_required_command_is_satisfied_only_on_success(self):
        sandbox = self.create_workspace_with_required_command()
        for status in [0, 1]:
            sandbox.write_file("check.sh", f"exit {status}\n")
            requests = sandbox.run_client(
                self.client, "Go", [write_step(f"api/{status}.ts", "x\n"), shell_step("sh check.sh")]
            )
            self.assertEqual(STOP_BLOCKED_TEXT in requests[-1], status == 1)

    def test_required_command_counts_when_it_prints_exit_status_0(self):
        sandbox = self.create_workspace_with_required_command()
        for status in [0, 1]:
            sandbox.write_file("check.sh", f"exit {status}\n")
            steps = [write_step(f"api/{status}.ts", "x\n"), shell_step('sh check.sh; echo "exit code: $?"')]
            self.assertEqual(STOP_BLOCKED_TEXT in sandbox.run_client(self.client, "Go", steps)[-1], status == 1)

    def assert_background_run_counts_on_success(self, steps):
        sandbox = self.create_workspace_with_required_command()
        for status in [0, 1]:
            sandbox.write_file("check.sh", f"sleep 1; exit {status}\n")
            requests = sandbox.run_client(self.client, "Go", [write_step(f"api/{status}.ts", "x\n"), *steps])
            self.assertEqual(STOP_BLOCKED_TEXT in requests[-1], status == 1)

    def create_workspace_with_required_command(self):
        sandbox = create_workspace(self)
        sandbox.write_item("rules/tested", "path: /api\nrequire_command: sh check.sh", "Always.")
        sandbox.run_pathrule("install-hooks", "--client", ALL_CLIENTS)
        return sandbox


class Claude(CommonClientTests, unittest.TestCase):
    client = "claude"

    def test_required_command_is_not_satisfied_by_masked_test_failure(self):
        sandbox = create_workspace(self)
        sandbox.write_item("rules/tested", "path: /api\nrequire_command: node --test", "Always.")
        sandbox.run_pathrule("install-hooks", "--client", "claude")
        for body, is_blocked in [("throw new Error()", True), ("", False)]:
            sandbox.write_file("a.test.js", f"require('node:test')('a', () => {{ {body} }});\n")
            steps = [write_step(f"api/{is_blocked}.ts", "x\n"), shell_step("node --test 2>&1 | tail -40")]
            request = sandbox.run_client("claude", "Go", steps)[-1]
            self.assertEqual([STOP_BLOCKED_TEXT in request, "with no pipe" in request], [is_blocked] * 2)

    def test_required_command_in_background_counts_only_on_success(self):
        step = {"do": "tool", "name": "Bash", "input": {"command": "sh check.sh", "run_in_background": True}}
        self.assert_background_run_counts_on_success([step, shell_step("sleep 2")])

    def assert_violation_denied(self, sandbox, options=()):
        steps = [read_step("app/a.ts"), edit_step("app/a.ts", "console.log(1)"), write_step("app/good.ts", "log(1)\n")]
        requests = sandbox.run_client("claude", "Go", steps, options=options)
        self.assertEqual((sandbox.repo / "app/a.ts").read_text(), "hello\n")
        self.assertRegex(requests[2], r"Pathrule stopped this call.*app/a\.ts:1.*no-console.*Use log")
        self.assertTrue((sandbox.repo / "app/good.ts").exists())

    def test_denies_violation_while_supervisor_hangs(self):
        sandbox = create_workspace(self)
        sandbox.run_pathrule("install-hooks", "--client", "claude")
        supervisor_pid = self.start_supervisor(sandbox)
        os.kill(supervisor_pid, signal.SIGSTOP)
        self.addCleanup(os.kill, supervisor_pid, signal.SIGCONT)
        self.assert_violation_denied(sandbox)

    def test_denies_violation_after_supervisor_is_killed(self):
        sandbox = create_workspace(self)
        sandbox.run_pathrule("install-hooks", "--client", "claude")
        os.kill(self.start_supervisor(sandbox), signal.SIGKILL)
        self.assert_violation_denied(sandbox)

    def test_denies_violation_when_supervisor_cannot_start(self):
        sandbox = create_workspace(self)
        sandbox.run_pathrule("install-hooks", "--client", "claude")
        # The state directory cannot be created, because its parent is a regular file.
        self.assert_violation_denied(sandbox, ["--env", f"PATHRULE_HOME={sandbox.repo}/api/a.ts/x"])

    def start_supervisor(self, sandbox):
        for _ in range(100):
            sandbox.run_command("pathrule-hook", "claude", "session-start", input="{}")
            if pid := json.loads(sandbox.run_pathrule("daemon", "status", "--json", check=False))["pid"]:
                return pid
        self.fail("the supervisor did not start after 100 hook calls")


class Codex(CommonClientTests, unittest.TestCase):
    client = "codex"


class Copilot(CommonClientTests, unittest.TestCase):
    client = "copilot"

    def test_required_command_in_background_counts_only_on_success(self):
        start = {"command": "sh check.sh", "description": "Check", "mode": "async"}
        calls = [("bash", start), ("read_bash", {"shellId": "0", "delay": 20})]
        self.assert_background_run_counts_on_success([{"do": "tool", "name": n, "input": i} for n, i in calls])


class Gemini(CommonClientTests, unittest.TestCase):
    client = "gemini"
