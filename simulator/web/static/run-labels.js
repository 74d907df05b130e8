// Marks a conversation good or bad, with a note, by mouse or keyboard.
"use strict";

const RUN = embedded("page");
const NOTE_DELAY_MS = 700;
// One request at a time, so that the last key pressed is what is stored.
let saving = Promise.resolve();

// Until the server has a note, the tab keeps it, so that an error or a reload loses nothing.
const draftKey = ({ conversation, target, segment }) => `note ${JSON.stringify([RUN.name, conversation, target, segment])}`;

function labelControls(transcript) {
  const { el } = App, { conversation, target, segment } = transcript, key = draftKey(transcript);
  const label = (transcript.label ??= {});
  const button = (passed, text) => el("button", {
    type: "button", class: `button small ${passed ? "good" : "bad"}`, "aria-keyshortcuts": passed ? "G" : "B",
    onclick: () => save({ passed: label.passed === passed ? null : passed }),
  }, text);
  const [good, bad] = [button(true, `✓ ${tr("Good")}`), button(false, `✕ ${tr("Bad")}`)];
  const note = el("input", {
    "aria-label": tr("Note"), placeholder: tr("Note"), autocomplete: "off", enterkeyhint: "done",
    maxlength: byId("filter-label").dataset.longestNote, value: sessionStorage.getItem(key) ?? headOf(label.note),
  });
  const status = el("span", { class: "note", role: "status" });
  const box = el("div", { class: "labelling caption", role: "group", "aria-label": tr("Your label for conversation #{n}", { n: String(conversation) }) }, good, bad, note, status);
  let stored = label.passed, timer;

  function show() {
    good.setAttribute("aria-pressed", label.passed === true);
    bad.setAttribute("aria-pressed", label.passed === false);
    box.dispatchEvent(new Event("labelled", { bubbles: true }));
  }

  function save(change) {
    if ("passed" in change) label.passed = change.passed;
    show();
    status.replaceChildren(tr("Saving…"));
    const own = (saving = saving.then(async () => {
      try {
        const answer = await App.api(runApi(RUN.name, "/labels"), { conversation, target, segment, ...change });
        stored = answer.label.passed;
        label.note = answer.label.note;
        if (saving === own) label.passed = stored;
        if (sessionStorage.getItem(key) === change.note) sessionStorage.removeItem(key);
        // Another tab may have written the note.
        if (sessionStorage.getItem(key) === null && document.activeElement !== note) note.value = label.note ?? "";
        Object.assign(status, { className: "note", textContent: tr("Saved") });
        byId("labels").firstElementChild.textContent = answer.summary;
        byId("labels").hidden = !answer.summary;
      } catch (error) {
        label.passed = stored;
        status.className = "field-error";
        status.replaceChildren(`${tr("Not saved.")} `, ...App.withCode(error.message));
      }
      show();
    }));
  }

  function saveNote() {
    clearTimeout(timer);
    if (sessionStorage.getItem(key) !== null) save({ note: note.value });
  }

  function typed({ isComposing }) {
    clearTimeout(timer);
    if (isComposing) return;
    sessionStorage.setItem(key, note.value);
    timer = setTimeout(saveNote, NOTE_DELAY_MS);
  }

  for (const name of ["input", "compositionend"]) note.addEventListener(name, typed);
  note.addEventListener("blur", saveNote);
  note.sendDraft = () => sessionStorage.getItem(key) !== null &&
    navigator.sendBeacon(runApi(RUN.name, "/labels"), JSON.stringify({ conversation, target, segment, note: sessionStorage.getItem(key) }));
  // app.js keeps the keys of an IME from this handler.
  note.addEventListener("keydown", ({ key: pressed }) => {
    if (pressed === "Enter" || pressed === "Escape") focusTranscript(box.closest(".transcript"));
  });
  show();
  saveNote();
  return box;
}

// The badges in a group's heading, which show also while it is closed.
function showMarks(view) {
  const { el } = App;
  view.querySelectorAll(":scope > summary .outcome").forEach((outcome, place) => {
    const { passed, note } = view.transcripts[place].label ?? {};
    outcome.querySelector(".marks")?.remove();
    outcome.append(el("span", { class: "marks caption" },
      passed != null && el("span", { class: `badge ${passed ? "good" : "bad"}` }, passed ? `✓ ${tr("Good")}` : `✕ ${tr("Bad")}`),
      note && el("span", { class: "badge", title: headOf(note) }, tr("Note"))));
  });
}

function focusTranscript(transcript) {
  transcript.tabIndex = -1;
  transcript.focus({ preventScroll: true });
}

function openTranscript(view, last) {
  view.fill();
  view.open = true;
  focusTranscript([...view.querySelectorAll(".transcript")].at(last ? -1 : 0));
  view.scrollIntoView({ block: "start" });
}

// Keys that come while the next page loads are meant for a conversation that is not there yet.
let waitingKeys = null;

async function moveTo(step) {
  const list = byId("transcript-list"), view = document.activeElement.closest(".group");
  const transcript = document.activeElement.closest(".transcript");
  if (document.activeElement === list) return step < 0 && openTranscript(list.lastChild, true);
  if (!transcript) return (view ?? list.firstChild) && openTranscript(view ?? list.firstChild);
  const sibling = step > 0 ? "nextElementSibling" : "previousElementSibling";
  if (transcript[sibling]) return focusTranscript(transcript[sibling]);
  let keys = [];
  if (step > 0 && !view[sibling] && !byId("more").hidden) {
    keys = waitingKeys = [];
    await showMore().finally(() => (waitingKeys = null));
  }
  if (view[sibling]) {
    view.open = false;
    openTranscript(view[sibling], step < 0);
    return keys.forEach(press);
  }
  if (step < 0) return undefined;
  // Past the end nothing is chosen, so that the next mark does not change the last one.
  focusTranscript(list);
  return byId("more").hidden && App.toast(tr("That was the last conversation."));
}

function press(key) {
  if (waitingKeys) return void waitingKeys.push(key);
  if (key === "j" || key === "k") return void moveTo(key === "j" ? 1 : -1);
  const holder = document.activeElement.closest(".transcript") ?? document.activeElement.closest(".group[open]");
  const control = holder?.querySelector({ g: ".labelling .good", b: ".labelling .bad", n: ".labelling input" }[key]);
  control?.closest(".labelling").scrollIntoView({ block: "nearest" });
  return control?.[key === "n" ? "focus" : "click"]();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea, select, dialog")) return;
  // A keyboard in kana mode names another letter for the same key.
  const key = /^[a-z]$/i.test(event.key) ? event.key.toLowerCase() : event.code.replace("Key", "").toLowerCase();
  if (!/^[jkgbn]$/.test(key) || (event.repeat && (waitingKeys || /[gbn]/.test(key)))) return;
  event.preventDefault();
  press(key);
});

// A note that is still waiting for its delay would go with a closed tab.
addEventListener("pagehide", () => document.activeElement.sendDraft?.());

// A click on a conversation makes it the one that the keys mark.
byId("transcript-list").addEventListener("pointerdown", ({ target }) => target.closest(".transcript")?.setAttribute("tabindex", "-1"));
byId("transcript-list").addEventListener("labelled", ({ target }) => showMarks(target.closest(".group")));
