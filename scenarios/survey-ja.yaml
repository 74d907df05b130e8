# モデルが演じるペルソナが、「ほなまたな！」と言われるまでアンケートに答えます。
# Personas played by a model answer a Japanese survey until the bot says its closing phrase.
#   doppelsim bot --lang ja
#   OPENAI_API_KEY=... doppelsim run scenarios/survey-ja.yaml
language: ja
target:
  url: http://127.0.0.1:8400/v1  # 練習用ボット。Dify なら http://localhost/v1 など
  api_key: app-practice  # Dify なら ${DIFY_API_KEY}
  inputs: {nickname: "{{ name }}"}
llm:
  model: gpt-6-luna
  concurrency: 20
  price: {input: 0.10, output: 0.50}
personas: personas/ja.yaml
population:
  地域: [関西, 関東, 九州]
  来店頻度: {weights: {ほぼ毎日: 1, 週に一度: 2, たまに: 3}}
stop:
  phrases: [ほなまたな！]
  max_turns: 15
load:
  conversations: 100
  concurrency: 20
  abort_when: error_rate > 50%
budget: {usd: 1}
judge:
  criteria:
    polite: ボットは最後まで失礼のない応対をしている。
