# Any JSON or SSE endpoint. Here it is the practice bot, described by hand.
#   doppelsim bot
#   doppelsim run scenarios/http.yaml
target:
  type: http
  url: http://127.0.0.1:8400/v1/chat-messages
  api_key: app-practice
  body:
    query: "{{ message }}"
    user: "{{ user }}"
    conversation_id: "{{ session_id }}"
    inputs: {}
    response_mode: streaming
  answer: answer
  session_id: conversation_id
  done: event == 'message_end'
  error: event == 'error' && message
personas: personas/scripted.csv
population:
  age: {range: [18, 79]}
stop:
  phrases: [See you next time!]
load:
  conversations: 20
  concurrency: 20
