# Three people hold 60 conversations, each about something planned for it. See docs/personas.md.
#   doppelsim bot --app knowledge --bug misrouted --bug cut_off --bug refuses
#   doppelsim run scenarios/knowledge-topics.yaml
target:
  url: http://127.0.0.1:8400/v1
  api_key: app-practice
llm:  # The practice bot's stand-in is no real model, and knows only ten subjects.
  url: http://127.0.0.1:8400/stand-in/v1
  model: stand-in
topics: auto
personas:
  - A new employee who does not know the company's terms.
  - A manager who has little time.
  - name: explorer  # needs no model
    script: [What is the daily allowance on a business trip?]
    explore: 6
load:
  conversations: 60
  think_time: 0.2s
