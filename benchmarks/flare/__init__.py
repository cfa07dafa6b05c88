"""The parts of the deployment benchmark that run in processes of their own."""

VALUES, SITES, ROUNDS = 2_300_000, 3, 10
