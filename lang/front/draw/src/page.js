// Pans, zooms and searches the picture of one depth, and changes to that of another.

/**
 * @param {string} selector
 * @returns {HTMLElement}
 */
function element(selector) {
  const found = document.querySelector(selector);
  if (!(found instanceof HTMLElement)) throw new Error(`the page has no ${selector}`);
  return found;
}

const stage = element("main");
const search = /** @type {HTMLInputElement} */ (element("#search"));
const levels = [...document.querySelectorAll("template")];
const view = { depth: 0, x: 0, y: 0, scale: 1, match: -1, dragged: 0 };
/** VS Code puts it in a page that it shows. */
const host = /** @type {{ acquireVsCodeApi?: () => { postMessage(message: unknown): void } }} */ (globalThis);
const editor = host.acquireVsCodeApi?.();

/**
 * @param {ParentNode} within
 * @returns {SVGElement[]}
 */
function nodes(within = stage) {
  return [...within.querySelectorAll(".node")].filter((node) => node instanceof SVGElement);
}

/**
 * @param {number} right
 * @param {number} down
 */
function pan(right, down) {
  view.x += right;
  view.y += down;
  const transform = `translate(${String(view.x)}px, ${String(view.y)}px) scale(${String(view.scale)})`;
  stage.querySelector("svg")?.style.setProperty("transform", transform);
}

/** @param {SVGElement | undefined} node */
function centre(node) {
  const box = node?.getBoundingClientRect();
  if (box) pan(innerWidth / 2 - box.x - box.width / 2, innerHeight / 3 - box.y);
}

function fit() {
  const width = stage.querySelector("svg")?.width.baseVal.value ?? 0;
  view.scale = Math.min(1, innerWidth / width);
  pan((innerWidth - width * view.scale) / 2 - view.x, 48 - view.y);
}

/**
 * @param {number} depth
 * @param {number} [line] That of the node to stay near.
 */
function show(depth, line) {
  const level = levels[depth];
  if (!level) return;
  view.depth = depth;
  stage.replaceChildren(level.content.cloneNode(true));
  fit();
  if (line !== undefined) centre(nodes().find((node) => Number(node.dataset.line) >= line));
}

/** @param {ParentNode} within */
function matches(within) {
  const words = search.value.toLowerCase();
  const has = (/** @type {SVGElement} */ node) => `${node.dataset.module ?? ""} ${node.textContent}`.toLowerCase().includes(words);
  return words ? nodes(within).filter(has) : [];
}

/** Goes to the next match. If none is in view, it opens modules until one is. */
function find() {
  const depth = levels.findIndex((level, at) => at >= view.depth && matches(level.content).length > 0);
  if (depth > view.depth) show(depth);
  const found = new Set(matches(stage));
  for (const node of nodes()) node.classList.toggle("found", found.has(node));
  view.match = (view.match + 1) % Math.max(found.size, 1);
  const count = found.size > 0 ? `${String(view.match + 1)} of ${String(found.size)}` : "no match";
  element("#status").textContent = search.value ? count : "";
  centre([...found][view.match]);
}

stage.addEventListener("pointerdown", () => (view.dragged = 0));
stage.addEventListener("pointermove", (event) => {
  if (event.buttons !== 1) return;
  view.dragged += Math.hypot(event.movementX, event.movementY);
  pan(event.movementX, event.movementY);
});
stage.addEventListener("wheel", (event) => {
  event.preventDefault();
  if (!event.ctrlKey && !event.metaKey) {
    pan(-event.deltaX, -event.deltaY);
    return;
  }
  const factor = Math.exp(-event.deltaY / 300);
  view.scale *= factor;
  pan((view.x - event.x) * (factor - 1), (view.y - event.y) * (factor - 1));
});
stage.addEventListener("click", (event) => {
  const node = event.target instanceof Element ? event.target.closest(".node") : null;
  if (!(node instanceof SVGElement) || view.dragged > 4) return;
  const line = Number(node.dataset.line);
  if (node.matches(".group, .error")) show(view.depth + 1, line);
  if (!node.matches(".group")) editor?.postMessage({ line });
});
search.addEventListener("input", () => {
  view.match = -1;
  find();
});
search.addEventListener("keydown", (event) => {
  if (event.key === "Enter") find();
});
element("#fit").addEventListener("click", fit);
for (const [id, step] of Object.entries({ open: 1, close: -1 })) {
  element(`#${id}`).hidden = levels.length < 2;
  element(`#${id}`).addEventListener("click", () => {
    show(view.depth + step);
  });
}

show(Number(stage.dataset.depth));
centre(nodes().find((node) => node.matches(".error")));
