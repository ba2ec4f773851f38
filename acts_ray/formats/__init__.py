"""How a model's text is laid out: its tokenizer, its chat template, and the marks of its thinking."""
