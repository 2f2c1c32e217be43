// A temporary copy of the example workspace with a separate home directory, for running the real binaries.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

export class Sandbox {
  root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "pathrule-")));
  repo = join(this.root, "shop");
  home = join(this.root, "home");
  /** The Pathrule binaries are not on this `PATH`. */
  env = { PATH: process.env.PATH, HOME: this.home, USER: "tester", PATHRULE_HOME: join(this.root, "state") };
  #children = [];

  constructor({ empty = false } = {}) {
    fs.mkdirSync(this.home);
    if (empty) this.writeFile(".pathrule/config.toml", "version = 1\n");
    else fs.cpSync(join(import.meta.dirname, "../../examples/shop"), this.repo, { recursive: true });
    this.runCommand("git", ["init", "-q", "-b", "main"]);
  }

  writeFile(file, text) {
    fs.mkdirSync(dirname(join(this.repo, file)), { recursive: true });
    fs.writeFileSync(join(this.repo, file), text);
  }

  readFile(file) {
    return fs.readFileSync(join(this.repo, file), "utf8");
  }

  hasFile(file) {
    return fs.existsSync(join(this.repo, file));
  }

  runCommand(program, args, input = "") {
    return execFileSync(program, args, { cwd: this.repo, env: this.env, input, encoding: "utf8" });
  }

  runPathrule(args, input) {
    return this.runCommand(getBinaryPath("pathrule"), args, input);
  }

  /** Sends a Claude Code event to the hook and returns stdout. A command in `fields` is never executed. */
  runHook(session, event, name, fields) {
    const payload = {
      session_id: session,
      transcript_path: "t.jsonl",
      cwd: this.repo,
      hook_event_name: name,
      ...fields,
    };
    return this.runCommand(getBinaryPath("pathrule-hook"), ["claude", event], JSON.stringify(payload));
  }

  /** Calls an MCP tool as an assistant, and returns its result. */
  callTool(name, args) {
    const initializeParams = {
      protocolVersion: "2025-06-18",
      capabilities: {},
      clientInfo: { name: "claude-code", version: "1" },
    };
    const messages = [
      { id: 1, method: "initialize", params: initializeParams },
      { method: "notifications/initialized" },
      { id: 2, method: "tools/call", params: { name: `pathrule_${name}`, arguments: args } },
    ];
    const lines = this.runPathrule(
      ["mcp"],
      messages.map((message) => `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`).join(""),
    );
    return JSON.parse(JSON.parse(lines.trim().split("\n").at(-1)).result.content[0].text);
  }

  /** Starts a server, which `close` kills with its process group. Resolves to the first match of `pattern` in its output. */
  startServer(program, args, pattern) {
    const child = spawn(program, args, { cwd: this.repo, env: this.env, detached: true });
    this.#children.push(child);
    const { promise, resolve, reject } = Promise.withResolvers();
    let output = "";
    child.stderr.on("data", (chunk) => (output += chunk));
    child.stdout.on("data", (chunk) => {
      output += chunk;
      const match = output.match(pattern);
      if (match) resolve(match[0]);
    });
    child.on("error", reject);
    child.on("exit", () => reject(new Error(`${program} exited before printing ${pattern}:\n${output}`)));
    return promise;
  }

  async close() {
    for (const child of this.#children) {
      if (!child.pid || child.exitCode !== null) continue;
      process.kill(-child.pid, "SIGKILL");
      await once(child, "exit");
    }
    this.runPathrule(["daemon", "stop"]);
    fs.rmSync(this.root, { recursive: true, maxRetries: 5 });
  }
}

export function getBinaryPath(name) {
  return join(process.env.PATHRULE_BIN, name);
}
