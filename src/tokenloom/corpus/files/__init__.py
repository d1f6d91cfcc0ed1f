"""From what a user names to prepared documents: find, unpack, decode, pick columns, prepare."""
