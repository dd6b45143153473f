import { button, counted, el, fill, icon } from "./dom.js";
import { sends } from "./server.js";
const MAX_LISTED = 8;
export function showChanges(card, turn, changes) {
    card.className = changes ? `changes ${changes.undone ? "undone" : ""}` : "";
    if (!changes) {
        return fill(card);
    }
    const { things, undone } = changes;
    const swap = button("", sends({ type: "undo", turn, undo: !undone, force: false }), `needs-idle ${undone ? "" : "primary"}`);
    swap.append(icon(undone ? "redo" : "undo"), undone ? "Redo" : "Undo");
    const force = button(undone ? "Undo the rest too" : "Redo the rest too", sends({ type: "undo", turn, undo: undone, force: true }), "needs-idle");
    const kinds = [...new Set(things.map((thing) => thing.kind))];
    const counts = kinds.map((kind) => counted(things.filter((thing) => thing.kind === kind).length, kind));
    const rows = things.map(({ action, name, remark }) => el("li", remark ? "stays" : "", el("span", `action ${action}`, action), el("code", {}, name), remark && el("span", "remark", remark)));
    const rest = rows.filter((_, place) => place >= MAX_LISTED && !things[place]?.remark);
    const hadFocus = card.contains(document.activeElement);
    fill(card, el("div", "head", el("span", {}, el("strong", {}, undone ? (changes.can_force ? "Partly undone" : "Undone") : "Changes"), ` · ${counts.join(", ")}`), changes.can_undo && swap), el("ul", {}, ...rows.filter((row) => !rest.includes(row))), rest.length > 0 && el("details", {}, el("summary", {}, `${rest.length} more`), el("ul", {}, ...rest)), changes.can_force && force);
    if (hadFocus) {
        swap.focus();
    }
}
