"""A site: its operations, and the gate that every answer passes."""
