"""Turn a process's calls into typed events. Nothing here knows of cells.

The hooks run in any Python that is traced, so they import only the standard library, of 3.8 or
later, and each other by relative names.
"""
