"""How replicates become an estimate and an interval. Each method is a module of its own."""
