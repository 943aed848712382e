/** The agent's way to GitHub. */
import Type from "typebox";
import { promptsOf } from "../agent/templates.ts";
import { type Host, kitTool, type OpenKit } from "../agent/toolbox.ts";
import { headOf } from "../core/ids.ts";
import { FIELDS, KIND_NAMES, KINDS, type Request } from "../core/publishing.ts";
import { printable } from "../core/text.ts";
import { GitHub } from "./github.ts";
import { checkRequest, publish } from "./publish.ts";

const prompt = promptsOf<{ tool: "kinds"; declined: never; repeat: "url" }>("ship/messages");

/** What may be sent with nobody looking. */
const ROUTINE = /^issue-|^pr-comment$/;

const TYPES = { count: Type.Integer({ minimum: 1 }), flag: Type.Boolean(), text: Type.String() };

export async function open(host: Host): Promise<OpenKit> {
  const kinds = KIND_NAMES.filter((kind) => host.confirm || ROUTINE.test(kind));
  const oneOf = (choices: readonly string[]) => Type.Unsafe<string>({ type: "string", enum: choices });
  const fields = Object.entries(FIELDS).map(([name, field]) => [
    name,
    Type.Optional("choices" in field ? oneOf(field.choices) : TYPES[field.type]),
  ]);
  const tool = kitTool({
    name: "publish",
    description: prompt("tool", { kinds: kinds.map((kind) => `${kind}: ${KINDS[kind].fields}`).join("\n") }),
    schema: Type.Object({ kind: oneOf(kinds), ...Object.fromEntries(fields) }, { additionalProperties: false }),
    async run(given, signal) {
      const request = given as Request;
      await checkRequest(host, request);
      const github = await GitHub.open({ ...host, signal });
      const lines = Object.entries(request).map(([name, value]) => printable(`${name}: ${value}`));
      const isAllowed = host.preferences["sandbox.publish"] === "allow" && ROUTINE.test(request.kind);
      if (!isAllowed && !(await host.confirm?.(`Publish to ${github.repo}?`, lines.join("\n")))) {
        return { text: prompt("declined"), isError: true };
      }
      const { url, isRepeat } = await publish(github, request);
      if (isRepeat) return prompt("repeat", { url });
      host.store.note({ event: "attention", unitId: headOf(host.unit.id), text: `${host.unit.id} published ${url}` });
      return url;
    },
  });
  return { tools: [tool] };
}
