"""The functions that users call: `cv`, `compare`, `tune` and `load`, and the replay of a saved run."""
