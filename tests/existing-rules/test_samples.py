"""Tests each sample against its row of SOURCES.tsv. The samples are data: their text is only compared."""

import csv
import json
import os
import unittest
from pathlib import Path

from sandbox import Sandbox

SHARED = Path(os.environ["SHARED"]).resolve()
# A heading before the front matter produces a warning.
SAMPLES_WITH_DIAGNOSTIC = {"clinerules/mangled-by-formatter.sample"}


def iterate_samples(test):
    """Yields each row with a workspace that contains only its file, saved with LF and then with CRLF."""
    with open(SHARED / "rule-files/SOURCES.tsv", newline="") as table:
        rows = [
            row for row in csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE) if row["expect"] != "config"
        ]
    test.assertGreater(len(rows), 50)
    for row in rows:
        text = (SHARED / "rule-files" / row["file"]).read_bytes().decode().replace("\r\n", "\n")
        for line_ending in ["\n", "\r\n"]:
            sandbox = Sandbox(test)
            sandbox.write_file(row["install_as"], text.replace("\n", line_ending))
            sandbox.run_pathrule("init")
            yield row, sandbox


def run_json(sandbox, *args):
    return json.loads(sandbox.run_pathrule("--json", *args))


def get_item_ids(sandbox, *args):
    response = run_json(sandbox, *args)
    return [item["id"] for item in response["items"]] + response.get("left_out", [])


class Samples(unittest.TestCase):
    def test_each_rule_file_has_expected_activation_mode(self):
        for row, sandbox in iterate_samples(self):
            with self.subTest(row["file"]):
                file, expected_mode = row["install_as"], row["expect"]
                listing = run_json(sandbox, "list")
                self.assertEqual([item["id"] for item in listing["items"]], [file])
                self.assertEqual(bool(listing["problems"]), row["file"] in SAMPLES_WITH_DIAGNOSTIC, listing["problems"])
                self.assertEqual(file in get_item_ids(sandbox, "context"), expected_mode == "always")
                matching_path_ids = get_item_ids(sandbox, "context", "--path", row["a_path_it_matches"] or "src/a.ts")
                self.assertEqual(file in matching_path_ids, expected_mode in ("always", "glob"))
                other_path_ids = get_item_ids(
                    sandbox, "context", "--path", row["a_path_it_does_not_match"] or "docs/a.md"
                )
                self.assertEqual(file in other_path_ids, expected_mode == "always")
                if expected_mode in ("described", "manual"):
                    self.assertEqual(file in run_json(sandbox, "context")["text"], expected_mode == "described")
                    prompt_ids = get_item_ids(sandbox, "context", "--", listing["items"][0]["title"])
                    self.assertEqual(file in prompt_ids, expected_mode == "described")

    def test_adopting_a_rule_file_loses_no_line(self):
        for row, sandbox in iterate_samples(self):
            with self.subTest(row["file"]):
                written = run_json(sandbox, "adopt", row["install_as"], "--yes")["written"]
                adopted = "".join((sandbox.repo / item["file"]).read_text() for item in written)
                text = (sandbox.repo / row["install_as"]).read_text(encoding="utf-8-sig")
                body = text.split("\n---", 1)[1] if text.startswith("---") else text
                self.assertEqual([line for line in body.splitlines() if line.strip() not in adopted], [])

    def test_the_upstream_store_is_imported_once(self):
        sandbox = Sandbox(self)
        sandbox.run_pathrule("init")
        for expected_count in [8, 0]:
            self.assertEqual(
                len(run_json(sandbox, "import", SHARED / "upstream/pathrule.db")["written"]), expected_count
            )
        listing = run_json(sandbox, "list")
        self.assertEqual(listing["problems"], [])
        kinds_and_paths = sorted(f"{item['kind']} {item['path']}" for item in listing["items"])
        memories = [f"memory {path}" for path in ["/", "/apps/api", "/apps/api/src/webhook.ts", "/apps/web"]]
        self.assertEqual(kinds_and_paths, [*memories, "rule /", "rule /apps/api", "rule /apps/web", "skill /apps/api"])
