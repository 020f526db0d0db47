"""Another commit's files, and the guard on the user's.

`redirect` and `write_guard` run in any Python that such a commit's code starts, so they import
only the standard library, of 3.8 or later.
"""
