/** The tools with which a session searches the project's memory and adds to it. */
import Type from "typebox";
import { memoryLine, memoryPrompt } from "../agent/recall.ts";
import { choiceOf, type Host, kitTool, type OpenKit } from "../agent/toolbox.ts";
import { MEMORY_KINDS, type MemoryKind } from "../core/memory.ts";
import { detailsOf, Notes } from "./notes.ts";

const RESULTS = 10;
const RESULT_CHARS = 1800;

export async function openMemory({ project, store, secrets, role, access, unit }: Host): Promise<OpenKit> {
  const notes = new Notes(project.root, store, secrets);
  const isChat = role === "chat";
  // A reviewer must not hear what the workers claim.
  const readable: readonly MemoryKind[] = role === "reviewer" ? ["rule", "decision"] : MEMORY_KINDS;
  const recall = kitTool({
    name: "recall",
    description: memoryPrompt("tool-recall"),
    schema: Type.Object({ query: Type.Optional(Type.String()), kind: Type.Optional(choiceOf(readable)) }),
    async run({ query = "", kind }) {
      await notes.adopt();
      const kinds = kind ? [kind] : readable;
      const found = query.trim()
        ? store.memories.recall(query, RESULTS, kinds)
        : store.memories.all(kinds).slice(-RESULTS).reverse();
      return found.map((memory) => memoryLine(memory, RESULT_CHARS)).join("\n") || memoryPrompt("nothing-found");
    },
  });
  const remember = kitTool({
    name: "remember",
    description: memoryPrompt("tool-remember"),
    schema: Type.Object({
      // A rule binds every later session, so no unattended one may make it.
      kind: choiceOf(MEMORY_KINDS.filter((kind) => isChat || kind !== "rule")),
      text: Type.String(),
      choice: Type.Optional(Type.String()),
      why: Type.Optional(Type.String()),
    }),
    async run({ kind, text, choice, why }) {
      const unitId = isChat ? undefined : unit.id;
      const scope = kind === "lesson" ? unitId : undefined;
      const details = detailsOf(kind, { when: unitId, scope, choice, why, madeBy: isChat ? "collaborative" : "agent" });
      const { id } = await notes.add({ kind, text, unitId, details });
      if (isChat) await notes.write();
      return memoryPrompt("remembered", { id });
    },
  });
  return { tools: access === "read" || role === "reviewer" ? [recall] : [recall, remember] };
}
