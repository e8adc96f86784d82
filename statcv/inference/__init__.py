"""Standard errors, intervals and tests. Arrays in, numbers out; docs/methods.md has the formulas."""
