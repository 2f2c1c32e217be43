// Both generations of the official SDK's client, configured for each protocol revision.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as StdioV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as HttpV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const V2 = { Client, StdioTransport: StdioClientTransport, HttpTransport: StreamableHTTPClientTransport };

export const SDKS = {
  "SDK 1": { Client: ClientV1, StdioTransport: StdioV1, HttpTransport: HttpV1 },
  "SDK 2 at 2025-06-18": { ...V2, version: "2025-06-18", options: { supportedProtocolVersions: ["2025-06-18"] } },
  "SDK 2 at 2025-11-25": { ...V2, version: "2025-11-25" },
  "SDK 2 at 2026-07-28": { ...V2, version: "2026-07-28", options: { versionNegotiation: { mode: "auto" } } },
};
