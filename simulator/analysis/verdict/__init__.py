"""Whether a run went well."""
