"""Small character-level learners, their corpus and their probes: arrays in, arrays out."""
