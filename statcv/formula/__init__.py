"""From a formula's text and the training rows to matrices. The only part of statcv that uses patsy."""
