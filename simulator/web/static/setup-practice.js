// Which practice bot is tested, and the people or questions that fit it.
"use strict";

const peopleAsText = () => JSON.stringify([typedPersonas(), typedQuestions()]);
const hasOwnPeople = () => usesFile() || !["[[],[]]", state.example].includes(peopleAsText());

async function useExample() {
  const asked = state.values.practice_app;
  const [example] = await Promise.all([api("/api/setup/example", formData()), connectKnown()]);
  if (asked !== state.values.practice_app) return;
  if (peopleAsText() === state.example) Object.assign(state, { personas: [], questions: [] });
  const isAsking = example.questions.length > 0;
  if (!isAsking && state.values.purpose === "answers" && !hasQuestions()) choosePurpose("try");
  const hadOwn = hasOwnPeople();
  renderPersonas();
  if (isAsking) addQuestions(example.questions);
  else renderQuestions();
  merge({ ...example, personas: isAsking ? [] : example.personas });
  if (!hadOwn) state.example = peopleAsText();
  remember();
}

function choosePracticeApp(app) {
  const { values } = state;
  values.practice_app = app;
  if (app === "support") values.phrases ||= DATA.practice_phrase;
  else if (values.phrases === DATA.practice_phrase) values.phrases = "";
  render();
  return hasOwnPeople() ? connectKnown() : busy($("practice-example"), useExample);
}

// Of the practice bots, only one has answers to check.
function fitPracticeToPurpose() {
  if (isPractice() && state.values.purpose === "answers" && !hasQuestions()) choosePracticeApp("knowledge");
}

renderers.push(() => {
  $("practice-choice").hidden = !isPractice();
  // A demo's run can be of an app that the list does not offer.
  if ($("practice_app").selectedIndex < 0) $("practice_app").append(el("option", { selected: true }, state.values.practice_app));
});

$("practice_app").addEventListener("change", () => choosePracticeApp($("practice_app").value));
$("practice-example").addEventListener("click", () => busy($("practice-example"), useExample));
