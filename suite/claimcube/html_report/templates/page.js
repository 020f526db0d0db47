"use strict";
// Filters are kept in the address, as #?verdict=fails&kind=audit, so that a view has a link too.
const form = document.getElementById("filters");
const claims = [...document.querySelectorAll(".claim")];

function chosen() {
  return [...new FormData(form)].filter(([, value]) => value.trim());
}

function matches(claim, [name, value]) {
  if (name !== "text") return claim.dataset[name] === value;
  const text = claim.dataset.text.toLowerCase();
  return value.toLowerCase().split(/\s+/).every((word) => text.includes(word));
}

function filter() {
  const wanted = chosen();
  for (const claim of claims) claim.hidden = !wanted.every((one) => matches(claim, one));
  for (const group of document.querySelectorAll(".source, .kind")) {
    group.hidden = !group.querySelector(".claim:not([hidden])");
  }
  const count = claims.filter((claim) => !claim.hidden).length;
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

function remember() {
  const query = String(new URLSearchParams(chosen()));
  history.replaceState(null, "", query ? `#?${query}` : "#claims");
  const list = document.getElementById("claims");
  if (list.getBoundingClientRect().top < 0) list.scrollIntoView();
}

function decoded(text) {
  try { return decodeURIComponent(text); } catch { return text; } // a link that was cut short
}

function follow() {
  const hash = location.hash.slice(1);
  if (hash.startsWith("?")) {
    choose(hash);
    document.getElementById("claims").scrollIntoView();
    return;
  }
  const target = document.getElementById(decoded(hash));
  if (!target?.getClientRects().length) choose(""); // a filter must not hide what is linked to
  if (target?.matches(".claim")) target.open = true;
  target?.scrollIntoView();
}

form.hidden = false;
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", () => { filter(); remember(); });
form.querySelector("button").addEventListener("click", () => { choose(""); remember(); });
addEventListener("hashchange", follow);
document.addEventListener("click", (event) => {
  // A second click on a link changes no address, and must still lead there.
  if (event.target.closest("a")?.href === location.href) follow();
  const button = event.target.closest(".copy");
  if (!button) return;
  const command = button.previousElementSibling;
  getSelection().selectAllChildren(command); // left for the keyboard, where copying is refused
  navigator.clipboard?.writeText(command.textContent).then(() => { button.textContent = "Copied"; }, () => {});
});
for (const item of document.querySelectorAll(".legend .series")) {
  const figure = item.closest("figure");
  const pick = (on) => {
    figure.classList.toggle("picking", on);
    for (const series of figure.querySelectorAll(".series")) {
      series.classList.toggle("picked", on && series.dataset.series === item.dataset.series);
    }
  };
  item.addEventListener("mouseenter", () => pick(true));
  item.addEventListener("mouseleave", () => pick(false));
}
filter();
follow();
