export function el(tag, properties = {}, ...children) {
    const element = document.createElement(tag);
    Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
    fill(element, ...children);
    return element;
}
export function fill(element, ...children) {
    element.replaceChildren(...children.filter((child) => Boolean(child)));
}
export function button(label, act, className = "") {
    return el("button", { type: "button", className, onclick: (event) => event.detail < 2 && act() }, label);
}
export function link(address, ...children) {
    return el("a", { href: address, title: address, target: "_blank", rel: "noreferrer" }, ...children);
}
export function byId(id) {
    return document.getElementById(id);
}
export function icon(name) {
    return byId("icons").content.querySelector(`.${name}`)?.cloneNode(true) ?? el("span");
}
export function complain(text) {
    byId("complaint").textContent = text;
}
export function counted(count, noun) {
    return `${count}\u00a0${noun}${count === 1 ? "" : "s"}`;
}
