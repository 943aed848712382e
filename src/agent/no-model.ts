import { join } from "node:path";
import { agentDir } from "../config/paths.ts";

export const noModelHelp = (): string => `No model is set up. Any one of these is enough:
  - Put a key in the environment: export ANTHROPIC_API_KEY=... (or OPENAI_API_KEY, GEMINI_API_KEY, OPENROUTER_API_KEY).
  - Run \`gsd setup\`, which also takes a login or a local server.
  - For a local server such as Ollama, write this to ${join(agentDir(), "models.json")}:
    {"providers": {"ollama": {"baseUrl": "http://localhost:11434/v1", "api": "openai-completions",
      "apiKey": "unused", "models": [{"id": "<model name>"}]}}}
\`gsd demo\` shows a run and needs none of them.`;
