import { Accounts } from "../../../agent/accounts.ts";
import { noModelHelp } from "../../../agent/no-model.ts";
import { TOOL_KEY_NAMES, toolKey } from "../../../config/tool-keys.ts";
import { UserError } from "../../../core/stops.ts";
import { listed, table } from "../../../core/text.ts";
import { chooseModel, runWizard } from "../../../setup/wizard.ts";
import { didYouMean } from "../../arguments.ts";
import { type Context, handler } from "../../command.ts";

export const setup = handler({
  async run({ step }: { step?: "provider" | "model" | "keys" }, context: Context) {
    if (context.isAttended) await runWizard(context, step);
    const accounts = await Accounts.open();
    return {
      providers: accounts.providers().flatMap(({ id, source }) => (source ? [{ id, source }] : [])),
      model: accounts.defaultModel,
      tools: TOOL_KEY_NAMES.filter(toolKey),
    };
  },
  render: ({ providers, model, tools }) =>
    providers.length === 0
      ? noModelHelp()
      : table([
          ["Providers", providers.map(({ id, source }) => `${id} (${source})`).join(", ")],
          ["Model", model ?? "the provider's default"],
          ["Tool keys", tools.join(", ") || "none"],
        ]),
});

export const model = handler({
  async run({ name }: { name?: string }, { dialog, isAttended }: Context) {
    const accounts = await Accounts.open();
    const all = accounts.models();
    if (all.length === 0) throw new UserError(noModelHelp());
    const wanted = name?.toLowerCase() ?? "";
    const exact = all.filter((entry) => [wanted, `${entry.provider}/${wanted}`].includes(entry.name.toLowerCase()));
    const matches = exact.length > 0 ? exact : all.filter((entry) => entry.name.toLowerCase().includes(wanted));
    const names = matches.map((entry) => entry.name);
    if (matches.length === 0) {
      const known = all.map((entry) => entry.name);
      throw new UserError(
        `You can call no model "${name}".${didYouMean(wanted, known)} \`gsd --list-models\` shows them.`,
      );
    }
    if (name && matches.length > 1 && !isAttended)
      throw new UserError(`"${name}" could be ${listed(names)}. Name one.`);
    if (name || isAttended) await chooseModel(accounts, matches, dialog);
    return { model: accounts.defaultModel ?? null };
  },
  render: ({ model: name }) =>
    name ? `The default model is ${name}.` : "No default model is chosen, so the provider's own is used.",
});
