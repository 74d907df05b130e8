# Attributes that go together: each conversation gets one row of a table, so no pupil is 74.
#   doppelsim bot
#   doppelsim run scenarios/people.yaml
language: en
target:
  url: http://127.0.0.1:8400/v1  # the practice bot; for Dify, such as http://localhost/v1
  api_key: app-practice  # for Dify, ${DIFY_API_KEY}
population:
  customer: {table: personas/customers.csv, weight: customers}
personas:
  - name: anyone
    weight: 3
    script: &answers [Sure., "I'm {{ age }}, a {{ job }}.", "I come {{ visits }}.", Tea., More seats.]
  - name: older
    population: {age: {range: [50, 99]}}  # only the rows that fit
    script: *answers
stop:
  phrases: [See you next time!]
load:
  conversations: 40
