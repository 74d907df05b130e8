// The sample of conversations. It follows one that is going on, until the reader picks one.
"use strict";

const { el } = App;
const $ = (id) => document.getElementById(id);
const WATCH = JSON.parse($("watch-data").textContent);
const SHOWN_AFTER_END_MS = 2500;

const chatKey = (chat) => `${chat.number}/${chat.target}`;
const chatButtons = new Map();
// It stays on the page after it has left the sample.
let shownChat;
let isPicked = false;
let drawn = {};
let endedAt;

function turnParts(turn) {
  const said = el("div", { class: "message user" }, el("p", { class: "bubble" }, turn.user));
  const [label] = WATCH.endings[turn.error] ?? [turn.error];
  const reply = el("div", { class: "message" },
    turn.bot && el("p", { class: "bubble" }, turn.bot),
    turn.error && el("p", { class: "bubble bad" }, [label, turn.detail].filter(Boolean).join("\n")),
    !turn.error && turn.latency_ms != null && el("p", { class: "note" }, tr("{seconds} s", { seconds: (turn.latency_ms / 1000).toFixed(1) })));
  return [said, reply];
}

function chatFooter(chat, isOver) {
  if (!chat.ending) return el("p", { class: "typing", "aria-hidden": "true" }, isOver ? "" : "●●●");
  const [label, tone] = WATCH.endings[chat.ending];
  const isRepeated = chat.turns.at(-1)?.detail === chat.detail;
  return el("div", { class: "outcome-line" }, el("span", { class: `badge ${tone}` }, label), !isRepeated && chat.detail && el("p", { class: "note" }, chat.detail));
}

// Those who only ask questions all have one name, so the question stands for it.
const chatTitle = (chat, asked) => [WATCH.several && chat.target, WATCH.only_questions ? asked : chat.persona].filter(Boolean).join(" · ");

// Only new turns are added, so that the reader's selection and place are kept.
function drawChat(isOver) {
  const [holder, chat] = [$("chat"), shownChat];
  const atEnd = holder.scrollHeight - holder.scrollTop - holder.clientHeight < 60;
  const isNew = drawn.key !== chatKey(chat);
  if (isNew) {
    drawn = { key: chatKey(chat), turns: new Set() };
    const greeting = chat.greeting && el("div", { class: "message" }, el("p", { class: "bubble" }, chat.greeting));
    holder.replaceChildren(...[el("p", { class: "note who" }, chatTitle(chat)), greeting, el("p")].filter(Boolean));
  }
  const turnKey = (turn) => `${turn.turn}/${turn.error}/${turn.latency_ms}`;
  const added = chat.turns.filter((turn) => !drawn.turns.has(turnKey(turn)));
  for (const turn of added) drawn.turns.add(turnKey(turn));
  holder.lastChild.before(...added.flatMap(turnParts));
  const footer = `${chat.ending}/${isOver}`;
  if (drawn.footer !== footer) holder.lastChild.replaceWith(chatFooter(chat, isOver));
  if ((atEnd && (added.length || drawn.footer !== footer)) || isNew) holder.scrollTop = holder.scrollHeight;
  drawn.footer = footer;
}

function drawChats(chats, isOver) {
  // A hidden tab can miss the end of a conversation.
  const kept = shownChat?.ending ? shownChat : chats[0];
  shownChat = chats.find((chat) => shownChat && chatKey(chat) === chatKey(shownChat)) ?? kept;
  if (!shownChat) return;
  endedAt = shownChat.ending ? (endedAt ?? Date.now()) : undefined;
  const isBeingRead = isPicked || $("chat").matches(":hover, :focus");
  if (!isBeingRead && endedAt && Date.now() - endedAt > SHOWN_AFTER_END_MS) {
    shownChat = chats.findLast((chat) => !chat.ending && chat.turns.length) ?? shownChat;
  }
  const listed = chats.some((chat) => chatKey(chat) === chatKey(shownChat)) ? chats : [shownChat, ...chats];
  for (const [key, button] of chatButtons) {
    if (listed.some((chat) => chatKey(chat) === key)) continue;
    if (button === document.activeElement) $("chat").focus();
    button.remove();
    chatButtons.delete(key);
  }
  for (const chat of listed) {
    const key = chatKey(chat);
    if (!chatButtons.has(key)) {
      chatButtons.set(key, $("chat-list").appendChild(el("button", { type: "button" }, el("b"), el("span"))));
    }
    const button = chatButtons.get(key);
    button.firstChild.textContent = chatTitle(chat, chat.turns.at(-1)?.user ?? "…");
    const turn = chat.turns.at(-1)?.turn;
    const [label, tone] = WATCH.endings[chat.ending] ?? [turn ? tr("Turn {turn}", { turn }) : tr("Starting"), ""];
    Object.assign(button.lastChild, { textContent: label, className: tone });
    button.setAttribute("aria-pressed", key === chatKey(shownChat));
    button.onclick = () => {
      [shownChat, isPicked] = [chat, true];
      drawChats(chats, isOver);
    };
  }
  drawChat(isOver);
}
