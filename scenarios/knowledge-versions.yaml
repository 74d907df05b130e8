# Two published versions of one Dify app, with one key. See docs/compare.md.
#   doppelsim bot --app knowledge --bug outdated --bug misrouted
#   doppelsim run scenarios/knowledge-versions.yaml --out reports/versions
#   doppelsim compare reports/versions --fail-on-regression
targets:
  v1:   # the practice bot's earlier version, which has no bugs
    url: http://127.0.0.1:8400/v1
    api_key: app-practice
    workflow_id: 5d0c7a52-1f6b-4c0e-9a55-0d0bbe151a01
  v2:
    url: http://127.0.0.1:8400/v1
    api_key: app-practice
    workflow_id: 5d0c7a52-1f6b-4c0e-9a55-0d0bbe151a00
questions: questions/hr-en.csv
ask:
  times: 5
