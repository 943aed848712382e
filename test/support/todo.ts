// A project for gtd, whose model plans one item for each `name` in TODO.md and builds it as a shell script.
import { done, files, write } from "./model.ts";
import { newProject } from "./project.ts";

export const planOf = (...names) =>
  `# Scripts\n\n## Action Items\n\n${names.map((name) => `- [ ] Add \`${name}\`\n`).join("")}`;

export async function todoProject({ script = undefined, planned = undefined, ...options } = {}) {
  const project = await newProject({
    ...options,
    script(request) {
      const names = [...new Set([...request.brief.matchAll(/- (?:\[.\] Add )?`(\w)`/g)].map(([, name]) => name))];
      const name = /^Unit: build-todo \d+\n\n.*`(\w)`/m.exec(request.brief)?.[1];
      const usual =
        request.type === "plan-todo" ? [write("TODO.md", planOf(...names)), done()] : [...files(name), done()];
      return script?.({ ...request, name }, usual) ?? usual;
    },
  });
  if (planned) {
    project.write("TODO.md", planned);
    project.sh("git add -A && git commit -qm '🤖 plan'");
  }
  return Object.assign(project, {
    gtd: (code, ...args) => project.gsd(code, "todo", ...args),
    /** The first character of each commit's subject, oldest first, without the project's own first commit. */
    prefixes: () =>
      project
        .sh("git log --reverse --format=%s")
        .replace(/^start$|(?<=^.).*/gmu, "")
        .replaceAll("\n", ""),
  });
}
