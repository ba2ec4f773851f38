"""A model behind a URL: vLLM's, SGLang's or llama.cpp's server, or any endpoint with OpenAI's chat API."""
