import * as fc from "fast-check";
import { isSecretName } from "../../src/guard/environment.ts";

// Code that runs inside the test process must meet no real credential or setting either.
for (const name of Object.keys(process.env)) if (isSecretName(name)) delete process.env[name];
process.env.PI_OFFLINE = "1";

fc.configureGlobal({ seed: 20270102, numRuns: 200 });
