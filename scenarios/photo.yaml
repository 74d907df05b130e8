# Customers send a photo of a damaged item. See docs/targets.md#files.
#   doppelsim bot --app photo
#   doppelsim check scenarios/photo.yaml
target:
  url: http://127.0.0.1:8400/v1
  api_key: app-practice
  inputs:
    nickname: "{{ name }}"
    receipt: files/receipt.png  # a file input: it is uploaded once for each conversation
personas:
  - name: Mika
    script:
      - My mug arrived broken.
      - say: Here is a photo.
        files: [files/cracked-mug.png]
      - [A refund please., A replacement please.]
  - name: Tom
    script:
      - say: Look at this crack!
        files: [files/cracked-mug.png]
      - Send me a new one.
  # With `llm`, a model decides when to attach the photo:
  # - description: Bought a mug, and it arrived cracked.
  #   goal: Get a refund.
  #   files: [files/cracked-mug.png]
stop:
  phrases: [See you next time!]
load:
  conversations: 20
