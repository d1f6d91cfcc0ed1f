"""Models: a vocabulary with the engine that encodes by it. `Tokenizer` wraps one of them."""
