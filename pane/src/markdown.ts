// Builds a reply from the tokens that the core's Markdown parser makes.

import { codeBlock } from "./code.js";
import { el, link } from "./dom.js";
import type { Token } from "./types.js";

const PLAIN = ["p", "blockquote", "ul", "li", "em", "strong", "code", "br", "hr", "tr", "table", "pre"] as const;

function element(tag: string, detail: string): HTMLElement {
  switch (tag) {
    case "a":
      return link(detail);
    case "ol":
      return el("ol", { start: Number(detail) });
    case "th":
    case "td":
      return el(tag, detail);
    case "h":
      // A model skips levels as it likes, so only the look follows its choice.
      return el("h2", `level-${detail}`);
    default:
      return el(PLAIN.find((plain) => plain === tag) ?? "span");
  }
}

/** What takes the place of an element once all of its contents have come. */
function finished(made: HTMLElement, detail: string): HTMLElement {
  if (made.tagName === "PRE") {
    return codeBlock(made.textContent ?? "", detail);
  } else if (made.tagName === "A" && !made.textContent) {
    made.append(detail);
  } else if (made.tagName === "TH" && !made.textContent) {
    return el("td");
  }
  return made.tagName === "TABLE" ? el("div", { className: "table", tabIndex: 0 }, made) : made;
}

function block(tokens: Token[]): Node {
  const root = el("div");
  const open: [HTMLElement, string][] = [];
  for (const token of tokens) {
    if (token !== null && typeof token === "object") {
      open.push([element(token.tag, token.detail), token.detail]);
    } else {
      const child = token ?? finished(...(open.pop() ?? [el("span"), ""]));
      (open[open.length - 1]?.[0] ?? root).append(child);
    }
  }
  return root.firstChild ?? root;
}

const shown = new WeakMap<HTMLElement, string[]>();

/** Makes only the blocks that have changed, so that a selection in the others stays. */
export function showMarkdown(reply: HTMLElement, blocks: Token[][]): void {
  const [old, keys] = [shown.get(reply) ?? [], blocks.map((tokens) => JSON.stringify(tokens))];
  let same = 0;
  while (same < keys.length && keys[same] === old[same]) {
    same++;
  }
  while (reply.childNodes.length > same) {
    reply.lastChild?.remove();
  }
  reply.append(...blocks.slice(same).map(block));
  shown.set(reply, keys);
}
