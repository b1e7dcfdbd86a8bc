# xrun prints its own help.
