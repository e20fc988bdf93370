"""Analyses that refit or compare models."""
