"""One module a task, named as in the study file, whose `TASK` is its class."""
