name: image_folder
root: ??? # ROOT/CLASS/..., or ROOT/{train,val,test}/CLASS/...
size: 224
center_crop: 0.875 # of the shorter side, wherever the crop is not random
mean: [0.485, 0.456, 0.406]
std: [0.229, 0.224, 0.225]
augment:
  least_area: 0.08 # of a random crop; null for none
  flip: true
# Taken from the training images, for a split that the folder lacks.
val_fraction: 0.1
test_fraction: 0.1
