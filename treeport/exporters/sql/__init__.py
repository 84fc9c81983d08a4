"""The SQL target.

`inputs`, `scores` and `outputs` build a `Program` of named stages, in the words of one `Dialect`.
`layout` turns it into a statement or a bare expression, and `limits` checks that it fits.
"""
