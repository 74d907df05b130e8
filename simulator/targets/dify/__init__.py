"""Dify's Service API."""
