metadata_version: 1
name: Serum lactate as a screening test for sepsis
description: A sample capsule. Its data are generated, and its findings describe nothing real.
tags:
  - medical sciences
