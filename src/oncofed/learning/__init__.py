"""Pure functions: tasks, algorithms, metrics and explanation."""
