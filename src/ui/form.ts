/** A dialog as a form, in the shape that elicitation has in both MCP and ACP. */
import type { Dialog } from "../core/dialog.ts";

type Reply = { action: string; content?: Record<string, unknown> | null };

export const messageFor = ({ detail, title }: Dialog): string => [detail, title].filter(Boolean).join("\n\n");

export function formOf(dialog: Dialog) {
  const { options = [], multiple, isOpen, isConfirmation, fallback } = dialog;
  const choices = options.map(({ label, description }) => ({
    const: label,
    title: description ? `${label}: ${description}` : label,
  }));
  const choice = multiple ? { type: "array", items: { anyOf: choices } } : { type: "string", oneOf: choices };
  const fields = {
    ...(options.length > 0 && { choice: { title: "Answer", ...choice } }),
    ...((isOpen || options.length === 0) && {
      text: { type: "string", title: options.length > 0 ? "Or in your own words" : "Answer", default: fallback },
    }),
  };
  const properties = isConfirmation && !isOpen ? { yes: { type: "boolean", title: "Go on", default: false } } : fields;
  return {
    mode: "form" as const,
    message: messageFor(dialog),
    requestedSchema: { type: "object" as const, properties: properties as never },
  };
}

/** A client that accepts a form without showing it has said nothing. */
export function answerIn({ action, content }: Reply): string | undefined {
  const { yes, choice = [], text = "" } = (action === "accept" && content) || {};
  return yes === true ? "yes" : String(text).trim() || [choice].flat().join(", ") || undefined;
}
