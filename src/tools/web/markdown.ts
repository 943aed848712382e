import { Readability } from "@mozilla/readability";
import { parseHTML } from "linkedom";
import Turndown from "turndown";
import { inTime } from "../../checks/waiting.ts";
import { fenced, oneLine } from "../../core/text.ts";

/** Both libraries take more than linear time on some pages, and every session of the process would wait. */
const CONVERSION_MS = 3000;

const turndown = new Turndown({ headingStyle: "atx", codeBlockStyle: "fenced", bulletListMarker: "-" })
  .addRule("pre", { filter: "pre", replacement: (_, node) => `\n\n${fenced(node.textContent ?? "")}\n\n` })
  .addRule("image", { filter: "img", replacement: (_, node) => node.getAttribute("alt") ?? "" })
  .addRule("cell", { filter: ["td", "th"], replacement: (content) => `| ${oneLine(content)} ` })
  .addRule("row", { filter: "tr", replacement: (content) => `\n${content}|\n` })
  .addRule("rows", { filter: ["thead", "tbody"], replacement: (content) => content });
// A model reads names such as `snake_case` better with no backslashes in them.
turndown.escape = (text) => text;

function convert(html: string, url: URL): string {
  const { document } = parseHTML(/<body[\s>]/i.test(html) ? html : `<html><body>${html}</body></html>`);
  for (const node of document.querySelectorAll("script, style, noscript, template, svg, [hidden]")) node.remove();
  for (const link of document.querySelectorAll("a[href]")) {
    link.setAttribute("href", URL.parse(link.getAttribute("href") ?? "", url.href)?.href ?? "");
  }
  const article = new Readability(document).parse();
  const text = turndown.turndown(article?.content ?? "");
  return text && article?.title ? `# ${article.title}\n\n${text}` : text;
}

/** A page's main content. One that takes too long to convert gives all its text, unformatted. */
export function markdownOf(html: string, url: URL): string {
  try {
    return inTime(CONVERSION_MS, () => convert(html, url));
  } catch {
    const text = html.replace(/<(script|style)\b[^<>]*>[\s\S]*?(<\/\1>|$)/gi, "").replace(/<[^<>]*>/g, " ");
    return text.replace(/\s+/g, (space) => (space.includes("\n") ? "\n" : " ")).trim();
  }
}
