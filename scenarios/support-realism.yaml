# Do these scripts write like the customers in the logs? The logs are made up, in the form of Dify's `messages` table.
#   doppelsim bot --app support
#   doppelsim run scenarios/support-realism.yaml
# Then send the logs' own messages, and see the score rise:
#   doppelsim run scenarios/support-realism.yaml --set personas= --set replay=logs/made-up.csv
language: en
target:
  url: http://127.0.0.1:8400/v1  # the practice bot; for Dify, such as http://localhost/v1
  api_key: app-practice  # for Dify, ${DIFY_API_KEY}
  inputs: {plan: "{{ plan }}", customer: "{{ customer }}"}
reference: logs/made-up.csv
personas:
  - name: waiting for a parcel
    script:
      - Hello! Could you please tell me where my parcel is at the moment?
      - I see. Would it be possible for me to track the delivery myself?
      - That is very helpful. Thank you so much!
  - name: returning an item
    script:
      - Good afternoon. I would like to return a jacket that does not fit.
      - Could you please let me know when I can expect the refund?
      - That answers all of my questions. Thank you!
population:
  plan: [Free, Standard, Premium]
  customer: [C-10001]
stop:
  phrases: [Thank you for contacting us.]
load:
  conversations: 40
  concurrency: 40
  think_time: logs  # the pauses of the people in `reference`
thresholds:
  - realism.score >= 0.7
