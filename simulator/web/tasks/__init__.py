"""What runs in the process of a job: async functions of a `JobContext` and JSON arguments."""
