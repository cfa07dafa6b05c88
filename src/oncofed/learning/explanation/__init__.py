"""SHAP values by expected gradients (Erion et al. 2021), for any network and task."""
