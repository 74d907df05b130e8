# Which parts of a Dify chatflow do these customers reach? They never ask about business contracts.
#   doppelsim bot --app support --bug node_fails --bug hidden_failure=30%
#   doppelsim run scenarios/support.yaml
language: en
target:
  url: http://127.0.0.1:8400/v1  # the practice bot; for Dify, such as http://localhost/v1
  api_key: app-practice  # for Dify, ${DIFY_API_KEY}
  dsl: apps/support.yml  # in Dify: Export DSL
  error_phrases: [an error occurred]  # a reply with these words counts as a failure
  inputs: {plan: "{{ plan }}", customer: "C-{{ customer }}"}
personas:
  - name: waiting for a parcel
    weight: 2
    script: [["Where is my parcel?", "My order has not come."], "Can I track it?", "How much is my bill?", Thank you.]
  - name: returning an item
    weight: 2
    script: [["I want to return a jacket.", "The mug came broken."], "When is the refund?", Thanks!]
  - name: leaving
    script: [I want to cancel., "Is there a fee if I cancel?", Bye.]
  - name: unsure
    script: ["Hello?", "When is the delivery?", It is something else., "That's all."]
population:
  plan: [Free, Standard, Premium]
  customer: {range: [10000, 99999]}
stop:
  phrases: [Thank you for contacting us.]
load:
  conversations: 120
  concurrency: 40
thresholds:
  - coverage.branches >= 90%
