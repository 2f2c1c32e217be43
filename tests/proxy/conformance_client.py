#!/usr/bin/env python3
"""A small stdio MCP client that connects to the conformance suite's server through `pathrule proxy`.

The suite appends the server's URL, and sets the scenario and the revision in the environment.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

SCENARIO = os.environ["MCP_CONFORMANCE_SCENARIO"]
PROTOCOL_VERSION = os.environ["MCP_CONFORMANCE_PROTOCOL_VERSION"]
CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
IS_STATELESS = PROTOCOL_VERSION >= "2026-07-28"
CLIENT_INFO = {"name": "conformance-client", "version": "1"}
CAPABILITIES = {"elicitation": {}}
UNSUPPORTED_VERSION = -32022
SAMPLE_VALUES = {"string": "text", "number": 2, "integer": 2, "boolean": True, "object": {}, "array": []}


def accept_elicitation(params):
    """Accepts an elicitation with each field's default, or a sample value if it has none."""
    fields = params.get("requestedSchema", {}).get("properties", {})
    content = {name: field.get("default", SAMPLE_VALUES[field["type"]]) for name, field in fields.items()}
    return {"action": "accept", "content": content}


class Client:
    def __init__(self, proxy):
        self.proxy = proxy
        self.request_ids = itertools.count(1)

    def send_message(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.proxy.stdin, flush=True)

    def send_request(self, method, params):
        if IS_STATELESS:
            meta = {"protocolVersion": PROTOCOL_VERSION, "clientInfo": CLIENT_INFO, "clientCapabilities": CAPABILITIES}
            params = {**params, "_meta": {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}}
        self.send_message(id=next(self.request_ids), method=method, params=params)
        for message in map(json.loads, self.proxy.stdout):
            if "method" not in message:
                return message
            if message["method"] == "elicitation/create":
                self.send_message(id=message["id"], result=accept_elicitation(message["params"]))
        sys.exit(f"the proxy closed stdout before responding to {method}")

    def get_result(self, method, **params):
        response = self.send_request(method, params)
        if response.get("error", {}).get("code") == UNSUPPORTED_VERSION:
            response = self.send_request(method, params)
        if "error" in response:
            sys.exit(f"{method}: {response['error']}")
        return response["result"]

    def call_tool(self, **params):
        result = self.get_result("tools/call", **params)
        while result.get("resultType") == "input_required":
            input_responses = {
                key: accept_elicitation(input_request["params"])
                for key, input_request in result.get("inputRequests", {}).items()
            }
            state = {key: result[key] for key in ["requestState"] if key in result}
            result = self.get_result("tools/call", **params, inputResponses=input_responses, **state)


def build_tool_calls(tools):
    if "toolCalls" in CONTEXT:
        return CONTEXT["toolCalls"]
    if SCENARIO == "json-schema-2020-12-preservation":
        return [{"name": tools[1]["name"], "arguments": {"schema": tools[0]["inputSchema"]}}]
    return [{"name": tool["name"], "arguments": build_sample_arguments(tool["inputSchema"])} for tool in tools]


def build_sample_arguments(schema):
    return {name: SAMPLE_VALUES.get(field.get("type")) for name, field in schema.get("properties", {}).items()}


def run_scenario(client):
    if not IS_STATELESS:
        client.get_result(
            "initialize", protocolVersion=PROTOCOL_VERSION, capabilities=CAPABILITIES, clientInfo=CLIENT_INFO
        )
        client.send_message(method="notifications/initialized")
    tools = client.get_result("tools/list").get("tools", [])
    if SCENARIO != "json-schema-ref-no-deref":
        for call in build_tool_calls(tools):
            client.call_tool(**call)
    if SCENARIO == "http-standard-headers":
        for resource in client.get_result("resources/list")["resources"]:
            client.get_result("resources/read", uri=resource["uri"])
        for prompt in client.get_result("prompts/list")["prompts"]:
            client.get_result("prompts/get", name=prompt["name"])


def main():
    command = [Path(os.environ["PATHRULE_BIN"], "pathrule"), "proxy", sys.argv[1]]
    if SCENARIO == "auth/basic-cimd":
        command += ["--oauth-client", "https://conformance-test.local/client-metadata.json"]
    elif "client_id" in CONTEXT:
        command += ["--oauth-client", CONTEXT["client_id"]]
    with tempfile.TemporaryDirectory() as home:
        env = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}",
            "PATHRULE_HOME": home,
            "PATHRULE_OAUTH_SECRET": CONTEXT.get("client_secret", ""),
            "BROWSER": str(Path(__file__).resolve().with_name("browser.py")),
        }
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env, text=True) as proxy:
            run_scenario(Client(proxy))


if __name__ == "__main__":
    main()
