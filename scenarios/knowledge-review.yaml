# A model reviews each reply with its passages. See docs/answers.md.
#   doppelsim bot --app knowledge --bug invents
#   doppelsim run scenarios/knowledge-review.yaml
target:
  url: http://127.0.0.1:8400/v1
  api_key: app-practice
llm:  # The practice bot's stand-in is no real model, and knows only two kinds of failure.
  url: http://127.0.0.1:8400/stand-in/v1
  model: stand-in
review: true
personas:
  - script: ["Do I get money if I work from home?"]
  - script: ["How long is wedding leave?"]
load:
  conversations: 10
