"""Other systems' own names, so that code written for them only has to change its import."""
