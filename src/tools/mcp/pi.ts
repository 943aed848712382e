/** The parts of Pi's MCP client that its package does not export. Pi is pinned, and the tests use each of them. */

export {
  getMcpToolExposure,
  validateMcpServerConfig,
} from "../../../node_modules/@earendil-works/pi-coding-agent/dist/core/mcp-servers.js";
export { runMcpCommand } from "../../../node_modules/@earendil-works/pi-coding-agent/dist/extensions/mcp/cli.js";
export {
  createDefaultTransport,
  McpOAuthCredentialStore,
  McpServerConnection,
} from "../../../node_modules/@earendil-works/pi-coding-agent/dist/extensions/mcp/runtime.js";
