"""Probes: checks that a function measures its idea, on simulated tissue whose truth is known. They use no model."""
