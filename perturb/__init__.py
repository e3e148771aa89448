"""Single-cell perturbation data: its profile, splits, models and scores."""
