"""Tests the installed hook commands in the shells that clients use: sh, and PowerShell on Windows."""

import json
import os
import shutil
import unittest
from pathlib import Path

from sample import create_workspace
from sandbox import run_captured

SHELLS = {"sh": ["/bin/sh", "-c"], "pwsh": [os.environ["PWSH"], "-NoProfile", "-Command"]}


class Shells(unittest.TestCase):
    def run_command_line(self, shell, command_line, sandbox, payload):
        env = {**sandbox.env, "PATH": os.environ["PATH"]}
        env |= {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
        result = run_captured([*SHELLS[shell], command_line], cwd=sandbox.repo, env=env, input=payload)
        return result.returncode, result.stdout + result.stderr

    def test_quoted_path_runs_and_missing_executable_blocks_nothing(self):
        sandbox = create_workspace(self)
        sandbox.write_item("rules/fixed", "path: /app\nread_only: true", "MARK-fixed")
        directory = sandbox.root / "Jo Müller (work)" / "it's $5"
        directory.mkdir(parents=True)
        for name in ["pathrule", "pathrule-hook"]:
            shutil.copy(Path(os.environ["PATHRULE_BIN"]) / name, directory)
        sandbox.run_command(directory / "pathrule", "install-hooks", "--user", "--client", "cursor,windsurf")

        def get_hook_entry(file, event):
            return json.loads((sandbox.home / file).read_text())["hooks"][event][0]

        cursor = get_hook_entry(".cursor/hooks.json", "preToolUse")
        cascade = get_hook_entry(".codeium/windsurf/hooks.json", "pre_write_code")
        calls = [(shell, cursor["command"], "cursor", 0) for shell in SHELLS]
        calls += [("sh", cascade["command"], "cascade", 2), ("pwsh", cascade["powershell"], "cascade", 2)]
        for shell, command_line, client, expected_status in calls:
            edit_event = json.loads((Path(__file__).parent / "payloads" / f"{client}.json").read_text())["edit"]
            payload = (
                json.dumps(edit_event)
                .replace("/repo/src/app.txt", "/repo/app/a.ts")
                .replace("/repo", str(sandbox.repo))
            )
            with self.subTest(shell=shell, command_line=command_line):
                exit_status, output = self.run_command_line(shell, command_line, sandbox, payload)
                self.assertEqual((exit_status, "MARK-fixed" in output), (expected_status, True), output)
                missing_command = command_line.replace("Müller", "gone")
                # Both clients block a call only for exit status 2.
                self.assertNotEqual(self.run_command_line(shell, missing_command, sandbox, payload)[0], 2)
