"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const form = document.querySelector("form");
const filters = ["python", "torch", "platform", "gpu"];
const byNumber = (a, b) => a.localeCompare(b, "en", { numeric: true });
const minor = (version) => parseInt(version.slice(2));

// A wheel for the stable ABI ("3.10+") serves every later Python, but no free-threaded one.
function fitsPython(offered, wanted) {
  if (offered.endsWith("+")) return !wanted.endsWith("t") && minor(wanted) >= minor(offered);
  return offered === "any" || offered.split(", ").includes(wanted);
}

function pythons() {
  const named = all("tbody tr").flatMap((row) => row.dataset.python.split(", "));
  const newest = Math.max(14, ...named.map(minor).filter(Number.isInteger));
  return named.flatMap((version) => {
    if (!version.endsWith("+")) return [version];
    return Array.from({ length: newest - minor(version) + 1 }, (_, i) => `3.${newest - i}`);
  });
}

function offer(name, values, label = (value) => value) {
  const choices = [...new Set(values)].filter((value) => value !== "any").sort(byNumber);
  form[name].append(new Option("any", ""), ...choices.map((v) => new Option(label(v), v)));
  form[name].parentElement.hidden = !choices.length;
}

function fits(row, { python, gpu }) {
  const chips = all(".gpu", row);
  for (const chip of chips) chip.classList.toggle("chosen", chip.textContent === gpu);
  const fitsGpu = !gpu || !chips.length || chips.some((chip) => chip.textContent === gpu);
  return fitsGpu && (!python || fitsPython(row.dataset.python, python));
}

function filterProject(project, wanted) {
  const releases = all("details", project);
  for (const release of releases) {
    const rows = all("tbody tr", release);
    for (const row of rows) row.hidden = !fits(row, wanted);
    release.hidden = rows.every((row) => row.hidden);
  }
  const newest = releases.find((release) => !release.hidden);
  for (const release of releases) release.open = release === newest;
  project.hidden = !newest;
}

function update() {
  const wanted = Object.fromEntries(filters.map((name) => [name, form[name].value]));
  for (const section of all("section")) {
    const projects = all("article", section);
    for (const project of projects) filterProject(project, wanted);
    // Pure helper packages are in every section, and do not make one worth showing.
    const own = projects.filter((project) => project.querySelector(".gpu"));
    const { torch, platform } = section.dataset;
    section.hidden =
      (own.length ? own : projects).every((project) => project.hidden) ||
      (wanted.gpu !== "" && platform === "CPU") ||
      ![torch, ""].includes(torch === "any" ? "" : wanted.torch) ||
      ![platform, ""].includes(wanted.platform);
  }
  document.getElementById("nothing").hidden = all("section").some((section) => !section.hidden);
  for (const word of all(".installer")) word.textContent = form.installer.value;
}

function addCopyButton(command) {
  const button = command.appendChild(document.createElement("button"));
  button.textContent = "Copy";
  button.onclick = async () => {
    await navigator.clipboard.writeText(command.firstChild.textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  };
}

// The address is pasted into a shell, so all but plain characters are percent-encoded.
const encode = (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`;
const folder = location.pathname.replace(/[^/]*$/, "").replace(/[^\w/%.~-]/g, encode);
for (const place of all("var")) place.replaceWith(`${location.protocol}//${location.host}${folder}`);
if (navigator.clipboard) all(".command").forEach(addCopyButton);

const examples = new Map(all("main .gpu").map((chip) => [chip.textContent, chip.title]));
offer("python", pythons());
offer("torch", all("section").map((section) => section.dataset.torch));
offer("platform", all("section").map((section) => section.dataset.platform));
offer("gpu", examples.keys(), (gpu) => (examples.get(gpu) ? `${gpu} (${examples.get(gpu)})` : gpu));

// A link may choose: `?gpu=9.0&python=3.12`.
for (const [name, value] of new URLSearchParams(location.search))
  if (filters.includes(name) && [...form[name].options].some((option) => option.value === value))
    form[name].value = value;
form.onchange = update;
form.hidden = false;
update();
