import openai

from tests.real_model.local_model import local_model


def test_the_converted_model_answers_sensibly_and_stops_by_itself():
    question = [{"role": "user", "content": "What is the capital of France?"}]
    with local_model() as (url, model), openai.OpenAI(base_url=url, api_key="unused") as client:
        reply = client.chat.completions.create(model=model, messages=question, temperature=0, max_tokens=200)
    assert "Paris" in reply.choices[0].message.content
    assert reply.choices[0].finish_reason == "stop"
