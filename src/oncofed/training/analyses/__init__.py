"""What is learnt about a trained model: modules with `analyse(consortium, model)`."""
