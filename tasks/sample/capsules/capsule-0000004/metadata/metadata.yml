metadata_version: 1
name: Three treatments for chronic low back pain
description: A sample capsule. Its data are generated, and its findings describe nothing real.
tags:
  - medical sciences
