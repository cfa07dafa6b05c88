"""Networks, fitted preprocessing and the saved model."""
