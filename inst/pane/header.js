import { button, byId, counted, el, fill } from "./dom.js";
import { usageText } from "./items.js";
import { send, sends } from "./server.js";
const model = byId("model");
const plan = byId("plan");
const list = byId("conversations");
export function startHeader() {
    model.onchange = () => {
        if (model.value.trim()) {
            void send({ type: "model", model: model.value.trim() });
        }
        model.value = model.defaultValue;
    };
    plan.onclick = () => void send({ type: "mode", plan: plan.getAttribute("aria-pressed") !== "true" });
    byId("new").onclick = () => {
        showList(false);
        sends({ type: "new" })();
        byId("prompt").focus();
    };
    byId("earlier").onclick = () => showList(list.hidden);
}
export function showSession(session) {
    if (model.defaultValue !== session.model) {
        model.value = model.defaultValue = session.model;
    }
    plan.setAttribute("aria-pressed", String(session.plan));
    byId("usage").textContent = usageText(session);
    document.body.classList.toggle("has-editor", session.has_editor);
    document.body.classList.toggle("shows-thoughts", session.shows_thoughts);
}
export function showList(isOpen) {
    const wasOpen = !list.hidden;
    if (list.contains(document.activeElement)) {
        byId("earlier").focus();
    }
    list.hidden = !isOpen;
    byId("earlier").setAttribute("aria-expanded", String(isOpen));
    if (isOpen) {
        void send({ type: "list_conversations" });
    }
    return wasOpen;
}
export function showConversations(conversations) {
    const row = ({ path, prompt, time, turns }) => {
        const when = new Date(time * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
        const resume = () => {
            showList(false);
            void send({ type: "resume", path });
        };
        const choice = button("", resume, "needs-idle");
        choice.append(el("span", {}, prompt), el("small", {}, turns ? `${when} · ${counted(turns, "turn")}` : when));
        return el("li", {}, choice);
    };
    fill(list, conversations.length ? el("ul", {}, ...conversations.map(row)) : el("p", {}, "No conversation is kept for this project."));
}
