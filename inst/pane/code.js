import { button, complain, el } from "./dom.js";
import { sends } from "./server.js";
const MAX_COLOURED = 50000;
const R_TOKENS = {
    comment: /#.*/,
    string: /"(?:\\[^]|[^"\\])*"?|'(?:\\[^]|[^'\\])*'?/,
    quoted: /`[^`\n]*`/,
    keyword: /(?:if|else|for|in|while|repeat|function|next|break)(?![\w.])|<<?-|\|>|%[^%\s]*%/,
    constant: /(?:TRUE|FALSE|NULL|NA(?:_\w+_)?|NaN|Inf)(?![\w.])|\.?\d[\w.]*/,
    name: /[A-Za-z.][\w.]*/,
};
const R_TOKEN = new RegExp(Object.values(R_TOKENS).map((pattern) => `(${pattern.source})`).join("|"), "g");
function colouredR(code) {
    const parts = [];
    let end = 0;
    for (const match of code.matchAll(R_TOKEN)) {
        const start = match.index;
        const kind = Object.keys(R_TOKENS)[match.indexOf(match[0], 1) - 1];
        const isCalled = kind === "name" && code[start + match[0].length] === "(";
        if (kind !== "name" || isCalled) {
            parts.push(code.slice(end, start), el("span", isCalled ? "function" : kind, match[0]));
            end = start + match[0].length;
        }
    }
    return [...parts, code.slice(end)];
}
function colouredDiff(diff) {
    const kinds = { "+": "added", "-": "removed", "@": "comment" };
    return diff.split("\n").map((line) => el("span", `line ${kinds[line.charAt(0)] ?? ""}`, `${line}\n`));
}
export function preformatted(className, ...children) {
    return el("pre", { className, tabIndex: 0 }, ...children);
}
export function codeBlock(text, language) {
    const code = text.replace(/\n$/, "");
    const colour = language === "diff" ? colouredDiff : /^\{?r\b/i.test(language) && colouredR;
    const pre = preformatted("", el("code", {}, ...(colour && code.length < MAX_COLOURED ? colour(code) : [code])));
    if (language === "diff") {
        return el("div", "code diff", pre);
    }
    const copy = button("Copy", () => void copyText(pre, copy));
    const insert = button("Insert", sends({ type: "insert", code }), "needs-editor");
    insert.title = "Insert at the cursor in the editor";
    return el("div", "code", pre, el("div", "actions", copy, insert));
}
export function previewBlock(tool, { body, diff }) {
    return body && codeBlock(body, diff ? "diff" : tool === "eval_r" ? "r" : "");
}
async function copyText(pre, source) {
    try {
        await navigator.clipboard.writeText(pre.textContent ?? "");
    }
    catch {
        getSelection()?.selectAllChildren(pre);
        if (!document.execCommand("copy")) {
            return complain("This window may not copy. The code is selected, so press Ctrl+C.");
        }
        getSelection()?.removeAllRanges();
    }
    source.textContent = "Copied";
    setTimeout(() => (source.textContent = "Copy"), 1500);
}
