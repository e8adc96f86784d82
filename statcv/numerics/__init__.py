"""Solvers, standard errors and tests. Arrays go in and numbers come out."""
