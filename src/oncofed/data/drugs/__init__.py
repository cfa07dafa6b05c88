"""Drug screens: responses, compounds and waterfall labels."""
