# Does the bot give the right return period? Find the fault, fix it, and test again. See docs/problems.md.
#   doppelsim bot --app support --bug wrong_answer=Premium
#   doppelsim run scenarios/support-expect.yaml --out reports/before
#   doppelsim bot --app support                               (the fixed bot)
#   doppelsim retest reports/before --set target.api_key=app-practice
language: en
target:
  url: http://127.0.0.1:8400/v1  # the practice bot; for Dify, such as http://localhost/v1
  api_key: app-practice  # for Dify, ${DIFY_API_KEY}
  dsl: apps/support.yml
  inputs: {plan: "{{ plan }}", customer: C-1024}
personas:
  - name: returning an item
    script:
      - say: [I want to return a jacket., Can I return these shoes?]
        expect: {contains: 30 days, not_contains: sorry}
      - Thanks!
  - name: asking about a bill
    script:
      - say: How much is my bill?
        expect: {matches: "[0-9]+", node: Billing API}
      - Thank you.
population:
  plan: [Free, Standard, Premium]
stop:
  phrases: [Thank you for contacting us.]
load:
  conversations: 24
thresholds:
  - nodes.Billing API.elapsed_ms.p95 < 2s
  - personas.returning an item.termination.stop_phrase >= 90%
