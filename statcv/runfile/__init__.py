"""The JSON format of a saved run: its values, its checksum, and a fingerprint of the data."""
