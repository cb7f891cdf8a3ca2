// Builds the page. A string only ever becomes a text node or an attribute's value.

/** @typedef {Node | string} Child */
/** @typedef {Record<string, string | number>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * @param {string} text
 * @param {() => void} action
 * @param {Attributes} attributes
 */
export function button(text, action, attributes = {}) {
  const element = html("button", { type: "button", ...attributes }, text);
  element.addEventListener("click", action);
  return element;
}

/** @type {(text: string, control: HTMLElement) => HTMLElement} */
export const labelled = (text, control) => html("label", {}, html("span", {}, text), control);

/** @type {(title: string, ...children: Child[]) => HTMLElement} */
export const card = (title, ...children) => html("section", { class: "card" }, html("h2", {}, title), ...children);

/** @type {(text: string, tone: string) => HTMLElement} */
export const badge = (text, tone) => html("span", { class: `badge ${tone}` }, text);

/**
 * Leaves text that has not changed alone, so that a selection lasts and a screen reader does not repeat it.
 * @param {HTMLElement} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @type {(error: unknown) => string} */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * A form that shows why its action has failed.
 * @param {string} verb
 * @param {() => Promise<void>} action
 * @param {Child[]} children
 */
export function form(verb, action, ...children) {
  const problem = html("p", { role: "alert", class: "problem" });
  const element = html("form", {}, ...children, html("button", { type: "submit", class: "primary" }, verb), problem);
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    problem.textContent = await action().then(() => "", messageOf);
    element.ariaBusy = null;
  });
  return element;
}

/**
 * Asks before an action that cannot be undone, and resolves once the question is closed.
 * @param {string} verb
 * @param {Child[]} question
 * @param {() => Promise<void>} action
 * @returns {Promise<unknown>}
 */
export function confirm(verb, question, action) {
  const dialog = html("dialog", { "aria-labelledby": "question" });
  const cancel = button("Cancel", () => dialog.close());
  dialog.append(
    form(verb, () => action().then(() => dialog.close()), html("p", { id: "question" }, ...question), cancel),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", resolve)).then(() => dialog.remove());
}
