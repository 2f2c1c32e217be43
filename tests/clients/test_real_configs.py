"""Installs over client configs from public repositories, which are stored outside this one."""

import csv
import difflib
import os
import unittest
from pathlib import Path

from sandbox import Sandbox

SAMPLES = Path(os.environ.get("PATHRULE_SHARED", "../shared")) / "rule-files"
CLIENT_BY_FIRST_COMPONENT = {".mcp.json": "claude", ".github": "copilot"}


class RealConfigs(unittest.TestCase):
    def test_lines_are_only_added_and_uninstall_restores_the_bytes(self):
        if not SAMPLES.is_dir():
            print(f"skipped: {SAMPLES} does not exist")
            self.skipTest("no samples")
        with open(SAMPLES / "SOURCES.tsv", newline="") as table:
            rows = [row[:2] for row in csv.reader(table, delimiter="\t") if row[0].startswith("config/")]
        self.assertTrue(rows)
        for sample, config_path in rows:
            for line_ending in ["\n", "\r\n"]:
                with self.subTest(sample=sample, line_ending=line_ending):
                    self.assert_round_trip(config_path, (SAMPLES / sample).read_text().replace("\n", line_ending))

    def assert_round_trip(self, config_path, text):
        sandbox = Sandbox(self)
        first_component = config_path.split("/")[0]
        client = CLIENT_BY_FIRST_COMPONENT.get(first_component, first_component.lstrip("."))
        # Pathrule does not edit these two files, so the sample is also written to the file that it does edit.
        edited_path = config_path.replace(".claude/settings.", ".claude/settings.local.").replace(
            "hooks/hooks.", "hooks/pathrule."
        )
        for name in {config_path, edited_path}:
            sandbox.write_file(name, text)

        sandbox.run_pathrule("install-hooks", "--client", client)
        installed = (sandbox.repo / edited_path).read_bytes().decode()
        self.assertIn("pathrule", installed)
        self.assertEqual(installed.count("\r\n"), installed.count("\n") if "\r" in text else 0)
        # A line may gain a comma.
        original_lines, installed_lines = (
            [line.rstrip(",") for line in version.splitlines()] for version in (text, installed)
        )
        self.assertEqual([line for line in difflib.ndiff(original_lines, installed_lines) if line.startswith("-")], [])
        self.assertIn("Nothing to change", sandbox.run_pathrule("install-hooks", "--client", client))

        sandbox.run_pathrule("uninstall-hooks")
        for name in {config_path, edited_path}:
            self.assertEqual((sandbox.repo / name).read_bytes().decode(), text)
