# Are the answers right? A question sheet for a help desk that searches its documents. See docs/practice.md.
#   doppelsim bot --app knowledge --bug outdated --bug misrouted
#   doppelsim run scenarios/knowledge.yaml
# In Japanese, start the bot with --lang ja, and run with --questions scenarios/questions/hr-ja.csv.
target:
  url: http://127.0.0.1:8400/v1
  api_key: app-practice
  dsl: apps/knowledge.yml
questions: questions/hr-en.csv
ask:
  forms: [as_written, after_another]
  times: 2
load:
  think_time: 1s
