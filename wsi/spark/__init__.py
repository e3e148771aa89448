"""Runs functions that were written for SPARK (Trost, Zhang et al. 2026), unchanged, over our store."""
