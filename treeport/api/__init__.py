"""The public functions. Each joins an importer to an exporter or a runtime."""
