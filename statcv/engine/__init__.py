"""The one fold loop, and the exact shortcuts behind the same seam."""
