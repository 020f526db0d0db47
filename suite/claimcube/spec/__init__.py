"""Claim files: their schema, and the checked objects that they load into."""
