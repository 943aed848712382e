import { type Command, command } from "../command.ts";
import { milestone } from "./arguments.ts";

const noOpen = { type: "flag", doc: "Do not open a browser" } as const;

export const WEB: Command[] = [
  command({
    name: "web",
    group: "Watch",
    summary: "Watch and steer in a browser; also `gsd --web`",
    args: {
      path: { type: "text", positional: true, doc: "The project's folder (default: this one)" },
      port: { type: "count", doc: "The port on 127.0.0.1 (default: a free one)" },
      origin: { type: "text", doc: "Also answer at this address of your own tunnel, such as https://box.example" },
      noOpen,
    },
    forPeople: true,
    load: async () => (await import("../handlers/report.ts")).web,
  }),
  command({
    name: "report",
    aliases: ["export"],
    group: "Watch",
    summary: "Write an HTML report for each milestone, with an index, to .gsd/reports",
    args: {
      milestone: { ...milestone, positional: true, doc: "Only this milestone" },
      html: { type: "flag", doc: "Only the milestone last worked on" },
      all: { type: "flag", doc: "Every milestone, even with --html" },
      noOpen,
    },
    load: async () => (await import("../handlers/report.ts")).report,
  }),
  command({
    name: "remote",
    group: "Settings",
    summary: "Get questions and notifications in Slack, Discord or Telegram",
    args: {
      action: {
        type: "text",
        positional: true,
        choices: ["status", "slack", "discord", "telegram", "test", "trust", "disconnect"],
        doc: "A service to set up, or what to do (default: status)",
      },
      chat: { type: "text", doc: "The channel's or chat's id (default: you choose from a list)" },
      users: { type: "text", doc: "Obey only these user ids, separated by commas" },
    },
    forPeople: true,
    load: async () => (await import("../handlers/remote.ts")).remote,
  }),
  command({
    name: "cmux",
    group: "Settings",
    summary: "Use the cmux terminal's notifications, sidebar, splits, browser and saved chats",
    args: {
      part: {
        type: "text",
        positional: true,
        choices: ["status", "on", "off", "notifications", "sidebar", "splits", "browser", "vault", "resume"],
        doc: "What to show or switch (default: status)",
      },
      value: { type: "text", positional: true, choices: ["on", "off"], doc: "For one part" },
    },
    forPeople: true,
    load: async () => (await import("../handlers/remote.ts")).cmux,
  }),
];
