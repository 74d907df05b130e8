# A Dify workflow app has no memory, so earlier turns go in through an input.
#   doppelsim bot
#   doppelsim run scenarios/workflow.yaml
target:
  type: dify-workflow
  url: http://127.0.0.1:8400/v1
  api_key: app-workflow  # the practice bot is a workflow app for this key
  query_input: query
  history_input: history
  answer_output: answer
personas: personas/scripted.csv
population:
  age: {range: [18, 79]}
stop:
  phrases: [See you next time!]
load:
  conversations: 20
  concurrency: 20
