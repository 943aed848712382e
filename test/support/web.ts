import { exits, until } from "./project.ts";

/** Starts `gsd --web`, and gives its address and the latest link that it has printed. */
export async function startWeb(project, ...flags) {
  const server = project.start(["--web", ...flags]);
  const link = () => server.seen.output.match(/https?:\S+/g)?.at(-1);
  await until(link);
  const stop = async () => {
    server.child.kill("SIGTERM");
    exits(0, await server);
  };
  return { link, stop, origin: new URL(link()).origin };
}
