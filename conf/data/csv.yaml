name: csv
path: ???
encoding: UTF-8 # or another that iconv knows, such as windows-1252; a byte-order mark overrides it
objective: classification # or regression
target: null # a column's name; by default the last one
categorical: [] # columns of text or codes, which get one input for each value
ignore: []
val_fraction: 0.15
test_fraction: 0.15
# These are worked out from the file unless they are set.
separator: null # one character, or tab
decimal: null # point or comma
header: null # true or false
