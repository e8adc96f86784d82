"""Selection procedures as models: cross-validating one repeats the selection in every training set."""
