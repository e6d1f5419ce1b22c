"""The statistical model behind a log world. docs/fitted-model.md has its mathematics."""
