# Y. LeCun, C. Cortes and C. Burges, The MNIST Database of Handwritten Digits (1998).
name: mnist
root: null # the folder of the IDX files; by default in the user's cache
val_fraction: 0.1
mean: 0.1307
std: 0.3081
augment:
  shift: 0 # at most this many pixels, each way
  flip: false
url: https://ossci-datasets.s3.amazonaws.com/mnist/ # null never downloads
md5:
  train-images-idx3-ubyte: f68b3c2dcbeaaa9fbdd348bbdeb94873
  train-labels-idx1-ubyte: d53e105ee54ea40749a09fcbcd1e9432
  t10k-images-idx3-ubyte: 9fb629c4189551a2d022fa330f9573f3
  t10k-labels-idx1-ubyte: ec29112dd5afa0611ce80d1b7f02629c
