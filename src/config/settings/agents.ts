import Type from "typebox";
import { kind, setting } from "./kinds.ts";

const agent = Type.Object(
  {
    command: Type.Array(Type.String({ minLength: 1 }), { minItems: 1 }),
    env: Type.Optional(Type.Record(Type.String(), Type.String())),
    pass_env: Type.Optional(Type.Array(Type.String({ minLength: 1 }))),
    mode: Type.Optional(Type.String()),
  },
  { additionalProperties: false },
);

export const AGENT_SETTINGS = {
  acp_agents: setting(
    kind(Type.Record(Type.String(), agent), "names, each with {command: [program, arguments], env, pass_env, mode}"),
    {},
    "Agents that speak ACP. `<name>/<model>` then works wherever a model does. A project's need `gsd trust`.",
  ),
};
