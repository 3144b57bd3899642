"""The Model protocol, its back ends, the call store and the cluster."""
