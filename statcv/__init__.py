"""Cross-validation for R-style formulas."""
