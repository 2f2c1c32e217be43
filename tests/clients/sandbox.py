"""A temporary repository and home directory for running Pathrule and a real client."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

CLIENT_RUNNER = Path(__file__).parent / "harness" / "run_client.py"


def run_captured(command, **options):
    return subprocess.run(command, check=False, capture_output=True, text=True, **options)


class Sandbox:
    def __init__(self, test):
        directory = tempfile.TemporaryDirectory(prefix="pathrule-", ignore_cleanup_errors=True)
        test.addCleanup(directory.cleanup)
        self.root = Path(directory.name).resolve()
        self.repo, self.home = self.root / "repo", self.root / "home"
        self.repo.mkdir()
        self.home.mkdir()
        self.search_path = f"{Path(os.environ['PATHRULE_BIN']).resolve()}:{os.environ['PATH']}"
        self.env = {"PATH": self.search_path, "HOME": str(self.home)}
        test.addCleanup(self.run_pathrule, "daemon", "stop")
        self.run_git("init", "-q")

    def run_command(self, *command, check=True, **options):
        result = run_captured(command, cwd=self.repo, env=self.env, **options)
        assert result.returncode == 0 or not check, f"{command}: {result.stdout}{result.stderr}"
        return result.stdout

    def run_pathrule(self, *args, **options):
        return self.run_command("pathrule", *args, **options)

    def run_git(self, *args):
        return self.run_command("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *args)

    def write_file(self, name, text):
        file = self.repo / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode())

    def write_item(self, name, front_matter, body):
        self.write_file(f".pathrule/{name}.md", f"---\n{front_matter}\n---\n{body}\n")

    def run_client(self, client, prompt, steps, directory=".", search_path=None, options=()):
        """Runs `client` in `directory` through `steps`, and returns each request that declares tools, as JSON."""
        steps_file, output_directory = self.root / "steps.json", self.root / "out"
        steps_file.write_text(json.dumps(steps))
        executable = Path(os.environ["CLIENTS_BIN"]) / client
        command = [sys.executable, "-B", CLIENT_RUNNER, "--client", client, "--bin", executable]
        command += ["--repo", self.repo / directory, "--home", self.home, "--prompt", prompt]
        command += ["--steps", steps_file, "--out", output_directory, *options]
        result = run_captured(command, env={"PATH": search_path or self.search_path})
        client_output = "".join(file.read_text()[-2000:] for file in output_directory.glob("std*.txt"))
        assert result.returncode == 0, f"{client}: {result.stdout}{result.stderr}{client_output}"
        bodies = [json.loads(line)["body"] for line in (output_directory / "requests.jsonl").read_text().splitlines()]
        return [json.dumps(body) for body in bodies if '"tools"' in json.dumps(body)]
