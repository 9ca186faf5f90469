// Comforts only: every page works without this file.
"use strict";

const root = document.documentElement;
if (localStorage.theme) root.dataset.theme = localStorage.theme;

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const chosen = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  root.dataset.theme = chosen;
  if (chosen === system) localStorage.removeItem("theme");
  else localStorage.theme = chosen;
}

async function copy(button) {
  const source = button.previousElementSibling;
  getSelection().selectAllChildren(source);
  // The clipboard is only offered over HTTPS and on loopback. Elsewhere the text is left selected.
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(source.textContent);
  button.textContent = "Copied";
}

function tickAll(button) {
  for (const box of button.closest("fieldset").querySelectorAll("[type=checkbox]")) box.checked = button.dataset.tick === "all";
}

function warnOfUnsavedEdits(form) {
  let unsaved = form.dataset.edits === "unsaved";
  form.addEventListener("input", (event) => (unsaved ||= !event.target.matches("[data-scratch]")));
  form.addEventListener("submit", () => (unsaved = false));
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
}

function setUpEditor(area) {
  const gutter = area.previousElementSibling;
  const faulty = new Set([...document.querySelectorAll("[data-line]")].map((link) => Number(link.dataset.line)));

  function numberLines() {
    const count = area.value.split("\n").length;
    for (let number = gutter.childElementCount + 1; number <= count; number++) {
      const line = gutter.appendChild(document.createElement("div"));
      line.textContent = number;
      line.classList.toggle("bad", faulty.has(number));
    }
    while (gutter.childElementCount > count) gutter.lastChild.remove();
  }

  function goToLine(number) {
    const lines = area.value.split("\n");
    const start = lines.slice(0, number - 1).reduce((sum, line) => sum + line.length + 1, 0);
    area.focus();
    area.setSelectionRange(start, start);
    area.scrollTop = (number - 6) * parseFloat(getComputedStyle(area).lineHeight);
  }

  // Tab indents only once the user has typed or clicked here, and Escape ends that, so focus is never trapped.
  let tabIndents = false;
  area.addEventListener("pointerdown", () => (tabIndents = true));
  area.addEventListener("blur", () => (tabIndents = false));
  area.addEventListener("input", () => {
    tabIndents = true;
    document.getElementById("checked")?.remove();
    numberLines();
  });
  area.addEventListener("scroll", () => (gutter.scrollTop = area.scrollTop));
  area.addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      tabIndents = false;
    } else if (event.key === "Tab" && tabIndents && !event.shiftKey && area.selectionStart === area.selectionEnd) {
      event.preventDefault();
      document.execCommand("insertText", false, "\t"); // Unlike setRangeText, this can be undone.
    } else if (event.key === "s" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      document.getElementById("save")?.click();
    }
  });
  for (const link of document.querySelectorAll("[data-line]")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      goToLine(Number(link.dataset.line));
    });
  }
  gutter.hidden = false;
  numberLines();
}

addEventListener("DOMContentLoaded", () => {
  const each = (selector, setUp) => document.querySelectorAll(selector).forEach(setUp);
  each("[data-scripted]", (element) => (element.hidden = false));
  each("#theme", (button) => button.addEventListener("click", switchTheme));
  each("[data-tick]", (button) => button.addEventListener("click", () => tickAll(button)));
  each(".copyable button", (button) => button.addEventListener("click", () => copy(button)));
  // A page that shows a new secret answers a form. This makes a reload fetch the page, and not send the form again.
  each("#made", () => history.replaceState(null, "", location.href));
  each("form[data-edits]", warnOfUnsavedEdits);
  each(".editor textarea", setUpEditor);
});

addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.select();
  } else if (event.key === "Enter" && event.target.dataset.enter) {
    event.preventDefault();
    document.getElementById(event.target.dataset.enter).click();
  }
});

// Checks and replays take seconds, and a second click must not publish twice.
addEventListener("submit", (event) => {
  if (event.target.method !== "post" || event.target.matches("[data-download]")) return;
  if (event.target.hasAttribute("aria-busy")) event.preventDefault();
  event.target.setAttribute("aria-busy", "true");
  setTimeout(() => event.target.removeAttribute("aria-busy"), 10_000);
});
addEventListener("pageshow", () => document.querySelector("form[aria-busy]")?.removeAttribute("aria-busy"));
