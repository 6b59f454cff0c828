"""Labelling texts with definitions."""
