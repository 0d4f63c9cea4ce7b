// @ts-check
/// <reference lib="dom" />
/// <reference lib="dom.iterable" />
// What the pages make their elements with.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Array<Node | string | null>} children
 * @param {Partial<HTMLElementTagNameMap[Tag]>} [properties]
 */
export function make(tag, children, properties) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child !== null));
  return element;
}

/**
 * @param {Array<Node | string | null>} cells
 * @param {"td" | "th"} [tag]
 */
export function tableRow(cells, tag = "td") {
  return make("tr", cells.map((cell) => make(tag, [cell])));
}

/**
 * Fills `parent` a page at a time, since a browser lays out thousands of rows slowly.
 * @template Item
 * @param {HTMLElement} parent
 * @param {Item[]} items
 * @param {(item: Item) => HTMLElement} show
 * @param {number} page
 */
export function fill(parent, items, show, page) {
  const shown = items.slice(0, page).map(show);
  if (items.length > page) {
    const more = make("button", [`Show more of the other ${items.length - page}`], {
      onclick: () => fill(parent, items, show, page * 4),
    });
    shown.push(parent.tagName === "TBODY" ? make("tr", [make("td", [more], { colSpan: shown[0].childElementCount })]) : make("p", [more]));
  }
  parent.replaceChildren(...shown);
}
