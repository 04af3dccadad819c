"""Records, and the tables and logs that are views of them. Nothing here imports torch."""
