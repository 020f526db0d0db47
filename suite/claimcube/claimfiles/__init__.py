"""Stage 1: claim files, and the checked objects that they load into."""
