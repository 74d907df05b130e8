# A stress test that needs no model. Past 32 requests at once, this bot queues.
#   doppelsim bot --slots 32
#   doppelsim run scenarios/stress.yaml
#   doppelsim capacity scenarios/stress.yaml --min 50 --step-duration 5s
target:
  url: http://127.0.0.1:8400/v1  # the practice bot; for Dify, such as http://localhost/v1
  api_key: app-practice  # for Dify, ${DIFY_API_KEY}
personas: personas/scripted.csv
population:
  age: {range: [18, 79]}
stop:
  phrases: [See you next time!]
load:
  stages:
    - {duration: 10s, concurrency: 50}
    - {duration: 10s, concurrency: 50}
    - {duration: 10s, concurrency: 100}
  think_time: {min: 1s, max: 2s}
  abort_when: error_rate > 50%
thresholds:
  - ttft_ms.p95 < 500ms
  - error_rate < 1%
