# doppelsim run stress.yaml
name: stress
target:
  url: http://127.0.0.1:9/v1
  api_key: ${DIFY_API_KEY_D4B3A9}
  inputs:
    plan: '{{ plan }}'
llm:
  url: http://127.0.0.1:9/v1
  model: m
  api_key: ''
  price:
    input: 1
    output: 2
population:
  plan:
  - free
  - pro
personas:
- description: 看護師
load:
  concurrency: 50
  think_time: 10
  duration: 180
  ramp_up: 36.0
  warm_up: 36.0
  grace: 10
  abort_when:
  - error_rate > 50%
thresholds:
- ttft_ms.p95 < 5s
- error_rate <= 1%
stop:
  phrases:
  - ほなまたな！
  max_turns: 8
