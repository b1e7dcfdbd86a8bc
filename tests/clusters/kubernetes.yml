# The programs that kube-cluster runs. The node's own (containerd, runc, CNI) are Debian's.
name: xrun-kubernetes
channels: [conda-forge]
dependencies:
  - kubernetes-server=1.34.3
  - kubernetes-node=1.34.3
  - kubernetes-client=1.34.3
  - etcd
  - coredns
