import { button, byId, complain, el, fill } from "./dom.js";
import { send, upload } from "./server.js";
const MAX_FILE_BYTES = 15e6;
const box = byId("prompt");
let files = [];
let uploads = Promise.resolve();
let isBusy = false;
let isSending = false;
let queued = null;
export function startComposer() {
    const picker = byId("picker");
    byId("attach").onclick = () => picker.click();
    picker.onchange = () => {
        attach(picker.files);
        picker.value = "";
    };
    document.onpaste = (event) => {
        if (event.clipboardData?.files.length && !event.clipboardData.types.includes("text/rtf")) {
            event.preventDefault();
            attach(event.clipboardData.files);
        }
    };
    document.ondragover = (event) => event.preventDefault();
    document.ondrop = (event) => {
        if (event.dataTransfer?.files.length) {
            event.preventDefault();
            attach(event.dataTransfer.files);
        }
    };
    window.onfocus = () => document.activeElement === document.body && box.focus();
    box.oninput = () => {
        complain("");
        changed();
    };
    box.onkeydown = (event) => {
        if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
            event.preventDefault();
            void submit();
        }
    };
    byId("send").onclick = () => void submit();
    byId("stop").onclick = stop;
    const draft = withStorage((storage) => JSON.parse(storage.getItem(draftKey()) ?? "null"));
    files = draft?.files ?? [];
    suggest(draft?.text ?? "");
}
export function suggest(text) {
    box.value = text;
    box.focus();
    changed();
}
export function stop() {
    if (isBusy) {
        suggest(box.value || (queued ?? ""));
        void send({ type: "stop" });
    }
}
export function showStatus(status) {
    queued = status.queued;
    isBusy = status.running || queued !== null;
    const [shown, hidden] = isBusy ? [byId("stop"), byId("send")] : [byId("send"), byId("stop")];
    if (document.activeElement === hidden) {
        box.focus();
    }
    [shown.hidden, hidden.hidden] = [false, true];
}
async function submit() {
    if (isBusy) {
        return complain("A turn is running. Wait for it to end, or stop it.");
    }
    else if (isSending || !box.value.trim()) {
        return;
    }
    isSending = true;
    await uploads;
    const text = box.value;
    if (await send({ type: "prompt", text, files })) {
        files = [];
        suggest(box.value.startsWith(text) ? box.value.slice(text.length) : box.value);
    }
    isSending = false;
}
function attach(chosen) {
    for (const file of chosen ?? []) {
        uploads = uploads.then(async () => {
            if (file.size > MAX_FILE_BYTES) {
                return complain(`${file.name} is over 15 MB. Put it in the project, and ask hal to read it with R.`);
            }
            try {
                files.push(await upload(file));
                changed();
            }
            catch (error) {
                complain(`${file.name} could not be attached (${error.message}).`);
            }
        });
    }
}
function changed() {
    const chip = (path) => {
        const name = path.replace(/.*\//, "");
        const remove = button("×", () => {
            files = files.filter((other) => other !== path);
            suggest(box.value);
        });
        remove.setAttribute("aria-label", `Remove ${name}`);
        return el("span", "chip", name, remove);
    };
    fill(byId("files"), ...files.map(chip));
    box.style.height = "auto";
    box.style.height = `${box.scrollHeight}px`;
    withStorage((storage) => storage.setItem(draftKey(), JSON.stringify({ text: box.value, files })));
}
function draftKey() {
    return `draft ${location.pathname}`;
}
function withStorage(use) {
    try {
        return use(sessionStorage);
    }
    catch {
        return undefined;
    }
}
