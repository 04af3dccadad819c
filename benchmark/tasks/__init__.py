"""From the options for data and noise to tasks, and from a task to a table for other code."""
