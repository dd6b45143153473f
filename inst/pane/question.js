import { previewBlock } from "./code.js";
import { button, byId, el, fill } from "./dom.js";
import { toolName } from "./items.js";
import { send } from "./server.js";
const SEEN_AFTER = 400;
export function showQuestion(question) {
    const section = byId("question");
    if (section.contains(document.activeElement)) {
        byId("prompt").focus();
    }
    section.hidden = !question;
    if (!question) {
        return fill(section);
    }
    const { id, preview } = question;
    const reason = el("input", { type: "text", placeholder: "If not, say why or what to do instead" });
    reason.setAttribute("aria-label", "Reason for refusing");
    const answer = (choice) => {
        if (id !== null) {
            void send({ type: "answer", question: id, answer: choice, reason: reason.value });
        }
    };
    reason.onkeydown = (event) => {
        if (event.key === "Enter" && !event.isComposing) {
            answer("no");
        }
    };
    const buttons = question.choices.map((choice, place) => Object.assign(button(choice.label, () => answer(choice.answer), place ? "" : "primary"), { disabled: true }));
    setTimeout(() => buttons.forEach((it) => (it.disabled = false)), SEEN_AFTER);
    fill(section, el("h2", {}, question.heading), el("p", "subject", el("span", "tool", toolName(question.tool)), preview.title && el("code", {}, preview.title)), previewBlock(question.tool, preview), id === null ? el("p", {}, "Answer in the console.") : el("div", "choices", ...buttons), id !== null && question.takes_reason && reason, id !== null && question.footnote && el("p", "remark", question.footnote));
}
