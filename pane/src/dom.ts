// Builds elements. Text only ever becomes a text node.

export type Child = Node | string | null | false | undefined;

export function el<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> | string = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  fill(element, ...children);
  return element;
}

export function fill(element: Element, ...children: Child[]): void {
  element.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
}

/** The second click of a double click is ignored: by then Undo may have become Redo. */
export function button(label: string, act: () => void, className = ""): HTMLButtonElement {
  return el("button", { type: "button", className, onclick: (event) => event.detail < 2 && act() }, label);
}

export function link(address: string, ...children: Child[]): HTMLElement {
  return el("a", { href: address, title: address, target: "_blank", rel: "noreferrer" }, ...children);
}

export function byId<Type extends HTMLElement = HTMLElement>(id: string): Type {
  return document.getElementById(id) as Type;
}

/** One of the icons that index.html defines. */
export function icon(name: string): Node {
  return byId<HTMLTemplateElement>("icons").content.querySelector(`.${name}`)?.cloneNode(true) ?? el("span");
}

/** Shows what has gone wrong, above the box for the prompt, until the user next types. */
export function complain(text: string): void {
  byId("complaint").textContent = text;
}

export function counted(count: number, noun: string): string {
  return `${count}\u00a0${noun}${count === 1 ? "" : "s"}`;
}
