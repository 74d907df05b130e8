"""The practice bot: a survey chatbot on loopback that speaks Dify's and OpenAI's APIs."""
