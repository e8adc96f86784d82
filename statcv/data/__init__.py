"""Data on its way in: frames, files and the bundled sets."""
