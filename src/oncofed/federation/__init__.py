"""What carries requests to sites and brings their sums back."""
