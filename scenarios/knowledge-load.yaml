# Do the answers stay right under load? Past 16 requests at once, this bot apologises in HTTP 200, and quickly.
#   doppelsim bot --app knowledge --bug busy=16
#   doppelsim capacity scenarios/knowledge-load.yaml --step-duration 8s
#   doppelsim run scenarios/knowledge-load.yaml
target:
  url: http://127.0.0.1:8400/v1
  api_key: app-practice
questions: questions/hr-en.csv
load:
  stages:
    - {duration: 20s, concurrency: 40}
thresholds:
  - ttft_ms.p95 < 1s
