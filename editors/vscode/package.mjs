// Packages the extension for one platform, with both binaries inside.

import { cpSync, mkdtempDisposableSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import process from "node:process";
import { parseArgs } from "node:util";
import { createVSIX } from "@vscode/vsce";

const extensionDirectory = import.meta.dirname;
const { values: options } = parseArgs({
  options: {
    binaries: { type: "string", default: join(extensionDirectory, "../../target/release") },
    target: { type: "string", default: `${process.platform}-${process.arch}` },
    out: { type: "string" },
  },
});

using stagingDirectory = mkdtempDisposableSync(join(tmpdir(), "pathrule-vsix-"));
for (const name of ["package.json", "README.md", "media", "out"]) {
  cpSync(join(extensionDirectory, name), join(stagingDirectory.path, name), { recursive: true });
}
cpSync(join(extensionDirectory, "../../LICENSE"), join(stagingDirectory.path, "LICENSE"));
for (const name of ["pathrule", "pathrule-hook"]) {
  const file = options.target.startsWith("win32") ? `${name}.exe` : name;
  cpSync(join(options.binaries, file), join(stagingDirectory.path, "bin", file), { dereference: true });
}
await createVSIX({
  cwd: stagingDirectory.path,
  target: options.target,
  packagePath: resolve(options.out ?? `pathrule-${options.target}.vsix`),
  dependencies: false,
  allowMissingRepository: true,
});
