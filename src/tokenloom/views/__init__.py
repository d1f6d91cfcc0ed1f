"""Drawings made from plain data: one rendering for the app, notebooks, reports and terminals."""
