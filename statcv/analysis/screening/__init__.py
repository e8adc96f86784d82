"""What `suggest` looks for in a table before it fits anything."""
