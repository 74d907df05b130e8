"""One module for each thing that a user can ask for. The command line and the Python API call these."""
