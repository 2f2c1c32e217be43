// Locates and runs the `pathrule` executable.

import { execFile } from "node:child_process";
import * as fs from "node:fs/promises";
import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";

const EXECUTABLE_SUFFIX = process.platform === "win32" ? ".exe" : "";
const MAX_OUTPUT_BYTES = 256 * 1024 * 1024;

/** A client for the `pathrule` command line. */
export class Cli {
  private bundledDirectory?: Promise<string>;

  constructor(private readonly context: vscode.ExtensionContext) {}

  /** Returns the directory that contains both binaries. Rejects if `pathrule.binaryFolder` is a relative path. */
  async getBinaryDirectory(): Promise<string> {
    const configuredDirectory = vscode.workspace.getConfiguration("pathrule").get("binaryFolder", "").trim();
    if (!configuredDirectory) return (this.bundledDirectory ??= this.installBundledBinaries());
    const directory = configuredDirectory.replace(/^~(?=$|[\\/])/, homedir());
    // A relative path would resolve in the workspace, which must not control the executable that runs.
    if (!path.isAbsolute(directory)) {
      throw new Error(`pathrule.binaryFolder must be an absolute path, not "${configuredDirectory}".`);
    }
    return directory;
  }

  /** Returns the absolute path of `pathrule`. */
  async getExecutablePath(): Promise<string> {
    return path.join(await this.getBinaryDirectory(), `pathrule${EXECUTABLE_SUFFIX}`);
  }

  /** Runs `pathrule --json` with `args` and parses stdout. Ignores the exit status, which is 1 if there are findings. */
  async runJson<T>(cwd: string, args: string[], stdin = ""): Promise<T> {
    const executable = await this.getExecutablePath();
    return new Promise((resolve, reject) => {
      const options = { cwd, maxBuffer: MAX_OUTPUT_BYTES, windowsHide: true };
      const child = execFile(executable, ["--json", ...args], options, (error, stdout, stderr) => {
        try {
          resolve(JSON.parse(stdout) as T);
        } catch {
          if (error?.code === "ENOENT") {
            reject(
              new Error(`Cannot run ${executable}: the file does not exist. Check the setting pathrule.binaryFolder.`),
            );
            return;
          }
          const message = stderr.trim().replace(/^error: /, "") || error?.message;
          reject(new Error(message ?? `The output of pathrule ${args[0]} is not valid JSON.`));
        }
      });
      // The command may exit without reading its input.
      child.stdin?.on("error", () => undefined).end(stdin);
    });
  }

  /** Copies the binaries to global storage: hooks store their path, and the extension's path changes on each update. */
  private async installBundledBinaries(): Promise<string> {
    const directory = path.join(this.context.globalStorageUri.fsPath, "bin");
    await fs.mkdir(directory, { recursive: true });
    for (const name of [`pathrule${EXECUTABLE_SUFFIX}`, `pathrule-hook${EXECUTABLE_SUFFIX}`]) {
      await copyIfChanged(this.context.asAbsolutePath(path.join("bin", name)), path.join(directory, name));
    }
    return directory;
  }
}

async function copyIfChanged(source: string, target: string): Promise<void> {
  const [sourceStats, targetStats] = await Promise.all([fs.stat(source), fs.stat(target).catch(() => undefined)]);
  if (targetStats?.size === sourceStats.size && Math.abs(targetStats.mtimeMs - sourceStats.mtimeMs) < 1000) return;
  const temporaryPath = `${target}.${process.pid}`;
  await fs.copyFile(source, temporaryPath);
  await fs.chmod(temporaryPath, 0o755);
  await fs.utimes(temporaryPath, sourceStats.atime, sourceStats.mtime);
  // Windows allows a running executable to be renamed, but not replaced.
  if (EXECUTABLE_SUFFIX && targetStats) await fs.rename(target, `${target}.old`);
  await fs.rename(temporaryPath, target);
}

/** Returns the message of a thrown value. */
export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
