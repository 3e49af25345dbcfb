metadata_version: 1
name: Cache eviction under Zipf-distributed requests
description: A sample capsule. Its data are generated, and its findings describe nothing real.
tags:
  - computer science
