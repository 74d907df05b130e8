// When a run has ended: a closing phrase or a higher limit of turns that its conversations suggest.
"use strict";

let offersAsked = false;

async function drawOffers() {
  if (offersAsked) return;
  offersAsked = true;
  const run = encodeURIComponent(WATCH.run);
  const offers = await App.api(`/api/runs/${run}/offers`).catch(() => []);
  $("messages").append(...offers.map(({ field, text }) => App.el("p", { class: "notice offer" }, text, " ",
    App.el("a", { href: `/?run=${run}&use=${field}` }, tr("Use it in the set-up")))));
}
