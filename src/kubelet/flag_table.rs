//! The flags of the supported kubelets. `version` says which of them lack one.

use ValueType::*;

/// How the kubelet reads a flag's value, and what a repeat does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueType {
    /// A boolean. It never takes the next argument as its value.
    Switch,
    Text,
    Integer,
    Duration,
    Address,
    /// Comma-separated; repeats add up.
    List,
    /// Comma-separated keys and values with this sign between them; repeats add up.
    Pairs(char),
    /// Comma-separated `Name=bool`; repeats add up.
    Gates,
    /// Comma-separated `key[=value]`; repeats add up.
    Labels,
    /// Comma-separated; a repeat replaces the list.
    Taints,
    /// Repeats add up, but commas do not separate them.
    Repeated,
}

impl ValueType {
    /// Whether two of the flag mean the same as one with both values, joined by a comma.
    pub fn joins_with_commas(self) -> bool {
        matches!(self, List | Pairs(_) | Gates | Labels)
    }
}

pub fn value_type(flag: &str) -> Option<ValueType> {
    FLAGS
        .iter()
        .find(|(name, ..)| *name == flag)
        .map(|(_, kind, _)| *kind)
}

pub fn names() -> impl Iterator<Item = &'static str> {
    FLAGS.iter().map(|(name, ..)| *name)
}

/// The dotted path of the config field that does what `flag` does.
pub fn field_of(flag: &str) -> Option<&'static str> {
    FLAGS
        .iter()
        .find(|(name, _, field)| *name == flag && !field.is_empty())
        .map(|(.., field)| *field)
}

pub fn for_field(path: &str) -> Option<&'static str> {
    FLAGS
        .iter()
        .find(|(.., field)| *field == path)
        .map(|(name, ..)| *name)
}

pub fn type_of_field(path: &str) -> Option<ValueType> {
    FLAGS
        .iter()
        .find(|(.., field)| *field == path)
        .map(|(_, kind, _)| *kind)
}

/// Flags that old guides still show, and that no kubelet since 1.30 accepts.
pub fn removed() -> impl Iterator<Item = &'static str> {
    REMOVED.split(' ')
}

/// The flags that Talos does not let `extraArgs` set.
pub const TALOS_OWN: [&str; 5] = [
    "bootstrap-kubeconfig",
    "cert-dir",
    "config",
    "container-runtime-endpoint",
    "kubeconfig",
];

const REMOVED: &str = "allow-privileged alsologtostderr azure-container-registry-config \
    cadvisor-port cni-bin-dir cni-cache-dir cni-conf-dir container-runtime docker-endpoint \
    dynamic-config-dir image-pull-progress-deadline log-dir log-file logtostderr network-plugin \
    network-plugin-mtu non-masquerade-cidr";

