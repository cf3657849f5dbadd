"""What the integration tests, the benchmark and the demo share: JDKs, workloads, a collector."""
