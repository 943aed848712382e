import type { AgentContext, RequestPermissionRequest } from "@agentclientprotocol/sdk/unstable";

/** The title of the confirmation by which the chat asks whether a tool call may run. Its message is the call. */
export const PERMISSION = "gsd-permission";

/** The id of the option that the user chose. */
export async function choose(
  client: AgentContext,
  request: RequestPermissionRequest,
  cancellationSignal?: AbortSignal,
): Promise<string | undefined> {
  const reply = await client
    .request("session/request_permission", request, { cancellationSignal })
    .catch(() => undefined);
  return reply?.outcome.outcome === "selected" ? reply.outcome.optionId : undefined;
}

/** Asks about each call, until its tool is allowed for the rest of the session. */
export function permissionsOf(client: AgentContext, sessionId: string): (call: string) => Promise<boolean> {
  const allowed = new Set<string>();
  return async (call) => {
    const { toolName, toolCallId } = JSON.parse(call);
    if (allowed.has(toolName)) return true;
    const options: RequestPermissionRequest["options"] = [
      { optionId: "once", kind: "allow_once", name: "Allow" },
      { optionId: "always", kind: "allow_always", name: `Allow ${toolName} in this session` },
      { optionId: "no", kind: "reject_once", name: "Reject" },
    ];
    const choice = await choose(client, { sessionId, toolCall: { toolCallId }, options });
    if (choice === "always") allowed.add(toolName);
    return choice === "always" || choice === "once";
  };
}
