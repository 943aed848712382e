/** The agent's way to GitHub. */
import Type from "typebox";
import { promptsOf } from "../agent/templates.ts";
import { type Host, kitTool, type OpenKit } from "../agent/toolbox.ts";
import { FIELDS, KIND_NAMES, KINDS, type Request } from "../core/publishing.ts";
import { printable } from "../core/text.ts";
import { checkRequest, GitHub, publish } from "./publish.ts";
import { requireClean } from "./scan.ts";

const prompt = promptsOf<{ tool: "kinds"; declined: never }>("ship/messages");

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
      checkRequest(request);
      await requireClean(host, request);
      const github = await GitHub.open({ ...host, signal });
      const shown = printable(
        Object.entries(request)
          .map(([name, value]) => `${name}: ${value}`)
          .join("\n"),
      );
      const isAllowed = host.preferences["sandbox.publish"] === "allow" && ROUTINE.test(request.kind);
      if (!isAllowed && !(await host.confirm?.(`Publish to ${github.repo}?`, shown))) {
        return { text: prompt("declined"), isError: true };
      }
      const url = await publish(github, request);
      host.store.note({
        event: "attention",
        unitId: host.unit.id.split("/")[0],
        text: `${host.unit.id} published ${url}`,
      });
      return url;
    },
  });
  return { tools: [tool] };
}
