# shellcheck shell=bash
# These write the figures that `vision.load` is tested on.
python_env figures matplotlib==3.11.2 tifffile==2026.3.3 imagecodecs==2026.3.6 pillow==13.0.0
