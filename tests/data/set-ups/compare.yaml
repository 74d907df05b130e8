# doppelsim run compare.yaml
name: compare
targets:
  A:
    url: http://127.0.0.1:9/v1
    api_key: ${DIFY_API_KEY_D4B3A9}
    inputs:
      plan: '{{ plan }}'
  B:
    url: http://127.0.0.1:9/v1
    api_key: ${DIFY_API_KEY_58FC6D}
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
  conversations: 100
  concurrency: 10
stop:
  phrases:
  - ほなまたな！
  max_turns: 8
