"use strict";
// The address names a place and a filter, as in #growth/at-10m?verdict=fails, so every view has a link.
const form = document.getElementById("filters");
const list = document.getElementById("claims");
const claims = [...document.querySelectorAll(".claim")];
const texts = new Map(claims.map((claim) => (
  [claim, `${claim.dataset.text} ${claim.firstElementChild.textContent}`.toLowerCase()]
)));

function chosen() {
  return [...new FormData(form)].filter(([, value]) => value.trim());
}

function address(place, filters = chosen()) {
  return `#${place}${filters.length ? `?${new URLSearchParams(filters)}` : ""}`;
}

function matches(claim, [name, value]) {
  if (name !== "text") return claim.dataset[name] === value;
  return value.toLowerCase().split(/\s+/).every((word) => texts.get(claim).includes(word));
}

function inWords([name, value]) {
  if (name === "text") return `search “${value}”`;
  return `${name} “${form.elements[name].selectedOptions[0].text}”`;
}

function filter() {
  const wanted = chosen();
  for (const claim of claims) claim.hidden = !wanted.every((one) => matches(claim, one));
  for (const group of document.querySelectorAll(".source, .kind")) {
    group.hidden = wanted.length > 0 && !group.querySelector(".claim:not([hidden])");
  }
  const count = claims.filter((claim) => !claim.hidden).length;
  const named = `${count} of ${claims.length} claims, filtered by ${wanted.map(inWords).join(", ")}`;
  list.querySelector("h2").textContent = wanted.length ? named : "Every claim";
  form.querySelector("output").textContent = `${count} of ${claims.length} shown`;
  form.querySelector("button").hidden = !wanted.length;
  document.getElementById("nothing").hidden = count > 0;
  document.body.classList.toggle("filtered", wanted.some(([name]) => name !== "source"));
}

function choose(query) {
  const wanted = new URLSearchParams(query);
  for (const field of form.querySelectorAll("[name]")) {
    field.value = wanted.get(field.name) ?? "";
    if (field.selectedIndex < 0) field.value = "";
  }
  filter();
}

// Back undoes one choice of a filter, or all that was typed in one go.
let typing = false;

function filtered(typed) {
  const step = !(typed && typing);
  typing = typed;
  if (step) keepPlace();
  filter();
  history[step ? "pushState" : "replaceState"](null, "", address(chosen().length ? "" : "claims"));
  if (list.getBoundingClientRect().top < 0) list.scrollIntoView();
}

// What an address does not hold, so that Back returns to the page as it was left.
function keepPlace() {
  const open = claims.filter((claim) => claim.open).map((claim) => claim.id);
  history.replaceState({ open, top: scrollY }, "");
}

function decoded(text) {
  try { return decodeURIComponent(text); } catch { return text; } // a link that was cut short
}

function follow() {
  typing = false;
  const [, place, query] = location.hash.match(/^#?([^?]*)\??(.*)/);
  const target = document.getElementById(decoded(place)) ?? (query ? list : null);
  choose(query);
  if (target && !target.getClientRects().length) { // a filter must not hide what is linked to
    choose("");
    history.replaceState(history.state, "", address(place));
  }
  if (history.state) {
    for (const claim of claims) claim.open = history.state.open.includes(claim.id);
    scrollTo(0, history.state.top);
  } else if (target) {
    if (target.matches(".claim")) target.open = true;
    const focused = target.querySelector(":scope > summary, :scope > input") ?? target;
    if (focused.tabIndex < 0) focused.tabIndex = -1;
    focused.focus({ preventScroll: true });
    target.scrollIntoView();
  }
}

function copy(button) {
  const command = button.previousElementSibling;
  getSelection().selectAllChildren(command); // left for the keyboard, where copying is refused
  navigator.clipboard?.writeText(command.textContent).then(() => { button.textContent = "Copied"; }, () => {});
}

document.addEventListener("click", (event) => {
  const clicked = event.target.closest("a[href], .claim > summary, .copy");
  if (!clicked || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (clicked.matches(".copy")) return copy(clicked);
  typing = false;
  keepPlace();
  if (clicked.matches("summary")) {
    const claim = clicked.parentElement;
    if (claim.open) history.replaceState(null, "", address(""));
    else history.pushState(null, "", address(clicked.querySelector("a").hash.slice(1)));
  } else if (clicked.matches("[href^='#']")) {
    event.preventDefault();
    const to = clicked.hash;
    history.pushState(null, "", to.includes("?") ? to : address(to.slice(1)));
    follow();
  }
});
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", (event) => filtered(event.target.name === "text"));
form.querySelector("button").addEventListener("click", () => {
  form.reset();
  filtered(false);
  form.elements.text.focus(); // the button has just hidden itself
});
addEventListener("beforeprint", () => {
  const closed = [...document.querySelectorAll("details:not([open])")];
  for (const one of closed) one.open = true;
  addEventListener("afterprint", () => closed.forEach((one) => { one.open = false; }), { once: true });
});
addEventListener("popstate", follow);
history.scrollRestoration = "manual";
addEventListener("scrollend", keepPlace);
form.hidden = false;
follow();
