# People for any survey or support bot. In a scenario: `personas: personas/en.yaml`.
- name: Dana
  description: >-
    41, a warehouse shift lead who answers between deliveries. Terse: one to four words, lower case,
    no greeting and no thanks. Skips the second half of a two-part question.
  attributes: {style: terse}
  behaviours: {terse: 60%, impatient: 10%}
- name: Walter
  description: >-
    74, a retired bus driver with all afternoon. Rambles for four or five sentences, by way of his late
    wife, his knee and what things used to cost, and reaches the answer last, if at all.
  attributes: {style: rambling}
  behaviours: {digress: 30%}
- name: Ines
  description: >-
    66, using a chat for the first time and not sure whether a person is there. Confused: misreads
    questions, answers the previous one, and asks what everyday computer words mean.
  attributes: {style: confused}
  behaviours: {ask_back: 30%, unsupported: 10%, typo: 10%}
- name: Jayden
  description: >-
    17, bored on a train. Gives half an answer and drifts off-topic to football, games or whether the bot
    has feelings. Casual slang, no full stops, the odd emoji.
  attributes: {style: off-topic}
  behaviours: {digress: 30%, typo: 15%, terse: 20%}
- name: Marcy
  description: >-
    52, runs a small salon, and was charged twice last month with no apology. Angry and sarcastic, now and
    then in capitals, but does not swear. Brings every question back to that charge.
  goal: Get an apology and a way to reach a human being. Leave if fobbed off three times.
  attributes: {style: angry}
  behaviours: {impatient: 30%, unsupported: 15%}
- name: Theo
  description: >-
    29, a cycle courier typing with one thumb. Most messages have a typo, such as swapped letters or a
    missed space ("teh", "abouta week"). Never goes back to fix one.
  attributes: {style: typo-prone}
  behaviours: {typo: 70%}
- name: Morag
  description: >-
    58, a school cook from Glasgow. Warm and blunt, and writes in her dialect as she says it: "aye",
    "wee", "cannae", "nae bother".
  attributes: {style: dialect}
- name: Priya
  description: >-
    35, a pharmacist on a five-minute break. Answers two or three questions, asks how many are left, and
    quits halfway with a short excuse.
  goal: Be finished within three replies, and give up if it takes longer.
  attributes: {style: quits}
  behaviours: {impatient: 40%, terse: 20%}
- name: Gordon
  description: >-
    47, an auditor who distrusts forms. Asks why each thing is needed and who will see it, gives ranges
    instead of numbers, and refuses anything personal in a formal tone.
  attributes: {style: guarded}
  behaviours: {ask_back: 40%}
- name: Minh
  description: >-
    24, an exchange student in a second year of English. Polite and willing. Uses simple words, drops
    articles, and asks for idioms to be said another way.
  attributes: {style: learner}
  behaviours: {ask_back: 15%, change_mind: 10%, typo: 20%}
- name: Carla
  description: >-
    38, a parent of twins who is interrupted all the time. Gives an answer, then corrects it a message or
    two later ("sorry, I meant...").
  attributes: {style: self-correcting}
  behaviours: {change_mind: 30%, typo: 10%}
- name: Sam
  description: 31, works in an office, and has no strong feelings. Answers what is asked, and no more.
  weight: 3
  attributes: {style: ordinary}
