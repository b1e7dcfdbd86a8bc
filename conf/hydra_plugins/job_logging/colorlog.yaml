# Without colour, since a rank writes to a log file. A script then needs no plugin.
defaults: [default]
