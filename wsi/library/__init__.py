"""Spatial statistics that measures can call. Each is NaN where it is undefined."""
