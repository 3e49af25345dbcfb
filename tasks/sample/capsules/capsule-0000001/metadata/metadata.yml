metadata_version: 1
name: Detecting port scans from four flow features
description: A sample capsule. Its data are generated, and its findings describe nothing real.
tags:
  - computer science
