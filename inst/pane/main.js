import { showChanges } from "./changes.js";
import { showStatus, startComposer, stop, suggest } from "./composer.js";
import { byId, el, fill } from "./dom.js";
import { showConversations, showList, showSession, startHeader } from "./header.js";
import { showItem } from "./items.js";
import { showQuestion } from "./question.js";
import { follow } from "./server.js";
const PROBLEMS = {
    open: "",
    lost: "R has ended, or the pane was closed. Run hal_pane() to open a new one, and hal_resume() to go on.",
    refused: "This page has no access to R. Run hal_pane() to open it again.",
};
const [scroller, log] = [byId("scroller"), byId("log")];
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let facts = {};
let elements = [];
let follows = true;
function show(update) {
    if (update.whole) {
        [facts, elements, follows] = [{}, [], true];
        fill(log);
        showQuestion(null);
    }
    for (const [place, item] of update.items) {
        if (item.type === "prompt" || !log.lastElementChild) {
            log.append(el("div", "turn"));
            follows = true;
        }
        const element = elements[place] ?? log.lastElementChild?.appendChild(el("div")) ?? el("div");
        elements[place] = element;
        showItem(element, item);
    }
    facts = { ...facts, ...update.facts };
    showFacts(update.facts);
    byId("welcome").hidden = elements.length > 0 || Boolean(facts.status?.queued);
    keepEndInView();
}
function showFacts(news) {
    for (const [name, changes] of Object.entries(news)) {
        const card = name.startsWith("changes/") && document.getElementById(name);
        if (card) {
            showChanges(card, Number(name.split("/")[1]), changes);
        }
    }
    if (news.session) {
        showSession(news.session);
    }
    if (news.question !== undefined) {
        showQuestion(news.question);
        follows || (follows = news.question !== null);
    }
    if (news.conversations) {
        showConversations(news.conversations);
    }
    if (news.theme !== undefined) {
        showTheme();
    }
    if (facts.status) {
        const { running, stopping, waiting, queued } = facts.status;
        showStatus(facts.status);
        const doing = stopping ? "Stopping…" : running && !facts.question ? "Working…" : "";
        showOnce("doing", doing);
        showOnce("waiting", waiting ? "Waiting for R: the console is busy." : "");
        showOnce("queued", queued ?? "");
        document.body.classList.toggle("working", running && !facts.question && !waiting);
        log.setAttribute("aria-busy", String(running));
    }
    if (Object.keys(news).length > 0) {
        enableButtons();
    }
}
function enableButtons() {
    const isOffline = byId("problem").textContent !== "";
    for (const button of document.querySelectorAll(".needs-idle, #send")) {
        button.disabled = isOffline || Boolean(facts.status?.running);
    }
}
function showOnce(id, text) {
    if (byId(id).textContent !== text) {
        byId(id).textContent = text;
    }
}
function showTheme() {
    const { style, dataset } = document.documentElement;
    dataset.theme = (facts.theme?.dark ?? prefersDark.matches) ? "dark" : "light";
    style.setProperty("--page", facts.theme?.background ?? "");
}
function showConnection(connection) {
    showOnce("problem", PROBLEMS[connection]);
    document.body.classList.toggle("offline", connection !== "open");
    if (connection !== "open") {
        enableButtons();
    }
}
function keepEndInView() {
    if (follows) {
        scroller.scrollTop = scroller.scrollHeight;
    }
}
let lastTop = 0;
scroller.onscroll = () => {
    const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 8;
    follows = isAtEnd || (follows && scroller.scrollTop >= lastTop);
    lastTop = scroller.scrollTop;
};
log.addEventListener("click", (event) => (follows && (follows = !event.target.closest("summary"))));
const sizes = new ResizeObserver(keepEndInView);
[scroller, byId("column")].forEach((element) => sizes.observe(element));
document.onkeydown = (event) => {
    if (event.key === "Escape" && !event.isComposing && !showList(false)) {
        stop();
    }
};
byId("welcome").querySelectorAll("button").forEach((it) => (it.onclick = () => suggest(it.textContent ?? "")));
prefersDark.onchange = showTheme;
showTheme();
startHeader();
startComposer();
void follow(show, showConnection);
