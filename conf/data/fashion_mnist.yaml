# H. Xiao, K. Rasul and R. Vollgraf, Fashion-MNIST (2017).
name: fashion_mnist
root: null # the folder of the IDX files; by default `installed`, or else in the user's cache
installed: /usr/share/datasets/fashion-mnist # Debian's dataset-fashion-mnist
val_fraction: 0.1
mean: 0.286
std: 0.353
augment:
  shift: 0 # at most this many pixels, each way
  flip: false
url: http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/ # null never downloads
md5:
  train-images-idx3-ubyte: 8d4fb7e6c68d591d4c3dfef9ec88bf0d
  train-labels-idx1-ubyte: 25c81989df183df01b3e8a0aad5dffbe
  t10k-images-idx3-ubyte: bef4ecab320f06d8554ea6380940ec79
  t10k-labels-idx1-ubyte: bb300cfdad3c16e7a12a480ee83cd310
