metadata_version: 1
name: Schooling, unions and wages
description: A sample capsule. Its data are generated, and its findings describe nothing real.
tags:
  - social sciences
