"""What follows the ranking: the final model, its predictions, and where and why it works."""
