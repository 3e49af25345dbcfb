"""What joins a plugin to componentize-py's bindings. It is only imported by a build."""

import sys

# Bytecode for the standard library would be thrown away with the build, and takes time to write.
sys.dont_write_bytecode = True
