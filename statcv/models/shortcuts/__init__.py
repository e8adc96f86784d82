"""Exact shortcuts, which give all the folds of a model for about the cost of one fit."""
