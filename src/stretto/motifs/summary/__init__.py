"""From kept draws to motifs and their occurrences. Nothing here knows the sampler."""
