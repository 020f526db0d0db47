"""The processes that run benchmarks, through asv's own runner.

They import nothing else of claimcube: they may run in an environment that asv built, or time
another commit of claimcube itself.
"""
