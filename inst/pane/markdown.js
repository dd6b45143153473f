import { codeBlock } from "./code.js";
import { el, link } from "./dom.js";
const PLAIN = ["p", "blockquote", "ul", "li", "em", "strong", "code", "br", "hr", "tr", "table", "pre"];
function element(tag, detail) {
    switch (tag) {
        case "a":
            return link(detail);
        case "ol":
            return el("ol", { start: Number(detail) });
        case "th":
        case "td":
            return el(tag, detail);
        case "h":
            return el("h2", `level-${detail}`);
        default:
            return el(PLAIN.find((plain) => plain === tag) ?? "span");
    }
}
function finished(made, detail) {
    if (made.tagName === "PRE") {
        return codeBlock(made.textContent ?? "", detail);
    }
    else if (made.tagName === "A" && !made.textContent) {
        made.append(detail);
    }
    else if (made.tagName === "TH" && !made.textContent) {
        return el("td");
    }
    return made.tagName === "TABLE" ? el("div", { className: "table", tabIndex: 0 }, made) : made;
}
function block(tokens) {
    const root = el("div");
    const open = [];
    for (const token of tokens) {
        if (token !== null && typeof token === "object") {
            open.push([element(token.tag, token.detail), token.detail]);
        }
        else {
            const child = token ?? finished(...(open.pop() ?? [el("span"), ""]));
            (open[open.length - 1]?.[0] ?? root).append(child);
        }
    }
    return root.firstChild ?? root;
}
const shown = new WeakMap();
export function showMarkdown(reply, blocks) {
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
