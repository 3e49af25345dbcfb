#!/usr/bin/env bash
set -e

Rscript simulate.R
