name: csv
path: ???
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
