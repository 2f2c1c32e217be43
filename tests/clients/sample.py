"""The workspace fixture for the real clients, and constructors for the mock model's steps."""

import re
from collections import Counter

from sandbox import Sandbox

ALL_CLIENTS = "claude,codex,copilot,vscode,cursor,gemini,windsurf,claude-desktop,cline"
END_OF_TURN = {"do": "say", "text": "Finished."}
STOP_BLOCKED_TEXT = "before you finish"


def create_workspace(test):
    """Creates a workspace in which each item's body has a unique marker, for `count_markers`."""
    sandbox = Sandbox(test)
    sandbox.run_pathrule("init")
    sandbox.write_item("rules/everywhere", "title: Keep commits small", "MARK-root")
    sandbox.write_item("rules/api-errors", "title: Return typed errors\npath: /api", "MARK-api")
    sandbox.write_item("rules/web-colours", "title: Use the palette\npath: /web", "MARK-web")
    sandbox.write_item("memories/db-locks", "title: Migrations take locks\npath: /db", "MARK-db")
    sandbox.write_item("memories/refunds", "title: Refund webhooks arrive twice\npath: /billing", "MARK-refund")
    sandbox.write_item("rules/no-console", "title: Log properly\npath: /app\nforbid_text: 'console\\.log'", "Use log.")
    for name in ["api/a.ts", "api/b.ts", "db/a.sql", "web/a.css", "billing/a.ts", "app/a.ts"]:
        sandbox.write_file(name, "hello\n")
    sandbox.run_git("add", "-A")
    sandbox.run_git("commit", "-qm", "Start")
    return sandbox


def count_markers(request):
    return dict(Counter(re.findall(r"MARK-(\w+)", request)))


def read_step(path):
    return {"do": "read", "path": path}


def write_step(path, content):
    return {"do": "write", "path": path, "content": content}


def edit_step(path, new):
    return {"do": "edit", "path": path, "old": "hello", "new": new}


def shell_step(command):
    return {"do": "shell", "command": command}


def mcp_step(tool, **arguments):
    return {"do": "mcp", "server": "pathrule", "name": f"pathrule_{tool}", "input": arguments}
