/** What a bundled Pi needs before its first use. Import it for its effect. */
import { registerLazyBedrockProvider } from "@earendil-works/pi-ai/lazy-bedrock-provider";
import { registerLazyOAuthFlows } from "@earendil-works/pi-ai/lazy-oauth";
import { agentDir } from "../config/paths.ts";

registerLazyOAuthFlows();
registerLazyBedrockProvider();
process.env.GSD_CODING_AGENT_DIR = agentDir();
process.env.PI_SKIP_VERSION_CHECK = "1";
