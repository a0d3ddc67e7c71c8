"""Benchmarks. Importing this package turns off the peers' telemetry, in every process."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
