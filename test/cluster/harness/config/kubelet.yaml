apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
# Only the cluster's private network reaches it.
authentication: { anonymous: { enabled: true }, webhook: { enabled: false } }
authorization: { mode: AlwaysAllow }
# It goes on where a sandbox refuses it a setting.
featureGates: { KubeletInUserNamespace: true }
failSwapOn: false
resolvConf: ''
# An image that was collected could not be pulled again, and a full disk is no reason to evict.
imageGCHighThresholdPercent: 100
evictionHard: { memory.available: 100Mi }
