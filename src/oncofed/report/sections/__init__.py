"""The study report's sections: modules with an `ORDER` and `section(results) -> Section | None`.

Orders: the answer 0, verdicts 10-19, the data 20-29, performance 30-49, training 50-59,
explanation 60-69, privacy 70-79, methods 90.
"""
