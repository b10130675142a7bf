# shellcheck shell=bash
# What both labs share. Expects $dir, the cluster's folder, and $here, this file's.
# shellcheck disable=SC2154

# This gate changes nothing until a DeviceClass names an extended resource.
gates=DRAExtendedResource=true

# Starts a program in the background, with its log and its process id in the cluster's folder.
spawn() {
    local name=$1
    shift
    "$@" >"$dir/$name.log" 2>&1 </dev/null &
    echo $! >"$dir/$name.pid"
}

# Runs a command until it succeeds, for up to two minutes.
await() {
    local what=$1 deadline=$((SECONDS + 120))
    shift
    until "$@" >/dev/null 2>&1; do
        if [ $SECONDS -gt $deadline ]; then
            echo "Gave up waiting for $what; the logs are in $dir" >&2
            tail -n 5 "$dir"/*.log >&2
            return 1
        fi
        sleep 0.2
    done
}

kube() {
    kubectl --kubeconfig "$dir/admin.kubeconfig" --cache-dir "$dir/kubectl-cache" "$@"
}

# Arguments: the file, the server's URL, a token.
write_kubeconfig() {
    (umask 077 && cat >"$1") <<EOT
apiVersion: v1
kind: Config
current-context: lab
clusters: [{name: lab, cluster: {server: "$2", certificate-authority-data: $(base64 -w0 "$dir/ca.crt")}}]
users: [{name: lab, user: {token: "$3"}}]
contexts: [{name: lab, context: {cluster: lab, user: lab}}]
EOT
}

# Arguments: more names for the server's certificate, as in ",IP:10.0.0.1".
make_credentials() {
    local key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30)
    openssl req -x509 "${key[@]}" -subj /CN=lab-ca -keyout "$dir/ca.key" -out "$dir/ca.crt" 2>/dev/null
    openssl req -x509 "${key[@]}" -subj /CN=lab-server -CA "$dir/ca.crt" -CAkey "$dir/ca.key" \
        -addext basicConstraints=CA:FALSE -addext "subjectAltName=IP:127.0.0.1,DNS:kubernetes.default.svc$1" \
        -keyout "$dir/server.key" -out "$dir/server.crt" 2>/dev/null
    openssl ecparam -name prime256v1 -genkey -noout -out "$dir/accounts.key"
    openssl rand -hex 16 >"$dir/admin.token"
    echo "$(<"$dir/admin.token"),admin,admin,system:masters" >"$dir/tokens.csv"
}

# Arguments: the API server's port, then more of its flags.
start_api_server() {
    local port=$1 etcd
    shift
    etcd=http://127.0.0.1:$("$here/free-port")
    echo "$etcd" >"$dir/etcd.url"
    spawn etcd etcd --data-dir "$dir/etcd" --listen-client-urls "$etcd" --advertise-client-urls "$etcd" \
        --listen-peer-urls "http://127.0.0.1:$("$here/free-port")"
    spawn kube-apiserver kube-apiserver --etcd-servers "$etcd" --secure-port "$port" \
        --tls-cert-file "$dir/server.crt" --tls-private-key-file "$dir/server.key" --cert-dir "$dir" \
        --client-ca-file "$dir/ca.crt" --token-auth-file "$dir/tokens.csv" --authorization-mode RBAC \
        --service-account-key-file "$dir/accounts.key" --service-account-signing-key-file "$dir/accounts.key" \
        --service-account-issuer https://kubernetes.default.svc --service-cluster-ip-range 10.96.0.0/16 \
        --endpoint-reconciler-type none --enable-admission-plugins OwnerReferencesPermissionEnforcement \
        --allow-privileged --kubelet-preferred-address-types InternalIP --feature-gates "$gates,${LAB_FEATURE_GATES:-}" "$@"
    await "the API server" kube get --raw /readyz
}

# The garbage collector and the HPA take up to 30 s to notice a new CRD, so those in $dir/crds come first.
start_controllers() {
    local shared=(--kubeconfig "$dir/admin.kubeconfig" --leader-elect=false --secure-port 0
        --kube-api-qps 1000 --kube-api-burst 2000 --feature-gates "$gates")
    if [ -d "$dir/crds" ]; then
        kube apply --server-side -f "$dir/crds" >/dev/null
        await "the CRDs" kube wait --for condition=Established crd --all
    fi
    spawn kube-controller-manager kube-controller-manager "${shared[@]}" --root-ca-file "$dir/ca.crt" \
        --service-account-private-key-file "$dir/accounts.key" --horizontal-pod-autoscaler-sync-period 2s \
        --pvclaimbinder-sync-period 2s "$@"
    spawn kube-scheduler kube-scheduler "${shared[@]}"
    await "the controllers" kube get serviceaccount default
}
