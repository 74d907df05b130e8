# doppelsim run problems.yaml
name: problems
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
  conversations: 100
  concurrency: 5
behaviours:
  terse: 15%
  typo: 10%
  ask_back: 10%
  impatient: 5%
  digress: 5%
  change_mind: 5%
  unsupported: 5%
stop:
  phrases:
  - ほなまたな！
  max_turns: 8
