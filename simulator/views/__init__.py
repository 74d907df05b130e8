"""What people read: the terminal, Markdown and the HTML report."""
