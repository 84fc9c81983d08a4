"""The SQL target.

`plan` and `evaluation` turn a program into a `Draft` of named stages, in one `Dialect`. `layout`
prints that as a statement or a bare expression, and `limits` checks that it fits.
"""
