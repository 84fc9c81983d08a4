"""The built-in Jinja2 templates, one folder per target."""
