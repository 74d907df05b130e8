"""Metrics and spans, sent to an OpenTelemetry collector."""
