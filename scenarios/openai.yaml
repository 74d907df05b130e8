# A bot behind any OpenAI-compatible API, with users who arrive at random.
#   doppelsim bot
#   doppelsim run scenarios/openai.yaml
target:
  type: openai
  url: http://127.0.0.1:8400/v1
  model: practice
  system: You run a short survey for a café.
personas: personas/scripted.csv
population:
  age: {range: [18, 79]}
stop:
  phrases: [See you next time!]
load:
  arrival_rate: 5/s
  duration: 10s
