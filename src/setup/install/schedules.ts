/** Commands that systemd or launchd runs by the clock. */
import { hash } from "node:crypto";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { quote } from "shell-quote";
import { outputOf } from "../../care/machine/probes.ts";
import { agentDir, gsdHome } from "../../config/paths.ts";
import { unique } from "../../core/text.ts";
import { SCHEDULED } from "../../remote/desktop.ts";
import { findProgram } from "../../tools/programs.ts";
import { launcher } from "../launcher.ts";
import type { Component } from "./components.ts";
import { fileItem, type Item } from "./parts.ts";

interface Job {
  name: string;
  argv: string[];
  env: [string, string][];
  /** Every five minutes, or else daily. */
  isFrequent: boolean;
}

interface Scheduler {
  items(job: Job): Item[];
  /** The commands that turn it off and on. */
  switches(name: string): { off: string[]; on: string[][] };
}

const unitWord = (word: string): string => JSON.stringify(word).replaceAll("%", "%%");
const xml = (text: string): string => text.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const plistFile = (name: string): string => join(homedir(), `Library/LaunchAgents/${name}.plist`);

const SYSTEMD: Scheduler = {
  items({ name, argv, env, isFrequent }) {
    const base = join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "systemd/user", name);
    const service = `[Service]
Type=oneshot
Nice=10
Environment=${env.map((pair) => unitWord(pair.join("="))).join(" ")}
ExecStart=${argv.map((word) => unitWord(word).split("$").join("$$")).join(" ")}
`;
    const timer = `[Timer]
OnCalendar=${isFrequent ? "*:0/5" : "05:30"}
Persistent=true

[Install]
WantedBy=timers.target
`;
    return [fileItem(`${base}.service`, service), fileItem(`${base}.timer`, timer)];
  },
  switches: (name) => ({
    off: ["systemctl", "--user", "disable", "--now", `${name}.timer`],
    on: [
      ["systemctl", "--user", "daemon-reload"],
      ["systemctl", "--user", "enable", "--now", `${name}.timer`],
    ],
  }),
};

const LAUNCHD: Scheduler = {
  items({ name, argv, env, isFrequent }) {
    const daily = "<dict><key>Hour</key><integer>5</integer><key>Minute</key><integer>30</integer></dict>";
    const log = `<string>${xml(join(homedir(), `Library/Logs/${name}.log`))}</string>`;
    const plist = `<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0"><dict>
<key>Label</key><string>${name}</string>
<key>ProgramArguments</key><array>${argv.map((word) => `<string>${xml(word)}</string>`).join("")}</array>
<key>EnvironmentVariables</key><dict>${env.map(([key, value]) => `<key>${key}</key><string>${xml(value)}</string>`).join("")}</dict>
${isFrequent ? "<key>StartInterval</key><integer>300</integer>" : `<key>StartCalendarInterval</key>${daily}`}
<key>StandardOutPath</key>${log}
<key>StandardErrorPath</key>${log}
</dict></plist>
`;
    return [fileItem(plistFile(name), plist)];
  },
  switches: (name) => ({
    off: ["launchctl", "bootout", `gui/${process.getuid?.()}/${name}`],
    on: [["launchctl", "bootstrap", `gui/${process.getuid?.()}`, plistFile(name)]],
  }),
};

export function schedule(id: string, command: string, isFrequent = false): Component {
  // One login's scheduler may serve several homes.
  const name = (): string => `gsd-${id}-${hash("sha256", gsdHome()).slice(0, 6)}`;
  const scheduler = (): Scheduler => (findProgram("launchctl") ? LAUNCHD : SYSTEMD);
  const run = ([program = "", ...rest]: string[]): boolean => outputOf(program, ...rest) !== undefined;
  return {
    summary: `Runs \`gsd ${command}\` ${isFrequent ? "every five minutes" : "daily"}`,
    items() {
      const found = ["git", "docker"].flatMap((program) => findProgram(program) ?? []).map(dirname);
      const PATH = unique([...found, "/usr/bin", "/bin", "/usr/sbin"]).join(":");
      const env = Object.entries({ GSD_HOME: gsdHome(), GSD_CODING_AGENT_DIR: agentDir(), [SCHEDULED]: "1", PATH });
      return scheduler().items({ name: name(), argv: [...launcher(), ...command.split(" ")], env, isFrequent });
    },
    activate(isOn, { note }) {
      const { off, on } = scheduler().switches(name());
      run(off);
      if (isOn && !on.every(run))
        note(`${id} is installed but not started. Run: ${on.map((words) => quote(words)).join(" && ")}`);
    },
  };
}
