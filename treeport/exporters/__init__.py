"""Models as text and files for each target, rendered from templates."""
