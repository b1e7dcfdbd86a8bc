# 1,797 handwritten digits of 8x8 pixels, built in.
# E. Alpaydin and C. Kaynak, Optical Recognition of Handwritten Digits (1998), UCI.
name: digits
val_fraction: 0.15
test_fraction: 0.2
mean: 0.3053
std: 0.376
augment:
  shift: 0 # at most this many pixels, each way
  flip: false
