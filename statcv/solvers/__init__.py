"""Numerical methods that the models and the engine's shortcuts share. Arrays in, arrays out."""
