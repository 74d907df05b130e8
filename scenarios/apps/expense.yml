app:
  description: doppelsim's practice bot
  icon: 📦
  mode: advanced-chat
  name: Expense claims
kind: app
version: 0.1.5
workflow:
  conversation_variables: []
  environment_variables: []
  features:
    file_upload:
      enabled: false
    opening_statement: What did you spend, and on what?
    suggested_questions:
    - A taxi home, 24 dollars.
  graph:
    edges:
    - data:
        isInIteration: false
        sourceType: start
        targetType: llm
      id: start-source-draft-target
      source: start
      sourceHandle: source
      target: draft
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: llm
        targetType: answer
      id: draft-source-show-target
      source: draft
      sourceHandle: source
      target: show
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: answer
        targetType: human-input
      id: show-source-confirm-target
      source: show
      sourceHandle: source
      target: confirm
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: human-input
        targetType: answer
      id: confirm-submit-sent-target
      source: confirm
      sourceHandle: submit
      target: sent
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: human-input
        targetType: answer
      id: confirm-cancel-cancelled-target
      source: confirm
      sourceHandle: cancel
      target: cancelled
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: answer
        targetType: human-input
      id: sent-source-review-target
      source: sent
      sourceHandle: source
      target: review
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: human-input
        targetType: answer
      id: review-approve-approved-target
      source: review
      sourceHandle: approve
      target: approved
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: human-input
        targetType: answer
      id: review-reject-rejected-target
      source: review
      sourceHandle: reject
      target: rejected
      targetHandle: target
      type: custom
    nodes:
    - data:
        desc: ''
        title: Start
        type: start
        variables: []
      height: 84
      id: start
      position:
        x: 0
        y: 100
      type: custom
      width: 244
    - data:
        context:
          enabled: false
          variable_selector: []
        desc: ''
        memory:
          query_prompt_template: '{{#sys.query#}}'
          window:
            enabled: false
            size: 10
        model:
          completion_params: {}
          mode: chat
          name: practice
          provider: openai_api_compatible
        prompt_template:
        - role: system
          text: 'Here is your claim: {{#sys.query#}}'
        title: Draft the claim
        type: llm
        vision:
          enabled: false
      height: 84
      id: draft
      position:
        x: 320
        y: 100
      type: custom
      width: 244
    - data:
        answer: '{{#draft.text#}}'
        desc: ''
        title: Show the draft
        type: answer
      height: 84
      id: show
      position:
        x: 640
        y: 100
      type: custom
      width: 244
    - data:
        delivery_methods:
        - config: {}
          enabled: true
          type: webapp
        desc: ''
        form_content: "Do you want to submit it?\nKind: {{#$output.kind#}}"
        inputs:
        - option_source:
            selector: []
            type: constant
            value:
            - travel
            - meals
            - supplies
          output_variable_name: kind
          type: select
        title: Confirm the claim
        type: human-input
        user_actions:
        - id: submit
          title: Submit
        - id: cancel
          title: Cancel
      height: 84
      id: confirm
      position:
        x: 960
        y: 100
      type: custom
      width: 244
    - data:
        answer: Your claim for {{#confirm.kind#}} has gone to your manager.
        desc: ''
        title: Sent
        type: answer
      height: 84
      id: sent
      position:
        x: 1280
        y: 50
      type: custom
      width: 244
    - data:
        answer: The claim is cancelled.
        desc: ''
        title: Cancelled
        type: answer
      height: 84
      id: cancelled
      position:
        x: 1280
        y: 200
      type: custom
      width: 244
    - data:
        delivery_methods:
        - config: {}
          enabled: true
          type: webapp
        desc: ''
        form_content: "Do you approve this claim?\nComment: {{#$output.comment#}}"
        inputs:
        - default:
            selector: []
            type: constant
            value: none
          output_variable_name: comment
          type: paragraph
        title: Manager's review
        type: human-input
        user_actions:
        - id: approve
          title: Approve
        - id: reject
          title: Reject
      height: 84
      id: review
      position:
        x: 1600
        y: 50
      type: custom
      width: 244
    - data:
        answer: 'The claim is approved. Comment: {{#review.comment#}}'
        desc: ''
        title: Approved
        type: answer
      height: 84
      id: approved
      position:
        x: 1920
        y: 0
      type: custom
      width: 244
    - data:
        answer: 'The claim is rejected. Comment: {{#review.comment#}}'
        desc: ''
        title: Rejected
        type: answer
      height: 84
      id: rejected
      position:
        x: 1920
        y: 120
      type: custom
      width: 244
    viewport:
      x: 0
      y: 0
      zoom: 0.7
