"""What the verbs return: plain data that can be saved, with tables, summaries and plots made from it."""
