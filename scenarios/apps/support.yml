app:
  description: doppelsim's practice bot
  icon: 📦
  mode: advanced-chat
  name: Parcel Shop support
kind: app
version: 0.1.5
workflow:
  conversation_variables:
  - description: ''
    id: 5d0c7a52-1f6b-4c0e-9a55-0d0bbe151a01
    name: turn_count
    value: 0
    value_type: number
  environment_variables: []
  features:
    file_upload:
      enabled: false
    opening_statement: Hello, this is Parcel Shop support. How can we help?
    suggested_questions:
    - Where is my parcel?
    - I want to return something
    - How much is my bill?
  graph:
    edges:
    - data:
        isInIteration: false
        sourceType: start
        targetType: assigner
      id: start-source-count-target
      source: start
      sourceHandle: source
      target: count
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: assigner
        targetType: question-classifier
      id: count-source-classify-target
      source: count
      sourceHandle: source
      target: classify
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: question-classifier
        targetType: knowledge-retrieval
      id: classify-business-business_search-target
      source: classify
      sourceHandle: business
      target: business_search
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: knowledge-retrieval
        targetType: llm
      id: business_search-source-business-target
      source: business_search
      sourceHandle: source
      target: business
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: llm
        targetType: answer
      id: business-source-business_answer-target
      source: business
      sourceHandle: source
      target: business_answer
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: question-classifier
        targetType: if-else
      id: classify-cancel-retention_check-target
      source: classify
      sourceHandle: cancel
      target: retention_check
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: if-else
        targetType: answer
      id: retention_check-true-offer-target
      source: retention_check
      sourceHandle: 'true'
      target: offer
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: if-else
        targetType: llm
      id: retention_check-false-cancel-target
      source: retention_check
      sourceHandle: 'false'
      target: cancel
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: llm
        targetType: answer
      id: cancel-source-cancel_answer-target
      source: cancel
      sourceHandle: source
      target: cancel_answer
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: question-classifier
        targetType: if-else
      id: classify-returns-premium_check-target
      source: classify
      sourceHandle: returns
      target: premium_check
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: if-else
        targetType: llm
      id: premium_check-true-priority_returns-target
      source: premium_check
      sourceHandle: 'true'
      target: priority_returns
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: llm
        targetType: answer
      id: priority_returns-source-priority_returns_answer-target
      source: priority_returns
      sourceHandle: source
      target: priority_returns_answer
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: if-else
        targetType: llm
      id: premium_check-false-returns-target
      source: premium_check
      sourceHandle: 'false'
      target: returns
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: llm
        targetType: answer
      id: returns-source-returns_answer-target
      source: returns
      sourceHandle: source
      target: returns_answer
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: question-classifier
        targetType: http-request
      id: classify-billing-billing_api-target
      source: classify
      sourceHandle: billing
      target: billing_api
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: http-request
        targetType: answer
      id: billing_api-source-billing_answer-target
      source: billing_api
      sourceHandle: source
      target: billing_answer
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: question-classifier
        targetType: llm
      id: classify-delivery-delivery-target
      source: classify
      sourceHandle: delivery
      target: delivery
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: llm
        targetType: answer
      id: delivery-source-delivery_answer-target
      source: delivery
      sourceHandle: source
      target: delivery_answer
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: question-classifier
        targetType: llm
      id: classify-goodbye-goodbye-target
      source: classify
      sourceHandle: goodbye
      target: goodbye
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: llm
        targetType: answer
      id: goodbye-source-goodbye_answer-target
      source: goodbye
      sourceHandle: source
      target: goodbye_answer
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: question-classifier
        targetType: if-else
      id: classify-other-count_check-target
      source: classify
      sourceHandle: other
      target: count_check
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: if-else
        targetType: answer
      id: count_check-true-operator-target
      source: count_check
      sourceHandle: 'true'
      target: operator
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: if-else
        targetType: llm
      id: count_check-false-ask_again-target
      source: count_check
      sourceHandle: 'false'
      target: ask_again
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: llm
        targetType: answer
      id: ask_again-source-ask_again_answer-target
      source: ask_again
      sourceHandle: source
      target: ask_again_answer
      targetHandle: target
      type: custom
    nodes:
    - data:
        desc: ''
        title: Start
        type: start
        variables:
        - label: Plan
          max_length: 48
          options:
          - Free
          - Standard
          - Premium
          required: false
          type: select
          variable: plan
        - label: Customer number
          max_length: 48
          options: []
          required: false
          type: text-input
          variable: customer
      height: 84
      id: start
      position:
        x: -320
        y: 340
      type: custom
      width: 244
    - data:
        desc: ''
        items:
        - input_type: constant
          operation: +=
          value: 1
          variable_selector:
          - conversation
          - turn_count
        title: Count the messages
        type: assigner
        version: '2'
      height: 84
      id: count
      position:
        x: 0
        y: 340
      type: custom
      width: 244
    - data:
        classes:
        - id: business
          name: Business contracts
        - id: cancel
          name: Cancellation
        - id: returns
          name: Returns and refunds
        - id: billing
          name: Billing
        - id: delivery
          name: Delivery
        - id: goodbye
          name: Goodbye
        - id: other
          name: Anything else
        desc: ''
        model:
          completion_params: {}
          mode: chat
          name: practice
          provider: openai_api_compatible
        query_variable_selector:
        - sys
        - query
        title: Classify the question
        type: question-classifier
      height: 280
      id: classify
      position:
        x: 320
        y: 340
      type: custom
      width: 244
    - data:
        dataset_ids: []
        desc: ''
        query_variable_selector:
        - sys
        - query
        retrieval_mode: multiple
        title: Search the contracts
        type: knowledge-retrieval
      height: 84
      id: business_search
      position:
        x: 640
        y: 0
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
          text: Answer questions about business contracts from the search 
            results.
        title: Business help
        type: llm
        vision:
          enabled: false
      height: 84
      id: business
      position:
        x: 960
        y: 0
      type: custom
      width: 244
    - data:
        answer: '{{#business.text#}}'
        desc: ''
        title: Answer 1
        type: answer
        variables: []
      height: 84
      id: business_answer
      position:
        x: 1280
        y: 0
      type: custom
      width: 244
    - data:
        cases:
        - case_id: 'true'
          conditions:
          - comparison_operator: is
            id: '1'
            value: Premium
            varType: string
            variable_selector:
            - start
            - plan
          id: 'true'
          logical_operator: and
        desc: ''
        title: Make an offer?
        type: if-else
      height: 126
      id: retention_check
      position:
        x: 640
        y: 120
      type: custom
      width: 244
    - data:
        answer: 'Before you go: Premium members can have three months for free. Or
          cancel under Account.'
        desc: ''
        title: Retention offer
        type: answer
        variables: []
      height: 84
      id: offer
      position:
        x: 960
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
          text: Explain how to cancel the plan on the account page.
        title: Cancellation help
        type: llm
        vision:
          enabled: false
      height: 84
      id: cancel
      position:
        x: 960
        y: 200
      type: custom
      width: 244
    - data:
        answer: '{{#cancel.text#}}'
        desc: ''
        title: Answer 2
        type: answer
        variables: []
      height: 84
      id: cancel_answer
      position:
        x: 1280
        y: 200
      type: custom
      width: 244
    - data:
        cases:
        - case_id: 'true'
          conditions:
          - comparison_operator: is
            id: '1'
            value: Premium
            varType: string
            variable_selector:
            - start
            - plan
          id: 'true'
          logical_operator: and
        desc: ''
        title: Premium?
        type: if-else
      height: 126
      id: premium_check
      position:
        x: 640
        y: 320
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
          text: Premium members return goods within 30 days, and we collect them
            for free.
        title: Priority returns
        type: llm
        vision:
          enabled: false
      height: 84
      id: priority_returns
      position:
        x: 960
        y: 300
      type: custom
      width: 244
    - data:
        answer: '{{#priority_returns.text#}}'
        desc: ''
        title: Answer 3
        type: answer
        variables: []
      height: 84
      id: priority_returns_answer
      position:
        x: 1280
        y: 300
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
          text: Explain returns. Goods are taken back within 30 days of 
            delivery.
        title: Returns help
        type: llm
        vision:
          enabled: false
      height: 84
      id: returns
      position:
        x: 960
        y: 400
      type: custom
      width: 244
    - data:
        answer: '{{#returns.text#}}'
        desc: ''
        title: Answer 4
        type: answer
        variables: []
      height: 84
      id: returns_answer
      position:
        x: 1280
        y: 400
      type: custom
      width: 244
    - data:
        authorization:
          config: null
          type: no-auth
        body:
          data: []
          type: none
        default_value:
        - key: body
          type: string
          value: unknown
        desc: ''
        error_strategy: default-value
        headers: ''
        method: get
        params: ''
        title: Billing API
        type: http-request
        url: https://billing.example/customers/{{#start.customer#}}
      height: 84
      id: billing_api
      position:
        x: 640
        y: 500
      type: custom
      width: 244
    - data:
        answer: Your bill for this month is {{#billing_api.body#}}.
        desc: ''
        title: Answer 5
        type: answer
        variables: []
      height: 84
      id: billing_answer
      position:
        x: 960
        y: 500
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
          text: You work for an online shop. Say when the parcel comes, and how 
            to track it.
        title: Delivery help
        type: llm
        vision:
          enabled: false
      height: 84
      id: delivery
      position:
        x: 640
        y: 600
      type: custom
      width: 244
    - data:
        answer: '{{#delivery.text#}}'
        desc: ''
        title: Answer 6
        type: answer
        variables: []
      height: 84
      id: delivery_answer
      position:
        x: 960
        y: 600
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
          text: 'Say goodbye, and end with: Thank you for contacting us.'
        title: Say goodbye
        type: llm
        vision:
          enabled: false
      height: 84
      id: goodbye
      position:
        x: 640
        y: 700
      type: custom
      width: 244
    - data:
        answer: '{{#goodbye.text#}}'
        desc: ''
        title: Answer 7
        type: answer
        variables: []
      height: 84
      id: goodbye_answer
      position:
        x: 960
        y: 700
      type: custom
      width: 244
    - data:
        cases:
        - case_id: 'true'
          conditions:
          - comparison_operator: ≥
            id: '1'
            value: '3'
            varType: number
            variable_selector:
            - conversation
            - turn_count
          id: 'true'
          logical_operator: and
        desc: ''
        title: Third message or later?
        type: if-else
      height: 126
      id: count_check
      position:
        x: 640
        y: 820
      type: custom
      width: 244
    - data:
        answer: I will pass this on to an operator, who will write to you today.
        desc: ''
        title: Hand to an operator
        type: answer
        variables: []
      height: 84
      id: operator
      position:
        x: 960
        y: 800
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
          text: The question was not clear. Ask what the customer needs.
        title: Ask again
        type: llm
        vision:
          enabled: false
      height: 84
      id: ask_again
      position:
        x: 960
        y: 900
      type: custom
      width: 244
    - data:
        answer: '{{#ask_again.text#}}'
        desc: ''
        title: Answer 8
        type: answer
        variables: []
      height: 84
      id: ask_again_answer
      position:
        x: 1280
        y: 900
      type: custom
      width: 244
    viewport:
      x: 0
      y: 0
      zoom: 0.7
