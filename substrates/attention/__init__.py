"""Count columns that choose how far back to look, guided by a working memory."""
