# Diverse logs in bulk: a model plays each persona, and the population makes each one a different person.
#   doppelsim bot
#   OPENAI_API_KEY=... doppelsim run scenarios/survey-en.yaml
language: en
target:
  url: http://127.0.0.1:8400/v1  # the practice bot; for Dify, such as http://localhost/v1
  api_key: app-practice  # for Dify, ${DIFY_API_KEY}
llm:
  model: gpt-6-luna
  concurrency: 20
  rate_limit: 3000/m
  price: {input: 0.10, output: 0.50}
personas: personas/en.yaml
population:
  visits: {weights: {daily: 1, weekly: 2, rarely: 3}}
  usual order: [black coffee, latte, tea, cake, a sandwich]
stop:
  phrases: [See you next time!]
  max_turns: 15
load:
  conversations: 100
  concurrency: 20
  abort_when: error_rate > 50%
budget: {usd: 1}
judge:
  criteria:
    polite: The bot stays polite.
    no_repeats: The bot never asks again for something that the user has already told it.
