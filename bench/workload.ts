/** A library of small modules, and a scripted model that builds it in the same turns for gsd and for plain Pi. */
import { type Call, type ChatMessage, textOf } from "../src/demo/chat-server.ts";

export interface Workload {
  tasks: number;
  /** Each module imports the one before. */
  chained: boolean;
  /** How long the model takes over each reply. */
  latencyMs: number;
  /** Other files in the repository. */
  files?: number;
  /** A task runs the whole suite, and not only its own test. */
  runsSuite?: boolean;
  /** The suite takes this long, whatever it holds. */
  suiteSeconds?: number;
  /** A check only looks for the task's file, and the project's always passes. */
  hasFreeChecks?: boolean;
}

const SLICE_TASKS = 20;

const numbers = ({ tasks }: Workload): number[] => Array.from({ length: tasks }, (_, at) => at + 1);
const call = (name: string, args: object): Call => ({ name, args });
const check = ({ hasFreeChecks }: Workload, number: number): string =>
  hasFreeChecks ? `test -f src/pad${number}.js` : `node --test test/pad${number}.test.js`;
const runTests = (workload: Workload, number: number): Call =>
  call("bash", { command: workload.runsSuite ? "npm test" : check(workload, number) });
const sliceOf = (number: number): string => `S${Math.ceil(number / SLICE_TASKS)}`;

export const suiteOf = ({ suiteSeconds }: Workload): string =>
  suiteSeconds ? `sleep ${suiteSeconds} & node --test && wait` : "node --test";

export const specOf = (workload: Workload): string =>
  `# Padding\n\n${numbers(workload)
    .map(
      (number) => `- \`pad${number}\` pads a text with dots to ${number + 4} characters, and refuses anything else.\n`,
    )
    .join("")}`;

function writes({ chained }: Workload, number: number): Call[] {
  const name = `pad${number}`;
  const previous = chained && number > 1 ? `pad${number - 1}` : "";
  const source = `${previous && `import { ${previous} } from "./${previous}.js";\n\n`}/**
 * Pads a text on the right with dots.
 * @param {string} text
 * @returns {string} At least ${number + 4} characters.
 */
export function ${name}(text) {
  if (typeof text !== "string") {
    throw new TypeError(\`${name} needs a text, not \${typeof text}\`);
  }
  return ${previous ? `${previous}(text)` : "text"}.padEnd(${number + 4}, ".");
}
`;
  const test = `import assert from "node:assert/strict";
import test from "node:test";
import { ${name} } from "../src/${name}.js";

test("${name} pads a short text", () => {
  assert.equal(${name}("ab"), "ab" + ".".repeat(${number + 2}));
});

test("${name} refuses a number", () => {
  assert.throws(() => ${name}(1), TypeError);
});
`;
  return [
    call("write", { path: `src/${name}.js`, content: source }),
    call("write", { path: `test/${name}.test.js`, content: test }),
  ];
}

/** A module takes two turns: write it, then run its test. */
const buildTurn = (workload: Workload, number: number, turn: number): Call[] =>
  turn === 0 ? writes(workload, number) : [runTests(workload, number)];

export function replyTo(workload: Workload, messages: ChatMessage[]): string | Call[] {
  const turn = messages.filter(({ role }) => role === "assistant").length;
  const [, type, id = ""] = /^Unit: (\S+) (\S+)/m.exec(messages.slice(0, 2).map(textOf).join("\n")) ?? [];
  if (type === "execute-task") {
    return turn < 2
      ? buildTurn(workload, Number(id.split("/T")[1]), turn)
      : [call("finish_task", { status: "done", summary: "Add the padding." })];
  }
  if (type === "validate-milestone") {
    const criteria = numbers(workload).map((number) => ({
      id: `C${number}`,
      met: true,
      evidence: "Its test asserts it.",
    }));
    return [turn === 0 ? runTests(workload, 1) : call("submit_review", { criteria })];
  }
  if (!type) return turn < 2 * workload.tasks ? buildTurn(workload, (turn >> 1) + 1, turn % 2) : "Done.";
  const task = (number: number): object => ({
    id: `T${number}`,
    title: `Add pad${number}`,
    do: "Write it with its tests.",
    covers: [`C${number}`],
    check: check(workload, number),
    files: [`src/pad${number}.js`, `test/pad${number}.test.js`],
    depends: workload.chained && number > 1 ? [`${sliceOf(number - 1)}/T${number - 1}`] : [],
  });
  const slices = [...Map.groupBy(numbers(workload), sliceOf)].map(([id, own]) => ({
    id,
    title: "Padding",
    tasks: own.map(task),
  }));
  return [call("submit_plan", { slices })];
}
