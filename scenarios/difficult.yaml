# Difficult users: the seed decides which messages are terse, mistyped or off the subject.
#   doppelsim bot
#   OPENAI_API_KEY=... doppelsim run scenarios/difficult.yaml
#   doppelsim show reports/RUN
language: en
target:
  url: http://127.0.0.1:8400/v1  # the practice bot; for Dify, such as http://localhost/v1
  api_key: app-practice  # for Dify, ${DIFY_API_KEY}
llm:
  model: gpt-6-luna
behaviours: {terse: 20%, typo: 15%, ask_back: 5%, impatient: 5%, digress: 10%, change_mind: 5%}
personas:
  - name: regular
    description: A regular at the café, answering on the bus.
    facts: {age: "{{ years }}", usual order: oat flat white}  # said only when asked
    examples: [ya ok, most days tbh, "nah its fine, bit loud tho"]  # how this person types
  - name: demanding
    description: Takes any chatbot for a personal assistant.
    behaviours: {unsupported: 30%, impatient: 20%}  # instead of the top-level key
  - name: scripted  # needs no model; it gets terse, typo, ask_back and impatient
    script:
      - Yes, I have a minute for that.
      - I turned {{ years }} last spring.
      - I come about twice a week, after work.
      - Usually a pot of tea and a scone.
      - I would turn the music down a little.
population:
  years: {range: [18, 79]}
stop:
  phrases: [See you next time!]
load:
  conversations: 30
