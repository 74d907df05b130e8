# The same people meet two versions of a bot.
#   doppelsim bot
#   doppelsim bot --port 8401 --latency 300ms
#   doppelsim run scenarios/compare.yaml --out reports/v1-v2
#   doppelsim compare reports/v1-v2
targets:
  v1: {url: "http://127.0.0.1:8400/v1", api_key: app-practice}
  v2: {url: "http://127.0.0.1:8401/v1", api_key: app-practice}
personas: personas/scripted.csv
population:
  age: {range: [18, 79]}
stop:
  phrases: [See you next time!]
load:
  conversations: 200
  concurrency: 50
  order: alternate  # the two share a machine, so they take turns
  block: 50