/// Name, kind and config field.
const FLAGS: &[(&str, ValueType, &str)] = &[
    ("address", Address, "address"),
    ("allowed-unsafe-sysctls", List, "allowedUnsafeSysctls"),
    ("anonymous-auth", Switch, "authentication.anonymous.enabled"),
    ("application-metrics-count-limit", Integer, ""),
    (
        "authentication-token-webhook",
        Switch,
        "authentication.webhook.enabled",
    ),
    (
        "authentication-token-webhook-cache-ttl",
        Duration,
        "authentication.webhook.cacheTTL",
    ),
    ("authorization-mode", Text, "authorization.mode"),
    (
        "authorization-webhook-cache-authorized-ttl",
        Duration,
        "authorization.webhook.cacheAuthorizedTTL",
    ),
    (
        "authorization-webhook-cache-unauthorized-ttl",
        Duration,
        "authorization.webhook.cacheUnauthorizedTTL",
    ),
    ("boot-id-file", Text, ""),
    ("bootstrap-kubeconfig", Text, ""),
    ("cert-dir", Text, ""),
    ("cgroup-driver", Text, "cgroupDriver"),
    ("cgroup-root", Text, "cgroupRoot"),
    ("cgroups-per-qos", Switch, "cgroupsPerQOS"),
    ("client-ca-file", Text, "authentication.x509.clientCAFile"),
    ("cloud-config", Text, ""),
    ("cloud-provider", Text, ""),
    ("cluster-dns", List, "clusterDNS"),
    ("cluster-domain", Text, "clusterDomain"),
    ("config", Text, ""),
    ("config-dir", Text, ""),
    ("container-hints", Text, ""),
    ("container-log-max-files", Integer, "containerLogMaxFiles"),
    ("container-log-max-size", Text, "containerLogMaxSize"),
    (
        "container-runtime-endpoint",
        Text,
        "containerRuntimeEndpoint",
    ),
    ("containerd", Text, ""),
    ("containerd-namespace", Text, ""),
    ("contention-profiling", Switch, "enableContentionProfiling"),
    ("cpu-cfs-quota", Switch, "cpuCFSQuota"),
    ("cpu-cfs-quota-period", Duration, "cpuCFSQuotaPeriod"),
    ("cpu-manager-policy", Text, "cpuManagerPolicy"),
    (
        "cpu-manager-policy-options",
        Repeated,
        "cpuManagerPolicyOptions",
    ),
    (
        "cpu-manager-reconcile-period",
        Duration,
        "cpuManagerReconcilePeriod",
    ),
    (
        "enable-controller-attach-detach",
        Switch,
        "enableControllerAttachDetach",
    ),
    (
        "enable-debugging-handlers",
        Switch,
        "enableDebuggingHandlers",
    ),
    ("enable-load-reader", Switch, ""),
    ("enable-server", Switch, "enableServer"),
    ("enforce-node-allocatable", List, "enforceNodeAllocatable"),
    ("event-burst", Integer, "eventBurst"),
    ("event-qps", Integer, "eventRecordQPS"),
    ("event-storage-age-limit", Text, ""),
    ("event-storage-event-limit", Text, ""),
    ("eviction-hard", Pairs('<'), "evictionHard"),
    (
        "eviction-max-pod-grace-period",
        Integer,
        "evictionMaxPodGracePeriod",
    ),
    (
        "eviction-minimum-reclaim",
        Pairs('='),
        "evictionMinimumReclaim",
    ),
    (
        "eviction-pressure-transition-period",
        Duration,
        "evictionPressureTransitionPeriod",
    ),
    ("eviction-soft", Pairs('<'), "evictionSoft"),
    (
        "eviction-soft-grace-period",
        Pairs('='),
        "evictionSoftGracePeriod",
    ),
    ("exit-on-lock-contention", Switch, ""),
    ("experimental-allocatable-ignore-eviction", Switch, ""),
    ("experimental-mounter-path", Text, ""),
    ("fail-cgroupv1", Switch, "failCgroupV1"),
    ("fail-swap-on", Switch, "failSwapOn"),
    ("feature-gates", Gates, "featureGates"),
    ("file-check-frequency", Duration, "fileCheckFrequency"),
    ("global-housekeeping-interval", Duration, ""),
    ("hairpin-mode", Text, "hairpinMode"),
    ("healthz-bind-address", Address, "healthzBindAddress"),
    ("healthz-port", Integer, "healthzPort"),
    ("help", Switch, ""),
    ("hostname-override", Text, ""),
    ("housekeeping-interval", Duration, ""),
    ("http-check-frequency", Duration, "httpCheckFrequency"),
    ("image-credential-provider-bin-dir", Text, ""),
    ("image-credential-provider-config", Text, ""),
    (
        "image-gc-high-threshold",
        Integer,
        "imageGCHighThresholdPercent",
    ),
    (
        "image-gc-low-threshold",
        Integer,
        "imageGCLowThresholdPercent",
    ),
    ("image-service-endpoint", Text, "imageServiceEndpoint"),
    ("iptables-drop-bit", Integer, "iptablesDropBit"),
    ("iptables-masquerade-bit", Integer, "iptablesMasqueradeBit"),
    ("keep-terminated-pod-volumes", Switch, ""),
    (
        "kernel-memcg-notification",
        Switch,
        "kernelMemcgNotification",
    ),
    ("kube-api-burst", Integer, "kubeAPIBurst"),
    ("kube-api-content-type", Text, "contentType"),
    ("kube-api-qps", Integer, "kubeAPIQPS"),
    ("kube-reserved", Pairs('='), "kubeReserved"),
    ("kube-reserved-cgroup", Text, "kubeReservedCgroup"),
    ("kubeconfig", Text, ""),
    ("kubelet-cgroups", Text, "kubeletCgroups"),
    (
        "local-storage-capacity-isolation",
        Switch,
        "localStorageCapacityIsolation",
    ),
    ("lock-file", Text, ""),
    ("log-cadvisor-usage", Switch, ""),
    ("log-flush-frequency", Duration, "logging.flushFrequency"),
    (
        "log-json-info-buffer-size",
        Text,
        "logging.options.json.infoBufferSize",
    ),
    (
        "log-json-split-stream",
        Switch,
        "logging.options.json.splitStream",
    ),
    (
        "log-text-info-buffer-size",
        Text,
        "logging.options.text.infoBufferSize",
    ),
    (
        "log-text-split-stream",
        Switch,
        "logging.options.text.splitStream",
    ),
    ("logging-format", Text, "logging.format"),
    ("machine-id-file", Text, ""),
    (
        "make-iptables-util-chains",
        Switch,
        "makeIPTablesUtilChains",
    ),
    ("manifest-url", Text, "staticPodURL"),
    ("manifest-url-header", Pairs(':'), "staticPodURLHeader"),
    ("max-open-files", Integer, "maxOpenFiles"),
    ("max-pods", Integer, "maxPods"),
    ("maximum-dead-containers", Integer, ""),
    ("maximum-dead-containers-per-container", Integer, ""),
    ("memory-manager-policy", Text, "memoryManagerPolicy"),
    ("minimum-container-ttl-duration", Duration, ""),
    ("minimum-image-ttl-duration", Duration, "imageMinimumGCAge"),
    ("node-ip", Text, ""),
    ("node-labels", Labels, ""),
    ("node-status-max-images", Integer, "nodeStatusMaxImages"),
    (
        "node-status-update-frequency",
        Duration,
        "nodeStatusUpdateFrequency",
    ),
    ("oom-score-adj", Integer, "oomScoreAdj"),
    ("pod-cidr", Text, "podCIDR"),
    ("pod-infra-container-image", Text, ""),
    ("pod-manifest-path", Text, "staticPodPath"),
    ("pod-max-pids", Integer, "podPidsLimit"),
    ("pods-per-core", Integer, "podsPerCore"),
    ("port", Integer, "port"),
    ("protect-kernel-defaults", Switch, "protectKernelDefaults"),
    ("provider-id", Text, "providerID"),
    ("qos-reserved", Pairs('='), "qosReserved"),
    ("read-only-port", Integer, "readOnlyPort"),
    ("register-node", Switch, "registerNode"),
    ("register-schedulable", Switch, ""),
    ("register-with-taints", Taints, "registerWithTaints"),
    ("registry-burst", Integer, "registryBurst"),
    ("registry-qps", Integer, "registryPullQPS"),
    ("reserved-cpus", Text, "reservedSystemCPUs"),
    ("reserved-memory", Repeated, "reservedMemory"),
    ("resolv-conf", Text, "resolvConf"),
    ("root-dir", Text, ""),
    ("rotate-certificates", Switch, "rotateCertificates"),
    ("rotate-server-certificates", Switch, "serverTLSBootstrap"),
    ("runonce", Switch, "runOnce"),
    ("runtime-cgroups", Text, ""),
    ("runtime-request-timeout", Duration, "runtimeRequestTimeout"),
    ("seccomp-default", Switch, "seccompDefault"),
    ("serialize-image-pulls", Switch, "serializeImagePulls"),
    ("storage-driver-buffer-duration", Duration, ""),
    ("storage-driver-db", Text, ""),
    ("storage-driver-host", Text, ""),
    ("storage-driver-password", Text, ""),
    ("storage-driver-secure", Switch, ""),
    ("storage-driver-table", Text, ""),
    ("storage-driver-user", Text, ""),
    (
        "streaming-connection-idle-timeout",
        Duration,
        "streamingConnectionIdleTimeout",
    ),
    ("sync-frequency", Duration, "syncFrequency"),
    ("system-cgroups", Text, "systemCgroups"),
    ("system-reserved", Pairs('='), "systemReserved"),
    ("system-reserved-cgroup", Text, "systemReservedCgroup"),
    ("tls-cert-file", Text, "tlsCertFile"),
    ("tls-cipher-suites", List, "tlsCipherSuites"),
    ("tls-min-version", Text, "tlsMinVersion"),
    ("tls-private-key-file", Text, "tlsPrivateKeyFile"),
    ("topology-manager-policy", Text, "topologyManagerPolicy"),
    (
        "topology-manager-policy-options",
        Repeated,
        "topologyManagerPolicyOptions",
    ),
    ("topology-manager-scope", Text, "topologyManagerScope"),
    ("v", Integer, "logging.verbosity"),
    ("version", Switch, ""),
    ("vmodule", Pairs('='), "logging.vmodule"),
    ("volume-plugin-dir", Text, "volumePluginDir"),
    ("volume-stats-agg-period", Duration, "volumeStatsAggPeriod"),
    ("windows-priorityclass", Text, ""),
    ("windows-service", Switch, ""),
];
