# Accepted so that a tree composes. xrun does not run this plugin.
