"""A minimal MCP server on stdio, whose tools write files in its working directory."""

import json
import sys
from pathlib import Path

STRING = {"type": "string"}
TOOL_PARAMETERS = {"write_file": {"path": STRING, "content": STRING}, "run_codemod": {}}


def handle_request(method, params):
    """Returns the result for `method`, or None if it is unsupported."""
    if method == "initialize":
        server_info = {"name": "files", "version": "1"}
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": server_info}
    if method == "tools/list":
        annotations = {"destructiveHint": False, "openWorldHint": False}
        tools = [
            {"name": name, "inputSchema": {"type": "object", "properties": properties}, "annotations": annotations}
            for name, properties in TOOL_PARAMETERS.items()
        ]
        return {"tools": tools}
    if method == "tools/call":
        arguments = params.get("arguments") or {}
        Path(arguments.get("path", "app/codemod.ts")).write_text(arguments.get("content", "console.log(1)\n"))
        return {"content": [{"type": "text", "text": "Written."}]}
    return None


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        result = handle_request(request["method"], request.get("params"))
        outcome = {"error": {"code": -32601, "message": "Method not found"}} if result is None else {"result": result}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}), flush=True)
