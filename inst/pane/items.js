import { preformatted, previewBlock } from "./code.js";
import { button, el, fill, icon, link } from "./dom.js";
import { showMarkdown } from "./markdown.js";
import { blob, sends } from "./server.js";
const TOOL_NAMES = { eval_r: "R", bash: "Shell", r_help: "Help" };
const WEB_ADDRESS = /(https?:\/\/[^\s<>"']*[\w/])/;
const CALL_STATES = { completed: "Done", failed: "Failed", denied: "Refused", running: "Running" };
const ENDINGS = {
    interrupted: "Stopped",
    max_tokens: "Cut short at the model's limit",
    max_steps: "Stopped at max_steps",
    max_cost: "Stopped at max_cost",
    refusal: "Stopped by the model's vendor",
};
export function toolName(tool) {
    return TOOL_NAMES[tool] ?? tool.replace(/^[a-z](?=[a-z]*$)/, (first) => first.toUpperCase());
}
export function usageText({ input_tokens, output_tokens, cost }) {
    const tokens = input_tokens + output_tokens;
    const count = tokens < 1000 ? `${tokens}` : tokens < 1e6 ? `${(tokens / 1e3).toFixed(1)}k` : `${(tokens / 1e6).toFixed(2)}M`;
    return tokens ? `${count} tokens${cost ? ` · $${cost.toFixed(cost < 0.01 ? 4 : 2)}` : ""}` : "";
}
export function showItem(element, item) {
    element.className = item.type;
    switch (item.type) {
        case "prompt":
            return fill(element, el("p", {}, item.text), ...item.files.map((path) => el("span", "chip", path.replace(/.*[/\\]/, ""))));
        case "reply":
            return showMarkdown(element, item.blocks);
        case "thought":
            return fill(element, item.text);
        case "notice":
            element.classList.toggle("error", item.is_error);
            return fill(element, ...item.text.split(WEB_ADDRESS).map((part, place) => (place % 2 ? link(part, part) : part)));
        case "call":
            return showCall(element, item);
        case "plot":
            return fill(element, plot(item.blob));
        case "widget":
            return fill(element, el("span", {}, "Made an interactive view."), button("Open in a browser", sends(item)));
        case "end":
            return fill(element, ...ending(item));
    }
}
function showCall(element, call) {
    const { title, body, diff } = call.preview;
    const state = call.status ?? "running";
    const lines = body.split("\n");
    const count = (mark) => lines.filter((line) => line.startsWith(mark)).length;
    const summary = el("summary", state, icon(state), el("span", "unseen", `${CALL_STATES[state]}: `), el("span", "tool", toolName(call.tool)), el("code", "gist", title || lines.find((line) => /^\s*[^#\s]/.test(line))?.slice(0, 300) || body.slice(0, 300)), diff && el("span", "counts", el("span", "plus", `+${count("+")}`), " ", el("span", "minus", `−${count("-")}`)));
    const old = element.querySelector("details");
    const hadFocus = element.contains(document.activeElement);
    const details = el("details", {}, summary);
    details.ontoggle = () => {
        details.ontoggle = null;
        details.append(el("div", "inside", previewBlock(call.tool, call.preview), call.output !== null && output(call.output)));
    };
    details.open = old?.open ?? false;
    fill(element, details, call.remark && el("p", "remark", call.remark));
    if (hadFocus) {
        summary.focus();
    }
}
function output(number) {
    const pre = preformatted("output", "…");
    blob(number)
        .then((bytes) => bytes.text())
        .then((text) => fill(pre, text.trimEnd()), () => fill(pre, "The output could not be fetched."));
    return pre;
}
const loaders = new WeakMap();
const nearby = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
        nearby.unobserve(target);
        loaders.get(target)?.();
    }
});
function plot(number) {
    const frame = el("div", "frame");
    loaders.set(frame, () => {
        blob(number).then((bytes) => fill(frame, el("img", { src: URL.createObjectURL(bytes), alt: "A plot that the code drew" })), () => fill(frame, "The plot could not be fetched."));
    });
    nearby.observe(frame);
    return frame;
}
function ending({ turn, stop_reason, usage }) {
    const words = [ENDINGS[stop_reason], usage && usageText(usage)].filter(Boolean).join(" · ");
    return [turn !== null && el("div", { id: `changes/${turn}` }), words && el("p", "usage", words)];
}
