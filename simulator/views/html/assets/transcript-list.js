// The filter form, its copy in the URL, and the list. The URL is the state: `#transcripts?ending=timeout&search=…`.

const PAGE_SIZE = 20, FILTERS_AT = "#transcripts?";

const filtersInUrl = () =>
  Object.fromEntries(new URLSearchParams(location.hash.startsWith(FILTERS_AT) ? location.hash.slice(FILTERS_AT.length) : ""));

function urlOf(filters) {
  const query = new URLSearchParams(Object.entries(filters).filter(([, value]) => value !== "")).toString();
  return query ? FILTERS_AT + query : "#transcripts";
}

// Goes to the transcripts with these filters and no others.
function showTranscripts(filters) {
  if (location.hash !== urlOf(filters)) history.pushState(null, "", urlOf(filters));
  dispatchEvent(new Event("filters"));
}

const showNode = (node) => showTranscripts({ node });

function scrollToHit(view) {
  const hit = view.querySelector(".sides mark") ?? view.querySelector("mark");
  hit?.scrollIntoView({ block: "nearest" });
}

function scrollToTurn(view, turn) {
  for (const message of view.querySelectorAll("[data-turn]")) message.classList.toggle("linked", message.dataset.turn === turn);
  view.querySelector(".linked")?.scrollIntoView();
}

// Paper shows no menus, so there the filters are named in words.
const filtersText = (form) => joined(...[...form.querySelectorAll("[name]")].filter(({ value }) => value).map((field) =>
  `${field.closest("label").firstChild.data}: ${field.selectedOptions?.[0].text ?? field.value}`));

// Adds the next page to the list. It promises the first of its views.
let showMore;

function matchesText({ found, total, unmeasured }) {
  const text = found === total
    ? trPlural("{n} conversation", "{n} conversations", total)
    : trPlural("{found} of {n} conversation", "{found} of {n} conversations", total, { found });
  return unmeasured ? tr("{count}, including {n} that the figures leave out ({reason})", { count: text, n: unmeasured, reason: UNMEASURED }) : text;
}

// `source(filters, offset, limit)` gives, or promises, {groups, more, found, unmeasured, total} or an `error`. `filters` has the
// value of every named field of the form. The counts are of transcripts. `extra` is as in `sidesView`.
function startTranscripts(source, extra) {
  const form = byId("filters"), list = byId("transcript-list");
  const filtersInForm = () => Object.fromEntries(new FormData(form));
  let latest = 0, listed = null;

  async function load(offset) {
    const request = ++latest, filters = filtersInForm();
    listed = urlOf(filters);
    const result = await source(filters, offset, PAGE_SIZE);
    if (request !== latest) return null;
    const options = { terms: searchTerms(filters.search), node: filters.node, extra };
    const views = result.groups.map((group) => groupView(group, options));
    if (!offset && views.length) {
      views[0].fill();
      views[0].open = true;
    }
    if (!offset) list.replaceChildren();
    list.append(...views);
    byId("matches").textContent = result.error ?? matchesText(result);
    byId("filters-in-words").textContent = filtersText(form);
    byId("clear").hidden = listed === "#transcripts";
    byId("more").hidden = !result.more;
    return views[0];
  }

  async function followUrl(scrolls) {
    const wanted = filtersInUrl();
    for (const field of form.querySelectorAll("[name]")) {
      const value = wanted[field.name] ?? "";
      field.value = value;
      // A link may name what this page has none of. The list is then empty, and the menu says why.
      if (field.value !== value && field.options) field.add(new Option(value, value, false, true));
    }
    if (urlOf(filtersInForm()) !== listed) await load(0);
    if (!scrolls) return;
    byId("transcripts").scrollIntoView();
    if (!list.firstChild) return;
    if (!wanted.turn) return void scrollToHit(list.firstChild);
    list.firstChild.open = true;
    scrollToTurn(list.firstChild, wanted.turn);
  }

  let typedLast = false;
  async function followForm({ target, isComposing }) {
    const url = urlOf(filtersInForm()), typed = target.name === "search";
    if (isComposing || url === listed) return;
    // Back undoes a whole search, not one letter of it.
    history[typed && typedLast ? "replaceState" : "pushState"](null, "", url);
    typedLast = typed;
    const first = await load(0);
    if (first && typed) scrollToHit(first);
  }

  for (const name of ["input", "compositionend"]) form.addEventListener(name, followForm);
  form.addEventListener("submit", (event) => event.preventDefault());
  showMore = () => load(list.childElementCount);
  byId("more").addEventListener("click", async () => (await showMore())?.firstChild.focus());
  list.addEventListener("click", ({ target }) => {
    const view = target.closest(".group > summary")?.parentElement;
    if (view && !view.open) view.addEventListener("toggle", () => scrollToHit(view), { once: true });
  });
  document.addEventListener("click", (event) => {
    const link = event.target.closest(`a[href^="${FILTERS_AT}"]`);
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    showTranscripts(Object.fromEntries(new URLSearchParams(link.hash.slice(FILTERS_AT.length))));
  });
  for (const name of ["filters", "popstate", "pageshow"]) {
    addEventListener(name, () => {
      typedLast = false;
      followUrl(name === "filters");
    });
  }
  // Charts above the list take their height as they are drawn, so the page scrolls after that.
  if (location.hash.startsWith(FILTERS_AT)) addEventListener("load", () => followUrl(true));
  return followUrl(false);
}
