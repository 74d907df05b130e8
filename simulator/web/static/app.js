// What every page shares. It is all under `App`, so that the report's scripts can run beside it.
"use strict";

const App = (() => {
  // Strings become text nodes, so nothing that a bot or a user wrote is ever parsed as markup.
  function el(tag, attributes = {}, ...children) {
    const made = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) {
      if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
      else if (value != null && value !== false) made.setAttribute(name, value === true ? "" : value);
    }
    made.append(...children.flat().filter((child) => child || child === 0));
    return made;
  }

  // Messages mark names and commands with backticks.
  const withCode = (text) => text.split("`").map((part, place) => (place % 2 ? el("code", {}, part) : part));

  class Failure extends Error {
    constructor(message, details = {}) {
      super(message);
      Object.assign(this, details);
    }
  }

  // GET with no body; otherwise POST, of JSON or of a file. It asks for any key or consent that the server lacks.
  async function api(path, body, method = body === undefined ? "GET" : "POST") {
    let response, answer;
    try {
      response = await fetch(path, { method, body: body instanceof Blob ? body : JSON.stringify(body) });
      answer = await response.json();
    } catch {
      throw new Failure(tr("The web app does not answer. Start `doppelsim serve` again. Runs go on without it."));
    }
    if (response.ok) return answer;
    if (answer.consent) {
      const question = el("p", {}, withCode(answer.error));
      if (await dialog({ title: tr("Send real users' messages?"), body: question, action: tr("Send them"), danger: true })) {
        return api(`${path}${path.includes("?") ? "&" : "?"}yes`, body, method);
      }
      throw new Failure(answer.error, { cancelled: true });
    }
    if (!answer.keys) throw new Failure(answer.error, { fields: answer.fields, status: response.status });
    if (await Saved.askForKeys(answer.keys)) return api(path, body, method);
    throw new Failure(answer.error, { cancelled: true });
  }

  let toastTimer;
  function toast(text) {
    const holder = document.getElementById("toast");
    holder.replaceChildren(el("p", {}, withCode(text)));
    clearTimeout(toastTimer);
    toastTimer = setTimeout(() => holder.replaceChildren(), 4000 + 60 * text.length);
  }

  function clearErrors(holder) {
    for (const error of holder.querySelectorAll(".field-error")) error.remove();
    for (const input of holder.querySelectorAll("[aria-invalid]")) {
      input.removeAttribute("aria-invalid");
      input.removeAttribute("aria-errormessage");
    }
  }

  // Each goes beside the control with its name, or into the element with that `data-field`.
  function showErrors(form, fields, focus = true) {
    let first;
    for (const [name, text] of Object.entries(fields)) {
      const input = form.querySelector(`[name="${CSS.escape(name)}"], [data-field="${CSS.escape(name)}"]`);
      const holder = input?.closest(".field, [data-field]");
      for (let fold = holder?.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
      if (!holder?.getClientRects().length) {
        toast(text);
        continue;
      }
      const id = `error-${name}`;
      document.getElementById(id)?.remove();
      holder.append(el("p", { class: "field-error", id, role: "alert" }, withCode(text)));
      input.setAttribute("aria-invalid", "true");
      input.setAttribute("aria-errormessage", id);
      if (!first || input.compareDocumentPosition(first) & Node.DOCUMENT_POSITION_FOLLOWING) first = input;
    }
    if (!focus) return;
    first?.focus({ preventScroll: true });
    first?.closest(".field, [data-field]").scrollIntoView({ block: "center" });
  }

  // Runs `work` once at a time, with a spinner on the button, and shows what goes wrong.
  async function busy(button, work, form = button.form) {
    if (button.getAttribute("aria-busy")) return undefined;
    button.setAttribute("aria-busy", "true");
    if (form) clearErrors(form);
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      if (error.fields && form) showErrors(form, error.fields);
      else if (form?.closest("dialog") && !error.cancelled) {
        form.querySelector(":scope > .actions").before(el("p", { class: "field-error", role: "alert" }, withCode(error.message)));
      } else if (!error.cancelled) toast(error.message);
      return undefined;
    } finally {
      button.removeAttribute("aria-busy");
    }
  }

  // Resolves to what `submit(form)` returns, or to undefined if the user cancels. An error keeps it open.
  function dialog({ title, body = [], action, danger = false, submit = () => true, onOpen }) {
    return new Promise((resolve) => {
      let result;
      const confirm = el("button", { class: `button ${danger ? "danger" : "primary"}` }, action);
      const cancel = el("button", { class: "button", type: "button", autofocus: danger, onclick: () => box.close() }, tr("Cancel"));
      const form = el("form", { novalidate: true }, el("h2", {}, title), body, el("div", { class: "actions" }, cancel, confirm));
      const box = el("dialog", { "aria-label": title, onclose: () => (box.remove(), resolve(result)) }, form);
      form.addEventListener("submit", (event) => {
        event.preventDefault();
        busy(confirm, async () => {
          result = (await submit(form)) ?? true;
          box.close();
        });
      });
      document.body.append(box);
      box.showModal();
      onOpen?.(form, confirm);
    });
  }

  let fieldCount = 0;
  function field(label, control, hint) {
    control.id ||= `field-${++fieldCount}`;
    if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
    const note = hint && el("p", { class: "note", id: `${control.id}-hint` }, hint);
    return el("div", { class: "field" }, el("label", { for: control.id }, label), control, note);
  }

  const checkbox = (name, label) => el("label", { class: "check" }, el("input", { type: "checkbox", name }), label);

  // Resolves to the job's result. `onState` gets each state, and ends the wait by returning false.
  async function finished(job, onState = () => {}) {
    for (;;) {
      const state = await api(`/api/jobs/${job}`);
      if (onState(state) === false || state.status === "stopped") throw new Failure("", { cancelled: true });
      if (state.status === "done") return state.result;
      if (state.error) throw new Failure(state.error);
      await new Promise((wake) => setTimeout(wake, 300));
    }
  }

  // Safari ends the composition before it sends the Enter that ended it, and marks that key with 229.
  const composing = (event) => event.isComposing || event.keyCode === 229;
  document.addEventListener("keydown", (event) => {
    if (!composing(event)) return;
    event.stopImmediatePropagation();
    if (event.target.matches("input") && event.key === "Enter") event.preventDefault();
  }, true);

  document.addEventListener("input", (event) => {
    const holder = event.target.closest(".field, [data-field]");
    if (holder) clearErrors(holder);
  });

  const count = (value) => Math.round(value).toLocaleString("en");
  const dollars = (value) => `$${value.toLocaleString("en", value && value < 1 ? { maximumSignificantDigits: 2 } : { minimumFractionDigits: 2, maximumFractionDigits: 2 })}`;

  function timespan(seconds) {
    const [whole, minutes] = [Math.round(seconds), Math.round(seconds / 60)];
    if (whole < 60) return tr("{seconds} s", { seconds: whole });
    if (whole < 600) return tr("{minutes} min {seconds} s", { minutes: Math.floor(whole / 60), seconds: whole % 60 });
    if (minutes < 60) return tr("{minutes} min", { minutes });
    return tr("{hours} h {minutes} min", { hours: Math.floor(minutes / 60), minutes: minutes % 60 });
  }

  // The cookie now has the token and the language.
  const address = new URL(location);
  for (const name of ["token", "lang"]) address.searchParams.delete(name);
  history.replaceState(history.state, "", address);

  return { el, withCode, Failure, api, toast, clearErrors, showErrors, busy, dialog, field, checkbox, finished, count, dollars, timespan };
})();
