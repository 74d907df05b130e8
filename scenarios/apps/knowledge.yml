app:
  description: doppelsim's practice bot
  icon: 📦
  mode: advanced-chat
  name: HR help desk
kind: app
version: 0.1.5
workflow:
  conversation_variables: []
  environment_variables: []
  features:
    file_upload:
      enabled: false
    opening_statement: This is the HR help desk. What would you like to know?
    suggested_questions: []
  graph:
    edges:
    - data:
        isInIteration: false
        sourceType: start
        targetType: question-classifier
      id: start-source-classify-target
      source: start
      sourceHandle: source
      target: classify
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: question-classifier
        targetType: http-request
      id: classify-balance-balance_api-target
      source: classify
      sourceHandle: balance
      target: balance_api
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: http-request
        targetType: answer
      id: balance_api-source-balance_answer-target
      source: balance_api
      sourceHandle: source
      target: balance_answer
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: question-classifier
        targetType: answer
      id: classify-it-it_answer-target
      source: classify
      sourceHandle: it
      target: it_answer
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: question-classifier
        targetType: answer
      id: classify-goodbye-goodbye_answer-target
      source: classify
      sourceHandle: goodbye
      target: goodbye_answer
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: question-classifier
        targetType: llm
      id: classify-rules-rewrite-target
      source: classify
      sourceHandle: rules
      target: rewrite
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: llm
        targetType: knowledge-retrieval
      id: rewrite-source-search-target
      source: rewrite
      sourceHandle: source
      target: search
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: knowledge-retrieval
        targetType: llm
      id: search-source-write-target
      source: search
      sourceHandle: source
      target: write
      targetHandle: target
      type: custom
    - data:
        isInIteration: false
        sourceType: llm
        targetType: answer
      id: write-source-rules_answer-target
      source: write
      sourceHandle: source
      target: rules_answer
      targetHandle: target
      type: custom
    nodes:
    - data:
        desc: ''
        title: Start
        type: start
        variables:
        - label: Employee id
          max_length: 48
          options: []
          required: false
          type: text-input
          variable: employee_id
      height: 84
      id: start
      position:
        x: 0
        y: 150
      type: custom
      width: 244
    - data:
        classes:
        - id: balance
          name: My remaining leave
        - id: it
          name: Computers and passwords
        - id: goodbye
          name: Goodbye
        - id: rules
          name: HR rules
        desc: ''
        model:
          completion_params: {}
          mode: chat
          name: practice
          provider: openai_api_compatible
        query_variable_selector:
        - sys
        - query
        title: Sort the question
        type: question-classifier
      height: 280
      id: classify
      position:
        x: 320
        y: 150
      type: custom
      width: 244
    - data:
        authorization:
          config: null
          type: no-auth
        body:
          data: []
          type: none
        desc: ''
        headers: ''
        method: get
        params: ''
        title: Look up the leave
        type: http-request
        url: https://leave.example/employees/{{#start.employee_id#}}
      height: 84
      id: balance_api
      position:
        x: 640
        y: 0
      type: custom
      width: 244
    - data:
        answer: '{{#balance_api.body#}}'
        desc: ''
        title: Leave answer
        type: answer
        variables: []
      height: 84
      id: balance_answer
      position:
        x: 960
        y: 0
      type: custom
      width: 244
    - data:
        answer: For computers and passwords, please call the IT desk on 
          extension 4100.
        desc: ''
        title: Send to IT
        type: answer
        variables: []
      height: 84
      id: it_answer
      position:
        x: 640
        y: 100
      type: custom
      width: 244
    - data:
        answer: Glad to help. Have a good day.
        desc: ''
        title: Goodbye
        type: answer
        variables: []
      height: 84
      id: goodbye_answer
      position:
        x: 640
        y: 200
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
          text: Rewrite the last message so that it can be understood alone.
        title: Complete the question
        type: llm
        vision:
          enabled: false
      height: 84
      id: rewrite
      position:
        x: 640
        y: 300
      type: custom
      width: 244
    - data:
        dataset_ids:
        - 2faa31a2-3c89-532d-b120-70cc17c4d576
        desc: ''
        multiple_retrieval_config:
          reranking_enable: false
          top_k: 3
        query_variable_selector:
        - rewrite
        - text
        retrieval_mode: multiple
        title: Search the rules
        type: knowledge-retrieval
      height: 84
      id: search
      position:
        x: 960
        y: 300
      type: custom
      width: 244
    - data:
        context:
          enabled: true
          variable_selector:
          - search
          - result
        desc: ''
        memory:
          query_prompt_template: '{{#sys.query#}}'
          window:
            enabled: false
            size: 10
        model:
          completion_params:
            max_tokens: 1024
          mode: chat
          name: practice
          provider: openai_api_compatible
        prompt_template:
        - role: system
          text: "Answer from these rules only. If they do not say, say so.\n{{#context#}}"
        title: Answer from the rules
        type: llm
        vision:
          enabled: false
      height: 84
      id: write
      position:
        x: 1280
        y: 300
      type: custom
      width: 244
    - data:
        answer: '{{#write.text#}}'
        desc: ''
        title: Answer
        type: answer
        variables: []
      height: 84
      id: rules_answer
      position:
        x: 1600
        y: 300
      type: custom
      width: 244
    viewport:
      x: 0
      y: 0
      zoom: 0.7
