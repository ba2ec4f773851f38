"""The engines: vllm, torch and sim. Each is imported only when it is used."""
