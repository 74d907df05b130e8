"""Chat logs as owners have them: tables, Dify's pages, OpenAI and ShareGPT files, and doppelsim's exports."""
