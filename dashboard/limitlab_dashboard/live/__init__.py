"""The link to the browser. Views and plots know nothing of it."""
