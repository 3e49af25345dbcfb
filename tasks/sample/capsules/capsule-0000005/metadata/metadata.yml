metadata_version: 1
name: Intercoder reliability of five news frames
description: A sample capsule. Its data are generated, and its findings describe nothing real.
tags:
  - social sciences
