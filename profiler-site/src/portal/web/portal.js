// What the portal adds to a page: choosing jobs, links to an array's tasks, and a report that stays fresh.

const POLL_MS = 15_000;

for (const select of document.querySelectorAll("select")) {
  select.addEventListener("change", () => select.form?.requestSubmit());
}

const compare = document.getElementById("compare");
const enableCompare = () => compare?.toggleAttribute("disabled", document.querySelectorAll("#jobs :checked").length < 2);
document.addEventListener("change", enableCompare);
addEventListener("pageshow", enableCompare);
enableCompare();

const pages = new Map(Object.entries(JSON.parse(document.getElementById("job")?.dataset.tasks ?? "{}")));
document.addEventListener("click", ({ target }) => linkTasks(target));
document.addEventListener("input", ({ target }) => linkTasks(target));
linkTasks(document.body);

/**
 * A table shows further rows as it is used.
 * @param {EventTarget | null} near
 */
function linkTasks(near) {
  if (!pages.size || !near) return;
  for (const cell of document.querySelectorAll(":is(#outliers, #tasks, #parts) td:first-child:not(:has(a))")) {
    const label = cell.textContent ?? "";
    const page = pages.get(label.split(" ")[0]);
    if (!page) continue;
    const link = Object.assign(document.createElement("a"), { href: document.body.dataset.root + page, textContent: label });
    cell.replaceChildren(link);
  }
}

const fresh = document.getElementById("fresh");
// A reload would undo what the reader has zoomed, sorted or unfolded.
let isInUse = false;
for (const kind of ["pointerdown", "keydown"]) addEventListener(kind, () => (isInUse = true));

/** @param {HTMLElement} status */
async function poll(status) {
  const answer = document.hidden ? undefined : await fetch(status.dataset.from ?? "").catch(() => undefined);
  if (!answer?.ok || (await answer.json()) === status.dataset.stamp) {
    setTimeout(() => poll(status), POLL_MS);
  } else if (isInUse) {
    status.append(" ", Object.assign(document.createElement("button"), { textContent: "Show newer figures", onclick: () => location.reload() }));
  } else {
    location.reload();
  }
}
if (fresh) setTimeout(() => poll(fresh), POLL_MS / 5);
