"""The C target: a frame that every layout shares, and one module per layout."""
