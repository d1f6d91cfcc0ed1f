"""tokenloom beside its peers. Run `python -m benchmarks --help` from the top of a checkout."""
