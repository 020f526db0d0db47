"""The processes that run benchmarks.

They import none of claimcube by name: they may run in an environment that asv built, or time
another commit of claimcube itself.
"""
