"""The practice support chatflow: a Dify app with branches, a DSL, and bugs that can be switched on."""
