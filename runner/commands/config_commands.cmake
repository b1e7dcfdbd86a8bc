# The commands that work on a config tree alone.
