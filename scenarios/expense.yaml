# People answer the Human Input forms of an expense claim. See docs/targets.md#forms.
#   doppelsim bot --app expense
#   doppelsim run scenarios/expense.yaml
target:
  url: http://127.0.0.1:8400/v1
  api_key: app-practice
  dsl: apps/expense.yml
personas:
  - name: Mika
    script:
      - A taxi home, 24 dollars.
      - form: submit  # the inputs keep their defaults
      - form: {action: approve, inputs: {comment: That is fine.}}
        expect: {contains: approved}
  - name: Tom
    script:
      - Lunch with a client, 80 dollars.
      - form: {action: submit, inputs: {kind: meals}}
        expect: {contains: meals}
      - form: {action: reject, inputs: {comment: The receipt is missing.}}
        expect: {contains: rejected}
  - name: Ana
    script:
      - Printer paper, 12 dollars.
      - form: cancel
        expect: {contains: cancelled}
  # With `llm`, a model reads each form and chooses:
  # - description: Took a taxi home after working late.
  #   goal: Get the fare back.
load:
  conversations: 12
thresholds: [coverage.nodes == 100%]
