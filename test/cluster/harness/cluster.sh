#!/usr/bin/env bash
# cluster.sh STATE COMMAND...
# Process 1 of the namespaces that main.js makes. It starts Kubernetes there, and ends with COMMAND.
set -euo pipefail
if (($$ != 1)); then
  echo 'This would change the mounts and the network of the machine. Use npm run test:cluster.' >&2
  exit 2
fi

state=$1
shift
config=$(dirname "$0")/config
here=/run/cluster
export KUBECONFIG=$here/kubeconfig SLIPWAY_TEST_CLUSTER=$here SLIPWAY_TEST_HOST=10.88.0.1
host=$SLIPWAY_TEST_HOST
pods=10.88.0.0/16
services=10.96.0.0/16
hierarchies=(cpu cpuacct cpuset memory devices freezer blkio pids systemd)

make_mounts() {
  mount --make-rprivate /
  mount -t tmpfs tmpfs /run
  mkdir -p $here
  mount --bind "$state" $here
  # Paths that the kubelet and the network plugin take for their own.
  for path in /var/lib/kubelet /var/lib/cni /var/log; do
    mkdir -p $path "$here/$(basename $path)"
    mount --bind "$here/$(basename $path)" $path
  done

  mount -t tmpfs tmpfs /sys/fs/cgroup
  for name in "${hierarchies[@]}"; do
    mkdir "/sys/fs/cgroup/$name"
    mount -t cgroup -o "${name/systemd/none,name=systemd}" cgroup "/sys/fs/cgroup/$name"
  done

  # No namespace covers these, and the kubelet sets them. It gets plain files to write to.
  local setting copy
  for setting in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops \
    kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
    copy=$(mktemp -p /run)
    cat "/proc/sys/$setting" >"$copy"
    mount --bind "$copy" "/proc/sys/$setting"
  done
  mount --make-rshared /
}

make_network() {
  ip -batch - <<END
link set lo up
link add pods up type bridge
address add $host/16 dev pods
route add $services dev pods
END
}

daemon() {
  "$@" >>"$here/log/$1.log" 2>&1 &
  disown
}

await() {
  local what=$1 deadline=$((SECONDS + 180))
  shift
  until "$@" >$here/log/await.log 2>&1; do
    if ((SECONDS > deadline)); then
      tail -n 5 $here/log/*.log >&2
      echo "The test cluster cannot start: $what did not come up. The logs above may say why." >&2
      exit 1
    fi
    sleep 0.5
  done
}

# A test stops it by making api-server.off and killing the process named in api-server.pid.
keep_api_server() {
  while sleep 0.1; do
    [[ -e $here/api-server.off ]] && continue
    kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address=$host --cert-dir=$here/certs \
      --service-cluster-ip-range=$services --kubelet-preferred-address-types=InternalIP \
      --authorization-mode=RBAC --token-auth-file=$here/tokens.csv \
      --enable-admission-plugins=OwnerReferencesPermissionEnforcement \
      --service-account-issuer=https://kubernetes.default.svc \
      --service-account-key-file=$here/accounts.key --service-account-signing-key-file=$here/accounts.key \
      --audit-policy-file=$here/config/audit.yaml --audit-log-path=$here/audit.jsonl --audit-log-maxsize=10000 &
    echo $! >$here/api-server.pid
    wait $! || true
  done
}

start_control_plane() {
  local token
  token=$(openssl rand -hex 24)
  echo "$token,admin,admin,system:masters" >$here/tokens.csv
  sed "s/TOKEN/$token/" $here/config/kubeconfig.yaml >$KUBECONFIG
  openssl genpkey -quiet -algorithm RSA -out $here/accounts.key
  chmod 600 $here/tokens.csv $KUBECONFIG

  daemon etcd --data-dir=$here/etcd --unsafe-no-fsync
  daemon keep_api_server
  await 'the API server' kubectl get --raw /readyz
  local alone=(--kubeconfig=$KUBECONFIG --leader-elect=false --secure-port=0)
  daemon kube-scheduler "${alone[@]}"
  daemon kube-controller-manager "${alone[@]}" --root-ca-file=$here/certs/apiserver.crt \
    --service-account-private-key-file=$here/accounts.key
}

start_containers() {
  daemon containerd --config $here/config/containerd.toml
  await containerd ctr version
  for archive in "$here"/images/*.tar; do
    ctr --namespace k8s.io images import "$archive" >/dev/null
    rm "$archive"
  done
}

start_node() {
  local node=(--kubeconfig=$KUBECONFIG --hostname-override=node)
  daemon kubelet "${node[@]}" --config=$here/config/kubelet.yaml --node-ip=$host
  # The zeros keep it from setting the machine's connection tracking.
  daemon kube-proxy "${node[@]}" --cluster-cidr=$pods --masquerade-all \
    --conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0
  await 'the node' kubectl wait node/node --for=condition=Ready --timeout=5s
  await 'the controller manager' kubectl get serviceaccount/default
  # The scheduler counts it, though there is no device.
  local gpu='{"nvidia.com/gpu": "1"}'
  kubectl patch node/node --subresource=status --type=merge \
    --patch="{\"status\": {\"capacity\": $gpu, \"allocatable\": $gpu}}" >/dev/null
}

# Control groups outlive a namespace, and can be removed only when they are empty.
end() {
  trap '' TERM INT HUP
  # From process 1, this reaches the processes of this namespace and no others.
  kill -KILL -1 2>/dev/null || true
  for _ in {1..50}; do
    compgen -G '/sys/fs/cgroup/*/kubepods' >/dev/null || break
    find /sys/fs/cgroup/*/kubepods -depth -type d -delete 2>/dev/null || sleep 0.1
  done
}

trap end EXIT
trap 'exit 130' TERM INT HUP
# main.js holds the other end.
(read -r -u 3 || kill -TERM 1) &
disown
exec 3<&-

make_mounts
make_network
cp -r "$config" $here/config
start_containers &
importing=$!
start_control_plane
wait $importing
start_node
echo "The cluster is ready, after $SECONDS s" >&2

# What the command leaves in its temporary folder goes with the cluster.
mkdir -m 1777 "$state/tmp"
chmod 711 "$state"
TMPDIR=$state/tmp "$@" &
wait $!
